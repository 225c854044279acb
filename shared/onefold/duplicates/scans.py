"""Asking for a scan, and following it. The work itself is in `worker`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from onefold import sources
from onefold.db.conditions import in_workspace
from onefold.db.queries import columns_of
from onefold.edges import Topic
from onefold.ids import new_id
from onefold.models import AnyKindName, Input, Model
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx


class ScanRequest(Input):
    kind: AnyKindName = "contact"


class Scan(Model):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed"]
    progress: float = Field(description="From 0 to 1")
    records: int | None = Field(description="How many were scanned")
    groups: int | None = Field(description="How many were found")
    failure: str | None
    created_at: datetime
    finished_at: datetime | None


def request_scan(tx: Tx, kind: str) -> Scan:
    """Queues a scan, or returns one that is queued. A running scan is not reused, as it has read the records."""
    row = tx.row(
        f"""INSERT INTO onefold.duplicate_scans (id, workspace_id, kind, status, correlation_id, created_by, created_at)
           VALUES (%(id)s, %(workspace)s, %(kind)s, 'queued', %(correlation_id)s, %(actor)s, %(now)s)
           ON CONFLICT (workspace_id, kind) WHERE status = 'queued' DO UPDATE SET kind = excluded.kind
           RETURNING {columns_of(Scan)}""",
        id=new_id("scan"),
        kind=sources.find(tx, kind).name,
        correlation_id=tx.correlation_id,
    )
    tx.nudge(Topic.SCAN)
    return Scan.model_validate(row)


def get_scan(tx: Tx, id: str) -> Scan:
    return Scan.model_validate(tx.find("duplicate_scans", columns_of(Scan), "scan", id))


def list_scans(tx: Tx, query: PageQuery) -> Page[Scan]:
    """Newest first."""
    select = f"SELECT {columns_of(Scan)} FROM onefold.duplicate_scans WHERE {in_workspace()}"
    return newest_first(tx, select, query, Scan.model_validate)
