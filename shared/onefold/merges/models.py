"""What a plan and a merge look like from outside."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, field_validator

from onefold.models import AnyKindName, Input, Model, RecordId
from onefold.records.not_duplicates import NotDuplicate
from onefold.sources.base import Blocker

MAX_ABSORBED = 49

PlanStatus = Literal["draft", "approved", "executing", "executed", "discarded"]
Status = Literal["queued", "running", "succeeded", "failed"]
StepName = Literal["verify", "accept", "apply", "record"]
Decision = Literal["choice", "opt_out", "survivor", "newest", "oldest", "longest", "rank"]
FailureCode = Literal[
    "lock_timeout",
    "participant_missing",
    "blocked",
    "stale",
    "application_refused",
    "survivor_invalid",
    "statement_timeout",
    "internal",
]


def too_many_records(number: int) -> str:
    return f"one merge takes at most {MAX_ABSORBED + 1} records, and these are {number:,}; merge some of them first"


class PlanRequest(Input):
    kind: AnyKindName | None = Field(None, description="Needed for an adopted table, whose ids are its keys as text")
    survivor_id: RecordId
    absorbed_ids: list[RecordId] = Field(min_length=1, max_length=MAX_ABSORBED)
    choices: dict[str, RecordId] = Field(
        default_factory=dict, description="For a field such as `job_title` or `custom.tier`, whose value to keep"
    )

    @field_validator("absorbed_ids", mode="before")
    @classmethod
    def _refuse_too_many(cls, ids: Any) -> Any:
        if isinstance(ids, list) and len(ids) > MAX_ABSORBED:
            raise ValueError(too_many_records(len(ids) + 1))
        return ids

    @property
    def ids(self) -> list[str]:
        return [self.survivor_id, *self.absorbed_ids]

    def with_ids(self, own_ids: dict[str, str]) -> "PlanRequest":
        """A copy in which these ids take the place of others."""
        survivor_id, *absorbed_ids = (own_ids.get(id, id) for id in self.ids)
        choices = {field: own_ids.get(id, id) for field, id in self.choices.items()}
        return self.model_copy(update={"survivor_id": survivor_id, "absorbed_ids": absorbed_ids, "choices": choices})


class Approval(Input):
    fingerprint: str = Field(description="The fingerprint that the person saw")


class Candidate(Model):
    record_id: str
    value: Any


class Conflict(Model):
    """A field for which the records hold different values."""

    field: str
    candidates: list[Candidate]
    winner: Candidate
    decided_by: Decision


class HiddenConflict(Model):
    """A hidden column of an adopted table in which the rows differ. Its values are never shown."""

    field: str
    record_ids: list[str] = Field(description="The rows in which it is not blank")
    winner_id: str = Field(description="The row whose value stays")
    decided_by: Decision


class DroppedValue(Candidate):
    field: str


class Move(Model):
    """What happens to one table's rows that point at the absorbed records."""

    table: str
    moved: int
    collapsed: int = Field(0, description="Rows that go because the survivor would otherwise have them twice")
    collapsed_examples: list[dict[str, Any]] = Field(
        default_factory=list, description="The first few of those rows. Of one of your own tables, only the key"
    )


class Preview(Model):
    participants: list[dict[str, Any]] = Field(description="The records as they were planned, the survivor first")
    result: dict[str, Any] = Field(description="The survivor's id and fields after the merge")
    conflicts: list[Conflict]
    hidden_conflicts: list[HiddenConflict] = Field(default_factory=list)
    dropped: list[DroppedValue]
    more_dropped: int = Field(0, description="Members' roles that `dropped` has no room for. The audit entry has all")
    moves: list[Move]
    not_duplicates: list[NotDuplicate] = Field(
        default_factory=list,
        description="Decisions that two of these records are not duplicates, which a merge overrules",
    )
    blockers: list[Blocker]


class Plan(Preview):
    id: str
    kind: str
    status: PlanStatus
    fingerprint: str
    survivor_id: str
    absorbed_ids: list[str]
    choices: dict[str, str]
    approved_by: str | None = None
    approved_by_name: str | None = Field(None, description="The name of that key")
    merge_id: str | None = Field(None, description="The latest attempt since the plan was made or refreshed")
    batch_id: str | None = None
    created_at: datetime

    @property
    def overruled(self) -> set[str]:
        """The ids of the "not a duplicate" decisions that were known to whoever made this plan by hand."""
        if any(blocker.code == "not_duplicate" for blocker in self.blockers):
            return set()
        return {each.id for each in self.not_duplicates}


class PlanSummary(Model):
    """What a list of merges shows of each one's plan."""

    id: str
    kind: str
    absorbed_ids: list[str]
    result: dict[str, Any]


class Failure(Model):
    code: FailureCode
    reason: str
    step: StepName


class Outcome(Model):
    survivor_id: str
    absorbed_ids: list[str]
    version: int = Field(description="The survivor's version after the merge")
    moved: dict[str, int] = Field(description="The number of rows moved, for each table")
    audit_id: str = Field(description="The audit entry that holds a snapshot of each participant")


class Step(Model):
    name: StepName
    status: Status


class Job(Model):
    steps: list[Step]
    started_at: datetime | None
    reported_at: datetime | None


class Merge(Model):
    id: str
    plan_id: str
    status: Status
    failure: Failure | None
    outcome: Outcome | None
    job: Job
    executed_by: str
    executed_by_name: str | None = Field(None, description="The name of that key")
    created_at: datetime
    finished_at: datetime | None
