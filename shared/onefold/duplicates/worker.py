"""The scan worker.

A scan stores its groups in the transaction that holds its claim. A worker that dies loses both at once, so the next one
starts the scan over, and until then the earlier groups stay as they were.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta

from onefold import sources
from onefold.db import Row
from onefold.duplicates import exclusions, groups, saved_model, subjects
from onefold.duplicates.matching.fields import Subject
from onefold.edges import Topic
from onefold.errors import Refusal, TooLarge
from onefold.jobs import Job, Jobs
from onefold.logs import log
from onefold.runtime import Deadline, Runtime, Tx

#: A scan needs about 3 KB of memory a record, and its Lambda has 3 GB.
MAX_SCAN_RECORDS = 800_000
MAX_ATTEMPTS = 3
SCAN_RETENTION = timedelta(days=30)
#: The shares of the progress bar for reading the records and for matching them.
READING, MATCHING = 0.2, 0.75


class Scans(Jobs):
    topic = Topic.SCAN
    seconds_needed = 600  # What the largest scan needs.

    def unfinished(self, tx: Tx) -> list[Job]:
        rows = tx.rows(
            """SELECT id, 'scan/' || kind AS lock, workspace_id, correlation_id FROM onefold.duplicate_scans
               WHERE finished_at IS NULL ORDER BY id LIMIT 100"""
        )
        return [Job(**row) for row in rows]

    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        # The attempt is committed first, so that a scan which kills its worker is still counted.
        scan = _update(claim.runtime, job.id, "status = 'running', progress = 0, attempts = attempts + 1")
        if scan and scan["attempts"] > MAX_ATTEMPTS:
            raise Refusal(f"The scan was cut short {MAX_ATTEMPTS} times. The server's log may say why.")
        if scan:
            _scan(claim, scan)

    def fail(self, runtime: Runtime, job: Job, reason: str) -> None:
        _update(runtime, job.id, "status = 'failed', failure = %(reason)s, finished_at = %(now)s", reason=reason)


work = Scans().work


def sweep(runtime: Runtime) -> None:
    """Each minute: wakes a worker if a scan is unfinished, and deletes old scans."""
    with runtime.transaction() as tx:
        Scans().nudge_if_due(tx)
        tx.delete_unlocked("duplicate_scans", "id", "finished_at < %(old)s LIMIT 1000", old=tx.now - SCAN_RETENTION)


def _scan(tx: Tx, scan: Row) -> None:
    from onefold.duplicates.engine.scan import find_duplicates

    with tx.runtime.transaction(tx.workspace_id) as finding:
        source = sources.find(finding, scan["kind"])
    report = _reporter(tx, scan)
    total = source.count(tx, MAX_SCAN_RECORDS + 1)
    if total > MAX_SCAN_RECORDS:
        raise TooLarge(f"The workspace has more {source.plural} than the limit of {MAX_SCAN_RECORDS:,} for a scan.")

    def records() -> Iterator[Subject]:
        for number, page in enumerate(subjects.pages(tx, source), 1):
            yield from page
            report(READING * min(number * subjects.PAGE_ROWS / max(total, 1), 1))

    findings = find_duplicates(
        subjects.PROFILES[source.matched_as],
        records(),
        exclusions.all_pairs(tx, source),
        lambda done: report(READING + MATCHING * done),
    )

    groups.replace(tx, source, scan["id"], findings.groups)
    saved_model.replace(tx, source, scan["id"], findings.model, findings.frequencies)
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
            tx.ping()  # Raises, and so ends the scan, if the claim has been lost.
            _update(tx.runtime, scan["id"], "progress = %(progress)s", progress=round(progress, 2))

    return report


def _update(runtime: Runtime, id: str, changes: str, **parameters: object) -> Row | None:
    """Changes a scan in a transaction of its own, so that others see it at once. None if the scan has finished."""
    with runtime.transaction(autocommit=True) as tx:
        return tx.row(
            f"""UPDATE onefold.duplicate_scans SET {changes}
                WHERE id = %(id)s AND finished_at IS NULL RETURNING id, kind, attempts""",
            id=id,
            **parameters,
        )
