"""Notes, tasks and holds: the rows of ours that belong to one record."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import Field, StrictBool, StringConstraints

from onefold import audit
from onefold.db.conditions import in_workspace
from onefold.db.queries import assignments
from onefold.errors import found
from onefold.ids import new_id
from onefold.models import Input, Model
from onefold.paging import Page, PageQuery, oldest_first
from onefold.records import locks, reads
from onefold.records.kinds import RecordKind
from onefold.runtime import Tx

MAX_NOTE_LENGTH = 100_000
MAX_LINE_LENGTH = 2000

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LINE_LENGTH)]


class NoteFields(Input):
    text: str = Field(min_length=1, max_length=MAX_NOTE_LENGTH)


class TaskFields(Input):
    title: Line
    due_on: date | None = None
    done: StrictBool = False


class TaskEdit(TaskFields):
    title: Line = Field(default_factory=str)


class HoldFields(Input):
    reason: Line


class Attached(Model):
    id: str
    record_id: str
    created_by: str
    created_at: datetime


class Note(NoteFields, Attached):
    pass


class Task(TaskFields, Attached):
    pass


class Hold(HoldFields, Attached):
    """While a record has a hold, it cannot be merged, deleted or erased."""


@dataclass(frozen=True)
class Attachment:
    name: str
    input: type[Input]
    edit: type[Input] | None
    output: type[Attached]

    @property
    def plural(self) -> str:
        return f"{self.name}s"

    def columns(self, kind: RecordKind) -> str:
        return ", ".join(
            f"{kind.column} AS {name}" if name == "record_id" else name for name in self.output.model_fields
        )

    def select(self, kind: RecordKind) -> str:
        """SQL for the notes, tasks or holds of the record that `record_id` leads to."""
        return f"""SELECT {self.columns(kind)} FROM onefold.{self.plural}
                   WHERE {kind.column} = onefold.resolve(%(record_id)s)"""


NOTE = Attachment("note", NoteFields, NoteFields, Note)
TASK = Attachment("task", TaskFields, TaskEdit, Task)
HOLD = Attachment("hold", HoldFields, None, Hold)
ATTACHMENTS = (NOTE, TASK, HOLD)


def add(tx: Tx, kind: RecordKind, record_id: str, attachment: Attachment, fields: Input) -> Attached:
    record_id = _lock_record(tx, kind, record_id)
    row = {"id": new_id(attachment.name), **fields.model_dump(), "created_by": tx.actor, "created_at": tx.now}
    tx.insert(attachment.plural, [row | {"workspace_id": tx.workspace_id, kind.column: record_id}])
    _audit(tx, attachment, "created", record_id, row["id"])
    return attachment.output.model_validate(row | {"record_id": record_id})


def list_for(tx: Tx, kind: RecordKind, record_id: str, attachment: Attachment, query: PageQuery) -> Page[Attached]:
    record_id = reads.get(tx, kind, record_id)["id"]
    return oldest_first(tx, attachment.select(kind), query, attachment.output.model_validate, record_id=record_id)


def get(tx: Tx, kind: RecordKind, record_id: str, attachment: Attachment, id: str) -> Attached:
    row = tx.row(f"{attachment.select(kind)} AND id = %(id)s AND {in_workspace()}", id=id, record_id=record_id)
    return attachment.output.model_validate(found(row, attachment.name, id))


def edit(
    tx: Tx, kind: RecordKind, record_id: str, attachment: Attachment, id: str, changes: dict[str, Any]
) -> Attached:
    record_id = _lock_record(tx, kind, record_id)
    before = get(tx, kind, record_id, attachment, id)
    if changes:
        tx.run(f"UPDATE onefold.{attachment.plural} SET {assignments(changes)} WHERE id = %(id)s", id=id, **changes)
        _audit(tx, attachment, "updated", record_id, id)
    return before.model_copy(update=changes)


def remove(tx: Tx, kind: RecordKind, record_id: str, attachment: Attachment, id: str) -> None:
    record_id = _lock_record(tx, kind, record_id)
    get(tx, kind, record_id, attachment, id)
    if tx.count(f"DELETE FROM onefold.{attachment.plural} WHERE id = %(id)s", id=id):
        _audit(tx, attachment, "deleted", record_id, id)


def holds_on(tx: Tx, kind: RecordKind, record_ids: list[str]) -> list[Hold]:
    rows = tx.rows(
        f"SELECT {HOLD.columns(kind)} FROM onefold.holds WHERE {kind.column} = ANY(%(ids)s) ORDER BY id", ids=record_ids
    )
    return [Hold.model_validate(row) for row in rows]


def _lock_record(tx: Tx, kind: RecordKind, record_id: str) -> str:
    """Returns the id of the live record that the id leads to. No merge can absorb it until this transaction ends."""
    record = found(locks.lock(tx, kind, [record_id], "KEY SHARE").get(record_id), kind.name, record_id)
    return str(record["id"])


def _audit(tx: Tx, attachment: Attachment, verb: str, record_id: str, id: str) -> None:
    audit.record(tx, f"{attachment.name}.{verb}", record_id, **{f"{attachment.name}_id": id})
