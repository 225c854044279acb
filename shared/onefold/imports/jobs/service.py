"""What a person does with an import: upload a file, preview it, correct the options, run it, read its problems."""

from datetime import timedelta
from functools import partial

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.edges import Topic
from onefold.errors import Conflict, Invalid, TooLarge
from onefold.ids import new_id
from onefold.imports.jobs import findings, storage
from onefold.imports.models import MAX_IMPORT_BYTES, PART_BYTES, UNDER_WAY, Counts, Import, NewImport, Status
from onefold.imports.options import Options
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx

KEPT_FOR = timedelta(days=7)
PREVIEW_HOLDS_FOR = timedelta(minutes=15)
CREATION_LOCK = "new imports"  # An erasure holds it, so that no import begins unseen while that runs.

# A file counts as deleted once its time has come, as it does in an erasure. The sweep may be a minute behind.
COLUMNS = f"""id, workspace_id, filename, size, parts, options, status, failure, pass_id, dry_run, actor, attempts,
             bytes_read, layout, samples, created, updated, unchanged, rejected, warnings, created_at, finished_at,
             CASE WHEN expires_at > %(now)s THEN expires_at END AS expires_at, {findings.SELECT}"""

_NO_RESULT = """failure = NULL, finished_at = NULL, layout = NULL, samples = '[]', bytes_read = 0, attempts = 0,
                created = 0, updated = 0, unchanged = 0, rejected = 0, warnings = 0"""


def create(tx: Tx, new: NewImport) -> Import:
    if new.size == 0:
        raise Invalid("size", "The file is empty.", code="empty_file")
    if new.size > MAX_IMPORT_BYTES:
        raise TooLarge(f"The file is {new.size:,} bytes, over the limit of 1 GB for an import. Split it.")
    tx.lock(CREATION_LOCK, shared=True)
    row = {"id": new_id("import"), "workspace_id": tx.workspace_id, "actor": tx.actor, **new.model_dump()}
    tx.insert("imports", [row | {"created_at": tx.now, "expires_at": tx.now + KEPT_FOR}])
    return get(tx, row["id"])


def get(tx: Tx, id: str) -> Import:
    return from_row(_row(tx, id))


def list_imports(tx: Tx, query: PageQuery) -> Page[Import]:
    return newest_first(tx, f"SELECT {COLUMNS} FROM onefold.imports WHERE {in_workspace()}", query, from_row)


def upload_part(tx: Tx, id: str, number: int, content: bytes) -> None:
    """Parts count from 1 and may come in any order. Sending one again replaces it.

    Commits the caller's transaction, so that none is open while the part is stored. Until it is, the part counts as
    missing, which keeps a pass from starting on it.
    """
    upload = _unread(_row(tx, id, "FOR NO KEY UPDATE"))
    if not 1 <= number <= upload.part_count:
        raise Invalid("number", f"must be from 1 to {upload.part_count}, for a file of {upload.size:,} bytes")
    if len(content) != (expected := min(PART_BYTES, upload.size - (number - 1) * PART_BYTES)):
        raise Invalid("body", f"is {len(content):,} bytes, and part {number} must be {expected:,}")
    tx.run("UPDATE onefold.imports SET parts = array_remove(parts, %(number)s) WHERE id = %(id)s", id=id, number=number)
    tx.commit()

    tx.runtime.files.put(storage.part_name(id, number), content)
    if not tx.value("SELECT expires_at > %(now)s FROM onefold.imports WHERE id = %(id)s FOR NO KEY UPDATE", id=id):
        tx.commit()
        tx.runtime.files.delete(storage.folder(id))  # The file was deleted or erased meanwhile, without this part.
    _unread(row := _row(tx, id))
    tx.run("UPDATE onefold.imports SET parts = %(parts)s WHERE id = %(id)s", id=id, parts=[*{*row["parts"], number}])


def set_options(tx: Tx, id: str, options: Options) -> Import:
    """The last result was for other options, so it goes."""
    _changeable(_row(tx, id, "FOR NO KEY UPDATE"))
    tx.run(
        f"UPDATE onefold.imports SET options = %(options)s, status = 'draft', {_NO_RESULT} WHERE id = %(id)s",
        id=id,
        options=options.model_dump(),
    )
    return get(tx, id)


def preview(tx: Tx, id: str) -> Import:
    """Starts a pass that works out everything that a run would do, and changes no record."""
    return _start(tx, id, Status.PREVIEWING)


def is_preview_old(tx: Tx, upload: Import) -> bool:
    """Whether it has lain a while, or another file has been imported since. Its counts may then be far out."""
    if upload.status is not Status.PREVIEWED or not upload.finished_at:
        return False
    later = f"""SELECT true FROM onefold.imports WHERE {in_workspace()} AND NOT dry_run AND finished_at > %(since)s
                LIMIT 1"""
    return tx.now - upload.finished_at > PREVIEW_HOLDS_FOR or bool(tx.value(later, since=upload.finished_at))


def run(tx: Tx, id: str) -> Import:
    """Starts the import. After a failure or a cancellation it starts from the top, and doubles no row."""
    return _start(tx, id, Status.RUNNING)


def _start(tx: Tx, id: str, status: Status) -> Import:
    row = _row(tx, id, "FOR NO KEY UPDATE")
    if row["status"] == status or (row["status"], status) == (Status.SUCCEEDED, Status.RUNNING):
        return from_row(row)  # A repeated request starts nothing new.
    upload = _changeable(row)
    if missing := set(range(1, upload.part_count + 1)).difference(row["parts"]):
        raise Conflict(f"Part {min(missing)} of the file has not been uploaded.", code="upload_incomplete")
    tx.run(
        f"""UPDATE onefold.imports SET status = %(status)s, dry_run = %(dry_run)s, pass_id = %(pass_id)s,
                   actor = %(actor)s, due_at = %(now)s, {_NO_RESULT} WHERE id = %(id)s""",
        id=id,
        status=status.value,
        dry_run=status is Status.PREVIEWING,
        pass_id=new_id("pass"),
    )
    if status is Status.RUNNING:
        audit.record(tx, "import.started", id, filename=upload.filename, source=upload.options.source)
    tx.nudge(Topic.IMPORT)
    return get(tx, id)


def cancel(tx: Tx, id: str) -> Import:
    """Stops between two batches. The rows already imported stay."""
    upload = from_row(_row(tx, id, "FOR NO KEY UPDATE"))
    if upload.status in UNDER_WAY:
        finish(tx, upload, Status.CANCELLED)
    elif upload.status is not Status.CANCELLED:
        raise Conflict("The import is not under way, so there is nothing to cancel.")
    return get(tx, id)


def finish(tx: Tx, upload: Import, status: Status, failure: str | None = None) -> None:
    """The caller holds the import's row."""
    tx.run(
        """UPDATE onefold.imports SET status = %(status)s, failure = %(failure)s, due_at = NULL, finished_at = %(now)s
           WHERE id = %(id)s""",
        id=upload.id,
        status=status.value,
        failure=failure,
    )
    if not upload.dry_run:
        synced = upload.sync.model_dump() if upload.sync else {}
        audit.record(tx, f"import.{status}", upload.id, **upload.counts.model_dump(), **synced)


def delete(tx: Tx, id: str) -> None:
    """Forgets the import, its file and its rejects. The records that it made stay."""
    if _row(tx, id, "FOR UPDATE")["status"] in UNDER_WAY:
        raise Conflict("The import is under way. Cancel it first.")
    forget_contents(tx, id)
    tx.run("DELETE FROM onefold.imports WHERE id = %(id)s", id=id)


def forget_contents(tx: Tx, id: str) -> None:
    """The file, and all that was copied from its rows."""
    forget_pass(tx, id)
    tx.run(
        """UPDATE onefold.imports SET samples = '[]', expires_at = NULL,
               layout = (layout::jsonb || '{"skipped": [], "warnings": [], "accented_names": []}')::json
           WHERE id = %(id)s""",
        id=id,
    )
    tx.after_commit(partial(tx.runtime.files.delete, storage.folder(id)))


def forget_pass(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM onefold.import_problems WHERE import_id = %(id)s", id=id)
    tx.run("DELETE FROM onefold.import_scratch WHERE import_id = %(id)s", id=id)


def from_row(row: Row) -> Import:
    has_expired = row["expires_at"] is None and row["status"] in (Status.DRAFT, Status.PREVIEWED)
    derived = {
        "status": Status.EXPIRED if has_expired else row["status"],
        "counts": Counts.model_validate(row),
        "uploaded": len(row["parts"]) * PART_BYTES >= row["size"],
    }
    return Import.model_validate(row | (row["findings"] or {}) | derived)


def _row(tx: Tx, id: str, lock: str = "") -> Row:
    return tx.find("imports", COLUMNS, "import", id, lock)


def _unread(row: Row) -> Import:
    upload = _changeable(row)
    if row["pass_id"]:
        raise Conflict("The file has already been read. Make a new import for another file.")
    return upload


def _changeable(row: Row) -> Import:
    upload = from_row(row)
    if upload.status in UNDER_WAY:
        raise Conflict("The import is under way. Wait for it, or cancel it.")
    if upload.status is Status.SUCCEEDED:
        raise Conflict("The import has succeeded. Make a new one to import the file again.")
    if upload.expires_at is None:
        detail = f"The file was deleted, as all are after {KEPT_FOR.days} days or when a contact is erased."
        raise Conflict(f"{detail} Make a new import.", code="expired")
    return upload
