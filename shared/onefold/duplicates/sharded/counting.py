"""Counting the holders of every key, as `Table` does for records that are all at hand."""

from typing import NamedTuple

import numpy as np

from onefold.duplicates import saved_model
from onefold.duplicates.engine.arrays import Ints, distinct, first_equal_row, ranks, unpack
from onefold.duplicates.engine.grouping import find_clusters
from onefold.duplicates.engine.scan import SURE
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.model import PAIR
from onefold.duplicates.sharded.scratch import dealt
from onefold.duplicates.sharded.step import Step


class Counts(NamedTuple):
    #: How often each key is held, whether by copies or not.
    held: Ints
    #: Its holders by each count that has been made.
    holders: list[Ints]


def begin_count(step: Step) -> None:
    _begin(step, np.arange(step.state.records))


def begin_recount(step: Step) -> None:
    """The sure duplicates now count as one."""
    _begin(step, find_clusters(step.state.records, *likely_pairs(step, "sure"), SURE))


def likely_pairs(step: Step, name: str) -> tuple[Ints, np.ndarray]:
    """The pairs, in order, and their odds."""
    ids, odds = step.scratch.take(name)
    order = np.argsort(ids)
    return ids[order], odds[order]


def _begin(step: Step, entity_of: Ints) -> None:
    alike, filled = step.scratch.get("records")
    sharing = (
        entity_of[first_equal_row([ranks(alike)], len(alike))] if any(each.sorts for each in step.fields) else entity_of
    )
    step.scratch.put("entities", len(step.state.populations), [entity_of, sharing])
    step.state.populations.append(
        {
            field.name: len(distinct((sharing if field.shareable else entity_of)[filled >> at & 1 > 0]))
            for at, field in enumerate(step.profile.fields)
        }
    )


def count(step: Step) -> None:
    """Only keys that are held twice or more are kept. The fragments of a key are counted in the key's shard."""
    number = len(step.state.populations) - 1
    digests, records, is_shareable = step.scratch.get("keys", step.shard)
    entity_of, sharing = step.scratch.get("entities", number)
    keys, key_of, held = np.unique(digests, return_inverse=True, return_counts=True)
    entities = np.where(is_shareable, sharing[records], entity_of[records])
    holders = np.bincount(unpack(distinct(key_of << 32 | entities))[0], minlength=len(keys))
    step.scratch.put(f"counts {number}", step.shard, [keys[held > 1], held[held > 1], holders[held > 1]])

    whole, fragment = step.scratch.get("fragments", step.shard)
    fragments, fragment_of = np.unique(fragment, return_inverse=True)
    key_of, fragment_of = unpack(distinct(np.searchsorted(keys, whole) << 32 | fragment_of))
    sums = np.bincount(fragment_of, holders[key_of]).astype(np.int64)
    step.scratch.put("fragment counts", number, [fragments, sums], step.shard)
    if number:
        _save_common(step, keys, holders)


def save_common_fragments(step: Step) -> None:
    _save_common(step, *_fragment_counts(step, 1))


def _save_common(step: Step, digests: Ints, holders: Ints) -> None:
    """Nothing reads them until the scan's model is saved."""
    common = zip(digests[holders > PAIR].tolist(), holders[holders > PAIR].tolist(), strict=True)
    saved_model.add_common(step.tx, step.scan_id, common)


def _fragment_counts(step: Step, number: int) -> tuple[Ints, Ints]:
    digests, sums = step.scratch.get("fragment counts", number)
    fragments, fragment_of = np.unique(digests, return_inverse=True)
    return fragments, np.bincount(fragment_of, sums).astype(np.int64)


def look_up(step: Step, digests: Ints) -> Counts:
    """Of keys and fragments that some record holds."""
    wanted, back = np.unique(digests, return_inverse=True)
    held, *holders = np.ones((1 + len(step.state.populations), len(wanted)), np.int64)
    for number, counted in enumerate(holders):
        for shard, chosen in dealt(wanted % step.state.key_shards, step.state.key_shards):
            keys, times_held, its_holders = step.scratch.get(f"counts {number}", shard)
            found, at = _find(wanted[chosen], keys)
            held[chosen[found]], counted[chosen[found]] = times_held[at], its_holders[at]
        fragments, sums = _fragment_counts(step, number)
        found, at = _find(wanted, fragments)
        counted[found] = sums[at]
    return Counts(held[back], [each[back] for each in holders])


def _find(wanted: Ints, ordered: Ints) -> tuple[Ints, Ints]:
    """Which are there, and where."""
    at = np.searchsorted(ordered, wanted)
    found = np.flatnonzero(np.append(ordered, 0)[at] == wanted)
    return found, at[found]


def counted_table(step: Step, numbers: Ints) -> Table:
    """These records, with the whole workspace's counts so far."""
    table = Table(step.profile, step.load(numbers), fields=[field.name for field in step.fields])
    table.numbers, table.is_recounted = numbers, len(step.state.populations) > 1
    digests = list(map(step.digests_of, table.columns))
    counts, start = look_up(step, np.concatenate(digests)), 0
    for column in table.columns:
        own = slice(start, start := start + len(column.counted))
        for number, populations in enumerate(step.state.populations):
            column.set_counts(counts.holders[number][own], populations[column.field.name], first=not number)
        held_here = np.bincount(column.holdings()[1], minlength=len(column.key_ids))
        column.held_elsewhere = (counts.held[own][: len(held_here)] > held_here) & (held_here > 0)
    return table
