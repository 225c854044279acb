"""The stages of a sharded scan. Each has one step for each of its shards, and a worker takes one step at a time."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from onefold.duplicates.sharded import counting, erasing, judging, pairing, reading, storing
from onefold.duplicates.sharded import step as steps
from onefold.duplicates.sharded.step import State, Step
from onefold.duplicates.subjects import Reader


class Stage(NamedTuple):
    run: Callable[[Step], None]
    #: Its share of the progress bar, in hundredths.
    share: int
    #: How many steps it has. A step may add one more.
    shards: Callable[[State], int] = lambda _: 1
    #: Whether it changes the stored groups, so that the matching rules must not change meanwhile.
    stores: bool = False


_RECORDS, _KEYS, _PAIRS = map(attrgetter, ("record_shards", "key_shards", "pair_shards"))
STAGES = (
    Stage(reading.read, 20),
    Stage(counting.begin_count, 0),
    Stage(counting.count, 3, _KEYS),
    Stage(pairing.deal_sketches, 6, _RECORDS),
    Stage(pairing.pair_within_blocks, 14, _KEYS),
    Stage(pairing.keep_best_pairs, 1, _RECORDS),
    Stage(judging.learn_from_candidates, 1),
    Stage(judging.find_sure_pairs, 25, _PAIRS),
    Stage(counting.begin_recount, 0),
    Stage(counting.count, 3, _KEYS),
    Stage(judging.find_possible_pairs, 13, _PAIRS),
    Stage(judging.learn_from_clusters, 1),
    Stage(judging.group, 9, _PAIRS),
    Stage(storing.replace_groups, 3, _PAIRS, stores=True),
    Stage(storing.delete_other_groups, 0, stores=True),
    Stage(storing.save_model, 1, stores=True),
)


def first_state(reader: Reader, records: int) -> State:
    return State(reader.rules.model_dump(), steps.SHARD_RECORDS, -(-records // steps.SHARD_RECORDS))


def take_step(step: Step) -> bool:
    """Moves the state on. True if that was the last step."""
    state = step.state
    STAGES[state.stage].run(step)
    erasing.remove_erased(step)
    state.shard += 1
    if state.shard < state.shards:
        return False
    state.stage, state.shard = state.stage + 1, 0
    if state.stage == len(STAGES):
        return True
    state.shards = STAGES[state.stage].shards(state)
    return False


def progress(state: State) -> float:
    shards = state.shards if state.stage else max(state.shards, state.key_shards)
    return (sum(each.share for each in STAGES[: state.stage]) + STAGES[state.stage].share * state.shard / shards) / 100
