"""The workspace's audit log: who did what, written in the transaction that did it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import Field

from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import columns_of
from onefold.ids import new_id
from onefold.models import Id, Model, RecordId
from onefold.paging import Page, PageQuery, newest_first, page
from onefold.runtime import Tx


class AuditEntry(Model):
    id: str
    action: str
    subject_id: str
    actor: str = Field(description="The id of a key, or `system`")
    details: dict[str, Any]
    created_at: datetime


class AuditQuery(PageQuery):
    action: Id | None = None
    subject_id: RecordId | None = None


def record(tx: Tx, action: str, subject_id: str, /, **details: Any) -> str:
    """Returns the entry's id."""
    return record_all(tx, [(action, subject_id, details)])[0]


def record_all(tx: Tx, entries: Iterable[tuple[str, str, dict[str, Any]]]) -> list[str]:
    """Takes (action, subject id, details) for each entry."""
    shared = {"workspace_id": tx.workspace_id, "actor": tx.actor, "created_at": tx.now}
    rows: list[dict[str, Any]] = [
        {"id": new_id("audit"), "action": action, "subject_id": subject_id, "details": details, **shared}
        for action, subject_id, details in entries
    ]
    tx.insert("audit", rows)
    return [row["id"] for row in rows]


def get_entry(tx: Tx, id: str) -> AuditEntry:
    return AuditEntry.model_validate(tx.find("audit", columns_of(AuditEntry), "audit entry", id))


def list_entries(tx: Tx, query: AuditQuery) -> Page[AuditEntry]:
    if query.subject_id:
        return entries_about(tx, [query.subject_id], query, query.action)
    select = f"SELECT {columns_of(AuditEntry)} FROM onefold.audit WHERE {in_workspace()}"
    if query.action:
        select += " AND action = %(action)s"
    return newest_first(tx, select, query, AuditEntry.model_validate, action=query.action)


def entries_about(tx: Tx, subject_ids: list[str], query: PageQuery, action: str | None = None) -> Page[AuditEntry]:
    """The entries about any of these subjects, newest first. It reads at most one page for each subject."""
    rows = tx.rows(
        f"""SELECT entry.* FROM unnest(%(ids)s::text[]) AS subject, LATERAL (
               SELECT {columns_of(AuditEntry)} FROM onefold.audit
               WHERE subject_id = subject AND {without_index(in_workspace())} AND id < %(before)s
                 AND action = coalesce(%(action)s, action)
               ORDER BY id DESC LIMIT %(limit)s
           ) entry ORDER BY id DESC LIMIT %(limit)s""",
        ids=subject_ids,
        action=action,
        **query.newest_first,
    )
    return page(rows, query, AuditEntry.model_validate)
