"""The steps from records to scored groups: for a whole workspace, for some of its records, and for one."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, pack, pairs_within, unpack
from onefold.duplicates.engine.candidates import candidate_pairs
from onefold.duplicates.engine.grouping import MAX_GROUP, NO_PAIRS, find_clusters, form_groups
from onefold.duplicates.engine.learning import learn, sample_of
from onefold.duplicates.engine.pairs import Pairs, at_any, compare, compare_again, depend_on_counts, odds_of
from onefold.duplicates.engine.proposals import propose, reasons_of
from onefold.duplicates.engine.table import Report, Table
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.duplicates.matching.model import POSSIBLE, REVIEW_SCORE, Frequencies, Model, Proposal, probability

#: From these odds, two records count as one person or organization when values are counted.
SURE = 9
#: A pair with lower odds than these is not scored again once the copies count as one.
HOPELESS = 1e-5

#: Gives what the last full scan learned, with the frequencies of these (field, key) pairs.
Recall = Callable[[set[tuple[str, str]]], tuple[Model, Frequencies]]


class Findings(NamedTuple):
    #: The likeliest first.
    groups: list[Proposal]
    model: Model
    table: Table


def find_duplicates(
    profile: Profile,
    subjects: Iterable[Subject],
    excluded: Iterable[tuple[str, str]] = (),
    report: Report = lambda _: None,
) -> Findings:
    """Learns from a whole workspace's subjects and groups them, but never an `excluded` pair of ids."""
    table = Table(profile, list(subjects), lambda done: report(0.3 * done))
    table.count()
    model = Model.prior(profile, table.size)
    pairs = compare(table, candidate_pairs(table, lambda done: report(0.3 + 0.3 * done)))
    if not len(pairs):
        return Findings([], model, table)
    report(0.7)
    model = learn(table, pairs[sample_of(len(pairs))], len(pairs), model)
    pairs, cluster, matters = _clustered(table, pairs, model)
    report(0.8)
    model = learn(table, pairs[sample_of(len(pairs))], len(pairs), model)
    report(0.85)
    return Findings(grouped(table, pairs[matters], model, cluster, packed(table, excluded)), model, table)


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
    pairs, cluster, matters = _clustered(table, compare(table, np.unique(packed(table, candidates))), model)
    return grouped(table, pairs[matters], model, cluster, packed(table, excluded))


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
    pairs, cluster, matters = _clustered(table, pairs, model)
    others = pairs[pairs.ids < table.size]
    compared = dict(zip([table.ids[each] for each in others.ids.tolist()], reasons_of(table, others), strict=True))
    said = {level.reason for field in profile.fields for level in field.levels if not level.review}

    matches = {}
    for group in grouped(table, pairs[matters], model, cluster, NO_PAIRS):
        surer = [([group.record_ids[at] for at in part.positions], part.score, part.reasons) for part in group.parts]
        for ids, score, reasons in [group[:3], *surer]:  # A part comes after those that hold it.
            notes = [each for each in reasons if each.partition(" (")[0] not in said]
            for id in set(ids) & compared.keys() if table.ids[0] in ids else ():
                matches[id] = (id, score, list(dict.fromkeys(compared[id] + notes)))
    return sorted(matches.values(), key=lambda match: (-match[1], match[0]))


def are_surely_one(profile: Profile, a: Subject, b: Subject) -> bool:
    """Whether the odds alone, with nothing learned of the workspace, are too high to need a review."""
    table = Table(profile, [a, b])
    table.count()
    pair = compare(table, np.array([1]))
    reviewed = [level for field in profile.fields for level in field.levels if level.review]
    odds = odds_of(table, pair, Model.prior(profile, 0))
    return bool(probability(odds[0]) > REVIEW_SCORE and not at_any(table, pair, reviewed)[0])


def _within_workspace(profile: Profile, subjects: Sequence[Subject], recall: Recall) -> tuple[Table, Model]:
    table = Table(profile, subjects)
    model, frequencies = recall(table.counted())
    table.count(frequencies)
    return table, model


def _clustered(table: Table, pairs: Pairs, model: Model) -> tuple[Pairs, Ints, Flags]:
    """The pairs with all those added that lie within a cluster, each record's cluster, and which pairs matter."""
    # First the sure duplicates are found, so that the copies of one record no longer make its values seem common.
    odds = odds_of(table, pairs, model)
    hopeful = are_hopeful(table, pairs, odds)
    table.recount(find_clusters(table.size, pairs.ids, odds, SURE))
    compare_again(table, pairs)
    # Then every pair of records that might be grouped is compared, so that no contradiction is missed.
    odds[hopeful] = odds_of(table, pairs[hopeful], model)
    cluster = find_clusters(table.size, pairs.ids, odds, POSSIBLE)
    added = compare(table, added_within(cluster, pairs.ids))
    a, b = unpack(pairs.ids)
    return pairs + added, cluster, np.r_[(cluster[a] == cluster[b]) | (odds >= POSSIBLE), np.ones(len(added), bool)]


def added_within(cluster: Ints, compared: Ints) -> Ints:
    """The pairs, in order, that lie within a cluster and are not yet compared."""
    return np.setdiff1d(np.sort(pairs_within(cluster)), compared, assume_unique=True)


def are_hopeful(table: Table, pairs: Pairs, odds: Floats) -> Flags:
    """Which pairs may be likely after a recount."""
    hopeful = odds >= HOPELESS
    for _, chosen in depend_on_counts(table, pairs):
        hopeful[chosen] = True
    return hopeful


def grouped(table: Table, pairs: Pairs, model: Model, cluster: Ints, excluded: Ints) -> list[Proposal]:
    """`pairs` holds every pair within each cluster, and the possible ones between clusters."""
    pairs = pairs[np.argsort(pairs.ids)]
    odds = odds_of(table, pairs, model)
    return propose(table, pairs, odds, model, form_groups(table, pairs, odds, model, cluster, excluded))


def packed(table: Table, id_pairs: Iterable[tuple[str, str]]) -> Ints:
    position = {id: index for index, id in enumerate(table.ids)}
    known = [(position[a], position[b]) for a, b in id_pairs if a in position and b in position and a != b]
    return pack(*np.array(known, np.int64).reshape(-1, 2).T)
