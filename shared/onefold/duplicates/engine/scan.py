"""The steps from records to scored groups: for a whole workspace, for some of its records, and for one."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Ints, pack, pairs_within, unpack
from onefold.duplicates.engine.candidates import candidate_pairs
from onefold.duplicates.engine.grouping import MAX_GROUP, NO_PAIRS, find_clusters, form_groups
from onefold.duplicates.engine.learning import learn
from onefold.duplicates.engine.pairs import Pairs, at_any, compare, compare_again, odds_of
from onefold.duplicates.engine.proposals import propose, reasons_of
from onefold.duplicates.engine.table import Report, Table
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.duplicates.matching.model import POSSIBLE, REVIEW_SCORE, Frequencies, Model, Proposal, probability

#: From these odds, two records count as one person or organization when values are counted.
SURE = 9

#: Gives what the last full scan learned, with the frequencies of these (field, key) pairs.
Recall = Callable[[set[tuple[str, str]]], tuple[Model, Frequencies]]


class Findings(NamedTuple):
    #: The likeliest first.
    groups: list[Proposal]
    model: Model
    frequencies: Frequencies


def find_duplicates(
    profile: Profile,
    subjects: Iterable[Subject],
    excluded: Iterable[tuple[str, str]] = (),
    report: Report = lambda _: None,
) -> Findings:
    """Learns from a whole workspace's subjects and groups them, but never an `excluded` pair of ids."""
    table = Table(profile, list(subjects), lambda done: report(0.3 * done))
    model = Model.prior(profile, table.size)
    if not table.columns:
        return Findings([], model, table.frequencies())
    pairs = compare(table, candidate_pairs(table, lambda done: report(0.3 + 0.3 * done)))
    report(0.7)
    model = learn(table, pairs, model)
    pairs, cluster = _clustered(table, pairs, model)
    report(0.8)
    model = learn(table, pairs, model)
    report(0.85)
    return Findings(_grouped(table, pairs, model, cluster, _packed(table, excluded)), model, table.frequencies())


def regroup(
    profile: Profile,
    subjects: Sequence[Subject],
    candidates: Iterable[tuple[str, str]],
    excluded: Iterable[tuple[str, str]],
    recall: Recall,
) -> list[Proposal]:
    """Groups some of a workspace's subjects as a full scan would, starting from these pairs of `candidates`."""
    table, model = _within_workspace(profile, subjects, recall)
    if not table.columns:
        return []
    pairs, cluster = _clustered(table, compare(table, np.unique(_packed(table, candidates))), model)
    return _grouped(table, pairs, model, cluster, _packed(table, excluded))


def matches_of(profile: Profile, subjects: Sequence[Subject], recall: Recall) -> list[tuple[str, float, list[str]]]:
    """The id, score and reasons of each subject that a scan would group with the first, the likeliest first."""
    table, model = _within_workspace(profile, subjects, recall)
    if not table.columns:
        return []
    pairs = compare(table, np.arange(1, table.size))  # A packed pair with the first record is the other's index.
    odds = odds_of(table, pairs, model)
    likeliest = np.argsort(-odds, kind="stable")[: MAX_GROUP - 1]
    pairs = pairs[likeliest[odds[likeliest] >= POSSIBLE]]
    if not len(pairs):
        return []
    pairs, cluster = _clustered(table, pairs, model)
    others = pairs[pairs.ids < table.size]
    compared = dict(zip([table.ids[each] for each in others.ids.tolist()], reasons_of(table, others), strict=True))
    said = {level.reason for field in profile.fields for level in field.levels if not level.review}

    matches = {}
    for group in _grouped(table, pairs, model, cluster, NO_PAIRS):
        surer = [([group.record_ids[at] for at in part.positions], part.score, part.reasons) for part in group.parts]
        for ids, score, reasons in [group[:3], *surer]:  # A part comes after those that hold it.
            notes = [each for each in reasons if each.partition(" (")[0] not in said]
            for id in set(ids) & compared.keys() if table.ids[0] in ids else ():
                matches[id] = (id, score, list(dict.fromkeys(compared[id] + notes)))
    return sorted(matches.values(), key=lambda match: (-match[1], match[0]))


def are_surely_one(profile: Profile, a: Subject, b: Subject) -> bool:
    """Whether the odds alone, with nothing learned of the workspace, are too high to need a review."""
    table = Table(profile, [a, b])
    pair = compare(table, np.array([1]))
    reviewed = [level for field in profile.fields for level in field.levels if level.review]
    odds = odds_of(table, pair, Model.prior(profile, 0))
    return bool(probability(odds[0]) > REVIEW_SCORE and not at_any(table, pair, reviewed)[0])


def _within_workspace(profile: Profile, subjects: Sequence[Subject], recall: Recall) -> tuple[Table, Model]:
    table = Table(profile, subjects)
    model, frequencies = recall(table.counted())
    table.count_within(frequencies)
    return table, model


def _clustered(table: Table, pairs: Pairs, model: Model) -> tuple[Pairs, Ints]:
    """Each record's cluster, and the pairs with all those added that lie within a cluster."""
    # First the sure duplicates are found, so that the copies of one record no longer make its values seem common.
    table.recount(find_clusters(table.size, pairs.ids, odds_of(table, pairs, model), SURE))
    compare_again(table, pairs)
    # Then every pair of records that might be grouped is compared, so that no contradiction is missed.
    cluster = find_clusters(table.size, pairs.ids, odds_of(table, pairs, model), POSSIBLE)
    return pairs + compare(table, np.setdiff1d(pairs_within(cluster), pairs.ids, assume_unique=True)), cluster


def _grouped(table: Table, pairs: Pairs, model: Model, cluster: Ints, excluded: Ints) -> list[Proposal]:
    a, b = unpack(pairs.ids)
    odds = odds_of(table, pairs, model)
    matters = (cluster[a] == cluster[b]) | (odds >= POSSIBLE)
    pairs, odds = pairs[matters], odds[matters]
    return propose(table, pairs, odds, model, form_groups(table, pairs, odds, model, cluster, excluded))


def _packed(table: Table, id_pairs: Iterable[tuple[str, str]]) -> Ints:
    position = {id: index for index, id in enumerate(table.ids)}
    known = [(position[a], position[b]) for a, b in id_pairs if a in position and b in position and a != b]
    return pack(*np.array(known, np.int64).reshape(-1, 2).T)
