"""The scan worker.

A scan stores its groups in the transaction that holds its claim. A worker that dies loses both at once, so the next one
starts the scan over, and until then the earlier groups stay as they were.
"""

from collections.abc import Callable, Iterator
from datetime import timedelta

from onefold import sources
from onefold.db import Row
from onefold.duplicates import checkpoints, exclusions, identifiers, rules, saved_groups, saved_model, scans, schedules
from onefold.duplicates.checkpoints import Progress
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.subjects import Reader
from onefold.edges import Topic
from onefold.errors import Refusal, TooLarge
from onefold.jobs import Job, Jobs
from onefold.logs import log
from onefold.runtime import Deadline, Runtime, Tx
from onefold.sources.base import Checkpoint

#: A scan needs about 3.4 KB of memory a record, and its Lambda has 3 GB.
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
    """Each minute: queues the scheduled scans, wakes a worker if any is unfinished, and deletes old ones."""
    with runtime.transaction() as tx:
        schedules.start_due(tx)
        Scans().nudge_if_due(tx)
        tx.delete_unlocked("duplicate_scans", "id", "finished_at < %(old)s LIMIT 1000", old=tx.now - SCAN_RETENTION)


def _scan(tx: Tx, scan: Row) -> None:
    with tx.runtime.transaction(tx.workspace_id) as finding:
        source = sources.find(finding, scan["kind"])
    counts = None
    while not counts:  # It starts over if the matching rules change meanwhile.
        reader, checkpoint = Reader(source, rules.of_kind(tx, source.name)), checkpoints.take(tx)
        if scans.get_scan(tx, scan["id"]).changes_only:
            counts = _scan_changes(tx, scan, reader, checkpoint)
        else:
            counts = _scan_all(tx, scan, reader, checkpoint)
    tx.run(
        """UPDATE onefold.duplicate_scans
           SET status = 'succeeded', progress = 1, records = %(records)s, groups = %(groups)s, finished_at = %(at)s
           WHERE id = %(id)s AND status = 'running'""",
        id=scan["id"],
        at=tx.runtime.clock(),
        **counts,
    )
    facts = counts | {"id": scan["id"], "correlation_id": tx.correlation_id}
    tx.after_commit(lambda: log.info("A scan succeeded", extra=facts))


def _scan_all(tx: Tx, scan: Row, reader: Reader, checkpoint: Checkpoint) -> Row | None:
    from onefold.duplicates.engine.scan import find_duplicates

    source, report = reader.source, _reporter(tx, scan)
    total = source.count(tx, MAX_SCAN_RECORDS + 1)
    if total > MAX_SCAN_RECORDS:
        raise TooLarge(f"The workspace has more {source.plural} than the limit of {MAX_SCAN_RECORDS:,} for a scan.")
    hashes: list[tuple[str, int]] = []

    def records() -> Iterator[Subject]:
        """They are not kept here, so that their memory is free once the engine has encoded them."""
        read = 0
        for page in reader.pages(tx):
            yield from page
            hashes.extend(identifiers.hashes_of(tx, reader.profile, page))
            read += len(page)
            report(READING * min(read / max(total, 1), 1))

    excluded = exclusions.all_pairs(tx, source)
    findings = find_duplicates(reader.profile, records(), excluded, lambda done: report(READING + MATCHING * done))

    if not _lock_rules(tx, reader):
        return None
    identifiers.delete(tx, source)
    identifiers.add(tx, source, hashes)
    saved_groups.replace(tx, source, scan["id"], findings.groups)
    saved_model.replace(tx, source, scan["id"], findings.model, findings.frequencies)
    checkpoints.save(tx, source, Progress(checkpoint, scan["id"], scan["id"]))
    return {"records": findings.model.records, "groups": len(findings.groups)}


def _scan_changes(tx: Tx, scan: Row, reader: Reader, checkpoint: Checkpoint) -> Row | None:
    from onefold.duplicates import changes

    source, last = reader.source, checkpoints.load(tx, reader.source)
    changed = changes.changed_ids(tx, reader, last) if last else None
    if last is None or changed is None:
        with tx.runtime.transaction(autocommit=True) as at_once:
            scans.make_full(at_once, scan["id"])
        return None
    if not _lock_rules(tx, reader) or checkpoints.load(tx, source) != last:
        return None
    old_ids, found = changes.regroup_around(tx, reader, changed)
    saved_groups.replace(tx, source, scan["id"], found, old_ids)
    listing_id = scan["id"] if old_ids or found else last.listing_id
    checkpoints.save(tx, source, Progress(checkpoint, last.full_scan_id, listing_id, last.changes + len(changed)))
    return {"records": len(changed), "groups": len(found)}


def _lock_rules(tx: Tx, reader: Reader) -> bool:
    """False, with no lock kept, if the rules are no longer those that the scan began with."""
    with tx.savepoint() as undo:
        rules.lock(tx, reader.source.name)
        if rules.of_kind(tx, reader.source.name).model_dump() == reader.rules.model_dump():
            return True
        undo()
        return False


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
