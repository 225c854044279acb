"""Matching one record against a few candidates, with the model that a scan uses on millions."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from onefold.duplicates.matching import model
from onefold.duplicates.matching.fields import Field, Level, Profile, Subject
from onefold.duplicates.matching.model import MIN_SCORE, POSSIBLE, SWAPPED, Frequencies, Model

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


class PairScore(NamedTuple):
    odds: float
    levels: set[Level]
    reasons: list[str]


class RecordComparer:
    def __init__(self, profile: Profile, learned: Model, frequencies: Frequencies, seen: list[Cleaned]) -> None:
        """The records `seen` are counted too, because they may have been made after the last scan."""
        self.profile, self.learned, self.populations = profile, learned, frequencies.populations
        self.holders = Counter(key for each in seen for key in each.keys) | Counter(frequencies.holders)

    def compare(self, a: Cleaned, b: Cleaned) -> PairScore:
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
            others = model.other_holders(field, key, holders(key))
            among_duplicates = self.learned.levels[field.name][field.levels.index(level)]
            population = self.populations.get(field.name, self.learned.records)
            ratios[field.name] = among_duplicates / model.chance(level, others, population)
            crowds += [others + 1] if field.shareable and key else []
            doubts *= model.doubt(level, among_duplicates)
            levels.add(level)
            reasons.append(model.reason_for(level, holders(key)))
        return PairScore(self.learned.odds(self.profile, ratios, min(crowds, default=1), doubts), levels, reasons)

    def matches(self, one: Cleaned, candidates: list[Cleaned]) -> list[tuple[str, float, list[str]]]:
        """(id, score, reasons) of each likely duplicate. Candidates that contradict each other share the score."""
        judged = [(pair, each) for each in candidates if (pair := self.compare(one, each)).odds >= POSSIBLE]
        judged.sort(key=lambda item: -item[0].odds)
        matches = []
        for pair, candidate in judged[:MAX_MATCHES]:
            rivals = (its.odds for its, rival in judged[:MAX_MATCHES] if self._are_rivals(candidate, rival))
            likelihood = model.probability(pair.odds / (1 + sum(rivals)))
            if likelihood >= MIN_SCORE:
                cautions = [each.reason for each in self.profile.cautions if each.applies_to(pair.levels)]
                score = model.score_of(likelihood, review=bool(cautions) or any(level.review for level in pair.levels))
                matches.append((candidate.id, score, pair.reasons + cautions[:1]))
        return sorted(matches, key=lambda match: -match[1])

    def _are_rivals(self, a: Cleaned, b: Cleaned) -> bool:
        if a is b:
            return False
        pair = self.compare(a, b)
        return pair.odds < 1 and any(level.differs for level in pair.levels)

    def _holders(self, field: Field, key: str) -> int:
        return self.holders[field.name, key]
