"""Notes, tasks and holds: the rows of ours that belong to one record."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StrictBool, StringConstraints

from onefold import audit
from onefold.audit import actors
from onefold.audit.writing import changes_between
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import assignments
from onefold.errors import Conflict, found
from onefold.ids import new_id
from onefold.models import Input, Model
from onefold.paging import Page, PageQuery, newest_first, oldest_first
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
    created_by_name: str | None = Field(None, description="The name of that key")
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
    named_by: str | None = None

    @property
    def plural(self) -> str:
        return f"{self.name}s"

    def select(self, owner: "Owner") -> str:
        """SQL for the notes, tasks or holds of a record, whose `Owner` gives the parameters."""
        columns = ", ".join(name for name in self.output.model_fields if name not in ("record_id", "created_by_name"))
        return f"""SELECT {columns}, {actors.name_of("created_by")} AS created_by_name, %(record_id)s AS record_id
                   FROM onefold.{self.plural}
                   WHERE {owner.column} = %(stored_id)s AND {without_index(in_workspace())}"""


class Owner(NamedTuple):
    """A live record. To add, edit or remove something of its, the caller locks it against being absorbed."""

    record_id: str
    column: str
    """The column by which notes, tasks and holds point at its kind."""
    stored_id: str


NOTE = Attachment("note", NoteFields, NoteFields, Note)
TASK = Attachment("task", TaskFields, TaskEdit, Task, named_by="title")
HOLD = Attachment("hold", HoldFields, None, Hold, named_by="reason")
ATTACHMENTS = (NOTE, TASK, HOLD)


def add(tx: Tx, owner: Owner, attachment: Attachment, fields: Input) -> Attached:
    row = {"id": new_id(attachment.name), **fields.model_dump(), "created_by": tx.actor, "created_at": tx.now}
    tx.insert(attachment.plural, [row | {"workspace_id": tx.workspace_id, owner.column: owner.stored_id}])
    _audit(tx, attachment, "created", owner, row["id"])
    return get(tx, owner, attachment, row["id"])


def list_for(tx: Tx, owner: Owner, attachment: Attachment, query: PageQuery, *, newest: bool = False) -> Page[Attached]:
    in_order = newest_first if newest else oldest_first
    return in_order(tx, attachment.select(owner), query, attachment.output.model_validate, **owner._asdict())


def get(tx: Tx, owner: Owner, attachment: Attachment, id: str) -> Attached:
    row = tx.row(f"{attachment.select(owner)} AND id = %(id)s", id=id, **owner._asdict())
    return attachment.output.model_validate(found(row, attachment.name, id))


def edit(tx: Tx, owner: Owner, attachment: Attachment, id: str, changes: dict[str, Any]) -> Attached:
    before = get(tx, owner, attachment, id)
    if changes:
        tx.run(f"UPDATE onefold.{attachment.plural} SET {assignments(changes)} WHERE id = %(id)s", id=id, **changes)
        changed = (name for name, value in changes.items() if value != getattr(before, name))
        _audit(tx, attachment, "updated", owner, id, changes_between(vars(before), changes, changed))
    return before.model_copy(update=changes)


def remove(tx: Tx, owner: Owner, attachment: Attachment, id: str) -> None:
    """The audit log keeps what a task or a hold was called. It does not keep a note's text."""
    removed, field = get(tx, owner, attachment, id), attachment.named_by
    if tx.count(f"DELETE FROM onefold.{attachment.plural} WHERE id = %(id)s", id=id):
        changes = changes_between(vars(removed), {field: None}, [field]) if field else None
        _audit(tx, attachment, "deleted", owner, id, changes)


def refuse_if_held(tx: Tx, owner: Owner) -> None:
    if hold := tx.row(f"{HOLD.select(owner)} ORDER BY id", **owner._asdict()):
        raise Conflict(f"{owner.record_id} is on hold: {hold['reason']}", code="held")


def _audit(
    tx: Tx, attachment: Attachment, verb: str, owner: Owner, id: str, changes: list[audit.ValueChange] | None = None
) -> None:
    audit.record(tx, f"{attachment.name}.{verb}", owner.stored_id, changes, **{f"{attachment.name}_id": id})
