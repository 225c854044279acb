"""How far the scans of a kind have come, so that the next need check only what was written since."""

from typing import NamedTuple

from onefold.db.conditions import in_workspace
from onefold.runtime import Tx
from onefold.sources.base import Checkpoint, Source

_OF_KIND = f"{in_workspace()} AND kind = %(kind)s"
#: Transaction ids are 32 bits in a row, so an older checkpoint could not be compared with them.
MAX_AGE = 1_000_000_000


class Progress(NamedTuple):
    checkpoint: Checkpoint
    full_scan_id: str
    #: The last scan that changed any group.
    listing_id: str
    #: How many records have been checked since the full scan.
    changes: int = 0


def take(tx: Tx) -> Checkpoint:
    """Comes before the records are read. Its horizon is the oldest transaction of this database that may be open.

    Going by time alone would miss a write that began before the scan and committed after it.
    """
    with tx.runtime.transaction(autocommit=True) as now:
        horizon = now.value(
            """SELECT least(pg_snapshot_xmax(s)::text::bigint, (
                   SELECT min(open::text::bigint) FROM pg_snapshot_xip(s) open WHERE NOT EXISTS (
                       SELECT FROM pg_stat_activity WHERE backend_xid = open::xid AND datname <> current_database())
               )) FROM pg_current_snapshot() s"""
        )
    return Checkpoint(now.now, horizon)


def load(tx: Tx, source: Source) -> Progress | None:
    """None if there is none to go on from, as after a restore or a scan by an earlier release."""
    row = tx.row(
        f"""SELECT taken_at, horizon, full_scan_id, listing_id, changes FROM onefold.scan_checkpoints
            WHERE {_OF_KIND} AND xmin = written_by::text::xid8::xid
              AND pg_snapshot_xmax(pg_current_snapshot())::text::bigint - horizon BETWEEN 0 AND {MAX_AGE}
              AND full_scan_id = (SELECT scan_id FROM onefold.duplicate_models WHERE {_OF_KIND})""",
        kind=source.name,
    )
    return Progress(Checkpoint(row.pop("taken_at"), row.pop("horizon")), **row) if row else None


def save(tx: Tx, source: Source, progress: Progress) -> None:
    forget(tx, source)
    tx.run(
        """INSERT INTO onefold.scan_checkpoints
               (workspace_id, kind, full_scan_id, listing_id, changes, taken_at, horizon, written_by)
           VALUES (%(workspace)s, %(kind)s, %(full_scan_id)s, %(listing_id)s, %(changes)s, %(taken_at)s, %(horizon)s,
                   pg_current_xact_id()::text::bigint)""",
        kind=source.name,
        **progress._asdict(),
        **progress.checkpoint._asdict(),
    )


def forget(tx: Tx, source: Source) -> None:
    tx.run(f"DELETE FROM onefold.scan_checkpoints WHERE {_OF_KIND}", kind=source.name)


def listing_id(tx: Tx, source: Source) -> str:
    """Changes whenever a scan changes the groups. It is empty before the first."""
    return str(
        tx.value(
            f"""SELECT coalesce(greatest((SELECT listing_id FROM onefold.scan_checkpoints WHERE {_OF_KIND}),
                                         (SELECT scan_id FROM onefold.duplicate_models WHERE {_OF_KIND})), '')""",
            kind=source.name,
        )
    )
