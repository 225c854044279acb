"""From scored pairs to groups.

If every likely pair were joined, a record with few fields could chain two different people together. So groups are
joined two at a time, best first, and each join is judged on all the records of both groups.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints, components, pack, run_starts, unpack
from onefold.duplicates.engine.pairs import Evidence, Pairs, are_forbidden, ratio_of_marks
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.model import MIN_SCORE, REVIEW_SCORE, SURE_SCORE, Model, probability

#: A group has at most as many records as one merge can take.
MAX_GROUP = 50
#: A vague comparison, such as of an initial, has this weight. It counts only if the groups have no full comparison.
VAGUE = 1e-6
MIN_ODDS = MIN_SCORE / (1 - MIN_SCORE)
#: A record fits another group "almost as well" if its own is at most this many times as likely.
RIVAL = 10
#: The same for a record whose name fits only vaguely. That Alexandra is rarer than Alexander does not say who Alex is.
VAGUE_RIVAL = 200
#: Small batches keep the arrays small, but each batch costs a pass over the records, so they grow with those.
MIN_BATCH_PAIRS, MAX_BATCH_PAIRS = 20_000, 200_000
#: The mark of a link with a pair that no group may hold.
EXCLUDED = 1 << 62
NO_PAIRS: Ints = np.empty(0, np.int64)


class Grouping(NamedTuple):
    """An element for each record."""

    group: Ints
    #: How likely the weakest member of its group is to belong.
    likelihood: Floats
    #: The most that its own likelihood can be, given the other groups that it fits.
    unrivalled: Floats
    #: Whether another group fits it almost as well.
    contested: Flags
    #: Whether its group has likely duplicates that there was no room for.
    overflows: Flags


def find_clusters(size: int, ids: Ints, odds: Floats, min_odds: float) -> Ints:
    """Gives one label to each cluster of records that likely pairs connect, up to MAX_GROUP records."""
    ids, odds = ids[odds >= min_odds], odds[odds >= min_odds]
    labels = components(size, ids)
    is_oversized = np.bincount(labels)[labels] > MAX_GROUP
    records, inside = np.flatnonzero(is_oversized), np.flatnonzero(is_oversized[unpack(ids)[0]])
    left, right = np.searchsorted(records, unpack(ids[inside[np.argsort(-odds[inside], kind="stable")]]))
    labels[records] = records[_join_while_there_is_room(len(records), left, right)]
    return labels


def _join_while_there_is_room(size: int, left: Ints, right: Ints) -> Ints:
    """Union-find, taking the pairs in their order."""
    parent, members = list(range(size)), [1] * size
    for a, b in zip(left.tolist(), right.tolist(), strict=True):
        while a != parent[a]:
            a = parent[a]
        while b != parent[b]:
            b = parent[b]
        if a != b and members[a] + members[b] <= MAX_GROUP:
            if members[a] < members[b]:
                a, b = b, a
            parent[b] = a
            members[a] += members[b]
    labels = np.array(parent, np.int64)
    while (labels != labels[labels]).any():
        labels = labels[labels]
    return labels


@dataclass(frozen=True)
class Links:
    """The evidence between pairs of groups. It is kept as sums over their records, so joining groups adds it up."""

    ids: Ints
    #: A column for each link. The rows are each field's weighted ratio, then each field's weight, and last the sums
    #: of 1 / crowd and 1 / doubt, and the number of pairs.
    sums: np.ndarray
    #: The marks of all its pairs.
    marks: Ints

    @classmethod
    def of(cls, table: Table, pairs: Pairs, model: Model, excluded: Ints = NO_PAIRS) -> Self:
        evidence = Evidence(table, pairs)
        ratios = evidence.field_ratios(model)
        sums = np.empty((2 * len(ratios) + 3, len(pairs)))
        weighed = (each for each in zip(table.columns, evidence.levels, strict=True) if each[0].field.name in ratios)
        for row, (column, levels) in enumerate(weighed):
            weights = np.array([0.0, *(VAGUE if level.vague else 1 for level in column.field.levels)]).take(levels)
            sums[row], sums[len(ratios) + row] = ratios[column.field.name] * weights, weights
        sums[-3], sums[-2], sums[-1] = 1 / evidence.crowd, 1 / evidence.doubt(model), 1
        return cls(
            pairs.ids, sums, evidence.marks | EXCLUDED * (np.isin(pairs.ids, excluded) | are_forbidden(table, pairs))
        )

    def pooled(self, ids: Ints, keep: Flags) -> tuple[Self, Ints]:
        """The kept links under new ids, with those that now have the same id added together; and where each went."""
        order = np.flatnonzero(keep)
        order = order[np.argsort(ids[order])]
        starts = run_starts(ids[order])
        pool = np.full(len(ids), len(starts))  # An extra pool at the end collects the links that are not kept.
        pool[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
        sums = np.empty((len(self.sums), len(starts)))
        for total, row in zip(sums, self.sums, strict=True):
            total[:] = np.bincount(pool, row, len(starts) + 1)[:-1]
        return type(self)(ids[order[starts]], sums, pooled_bits(self.marks, pool, len(starts))), pool

    @property
    def totals_and_weights(self) -> list[np.ndarray]:
        """The rows of `sums` with each field's weighted ratio, and those with its weight."""
        return np.split(self.sums[:-3], 2)

    @property
    def is_vague(self) -> Flags:
        """Whether some field has only vague comparisons."""
        _, weights = self.totals_and_weights
        return np.asarray(((weights > 0) & (weights < 1)).any(axis=0))

    def odds(self, table: Table, model: Model) -> Floats:
        """Each field's ratio is averaged over only the pairs that have it, so that blanks cannot hide a difference."""
        names = [column.field.name for column in table.columns if not column.field.only_tells_apart]
        totals, weights = self.totals_and_weights
        is_blank = weights == 0
        ratios = dict(zip(names, (totals + is_blank) / (weights + is_blank), strict=True))
        ratios |= ratio_of_marks(table, model, self.marks)
        inverse_crowd, inverse_doubt, pairs = self.sums[-3:]
        odds = model.odds(table.profile, ratios, pairs / inverse_crowd, np.maximum(pairs / inverse_doubt, 1))
        return np.where(self.marks & EXCLUDED, 0, odds)


def pooled_bits(bits: Ints, pool: Ints, size: int) -> Ints:
    """For each pool but the extra one, the bits that any of its elements has."""
    pooled, some = np.zeros(size + 1, np.int64), np.flatnonzero(bits != 0)
    np.bitwise_or.at(pooled, pool[some], bits[some])
    return pooled[:-1]


def form_groups(table: Table, pairs: Pairs, odds: Floats, model: Model, cluster: Ints, excluded: Ints) -> Grouping:
    """`pairs` holds every pair within each cluster, and the likely ones between clusters."""
    a, b = unpack(pairs.ids)
    batch = batches(cluster)
    group, weakest_join = np.arange(table.size), np.full(table.size, np.inf)
    own, rival = np.zeros((2, table.size))
    batch_a, batch_b, is_inside = batch[a], batch[b], cluster[a] == cluster[b]
    for number in range(batch.max() + 1):
        inside = pairs[(batch_a == number) & is_inside]
        _grow(table, Links.of(table, inside, model, excluded), model, cluster, group, weakest_join)
    for number in range(batch.max() + 1):
        chosen = batch == number
        links = Links.of(table, pairs[(batch_a == number) | (batch_b == number)], model, excluded)
        own[chosen], rival[chosen] = _own_and_rival_odds(table, links, model, group)[:, chosen]
    likelihood = probability(np.minimum(own / (1 + rival), weakest_join[group]))
    group = np.where(likelihood >= MIN_SCORE, group, table.size + np.arange(table.size))
    weakest = np.ones(2 * table.size)
    np.minimum.at(weakest, group, likelihood)
    sizes, full = np.bincount(cluster), np.zeros(2 * table.size, bool)
    no_room = ~is_inside & (odds >= MIN_ODDS) & (sizes[cluster[a]] + sizes[cluster[b]] > MAX_GROUP)
    full[group[a[no_room]]] = full[group[b[no_room]]] = True
    return Grouping(group, weakest[group], probability(own / np.maximum(rival, 1e-9)), rival > own / RIVAL, full[group])


def batches(cluster: Ints) -> Ints:
    """Each record's batch. Whole clusters are taken some at a time, to bound the memory that links need."""
    sizes = np.bincount(cluster)
    batches: Ints = np.cumsum(sizes * (sizes - 1) // 2)[cluster] // np.clip(
        len(cluster), MIN_BATCH_PAIRS, MAX_BATCH_PAIRS
    )
    return batches


def _grow(table: Table, links: Links, model: Model, cluster: Ints, group: Ints, weakest_join: Floats) -> None:
    """Join groups until no likely link is left, noting each record's `group` and the odds of each `weakest_join`."""
    while len(links.ids):
        a, b = unpack(links.ids)
        odds = links.odds(table, model)
        likely = np.flatnonzero(odds >= MIN_ODDS)
        joins = likely[best_for_both(table, links.ids[likely], odds[likely])]
        stays, goes = a[joins], b[joins]
        weakest_join[stays] = np.min([odds[joins], weakest_join[stays], weakest_join[goes]], axis=0)
        into = np.arange(table.size)
        into[goes] = stays
        group[:] = into[group]
        growing = np.zeros(table.size, bool)
        growing[cluster[stays]] = True
        a, b = into[a], into[b]
        links, _ = links.pooled(pack(a, b), (a != b) & growing[cluster[a]])


def best_for_both(table: Table, ids: Ints, merit: Floats) -> Ints:
    """The links that are the best of both their groups. No group is in two, so all can be joined at once."""
    a, b = unpack(ids)
    # Ties are broken by a hash, so that identical records form many pairs in each round instead of one.
    mixed = (table.numbers[a] * 2654435761 ^ table.numbers[b] * 2246822519) * 3266489917 >> 30 & 0xFFFFF
    merit = merit * (1 + mixed * 1e-14)
    best, last = np.zeros(table.size), np.full(table.size, -1)
    np.maximum.at(best, a, merit)
    np.maximum.at(best, b, merit)
    for side in a, b:  # If two still tie, the later one wins.
        ties = np.flatnonzero(best[side] == merit)
        np.maximum.at(last, side[ties], ties)
    links = np.arange(len(ids))
    return np.flatnonzero((last[a] == links) & (last[b] == links))


def _own_and_rival_odds(table: Table, links: Links, model: Model, group: Ints) -> Floats:
    """For each record, the odds that it belongs with the rest of its group, and that it belongs in any other.

    A bare "J. Smith" who fits both John and Jane Smith belongs with either only half as surely.
    """
    a, b = unpack(links.ids)
    sizes = np.bincount(group)
    # Copies that exceed MAX_GROUP are split into several groups, which must not lower each other's scores.
    counts = (group[a] == group[b]) | (sizes[group[a]] + sizes[group[b]] <= MAX_GROUP)
    both_ways = Links(
        np.concatenate([a << 32 | group[b], b << 32 | group[a]]), np.tile(links.sums, 2), np.tile(links.marks, 2)
    )
    to_groups, _ = both_ways.pooled(both_ways.ids, np.tile(counts, 2))
    record, target = unpack(to_groups.ids)
    odds, own = to_groups.odds(table, model), group[record] == target
    own_odds, rival = (np.bincount(record[side], odds[side], table.size) for side in (own, ~own))
    is_vague = np.bincount(record[own & to_groups.is_vague], minlength=table.size) > 0
    torn = is_vague & (probability(rival) >= SURE_SCORE) & (rival > own_odds / VAGUE_RIVAL)
    enough_for_review = own_odds * (1 - REVIEW_SCORE) / REVIEW_SCORE
    return np.array([own_odds, np.maximum(rival, enough_for_review * torn)])
