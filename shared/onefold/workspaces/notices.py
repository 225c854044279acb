"""Notices to administrators. One is saved with the change that caused it, and announced by the next sweep."""

from datetime import datetime

from onefold.db.conditions import in_workspace
from onefold.db.queries import columns_of
from onefold.ids import new_id
from onefold.models import Model
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Runtime, Tx

ANNOUNCED_PER_SWEEP = 100


class Notice(Model):
    id: str
    kind: str
    subject_id: str
    message: str
    created_at: datetime


def notify(tx: Tx, kind: str, subject_id: str, message: str) -> None:
    """The message is sent outside the database, so it must name things by id and hold no personal data."""
    notice = Notice(id=new_id("notice"), kind=kind, subject_id=subject_id, message=message, created_at=tx.now)
    tx.insert("notices", [notice.model_dump() | {"workspace_id": tx.workspace_id}])


def list_notices(tx: Tx, query: PageQuery) -> Page[Notice]:
    select = f"SELECT {columns_of(Notice)} FROM onefold.notices WHERE {in_workspace()}"
    return newest_first(tx, select, query, Notice.model_validate)


def sweep(runtime: Runtime) -> None:
    """Announces each notice before marking it as sent, so a crash may repeat a notice but never loses one."""
    with runtime.transaction() as tx:
        unsent = tx.rows(
            """SELECT id, workspace_id, kind, message FROM onefold.notices
               WHERE sent_at IS NULL ORDER BY id LIMIT %(limit)s""",
            limit=ANNOUNCED_PER_SWEEP,
        )
    for notice in unsent:
        message = f"{notice['message']} (workspace {notice['workspace_id']}, {notice['id']})"
        runtime.announcer.announce(f"Onefold: {notice['kind']}", message)
        with runtime.transaction() as tx:
            tx.run("UPDATE onefold.notices SET sent_at = %(now)s WHERE id = %(id)s", id=notice["id"])
