"""Groups as a person sees them: a score, the reasons, the record to keep, and the surer parts."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Floats, unpack
from onefold.duplicates.engine.grouping import Grouping
from onefold.duplicates.engine.pairs import Pairs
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
    roots, warnings = _trees(joins), cache(partial(warnings_in, table))
    weakest = [node.weakest for node in _with_all_parts(roots)]
    compared = dict(zip(weakest, reasons_of(table, pairs[joins.pair[weakest]]), strict=True))
    ranks = np.argsort(np.lexsort(-_survivor_ranking(table, pairs)[::-1])).tolist()
    contested, overflows = (set(np.flatnonzero(each).tolist()) for each in (grouping.contested, grouping.overflows))

    def reasons(node: _Node) -> list[str]:
        said = compared[node.weakest] + warnings(node.warned)
        if not contested.isdisjoint(node.members):
            said.append(CONTESTED)
        if not overflows.isdisjoint(node.members):
            said.append(OVERFLOWS)
        return list(dict.fromkeys(said))

    def add_parts(node: _Node, position_of: Callable[[int], int], parts: list[Part]) -> list[Part]:
        for part in node.surer:
            parts.append(Part(sorted(map(position_of, part.members)), part.score, reasons(part), node.score))
            add_parts(part, position_of, parts)
        return parts

    proposals = []
    for root in roots:
        members = sorted(root.members, key=ranks.__getitem__)
        parts = add_parts(root, members.index, [])
        proposals.append(Proposal([table.ids[each] for each in members], root.score, reasons(root), parts))
    return sorted(proposals, key=lambda proposal: -proposal.score)


def _trees(joins: Joins) -> list[_Node]:
    """A node for each group. A part that scores no more than the one that it joins is not kept apart from it."""
    nodes: dict[int, _Node] = {}
    each_join = zip(*(each.tolist() for each in (joins.stays, joins.goes, joins.score, joins.warned)), strict=True)
    for index, (stays, goes, score, warned) in enumerate(each_join):
        members: list[int] = []
        weakest, sides, surer = index, [], []
        for record in stays, goes:
            if side := nodes.pop(record, None):
                sides.append(side)
                members += side.members
                warned |= side.warned
                if side.score < score:
                    score, weakest = side.score, side.weakest
            else:
                members.append(record)
        for side in sides:
            surer += [side] if side.score > score else side.surer
        nodes[stays] = _Node(members, score, weakest, warned, surer)
    return [nodes[record] for record in sorted(nodes)]


def _with_all_parts(roots: list[_Node]) -> list[_Node]:
    nodes = list(roots)
    for node in nodes:
        nodes += node.surer
    return nodes


def _survivor_ranking(table: Table, pairs: Pairs) -> Floats:
    """How well suited each record is to be the survivor. A merge fills a survivor's blanks, but keeps its typos.

    In order of importance: how many in the group spell the name as it does, how many in the workspace do, and how many
    of its other values the group confirms.
    """
    a, b = unpack(pairs.ids)
    merits = in_group, in_workspace, other_fields = np.zeros((3, table.size))
    for column in (each for each in table.columns if not each.field.only_tells_apart):
        agree = column.codes[a] == column.codes[b]
        votes = (1 + np.bincount(a, agree, table.size) + np.bincount(b, agree, table.size)) * (column.codes != BLANK)
        if column.field is table.profile.name or column.field.swapped:
            texts = map(column.field.as_text, column.values[1:])
            spelled_out = np.array([False, *(len(text) > 1 for text in texts)])[column.codes]
            in_group += votes * spelled_out
            values, keys = column.held_keys(np.arange(len(column.values)))
            holders = np.full(len(column.values), np.iinfo(np.int32).max)
            np.minimum.at(holders, values, column.first_holders[keys])  # The rarest key is the whole name.
            in_workspace += np.log(np.maximum(holders, 1))[column.codes] * spelled_out
        else:
            other_fields += votes
    return merits


def reasons_of(table: Table, pairs: Pairs) -> list[list[str]]:
    """How the records of each pair compare."""
    said = [np.where(table.are_swapped(*unpack(pairs.ids)), SWAPPED, "").tolist()]
    for column, levels, keys in zip(table.columns, pairs.levels, pairs.keys, strict=True):
        cases, back = np.unique(column.holders[keys] << 8 | levels + 1, return_inverse=True)
        texts = [
            reason_for(column.field.levels[(case & 255) - 1], case >> 8) if case & 255 else ""
            for case in cases.tolist()
        ]
        said.append(np.array(texts, object)[back].tolist())
    return [list(filter(None, each)) for each in zip(*said, strict=True)]
