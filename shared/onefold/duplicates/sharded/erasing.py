"""Removing erased records from the scratch, which holds the first letters of their values and digests of their keys.

What remains of one is its id and number, the scores of its pairs, and its share of the workspace's counts of fragments.
"""

from collections import defaultdict

import numpy as np

from onefold.duplicates import erasure, key_index
from onefold.duplicates.engine.arrays import Ints
from onefold.duplicates.sharded.step import Step

#: Each may be in another shard, whose pieces are all written again.
RECORDS_A_STEP = 100
#: The pieces that a shard of records deals to the shards of keys, and which of their arrays has the records' numbers.
_DEALT = {"block records": 0, "blocks": 1}


def remove_erased(step: Step) -> None:
    if not (ids := erasure.take_for_scratch(step.tx, step.scan_id, RECORDS_A_STEP)):
        return
    key_index.delete(step.tx, step.tx.workspace_id, step.reader.source.name, ids)
    by_shard = defaultdict(list)
    for number in step.scratch.numbers_of(ids):
        by_shard[number // step.state.shard_records].append(number)
    for shard, numbers in by_shard.items():
        _blank_rows(step, shard, np.array(numbers) % step.state.shard_records)
        for key_shard in range(step.state.key_shards):
            _remove_keys(step, key_shard, shard, numbers)
            for name, at in _DEALT.items():
                for arrays in step.scratch.edit(name, key_shard, shard):
                    _keep(arrays, ~np.isin(arrays[at], numbers))


def _blank_rows(step: Step, shard: int, rows: Ints) -> None:
    for name, where in ("sketches", (shard, 0)), ("records", (0, shard)):
        for arrays in step.scratch.edit(name, *where):
            for array in arrays:
                array[rows] = 0
    for arrays in step.scratch.edit("holdings", shard):
        _keep(arrays, ~np.isin(arrays[1], rows))


def _remove_keys(step: Step, key_shard: int, shard: int, numbers: list[int]) -> None:
    """A key that others hold too stays with them."""
    for keys in step.scratch.edit("keys", key_shard, shard):
        is_erased = np.isin(keys[1], numbers)
        erased = keys[0][is_erased]
        _keep(keys, ~is_erased)
        for fragments in step.scratch.edit("fragments", key_shard, shard):
            _keep(fragments, np.isin(fragments[0], keys[0]))
        for number in range(len(step.state.populations) if len(erased) else 0):
            for counts in step.scratch.edit(f"counts {number}", key_shard):
                digests, held, _ = counts
                np.subtract.at(held, np.searchsorted(digests, erased[np.isin(erased, digests)]), 1)
                _keep(counts, held > 1)


def _keep(arrays: list[np.ndarray], rows: np.ndarray) -> None:
    arrays[:] = [each[rows] if len(each) else each for each in arrays]
