"""What recreating a record looks like from outside."""

from typing import Any

from pydantic import Field

from onefold.models import AnyKindName, Input, Model, RecordId


class RecreationRequest(Input):
    kind: AnyKindName | None = Field(None, description="Needed only if a `SOURCE:ID` fits both kinds")
    absorbed_id: RecordId


class RecreationApproval(RecreationRequest):
    fingerprint: str = Field(description="The fingerprint that the person saw")


class FieldChange(Model):
    field: str
    before: Any
    after: Any


class RecreationPlan(Model):
    kind: str
    absorbed_id: str
    merge_id: str
    survivor_id: str = Field(description="The record that has the absorbed one's data today")
    record: dict[str, Any] = Field(description="The new record's fields")
    survivor_changes: list[FieldChange] = Field(description="Here `absorbed_id` stands for the new record's id")
    moves: dict[str, int] = Field(description="The numbers of notes, tasks, members and child organizations that move")
    cannot_bring_back: list[str]
    fingerprint: str


class Recreation(Model):
    id: str = Field(description="The new record's")
    kind: str
    absorbed_id: str
    survivor_id: str
