"""Scoring each group, and the parts of it that belong together more surely than the whole.

A group's records are joined once more, two parts at a time and the surest first. Each join makes a part, whose score is
that of its weakest join. So cutting a group at any score leaves the largest parts that reach it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, distinct, pack, unpack
from onefold.duplicates.engine.grouping import RIVAL, VAGUE_RIVAL, Grouping, Links, batches, best_for_both, pooled_bits
from onefold.duplicates.engine.pairs import NO_EVIDENCE, Pairs, at_any
from onefold.duplicates.engine.table import BLANK, Table
from onefold.duplicates.matching.fields import Level
from onefold.duplicates.matching.model import CONTESTED, SURE_SCORE, Model, probability, score_of

#: From these odds that two parts are one, it hardly matters which of them a record joins.
CERTAIN = 200


class Joins(NamedTuple):
    """One element for each join, in the order in which they were made."""

    #: A record of each of the two parts. The joined part goes by the one that `stays`.
    stays: Ints
    goes: Ints
    score: Floats
    #: The position of the likeliest pair between the two parts.
    pair: Ints
    #: Why a person must look, as a bit for each of the `_warnings`.
    warned: Ints


def warnings_in(table: Table, warned: int) -> list[str]:
    """The reasons that a join's bits stand for. Of the cautions, only the first is given."""
    texts, cautions = _warnings(table), len(table.profile.cautions)
    bits = [bit for bit in range(len(texts)) if warned >> bit & 1]
    shown = [bit for bit in bits if bit >= cautions] + [bit for bit in bits if bit < cautions][:1]
    return [texts[bit] for bit in shown]


def _warnings(table: Table) -> list[str]:
    return [*(each.reason for each in table.profile.cautions), *(each.reason for each in _reviewed(table)), CONTESTED]


@dataclass(frozen=True)
class Doubts:
    """For each link, bits that say what any of its pairs shows. Bits are in the order of `_warnings`."""

    #: A caution's signs, or a level that needs review.
    signs: Ints
    #: A caution's proofs.
    proofs: Ints
    #: The rank of the likeliest pair.
    best: Ints

    def __getitem__(self, chosen: Ints) -> "Doubts":
        return Doubts(self.signs[chosen], self.proofs[chosen], self.best[chosen])

    def pooled(self, pool: Ints, size: int) -> "Doubts":
        best = np.zeros(size + 1, np.int64)
        np.maximum.at(best, pool, self.best)
        return Doubts(pooled_bits(self.signs, pool, size), pooled_bits(self.proofs, pool, size), best[:-1])

    @property
    def warned(self) -> Ints:
        return self.signs & ~self.proofs


def join_parts(table: Table, pairs: Pairs, odds: Floats, model: Model, grouping: Grouping) -> Joins:
    """`pairs` holds every pair within each group, in order, and no other."""
    ranked = np.argsort(odds, kind="stable")
    rank = np.empty_like(ranked)
    rank[ranked] = np.arange(len(ranked))
    doubts = Doubts(*_signs_and_proofs(table, pairs, grouping.group), rank)
    a, b = unpack(pairs.ids)
    parts = _Parts(table, model, grouping)
    parts.join(pairs, doubts, SURE_SCORE)

    # The groups in which a record could as well have gone to another part start again, with that record in doubt.
    counts = (doubts.warned == 0) & (parts.odds_between(pairs) < CERTAIN)
    torn = _fit_another_part(table, parts.part_of, pairs, odds * counts)
    doubts.signs[torn[a] | torn[b]] |= 1 << _warnings(table).index(CONTESTED)
    again = np.isin(grouping.group, grouping.group[torn])
    parts.undo(again)
    parts.join(pairs, doubts, SURE_SCORE, among=again)

    parts.join(pairs, doubts, 0)
    joins = Joins(*map(np.concatenate, zip(*parts.rounds, strict=True)))
    return joins._replace(pair=ranked[joins.pair])


def _fit_another_part(table: Table, part_of: Ints, pairs: Pairs, odds: Floats) -> Flags:
    """The records that fit another part almost as well as their own, as a bare one fits both a father and his son."""
    a, b = unpack(pairs.ids)
    own, other = best = np.zeros((2, len(part_of)))
    elsewhere = (part_of[a] != part_of[b]).astype(np.intp)
    for records in a, b:
        np.maximum.at(best, (elsewhere, records), odds)
    vague = at_any(table, pairs, [level for column in table.columns for level in column.field.levels if level.vague])
    fully_compared = (elsewhere == 0) & ~vague
    rival = np.full(len(part_of), VAGUE_RIVAL)
    rival[a[fully_compared]] = rival[b[fully_compared]] = RIVAL
    torn: Flags = (np.bincount(part_of)[part_of] > 1) & (probability(other) >= SURE_SCORE) & (other > own / rival)
    return torn


class _Parts:
    """The parts so far. `score` and `unrivalled` describe a part at the record that it goes by."""

    def __init__(self, table: Table, model: Model, grouping: Grouping) -> None:
        self.table, self.model, self.grouping = table, model, grouping
        self.part_of = np.arange(table.size)
        self.score = np.ones(table.size)
        self.unrivalled = grouping.unrivalled.copy()
        self.rounds: list[Joins] = []

    def join(self, pairs: Pairs, doubts: Doubts, min_score: float, among: Flags | None = None) -> None:
        """Makes every join that reaches the score."""
        for chosen, links, pool in self._links(pairs, among):
            self._grow(links, doubts[chosen].pooled(pool, len(links.ids)), min_score)

    def odds_between(self, pairs: Pairs) -> Floats:
        """For each pair, the odds that its two parts are one. It is zero within a part."""
        odds = np.zeros(len(pairs))
        for chosen, links, pool in self._links(pairs):
            odds[chosen] = links.odds(self.table, self.model)[pool]
        return odds

    def undo(self, records: Flags) -> None:
        self.part_of[records], self.score[records] = np.flatnonzero(records), 1
        self.unrivalled[records] = self.grouping.unrivalled[records]
        self.rounds = [Joins._make(each[~records[joins.stays]] for each in joins) for joins in self.rounds]

    def _links(self, pairs: Pairs, among: Flags | None = None) -> Iterator[tuple[Ints, Links, Ints]]:
        """For some groups at a time: the pairs between their parts, the links that these make, and each pair's link."""
        left, right = unpack(pairs.ids)
        batch = batches(self.grouping.group)[left]
        a, b = self.part_of[left], self.part_of[right]
        apart = a != b if among is None else (a != b) & among[left]
        for number in distinct(batch[apart]).tolist():
            chosen = np.flatnonzero(apart & (batch == number))
            links = Links.of(self.table, pairs[chosen], self.model)
            ids = pack(a[chosen], b[chosen])
            if np.array_equal(ids, links.ids):  # Nothing is joined yet.
                yield chosen, links, np.arange(len(ids))
            else:
                yield chosen, *links.pooled(ids, np.ones(len(ids), bool))

    def _grow(self, links: Links, doubts: Doubts, min_score: float) -> None:
        size, group = self.table.size, self.grouping.group
        while len(links.ids):
            a, b = unpack(links.ids)
            odds, of_link = links.odds(self.table, self.model), group[a]
            unrivalled = np.minimum(self.unrivalled[a], self.unrivalled[b])
            # Joining in another order than the group did may give a weaker join, but makes the group no less likely.
            likelihood = np.maximum(np.minimum(probability(odds), unrivalled), self.grouping.likelihood[a])
            # That holds only for the whole group. Two of its parts may owe it to the records that link them.
            leans_on_others = (probability(odds) < SURE_SCORE) & (np.bincount(of_link)[of_link] > 1)
            score = score_of(likelihood, (doubts.warned > 0) | (leans_on_others & (likelihood >= SURE_SCORE)))
            reached = np.minimum(score, np.minimum(self.score[a], self.score[b]))
            allowed = np.flatnonzero(reached >= min_score)
            merit = reached + probability(np.log1p(odds)) * 1e-5  # The odds decide between equal scores.
            joins = allowed[best_for_both(self.table, links.ids[allowed], merit[allowed])]

            stays, goes = a[joins], b[joins]
            self.rounds.append(Joins(stays, goes, score[joins], doubts.best[joins], doubts.warned[joins]))
            self.score[stays], self.unrivalled[stays] = reached[joins], unrivalled[joins]
            into = np.arange(size)
            into[goes] = stays
            self.part_of = into[self.part_of]
            growing = np.zeros(2 * size, bool)
            growing[group[stays]] = True
            a, b = into[a], into[b]
            links, pool = links.pooled(pack(a, b), (a != b) & growing[of_link])
            doubts = doubts.pooled(pool, len(links.ids))


def _signs_and_proofs(table: Table, pairs: Pairs, group: Ints) -> tuple[Ints, Ints]:
    signs, proofs = np.zeros((2, len(pairs)), np.int64)
    cautions, proving = table.profile.cautions, _without_half_swapped_names(table, pairs)
    for bit, caution in enumerate(cautions):
        applies = np.all([at_any(table, pairs, [level]) for level in caution.only_with], axis=0)
        if not (shows_sign := at_any(table, pairs, caution.signs) & applies).any():
            continue
        signs |= shows_sign.astype(np.int64) << bit
        shown = _without_shared_values(table, proving, caution.proofs, group) if caution.unshared else proving
        shown = _without_rounded_values(table, shown) if caution.exact else shown
        proofs |= at_any(table, shown, caution.proofs).astype(np.int64) << bit
    for bit, level in enumerate(_reviewed(table), len(cautions)):
        signs |= at_any(table, pairs, [level]).astype(np.int64) << bit
    return signs, proofs


def _without_half_swapped_names(table: Table, pairs: Pairs) -> Pairs:
    """Where one's first name is the other's last and the rest is not the same, it may well be the family's name."""
    a, b = unpack(pairs.ids)
    rows = [row for row, column in enumerate(table.columns) if column.field.swapped]
    exact = np.full(len(pairs), len(rows) > 1)
    for column in (table.columns[row] for row in rows):
        exact &= (column.codes[a] == column.swapped[b]) & (column.codes[a] != BLANK)
    levels = pairs.levels.copy()
    levels[np.ix_(rows, table.are_swapped(a, b) & ~exact)] = NO_EVIDENCE
    return replace(pairs, levels=levels)


def _without_shared_values(table: Table, pairs: Pairs, proofs: tuple[Level, ...], group: Ints) -> Pairs:
    """Leaves out these agreements where a record outside the group has the value too."""
    levels = pairs.levels.copy()
    for row, column in enumerate(table.columns):
        if not set(proofs).isdisjoint(column.field.levels):
            levels[row, ((column.count_holders(group) > 1) | column.held_elsewhere)[pairs.keys[row]]] = NO_EVIDENCE
    return replace(pairs, levels=levels)


def _without_rounded_values(table: Table, pairs: Pairs) -> Pairs:
    levels = pairs.levels.copy()
    for row, column in enumerate(table.columns):
        if is_rounded := column.field.is_rounded:
            levels[row, np.fromiter(map(is_rounded, column.key_ids), bool)[pairs.keys[row]]] = NO_EVIDENCE
    return replace(pairs, levels=levels)


def _reviewed(table: Table) -> list[Level]:
    return [level for column in table.columns for level in column.field.levels if level.review]
