"""Matching one record against a few candidates, with the model that a scan uses on millions."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from onefold.duplicates.matching.fields import Field, Level, Profile, Subject
from onefold.duplicates.matching.model import (
    MIN_SCORE,
    POSSIBLE,
    SWAPPED,
    Frequencies,
    Model,
    chance,
    doubt,
    other_holders,
    probability,
    reason_for,
    score_of,
)

MAX_MATCHES = 10


class Cleaned:
    """A subject's value for each field, both as entered and with first and last name exchanged."""

    def __init__(self, profile: Profile, subject: Subject) -> None:
        self.id = subject.id
        self.values: dict[Field, Any] = {field: field.value(subject) for field in profile.fields}
        self.swapped = {field: field.value(subject, swap=True) for field in profile.fields if field.swapped}
        held = (item for item in (*self.values.items(), *self.swapped.items()) if item[1])
        self.keys = {(field.name, key) for field, value in held for key in field.keys(value)}

    def is_swapped_in(self, other: "Cleaned") -> bool:
        names = [(self.values[field], other.values[field], other.swapped[field]) for field in self.swapped]
        straight = any(mine and mine == theirs for mine, theirs, _ in names)
        return not straight and any(mine and mine == crossed for mine, _, crossed in names)


class Verdict(NamedTuple):
    odds: float
    levels: set[Level]
    reasons: list[str]


class Judge:
    def __init__(self, profile: Profile, model: Model, frequencies: Frequencies, seen: list[Cleaned]) -> None:
        """The records `seen` add to what the last scan counted, since they may have come after it."""
        self.profile, self.model, self.populations = profile, model, frequencies.populations
        self.holders = Counter(key for each in seen for key in each.keys) | Counter(frequencies.holders)

    def compare(self, a: Cleaned, b: Cleaned) -> Verdict:
        swap = a.is_swapped_in(b)
        theirs = b.values | b.swapped if swap else b.values
        ratios, crowds, doubts, levels, reasons = {}, [], 1.0, set(), [SWAPPED] if swap else []
        for field, mine in a.values.items():
            if not (mine and theirs[field]):
                continue
            holders = partial(self._holders, field)
            level, key = field.compare(mine, theirs[field], holders)
            if level is None:
                continue
            others = other_holders(field, key, holders(key))
            among_duplicates = self.model.levels[field.name][field.levels.index(level)]
            population = self.populations.get(field.name, self.model.records)
            ratios[field.name] = among_duplicates / chance(level, others, population)
            crowds += [others + 1] if field.communal and key else []
            doubts *= doubt(level, among_duplicates)
            levels.add(level)
            reasons.append(reason_for(level, holders(key)))
        return Verdict(self.model.odds(self.profile, ratios, min(crowds, default=1), doubts), levels, reasons)

    def matches(self, one: Cleaned, candidates: list[Cleaned]) -> list[tuple[str, float, list[str]]]:
        """(id, score, reasons) of each likely duplicate. Candidates that are not each other's duplicates are rivals."""
        judged = [(verdict, each) for each in candidates if (verdict := self.compare(one, each)).odds >= POSSIBLE]
        judged.sort(key=lambda item: -item[0].odds)
        matches = []
        for verdict, candidate in judged[:MAX_MATCHES]:
            rivals = (its.odds for its, rival in judged[:MAX_MATCHES] if self._are_rivals(candidate, rival))
            likelihood = probability(verdict.odds / (1 + sum(rivals)))
            if likelihood >= MIN_SCORE:
                cautions = [each.reason for each in self.profile.cautions if each.applies_to(verdict.levels)]
                score = score_of(likelihood, review=bool(cautions) or any(level.review for level in verdict.levels))
                matches.append((candidate.id, score, verdict.reasons + cautions[:1]))
        return sorted(matches, key=lambda match: -match[1])

    def _are_rivals(self, a: Cleaned, b: Cleaned) -> bool:
        if a is b:
            return False
        verdict = self.compare(a, b)
        return verdict.odds < 1 and any(level.differs for level in verdict.levels)

    def _holders(self, field: Field, key: str) -> int:
        return self.holders[field.name, key]
