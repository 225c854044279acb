"""Groups as a person sees them: a score, the reasons, the record to keep, and the surer parts."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Floats, Ints, unpack
from onefold.duplicates.engine.grouping import Grouping
from onefold.duplicates.engine.pairs import NO_EVIDENCE, Pairs
from onefold.duplicates.engine.parts import Joins, join_parts, warnings_in
from onefold.duplicates.engine.table import BLANK, Table
from onefold.duplicates.matching.model import CONTESTED, OVERFLOWS, SWAPPED, Model, Part, Proposal, reason_for


class _Node(NamedTuple):
    """A part while it is built. The `weakest` join sets its score and gives its reasons."""

    members: list[int]
    score: float
    weakest: int
    warned: int
    #: The largest parts within it that score more.
    surer: list["_Node"]


def propose(table: Table, pairs: Pairs, odds: Floats, model: Model, grouping: Grouping) -> list[Proposal]:
    a, b = unpack(pairs.ids)
    inside = grouping.group[a] == grouping.group[b]
    if not inside.any():
        return []
    pairs = pairs[inside]
    joins = join_parts(table, pairs, odds[inside], model, grouping)
    compared, warnings = reasons_of(table, pairs[joins.pair]), cache(partial(warnings_in, table))
    ranks = np.argsort(np.lexsort(-_survivor_ranking(table, pairs)[::-1])).tolist()
    flags = {CONTESTED: grouping.contested, OVERFLOWS: grouping.overflows}
    noted = [(note, set(np.flatnonzero(flag).tolist())) for note, flag in flags.items()]

    def reasons(node: _Node) -> list[str]:
        notes = [note for note, records in noted if not records.isdisjoint(node.members)]
        return list(dict.fromkeys([*compared[node.weakest], *warnings(node.warned), *notes]))

    def parts(node: _Node, position: dict[int, int]) -> Iterator[Part]:
        for part in node.surer:
            yield Part(sorted(position[each] for each in part.members), part.score, reasons(part), node.score)
            yield from parts(part, position)

    proposals = []
    for root in _trees(joins):
        members = sorted(root.members, key=ranks.__getitem__)
        within = list(parts(root, {member: index for index, member in enumerate(members)})) if root.surer else []
        proposals.append(Proposal([table.ids[each] for each in members], root.score, reasons(root), within))
    return sorted(proposals, key=lambda proposal: -proposal.score)


def _trees(joins: Joins) -> list[_Node]:
    """A node for each group. A part that scores no more than the one that it joins is not kept apart from it."""
    nodes: dict[int, _Node] = {}
    each_join = zip(*(each.tolist() for each in (joins.stays, joins.goes, joins.score, joins.warned)), strict=True)
    for index, (stays, goes, score, warned) in enumerate(each_join):
        members: list[int] = []
        weakest, sides = index, []
        for record in stays, goes:
            side = nodes.pop(record, None)
            members += side.members if side else [record]
            if side:
                sides.append(side)
                warned |= side.warned
                if side.score < score:
                    score, weakest = side.score, side.weakest
        surer = [part for side in sides for part in ([side] if side.score > score else side.surer)]
        nodes[stays] = _Node(members, score, weakest, warned, surer)
    return [nodes[record] for record in sorted(nodes)]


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


def reasons_of(table: Table, pairs: Pairs) -> list[list[str]]:
    """How the records of each pair compare."""
    reasons = [[SWAPPED] if swapped else [] for swapped in table.are_swapped(*unpack(pairs.ids)).tolist()]
    for column, levels, keys in zip(table.columns, pairs.levels, pairs.keys, strict=True):
        compared = np.flatnonzero(levels != NO_EVIDENCE)
        cases: Ints = column.holders[keys[compared]] << 8 | levels[compared]
        texts = {case: reason_for(column.field.levels[case & 255], case >> 8) for case in set(cases.tolist())}
        for pair, case in zip(compared.tolist(), cases.tolist(), strict=True):
            reasons[pair].append(texts[case])
    return reasons
