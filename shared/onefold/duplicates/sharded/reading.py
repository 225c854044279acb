"""The first stage: it reads the records, numbers and sketches them, and deals out their keys to be counted."""

from itertools import chain, islice

import numpy as np

from onefold.duplicates import indexing, key_index
from onefold.duplicates.engine.arrays import Ints, concatenate
from onefold.duplicates.engine.sketches import Holdings, digests, sketch
from onefold.duplicates.engine.table import BLANK, Table
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.sharded.scratch import dealt
from onefold.duplicates.sharded.step import Step


def read(step: Step) -> None:
    state = step.state
    subjects = list(islice(chain.from_iterable(step.reader.pages(step.tx, state.last_id)), state.shard_records))
    if not subjects:
        return
    table = Table(step.profile, subjects, fields=[field.name for field in step.profile.fields])
    step.scratch.number(state.records, table.ids)
    step.scratch.put("sketches", step.shard, sketch(table))
    step.scratch.put("records", 0, [_names_and_such(table), _filled(table)], step.shard)
    _deal_keys(step, table)
    _index(step, table, subjects)

    state.fields = sorted({*state.fields, *(each.field.name for each in table.columns if len(each.values) > 1)})
    state.records, state.last_id = state.records + table.size, table.ids[-1]
    state.shards += table.size == state.shard_records


def _names_and_such(table: Table) -> Ints:
    """A digest of the fields in which the copies of one record are alike, which are those that sort."""
    digest = np.zeros(table.size, np.int64)
    for column in table.columns:
        if column.field.sorts:
            digest = digest * 1_000_003 + digests(column.values)[column.codes]
    return digest


def _filled(table: Table) -> Ints:
    """A bit for each of the profile's fields in which a record has a value."""
    filled: Ints = np.sum([(each.codes != BLANK).astype(np.int64) << at for at, each in enumerate(table.columns)], 0)
    return filled


def _deal_keys(step: Step, table: Table) -> None:
    held, shareable, fragments = [], [], []
    for at, column in enumerate(each for each in table.columns if not each.field.only_tells_apart):
        digest_of, (records, keys, swap) = step.digests_of(column), column.holdings()
        held.append(Holdings(np.full(len(keys), at, np.int8), records, digest_of[keys], swap, np.empty(0, np.float32)))
        shareable.append(column.field.shareable)
        fragments.append([digest_of[column.fragment_keys], digest_of[column.fragments]])
    holdings, shards = concatenate(held), step.state.key_shards
    step.scratch.put("holdings", step.shard, holdings)

    keys, numbers, is_shareable = (
        holdings.key,
        step.state.records + holdings.record,
        np.array(shareable)[holdings.field],
    )
    for shard, chosen in dealt(keys % shards, shards):
        step.scratch.put("keys", shard, [keys[chosen], numbers[chosen], is_shareable[chosen]], step.shard)
    keys, fragment = np.hstack(fragments)
    for shard, chosen in dealt(keys % shards, shards):
        step.scratch.put("fragments", shard, [keys[chosen], fragment[chosen]], step.shard)


def _index(step: Step, table: Table, subjects: list[Subject]) -> None:
    source = step.reader.source
    if indexing.indexed_fields(source, step.profile):
        table.count()
        fingerprints = indexing.fingerprints(subjects) if source.is_read_through_view else {}
        key_index.delete(step.tx, step.tx.workspace_id, source.name, table.ids)
        key_index.add(
            step.tx, source, step.scan_id, indexing.entries(step.tx.workspace_id, source, table, fingerprints)
        )
