"""Runs scans.

A scan holds a lock on its workspace and kind, in the transaction that will store its findings. A worker that dies
loses both at once, so the next one starts the scan over, and until then the earlier findings stay as they were.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from onefold.db import Row
from onefold.duplicates import exclusions, groups, saved_model, subjects
from onefold.duplicates.matching.fields import Subject
from onefold.errors import Refusal, TooLarge
from onefold.logs import log, log_fault
from onefold.records.kinds import KINDS
from onefold.runtime import Deadline, Runtime, Tx

#: A scan needs about 3 KB of memory a record, and its Lambda has 3 GB.
MAX_SCAN_RECORDS = 800_000
MAX_ATTEMPTS = 3
#: One Lambda takes on a further scan only with the time left that the largest needs.
SECONDS_FOR_A_SCAN = 600
LOOK_AGAIN = timedelta(seconds=10)
#: The shares of the progress bar for reading the records and for matching them.
READING, MATCHING = 0.2, 0.75


def work(runtime: Runtime, deadline: Deadline) -> datetime | None:
    while scans := _unfinished(runtime):
        if not any(_attempt(runtime, scan) for scan in scans):
            return runtime.clock() + LOOK_AGAIN  # Other workers have them, but may die.
        if deadline.remaining() < SECONDS_FOR_A_SCAN:
            return runtime.clock() if _unfinished(runtime) else None
    return None


def _unfinished(runtime: Runtime) -> list[Row]:
    with runtime.transaction() as tx:
        return tx.rows("""SELECT id, workspace_id, kind, correlation_id FROM onefold.duplicate_scans
               WHERE finished_at IS NULL ORDER BY id LIMIT 100""")


def _attempt(runtime: Runtime, scan: Row) -> bool:
    """Returns whether the scan is over."""
    try:
        with runtime.transaction(scan["workspace_id"], correlation_id=scan["correlation_id"]) as tx:
            if not tx.try_lock(f"scan/{scan['kind']}"):
                return False
            # Committed apart, so that a scan which kills its worker is still counted.
            attempt = _note(runtime, scan, "status = 'running', progress = 0, attempts = attempts + 1")
            if attempt and attempt > MAX_ATTEMPTS:
                raise Refusal(f"The scan was cut short {MAX_ATTEMPTS} times. The server's log may say why.")
            if attempt:
                _scan(tx, scan)
    except Refusal as refusal:
        _note(runtime, scan, "status = 'failed', failure = %(failure)s, finished_at = %(now)s", failure=refusal.detail)
    except Exception as error:
        log_fault("A scan was cut short", error, scan_id=scan["id"], correlation_id=scan["correlation_id"])
        return False
    return True


def _scan(tx: Tx, scan: Row) -> None:
    from onefold.duplicates.engine.scan import find_duplicates

    kind, report = KINDS[scan["kind"]], _reporter(tx, scan)
    total = subjects.count(tx, kind, MAX_SCAN_RECORDS + 1)
    if total > MAX_SCAN_RECORDS:
        raise TooLarge(f"The workspace has more {kind.plural} than the limit of {MAX_SCAN_RECORDS:,} for a scan.")

    def records() -> Iterator[Subject]:
        for number, page in enumerate(subjects.pages(tx, kind), 1):
            yield from page
            report(READING * min(number * subjects.PAGE_ROWS / max(total, 1), 1))

    findings = find_duplicates(
        subjects.PROFILES[kind.name],
        records(),
        exclusions.all_pairs(tx, kind),
        lambda done: report(READING + MATCHING * done),
    )

    groups.replace(tx, kind, scan["id"], findings.groups)
    saved_model.replace(tx, kind, scan["id"], findings.model, findings.frequencies)
    counts = {"id": scan["id"], "records": findings.model.records, "groups": len(findings.groups)}
    tx.run(
        """UPDATE onefold.duplicate_scans
           SET status = 'succeeded', progress = 1, records = %(records)s, groups = %(groups)s, finished_at = %(at)s
           WHERE id = %(id)s AND status = 'running'""",
        at=tx.runtime.clock(),
        **counts,
    )
    tx.after_commit(lambda: log.info("A scan succeeded", extra=counts | {"correlation_id": tx.correlation_id}))


def _reporter(tx: Tx, scan: Row) -> Callable[[float], None]:
    shown = 0.0

    def report(progress: float) -> None:
        nonlocal shown
        if progress - shown >= 0.02:
            shown = progress
            tx.ping()  # Keeps the locked transaction from idling out, and ends the scan if it has been lost.
            _note(tx.runtime, scan, "progress = %(progress)s", progress=round(progress, 2))

    return report


def _note(runtime: Runtime, scan: Row, changes: str, **parameters: object) -> int | None:
    """Changes an unfinished scan, for all to see at once. Returns its attempts, or None if it has finished."""
    with runtime.transaction() as tx:
        attempts: int | None = tx.value(
            f"""UPDATE onefold.duplicate_scans SET {changes}
                WHERE id = %(id)s AND finished_at IS NULL RETURNING attempts""",
            id=scan["id"],
            **parameters,
        )
    return attempts
