"""Choosing the candidates. Each block's records are brought together in the shard of its key."""

import numpy as np

from onefold.duplicates.engine import candidates
from onefold.duplicates.engine.arrays import ranks, take, unpack
from onefold.duplicates.engine.sketches import Holdings, Sketches, key_rarity, sketched, with_rarity
from onefold.duplicates.sharded.counting import look_up
from onefold.duplicates.sharded.scratch import dealt
from onefold.duplicates.sharded.step import Step


def deal_sketches(step: Step) -> None:
    """The records were sketched in every field, before it was known in which the workspace has values."""
    state, every_field, layout = step.state, sketched(step.profile.fields), sketched(step.fields)
    bits, rarity, order, labels = step.scratch.take("sketches", step.shard)
    kept = [every_field.index(each) for each in layout]
    sketches = Sketches(bits[:, kept], rarity[:, kept], order[:, kept], labels)

    holdings = Holdings(*step.scratch.take("holdings", step.shard))
    held, (holders,) = look_up(step, holdings.key)
    position = np.array([layout.index(each) if each in layout else -1 for each in every_field], np.int8)
    holdings = holdings._replace(field=position[holdings.field], rarity=np.empty(len(held), np.float32))
    for at, (field, _) in enumerate(layout):
        holdings.rarity[holdings.field == at] = key_rarity(field, holders[holdings.field == at], state.records)
    sketches = with_rarity(sketches, step.fields, holdings)

    finds_candidates = np.array([field.finds_candidates for field, _ in layout], bool)[holdings.field]
    holdings = take(holdings, finds_candidates & (held > 1) & (held <= candidates.MAX_BLOCK))
    first = step.shard * state.shard_records
    for shard, chosen in dealt(holdings.key % state.key_shards, state.key_shards):
        some = take(holdings, chosen)
        records = np.flatnonzero(np.bincount(some.record))
        step.scratch.put("block records", shard, [first + records, *take(sketches, records)], step.shard)
        step.scratch.put("blocks", shard, some._replace(record=first + some.record), step.shard)


def pair_within_blocks(step: Step) -> None:
    """Each pair goes to the shards of both its records."""
    state = step.state
    numbers, *sketches = step.scratch.take("block records", step.shard)
    holdings = Holdings(*step.scratch.take("blocks", step.shard))
    holdings = holdings._replace(record=np.searchsorted(numbers, holdings.record), key=ranks(holdings.key))
    pairs, scores = candidates.Blocks(step.profile, step.fields, Sketches(*sketches), state.records).best_pairs(
        holdings
    )
    a, b = (numbers[each] for each in unpack(pairs))
    pairs, scores = np.tile(a << 32 | b, 2), np.tile(scores, 2)
    for shard, chosen in dealt(np.concatenate([a, b]) // state.shard_records, state.record_shards):
        step.scratch.put("rough scores", shard, [pairs[chosen], scores[chosen]], step.shard)


def keep_best_pairs(step: Step) -> None:
    size = step.state.shard_records
    pairs, scores = step.scratch.take("rough scores", step.shard)
    best, _ = candidates.best_of_each_record(pairs, scores, range(step.shard * size, (step.shard + 1) * size))
    step.scratch.put("best pairs", 0, [best], step.shard)
