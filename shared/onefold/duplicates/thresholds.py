"""What merging at each of several scores would do to the groups as they stand."""

from pydantic import Field

from onefold import sources
from onefold.duplicates import groups
from onefold.models import AnyKindName, Input, Model
from onefold.runtime import Tx

SCORES = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


class ThresholdQuery(Input):
    kind: AnyKindName = "contact"


class Threshold(Model):
    min_score: float
    groups: int = Field(0, description="How many merges there would be")
    removed: int = Field(0, description="How many records they would absorb")


def list_thresholds(tx: Tx, kind: str) -> list[Threshold]:
    """The highest score first."""
    counts = {score: [0, 0] for score in SCORES}
    for size, score, joins_at in groups.sizes(tx, sources.find(tx, kind)):
        for min_score, count in counts.items():
            if joins_at < min_score <= score:
                count[0] += 1
                count[1] += size - 1
    return [Threshold(min_score=score, groups=merges, removed=removed) for score, (merges, removed) in counts.items()]
