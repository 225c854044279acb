"""The steps of a scan, from records to scored groups."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Ints, pack, pairs_within, unpack
from onefold.duplicates.engine.candidates import candidate_pairs
from onefold.duplicates.engine.grouping import find_clusters, form_groups
from onefold.duplicates.engine.learning import learn
from onefold.duplicates.engine.pairs import compare, odds_of
from onefold.duplicates.engine.proposals import Proposal, propose
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.duplicates.matching.model import POSSIBLE, Frequencies, Model

#: From these odds, two records count as one person or organization when values are counted.
SURE = 9


class Findings(NamedTuple):
    #: The likeliest first.
    groups: list[Proposal]
    model: Model
    frequencies: Frequencies


def find_duplicates(
    profile: Profile,
    subjects: Iterable[Subject],
    excluded: Iterable[tuple[str, str]] = (),
    report: Callable[[float], None] = lambda _: None,
) -> Findings:
    """Groups the subjects, but never an `excluded` pair of ids. `report` is called with the progress, from 0 to 1."""
    table = Table(profile, list(subjects), lambda done: report(0.3 * done))
    model = Model.prior(profile, table.size)
    if not table.columns:
        return Findings([], model, table.frequencies())
    pairs = compare(table, candidate_pairs(table, lambda done: report(0.3 + 0.3 * done)))
    report(0.7)

    # First pass: find the sure duplicates, so that the copies of one record no longer make its values seem common.
    model = learn(table, pairs, model)
    table.recount(find_clusters(table.size, pairs.ids, odds_of(table, pairs, model), SURE))
    report(0.75)

    # Second pass: compare every pair of records that might be grouped, so that no contradiction is missed.
    cluster = find_clusters(table.size, pairs.ids, odds_of(table, pairs, model), POSSIBLE)
    pairs += compare(table, np.setdiff1d(pairs_within(cluster), pairs.ids, assume_unique=True))
    model = learn(table, pairs, model)
    report(0.85)

    a, b = unpack(pairs.ids)
    odds = odds_of(table, pairs, model)
    matters = (cluster[a] == cluster[b]) | (odds >= POSSIBLE)
    pairs, odds = pairs[matters], odds[matters]
    grouping = form_groups(table, pairs, model, cluster, _packed(table.ids, excluded))
    report(0.95)
    return Findings(propose(table, pairs, odds, grouping), model, table.frequencies())


def _packed(ids: list[str], id_pairs: Iterable[tuple[str, str]]) -> Ints:
    position = {id: index for index, id in enumerate(ids)}
    known = [(position[a], position[b]) for a, b in id_pairs if a in position and b in position]
    return pack(*np.array(known, np.int64).reshape(-1, 2).T)
