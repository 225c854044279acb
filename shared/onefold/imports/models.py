"""An import, as the API and the console show it."""

import math
from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field, computed_field

from onefold.imports.options import DateOrder, FileKind, Options
from onefold.models import Input, Model
from onefold.records.kinds import KindName

MAX_IMPORT_BYTES = 1024**3
PART_BYTES = 4 * 1024**2  # In base64, this still fits a Lambda's 6 MB.


class Status(StrEnum):
    DRAFT = "draft"
    PREVIEWING = "previewing"
    PREVIEWED = "previewed"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"  # Never stored: it is a draft or a preview whose file has been deleted.


UNDER_WAY = (Status.PREVIEWING, Status.RUNNING)


class NewImport(Input):
    filename: str = Field(min_length=1, max_length=500, description="Only shown: the contents tell the format")
    size: int = Field(ge=0, strict=True, description="In bytes, up to 1 GB")
    options: Options = Field(default_factory=Options)


class ImportEdit(Input):
    options: Options = Field(description="Replaces the options whole")


class Column(Model):
    position: int
    name: str
    field: str
    rank: tuple[int, ...] = Field(description="Of several columns for one field, the lowest is preferred")
    address: str = Field(description="Which of a row's addresses the column belongs to")
    guessed: bool = Field(default=False, description="Whether its values, and not its name, told the field")


class Problem(Model):
    line: int
    reason: str


class Layout(Model):
    """How the file was read."""

    format: str
    encoding: str | None
    accented_names: list[str] = Field(
        default=[], description="Unless the file is Unicode, its first accented names, to check the encoding by"
    )
    kind: FileKind
    header_line: int | None = Field(default=None, description="0 if no line names the columns; null in vCard and JSON")
    columns: list[Column]
    date_order: DateOrder | None
    serial_dates: bool = Field(default=True, description="Whether a birth date such as 30750 is a spreadsheet's number")
    source_date_order: DateOrder | None = Field(default=None, description="Of the created and modified dates")
    country: str | None
    rows: int
    company_cards: int = Field(default=0, description="How many of a file of contacts' rows are organizations' vCards")
    skipped: list[str] = Field(description="The first 100 titles, footers and groups' vCards, which are not rows")
    skipped_count: int = Field(default=0, description="How many there are in all. Blank lines are not counted")
    warnings: list[Problem] = Field(default=[], description="About the whole file. They lead the import's warnings")
    piece_ends: list[int] = Field(description="The rows are stored in pieces: how many there are up to the end of each")

    @property
    def record_kind(self) -> KindName:
        """For a file that is not of notes or tasks."""
        return "organization" if self.kind == "organization" else "contact"


class Counts(Model):
    """The first four add up to the rows done. Warnings are about single cells, or the file's columns."""

    created: int = 0
    updated: int = 0
    unchanged: int = 0
    rejected: int = 0
    warnings: int = 0

    @property
    def rows(self) -> int:
        return self.created + self.updated + self.unchanged + self.rejected


class SyncCounts(Model):
    ids_removed: int = Field(default=0, description="The source's ids that the file no longer has")
    records_gone: int = Field(default=0, description="Left with none of them, and tagged `gone-from-SOURCE`")
    values_cleared: int = Field(default=0, description="Removed with no other value in their place")


class Lookalike(Model):
    line: int
    record_id: str


class Lookalikes(Model):
    count: int = 0
    compared: int = Field(default=0, description="The new rows that were compared: past 1,000, perhaps only a sample")
    examples: list[Lookalike] = Field(default=[], description="The first 20")


class Findings(Model):
    seem_to_exist: Lookalikes = Field(
        default_factory=Lookalikes, description="Rows that make a new record, although one like it was there before"
    )
    sync: SyncCounts | None = Field(default=None, description="What a sync does besides importing its rows")


class Import(Findings):
    id: str
    filename: str
    size: int
    options: Options
    status: Status
    dry_run: bool = Field(description="Whether the counts are those of a preview")
    failure: str | None
    layout: Layout | None
    samples: list[dict[str, Any]] = Field(description="From a preview: the first rows, as records")
    counts: Counts
    uploaded: bool = Field(description="Whether every part of the file has arrived")
    bytes_read: int
    created_at: datetime
    finished_at: datetime | None
    expires_at: datetime | None = Field(
        description="When the file, samples and rejects are deleted; null once they are"
    )

    @computed_field(description="Upload the file in parts of this many bytes")  # type: ignore[prop-decorator]
    @property
    def part_size(self) -> int:
        return PART_BYTES

    @computed_field(description="From 0 to 1")  # type: ignore[prop-decorator]
    @property
    def progress(self) -> float:
        """Reading the file is the first tenth, and importing its rows is the rest."""
        if self.layout and self.layout.rows:
            return round(0.1 + 0.9 * self.counts.rows / self.layout.rows, 4)
        return round(0.1 * self.bytes_read / self.size, 4)

    @property
    def part_count(self) -> int:
        return math.ceil(self.size / PART_BYTES)
