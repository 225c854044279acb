"""Scoring the candidates and grouping them, in the order that `find_duplicates` does."""

from dataclasses import asdict

import numpy as np

from onefold.duplicates import exclusions
from onefold.duplicates.engine.arrays import Ints, components, distinct, pack, pairs_within, ranks, unpack
from onefold.duplicates.engine.grouping import find_clusters
from onefold.duplicates.engine.learning import learn, sample_of
from onefold.duplicates.engine.pairs import Pairs, compare, odds_of
from onefold.duplicates.engine.scan import SURE, added_within, are_hopeful, grouped, packed
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.model import POSSIBLE, Model
from onefold.duplicates.sharded.counting import counted_table, likely_pairs, save_common_fragments
from onefold.duplicates.sharded.scratch import dealt
from onefold.duplicates.sharded.step import Step
from onefold.errors import TooLarge
from onefold.jsontext import to_json

#: Records that a chain of possible duplicates connects are grouped in one step, which has memory for this many.
MAX_CONNECTED = 400_000
#: Pairs are ordered by the lowest record this many pairs away, so that a shard reads fewer records.
HOPS = 2


def learn_from_candidates(step: Step) -> None:
    state = step.state
    pairs = distinct(*step.scratch.take("best pairs"))
    state.pair_shards = max(-(-len(pairs) // state.shard_records), 1)
    for piece, some in enumerate(np.array_split(pairs, state.pair_shards)):  # A value in Postgres holds only 1 GB.
        step.scratch.put("candidates", 0, [some], piece)
    _learn(step, pairs, Model.prior(step.profile, state.records))

    (a, b), lowest = unpack(pairs), np.arange(state.records)
    for _ in range(HOPS):
        np.minimum.at(lowest, b, lowest[a])
        np.minimum.at(lowest, a, lowest[b])
    pairs = pairs[np.argsort(np.maximum(lowest[a], lowest[b]) << 32 | a)]
    for shard, some in enumerate(np.array_split(pairs, state.pair_shards)):
        step.scratch.put("unscored", shard, [some])


def find_sure_pairs(step: Step) -> None:
    [ids] = step.scratch.take("unscored", step.shard)
    table, pairs = _compared(step, ids)
    odds = odds_of(table, pairs, Model(**step.state.model))
    step.scratch.put("sure", 0, [ids[odds >= SURE], odds[odds >= SURE]], step.shard)
    step.scratch.put("hopeful", step.shard, [ids[are_hopeful(table, pairs, odds)]])


def find_possible_pairs(step: Step) -> None:
    [ids] = step.scratch.take("hopeful", step.shard)
    odds = odds_of(*_compared(step, ids), Model(**step.state.model))
    step.scratch.put("possible", 0, [ids[odds >= POSSIBLE], odds[odds >= POSSIBLE]], step.shard)


def learn_from_clusters(step: Step) -> None:
    """Then deals out the pairs that matter, keeping together all that are connected."""
    state, (possible, odds), [candidates] = step.state, likely_pairs(step, "possible"), step.scratch.take("candidates")
    cluster = find_clusters(state.records, possible, odds, POSSIBLE)
    _learn(step, np.concatenate([candidates, added_within(cluster, candidates)]), Model(**state.model))
    save_common_fragments(step)

    component = components(state.records, possible)
    sizes = np.bincount(component)
    if sizes.max() > MAX_CONNECTED:
        raise TooLarge(
            f"More than {MAX_CONNECTED:,} {step.reader.source.plural} seem to be copies of one another, which is more "
            "than a scan can group. Delete them if they are placeholders."
        )
    shard_of = (np.cumsum(sizes * (sizes > 1)) // state.shard_records)[component]
    pairs = distinct(np.concatenate([possible, pairs_within(cluster)]))
    state.pair_shards = int(shard_of.max()) + 1
    for shard, chosen in dealt(shard_of[unpack(pairs)[0]], state.pair_shards):
        step.scratch.put("connected", shard, [pairs[chosen], cluster[_records_in(pairs[chosen])]])


def group(step: Step) -> None:
    ids, cluster = step.scratch.take("connected", step.shard)
    groups = []
    if len(ids):
        table, pairs = _compared(step, ids)
        excluded = packed(table, exclusions.all_pairs(step.tx, step.reader.source))
        groups = grouped(table, pairs, Model(**step.state.model), ranks(cluster), excluded)
    step.scratch.put("groups", step.shard, [np.frombuffer(to_json(groups), np.uint8)])


def _learn(step: Step, pairs: Ints, model: Model) -> None:
    if len(pairs):
        model = learn(*_compared(step, pairs[sample_of(len(pairs))]), len(pairs), model)
    step.state.model = asdict(model)


def _compared(step: Step, pairs: Ints) -> tuple[Table, Pairs]:
    """A table of just these pairs' records, and the pairs by their places in it."""
    numbers = _records_in(pairs)
    table = counted_table(step, numbers)
    return table, compare(table, pack(*(np.searchsorted(numbers, each) for each in unpack(pairs))))


def _records_in(pairs: Ints) -> Ints:
    return distinct(np.concatenate(unpack(pairs)))
