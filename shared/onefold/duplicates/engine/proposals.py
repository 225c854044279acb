"""Groups as a person sees them: a score, the reasons, and the record to keep."""

from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Floats, Ints, distinct, run_starts, unpack
from onefold.duplicates.engine.grouping import Grouping, find_clusters
from onefold.duplicates.engine.pairs import NO_EVIDENCE, Pairs, at_any
from onefold.duplicates.engine.table import BLANK, Table
from onefold.duplicates.matching.model import MIN_SCORE, SWAPPED, reason_for, score_of

CONTESTED = "One of these fits another record almost as well"


class Proposal(NamedTuple):
    #: The suggested survivor first.
    record_ids: list[str]
    score: float
    reasons: list[str]


def propose(table: Table, pairs: Pairs, odds: Floats, grouping: Grouping) -> list[Proposal]:
    group = np.where(grouping.likelihood >= MIN_SCORE, grouping.group, -1)
    a, b = unpack(pairs.ids)
    inside = (group[a] == group[b]) & (group[a] >= 0)
    pairs, odds = pairs[inside], odds[inside]
    members = distinct(np.concatenate(unpack(pairs.ids)))

    members = members[np.lexsort((*-_survivor_ranking(table, pairs)[::-1, members], group[members]))]
    starts = run_starts(group[members])
    likelihoods = np.minimum.reduceat(grouping.likelihood[members], starts)
    contested = np.logical_or.reduceat(grouping.contested[members], starts)
    reasons = _reasons(table, pairs[_weakest_links(pairs, odds, members, group)])
    warnings, cautions = _warnings(table, pairs, group), _cautions(table, pairs, group)

    ids = [table.ids[member] for member in members.tolist()]
    bounds = [*starts.tolist(), len(ids)]
    proposals = []
    for index, label in enumerate(group[members[starts]].tolist()):
        warned = warnings.get(label, []) + cautions.get(label, [])
        texts = [*dict.fromkeys(reasons[index] + warned), *([CONTESTED] if contested[index] else [])]
        score = score_of(float(likelihoods[index]), review=bool(warned))
        proposals.append(Proposal(ids[bounds[index] : bounds[index + 1]], score, texts))
    return sorted(proposals, key=lambda proposal: -proposal.score)


def _survivor_ranking(table: Table, pairs: Pairs) -> Floats:
    """How well suited each record is to be the survivor. A merge fills a survivor's blanks, but keeps its typos.

    In order of importance: how many in the group spell the name as it does, how many in the workspace do, and how many
    of its other values the group confirms.
    """
    a, b = unpack(pairs.ids)
    merits = in_group, in_workspace, other_fields = np.zeros((3, table.size))
    for column in table.columns:
        agree = column.codes[a] == column.codes[b]
        votes = (1 + np.bincount(a, agree, table.size) + np.bincount(b, agree, table.size)) * (column.codes != BLANK)
        if column.field is table.profile.name or column.field.swapped:
            texts = map(column.field.as_text, column.values[1:])
            spelled_out = np.array([False, *(len(text) > 1 for text in texts)])[column.codes]
            in_group += votes * spelled_out
            in_workspace += np.log(np.bincount(column.codes)[column.codes]) * spelled_out
        else:
            other_fields += votes
    return merits


def _weakest_links(pairs: Pairs, odds: Floats, members: Ints, group: Ints) -> Ints:
    """For each group, the pair that explains its score: the best pair of its least certain member."""
    ranked = np.argsort(odds, kind="stable")
    best = np.zeros(len(group), np.int64)
    for ends in unpack(pairs.ids[ranked]):
        np.maximum.at(best, ends, np.arange(len(ranked)))
    return ranked[np.minimum.reduceat(best[members], run_starts(group[members]))]


def _reasons(table: Table, pairs: Pairs) -> list[list[str]]:
    reasons = [[SWAPPED] if swapped else [] for swapped in table.are_swapped(*unpack(pairs.ids)).tolist()]
    for column, levels, keys in zip(table.columns, pairs.levels, pairs.keys, strict=True):
        for texts, level, holders in zip(reasons, levels.tolist(), column.holders[keys].tolist(), strict=True):
            if level != NO_EVIDENCE:
                texts.append(reason_for(column.field.levels[level], holders))
    return reasons


def _warnings(table: Table, pairs: Pairs, group: Ints) -> dict[int, list[str]]:
    """For each group in which any two members differ as twins or branches do, how they differ."""
    of_pair = group[unpack(pairs.ids)[0]]
    warnings: dict[int, list[str]] = {}
    for column, levels in zip(table.columns, pairs.levels, strict=True):
        for index, level in enumerate(column.field.levels):
            for label in distinct(of_pair[levels == index]).tolist() if level.review else ():
                warnings.setdefault(label, []).append(level.reason)
    return warnings


def _cautions(table: Table, pairs: Pairs, group: Ints) -> dict[int, list[str]]:
    """The first caution that applies to each group. Two members may be proved the same through a third."""
    a, b = unpack(pairs.ids)
    cautions: dict[int, list[str]] = {}
    for caution in table.profile.cautions:
        proven = find_clusters(table.size, pairs.ids, at_any(table, pairs, caution.proofs).astype(float), 1)
        unproven = at_any(table, pairs, caution.signs) & (proven[a] != proven[b])
        for label in distinct(group[a[unproven]]).tolist():
            cautions.setdefault(label, [caution.reason])
    return cautions
