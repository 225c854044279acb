"""Asking for a scan, and following it. The work itself is in `worker`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from onefold import sources
from onefold.db.conditions import in_workspace
from onefold.edges import Topic
from onefold.ids import new_id
from onefold.models import AnyKindName, Input, Model
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx


class ScanRequest(Input):
    kind: AnyKindName = "contact"
    changes_only: bool = Field(False, description="Check only the records written since the last scan")


class Scan(Model):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float = Field(description="From 0 to 1")
    changes_only: bool = Field(description="It becomes false if a full scan turns out to be needed, or quicker")
    records: int | None = Field(description="How many were scanned")
    groups: int | None = Field(description="How many were found among those, and the records like them")
    failure: str | None
    created_at: datetime
    finished_at: datetime | None


_COLUMNS = """id, kind, status, progress, records, groups, failure, created_at, finished_at,
              EXISTS (SELECT FROM onefold.scans_of_changes WHERE scan_id = id) AS changes_only"""
_SELECT = f"SELECT {_COLUMNS} FROM onefold.duplicate_scans WHERE {in_workspace()}"


def request_scan(tx: Tx, kind: str, *, changes_only: bool = False) -> Scan:
    return get_scan(tx, queue(tx, sources.find(tx, kind).name, changes_only=changes_only))


def queue(tx: Tx, kind: str, *, changes_only: bool) -> str:
    """Queues a scan, or joins one that is queued. A running scan is not reused, as it has read the records.

    A scan that several have asked for is a full one if any of them asked for that.
    """
    new = new_id("scan")
    id: str = tx.value(
        """INSERT INTO onefold.duplicate_scans (id, workspace_id, kind, status, correlation_id, created_by, created_at)
           VALUES (%(id)s, %(workspace)s, %(kind)s, 'queued', %(correlation_id)s, %(actor)s, %(now)s)
           ON CONFLICT (workspace_id, kind) WHERE status = 'queued' DO UPDATE SET kind = excluded.kind
           RETURNING id""",
        id=new,
        kind=kind,
        correlation_id=tx.correlation_id,
    )
    if not changes_only:
        make_full(tx, id)
    elif id == new:
        tx.insert("scans_of_changes", [{"scan_id": id}])
    tx.nudge(Topic.SCAN)
    return id


def make_full(tx: Tx, id: str) -> None:
    tx.run("DELETE FROM onefold.scans_of_changes WHERE scan_id = %(id)s", id=id)


def get_scan(tx: Tx, id: str) -> Scan:
    return Scan.model_validate(tx.find("duplicate_scans", _COLUMNS, "scan", id))


def latest_scan(tx: Tx, kind: str) -> Scan | None:
    row = tx.row(f"{_SELECT} AND kind = %(kind)s ORDER BY id DESC LIMIT 1", kind=kind)
    return Scan.model_validate(row) if row else None


def list_scans(tx: Tx, query: PageQuery) -> Page[Scan]:
    """Newest first."""
    return newest_first(tx, _SELECT, query, Scan.model_validate)
