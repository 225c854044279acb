"""Scanning a workspace's changes at intervals, so that its groups stay current with no one asking."""

from typing import Annotated

from pydantic import ConfigDict, Field

from onefold import audit, sources
from onefold.db.conditions import in_workspace
from onefold.duplicates import scans
from onefold.errors import Invalid
from onefold.models import Input
from onefold.runtime import Tx

MAX_MINUTES = 7 * 24 * 60
STARTED_PER_SWEEP = 100

Minutes = Annotated[int, Field(ge=1, le=MAX_MINUTES, strict=True)] | None


class Schedule(Input):
    """For each kind, the minutes between scans of its changes, or null for none."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Minutes]

    contact: Minutes = None
    organization: Minutes = None


def get_schedule(tx: Tx) -> Schedule:
    return Schedule(**{kind: minutes_of(tx, kind) for kind in sources.kinds(tx)})


def minutes_of(tx: Tx, kind: str) -> int | None:
    select = f"SELECT every_minutes FROM onefold.scan_schedules WHERE {in_workspace()} AND kind = %(kind)s"
    minutes: int | None = tx.value(select, kind=kind)
    return minutes


def set_schedule(tx: Tx, schedule: Schedule) -> Schedule:
    """Replaces the interval of each kind that is given. Its first scan begins within a minute."""
    given = schedule.model_dump(exclude_unset=True)
    for kind, minutes in sorted(given.items()):
        if kind not in sources.kinds(tx):
            raise Invalid(kind, "is not a kind of record")
        if minutes is None:
            tx.run(f"DELETE FROM onefold.scan_schedules WHERE {in_workspace()} AND kind = %(kind)s", kind=kind)
            continue
        tx.run(
            """INSERT INTO onefold.scan_schedules (workspace_id, kind, every_minutes, due_at)
               VALUES (%(workspace)s, %(kind)s, %(minutes)s, %(now)s)
               ON CONFLICT (workspace_id, kind) DO UPDATE SET every_minutes = %(minutes)s, due_at = %(now)s""",
            kind=kind,
            minutes=minutes,
        )
    audit.record_all(tx, [("scan_schedule.updated", tx.workspace_id, given)])
    return get_schedule(tx)


def start_due(tx: Tx) -> None:
    """The next is due a little early, so that a sweep which comes a second too soon does not cost a whole minute."""
    due = tx.rows(
        f"""WITH due AS MATERIALIZED (
                SELECT workspace_id, kind FROM onefold.scan_schedules WHERE due_at <= %(now)s
                ORDER BY due_at LIMIT {STARTED_PER_SWEEP} FOR UPDATE SKIP LOCKED
            )
            UPDATE onefold.scan_schedules s SET due_at = %(now)s + make_interval(secs => every_minutes * 60 - 30)
            FROM due WHERE (s.workspace_id, s.kind) = (due.workspace_id, due.kind) RETURNING s.workspace_id, s.kind"""
    )
    for each in due:
        scans.queue(tx.for_workspace(each["workspace_id"]), each["kind"], changes_only=True)
