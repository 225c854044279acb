"""The odds that two records are one.

Each field gives a ratio: how much likelier its comparison is between duplicates than between strangers. The classic
model (Fellegi and Sunter) multiplies them. This one also weighs each kind of kin, who share some fields as duplicates
do, so that no amount of evidence that a household has in common can make two of its members one.

The arithmetic is on NumPy arrays, with an element for each pair. It needs no import of NumPy, which is slow to load.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from onefold.duplicates.matching.fields import Level, Profile

#: A float, or an array of floats.
Number = Any

DUPLICATES = "duplicates"
STRANGERS = "strangers"

#: Pairs of duplicates for each record, until the workspace shows otherwise.
DUPLICATE_RATE = 0.1
#: Every workspace is taken to hold this many more records, so that ten records do not make each value look unique.
UNSEEN_RECORDS = 1000
#: How many of those hold a name that is known to be common.
COMMON_HOLDERS = 20
#: The default threshold: a group is proposed when it is more likely right than wrong.
MIN_SCORE = 0.5
#: Lower odds than these neither make a match nor take much from a rival one.
POSSIBLE = 0.1
#: From this score a group is fit to merge unseen.
SURE_SCORE = 0.9
#: The highest score of a group that a person must look at.
REVIEW_SCORE = 0.89
#: A value is common if it has more holders than this.
PAIR = 2
#: From this many other holders, a reason says that the value is common.
CROWD = 3
SWAPPED = "First and last name are the other way round in one"
CONTESTED = "One of these fits another record almost as well"
OVERFLOWS = "There are more copies than one merge can take"


class Part(NamedTuple):
    """Members of a group that belong together more surely than all of it does."""

    #: In the group's `record_ids`.
    positions: list[int]
    score: float
    reasons: list[str]
    #: The score of the next larger part, or of the group.
    joins_at: float


class Proposal(NamedTuple):
    #: The suggested survivor first.
    record_ids: list[str]
    score: float
    reasons: list[str]
    parts: list[Part]


class Frequencies(NamedTuple):
    """Counts of different people or organizations, in which the copies of one count once."""

    #: For each field, how many have a value.
    populations: dict[str, int]
    #: For each (field, key) with more than a pair of holders, how many hold it.
    holders: dict[tuple[str, str], int]


@dataclass(frozen=True)
class Model:
    """What has been learned about one workspace's records of one kind."""

    records: int
    #: Pairs for each record: of duplicates, and of each kind of kin.
    rates: dict[str, float]
    #: For each field, how often duplicates compare at each of its levels.
    levels: dict[str, list[float]]
    #: For each kind of kin, how often they share each field.
    shares: dict[str, dict[str, float]]

    @classmethod
    def prior(cls, profile: Profile, records: int) -> Self:
        rates = {DUPLICATES: DUPLICATE_RATE} | {kin.name: kin.rate for kin in profile.kin}
        levels = {field.name: [level.prior for level in field.levels] for field in profile.fields}
        return cls(records, rates, levels, {kin.name: dict(kin.shares) for kin in profile.kin})

    def fitted_to(self, profile: Profile) -> Self:
        """A model stored by another release, or under other matching rules, has the priors for what it lacks."""
        prior = self.prior(profile, self.records)
        if self.rates.keys() != prior.rates.keys():
            return prior
        kept = {name: shares for name, shares in self.levels.items() if len(shares) == len(prior.levels.get(name, ()))}
        return replace(self, levels=prior.levels | kept)

    def explanations(
        self, profile: Profile, ratios: Mapping[str, Number], crowd: Number, doubts: Number
    ) -> dict[str, Number]:
        """The relative likelihood that a pair are strangers (always 1), duplicates, or each kind of kin."""
        per_pair = 2 / (self.records + UNSEEN_RECORDS)
        duplicates = self.rates[DUPLICATES] * per_pair
        for ratio in ratios.values():
            duplicates = duplicates * ratio
        weights = {STRANGERS: 1.0, DUPLICATES: duplicates}
        for kin in profile.kin:
            weight = self.rates[kin.name] * per_pair * (crowd * kin.doubted(doubts) if kin.crowds else 1)
            for name, share in self.shares[kin.name].items():
                if name in ratios:
                    weight = weight * (share * ratios[name] + (1 - share))
            weights[kin.name] = weight
        return weights

    def odds(self, profile: Profile, ratios: Mapping[str, Number], crowd: Number, doubts: Number) -> Number:
        weights = self.explanations(profile, ratios, crowd, doubts)
        return weights.pop(DUPLICATES) / sum(weights.values())


def chance(level: Level, others: Number, population: int) -> Number:
    """How likely strangers are to compare at this level, when `others` besides the pair hold the key they share."""
    expected = (others + 1) / (population + 1 / level.typical)
    seen = others / (population + UNSEEN_RECORDS)
    by_value = level.spread * _larger(expected, seen) if level.typical < 1 else 0 * others
    return 1 / _larger(1 / _larger(by_value, level.floor), 1)


def doubt(level: Level, among_duplicates: float) -> float:
    """How much a level favours kin over duplicates (1 for not at all), as "Acme North" and "Acme South" do."""
    return 1 + level.among_kin / among_duplicates


def probability(odds: Number) -> Number:
    return odds / (1 + odds)


def score_of(likelihood: Number, review: Number) -> Number:
    """The score shown. For review it is scaled down and not cut off, so that such groups keep their order."""
    scaled = MIN_SCORE + (likelihood - MIN_SCORE) * (REVIEW_SCORE - MIN_SCORE) / (1 - MIN_SCORE)
    return (review * scaled + ~review * likelihood) * 10_000 // 1 / 10_000


def reason_for(level: Level, holders: int) -> str:
    """Reasons name no value, so that none outlives the erasure of its record."""
    others = holders - 2
    return f"{level.reason} (shared with about {others:,} others)" if others >= CROWD else level.reason


def _larger(a: Number, b: Number) -> Number:
    """`max`, for numbers and arrays alike."""
    return (a > b) * a + (a <= b) * b
