"""A person's decision that two records are not duplicates. Both the duplicate scan and merges read these.

A pair is stored by the ids that it had, and read through the aliases, so it follows both records through merges.
"""

from datetime import datetime

from pydantic import Field

from onefold.db import Row
from onefold.models import Model
from onefold.records.kinds import public_id

TODAY = "onefold.resolve(record_id) AS one, onefold.resolve(other_record_id) AS other"
"""SQL for the two records that a stored pair leads to."""

COLUMNS = f"id, kind, created_by, created_at, {TODAY}"


class NotDuplicate(Model):
    id: str
    kind: str
    record_ids: list[str] = Field(description="The two records, or the survivors that they have been merged into")
    created_by: str
    created_at: datetime


def from_row(row: Row) -> NotDuplicate:
    """Takes the `COLUMNS`."""
    return NotDuplicate.model_validate(
        row | {"record_ids": [public_id(row["kind"], row[end]) for end in ("one", "other")]}
    )
