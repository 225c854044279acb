"""The decisions in a review sheet, and what became of them."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from onefold.merges.batches.batches import MAX_GROUPS_PER_REQUEST
from onefold.merges.models import MAX_ABSORBED
from onefold.models import AnyKindName, Id, Input, Label, Model, RecordId
from onefold.review_sheets import checksums

MAX_GROUP_ROWS = MAX_ABSORBED + 1

Decision = Literal["keep", "merge", "apart"]


class SheetOptions(Input):
    kind: AnyKindName | None = Field(default=None, description="Needed for an adopted table")
    encoding: Label | None = Field(default=None, description="Overrides the encoding that was detected")
    sheet: Label | None = Field(default=None, description="The sheet to read, where a workbook has several tables")


class SheetRow(Input):
    line: int = Field(ge=1, strict=True)
    id: RecordId
    decision: Decision | None = None
    checksum: Annotated[str, StringConstraints(pattern=f"^{checksums.PATTERN}$")] | None = Field(
        None, description="A row that was added by hand has none, and its record is taken as it is today"
    )


class SheetGroup(Input):
    group: Label
    rows: list[SheetRow] = Field(min_length=1, max_length=MAX_GROUP_ROWS)


class Sheet(Model):
    kind: str | None = Field(description="Null if the ids do not tell")
    groups: list[SheetGroup] = Field(description="Those in which something is to be merged or kept apart")
    undecided: int = Field(description="The number of other groups")


class Decisions(Input):
    kind: AnyKindName | None = Field(None, description="Needed for an adopted table")
    batch_id: Id | None = Field(None, description="The draft to add to. By default, a new batch")
    groups: list[SheetGroup] = Field(min_length=1, max_length=MAX_GROUPS_PER_REQUEST)


class LeftOut(Model):
    group: str
    line: int
    reason: str


class PlannedSheet(Model):
    batch_id: str | None = Field(description="Null if every group was left out, and so no batch was made")
    left_out: list[LeftOut] = Field(description="The groups whose records have changed since the sheet was written")
