"""The scan worker.

A scan stores its groups in the transaction that holds its claim. A worker that dies loses both at once, so the next one
starts the scan over, and until then the earlier groups stay as they were. A `sharded` scan is claimed anew for each of
its steps, and so loses only that step.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import timedelta

from onefold import sources
from onefold.db import Row
from onefold.duplicates import (
    checkpoints,
    erasure,
    exclusions,
    key_index,
    long_scans,
    rules,
    saved_groups,
    saved_model,
    scans,
    schedules,
)
from onefold.duplicates.checkpoints import Progress
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.subjects import Reader
from onefold.edges import Topic
from onefold.errors import Refusal
from onefold.jobs import Job, Jobs
from onefold.logs import log
from onefold.runtime import Deadline, Runtime, Tx
from onefold.sources.base import Checkpoint

#: A scan of more records is sharded. In one step it needs about 3.4 KB of memory a record, and its Lambda has 3 GB.
ONE_STEP_RECORDS = 600_000
#: Records are counted no further. Their numbers must fit 31 bits.
MAX_RECORDS = 2**31 - 1
MAX_ATTEMPTS = 3
SCAN_RETENTION = timedelta(days=30)
#: The shares of the progress bar for reading the records and for matching them.
READING, MATCHING = 0.2, 0.75


class Scans(Jobs):
    topic = Topic.SCAN
    seconds_needed = 600  # What the longest step needs.

    def unfinished(self, tx: Tx) -> list[Job]:
        """One scan of each workspace's kind, and of the long scans only those whose turn it is."""
        rows = tx.rows(
            f"""WITH next AS (
                    SELECT DISTINCT ON (workspace_id, kind) id, kind, workspace_id, correlation_id, waits_since
                    FROM onefold.duplicate_scans LEFT JOIN onefold.long_scans ON scan_id = id
                    WHERE finished_at IS NULL ORDER BY workspace_id, kind, status = 'queued', id
                )
                SELECT id, 'scan/' || kind AS lock, workspace_id, correlation_id FROM next
                WHERE waits_since IS NULL OR id IN (SELECT id FROM next ORDER BY waits_since LIMIT {long_scans.AT_ONCE})
                ORDER BY waits_since NULLS FIRST, id LIMIT 100"""
        )
        return [Job(**row) for row in rows]

    def run(self, claim: Tx, job: Job, deadline: Deadline) -> None:
        # The attempt is committed first, so that a scan which kills its worker is still counted.
        scan = _update(claim.runtime, job.id, "status = 'running', attempts = attempts + 1")
        if scan and scan["attempts"] > MAX_ATTEMPTS:
            raise Refusal(f"The scan was cut short {MAX_ATTEMPTS} times. The server's log may say why.")
        if scan:
            _scan(claim, scan)

    def fail(self, runtime: Runtime, job: Job, reason: str) -> None:
        with runtime.transaction() as tx:
            long_scans.forget(tx, job.id)
            tx.run(
                """UPDATE onefold.duplicate_scans SET status = 'failed', failure = %(reason)s, finished_at = %(now)s
                   WHERE id = %(id)s AND finished_at IS NULL""",
                id=job.id,
                reason=reason,
            )


work = Scans().work


def sweep(runtime: Runtime) -> None:
    """Each minute: queues the scheduled scans, wakes a worker if any is unfinished, and deletes old ones."""
    with runtime.transaction() as tx:
        schedules.start_due(tx)
        Scans().nudge_if_due(tx)
        erasure.erase_after_scans(tx)  # For scans that failed, and erasures that committed as a scan did.
        tx.delete_unlocked("duplicate_scans", "id", "finished_at < %(old)s LIMIT 1000", old=tx.now - SCAN_RETENTION)


def _scan(tx: Tx, scan: Row) -> None:
    with tx.runtime.transaction(tx.workspace_id) as finding:
        source = sources.find(finding, scan["kind"])
    reader = Reader(source, rules.of_kind(tx, source.name))
    if scans.get_scan(tx, scan["id"]).changes_only:
        counts = _scan_changes(tx, scan, reader, checkpoints.take(tx))
    else:
        counts = _scan_all(tx, scan, reader)
    if not counts:  # It goes on, or starts over, when it is next claimed.
        tx.run("UPDATE onefold.duplicate_scans SET attempts = 0 WHERE id = %(id)s", id=scan["id"])
        return
    long_scans.forget(tx, scan["id"])
    tx.run(
        """UPDATE onefold.duplicate_scans
           SET status = 'succeeded', progress = 1, records = %(records)s, groups = %(groups)s, finished_at = %(at)s
           WHERE id = %(id)s AND status = 'running'""",
        id=scan["id"],
        at=tx.runtime.clock(),
        **counts,
    )
    erasure.erase_after_scans(tx, scan["id"])
    facts = counts | {"id": scan["id"], "correlation_id": tx.correlation_id}
    tx.after_commit(lambda: log.info("A scan succeeded", extra=facts))


def _scan_all(tx: Tx, scan: Row, reader: Reader) -> Row | None:
    state = long_scans.state_of(tx, scan["id"])
    if state and state["rules"] == reader.rules.model_dump():
        return _take_step(tx, scan, reader, state)
    total = reader.source.count(tx, long_scans.QUICK_RECORDS + 1 if state is None else MAX_RECORDS)
    if state is None and total > long_scans.QUICK_RECORDS:
        long_scans.wait_for_turn(tx, scan["id"], {})
    elif total > ONE_STEP_RECORDS:
        _begin_sharded(tx, scan, reader, total)
    else:
        if state:  # It was sharded until it started over.
            long_scans.forget(tx, scan["id"])
        return _scan_in_one_step(tx, scan, reader, total)
    return None


def _scan_in_one_step(tx: Tx, scan: Row, reader: Reader, total: int) -> Row | None:
    from onefold.duplicates import indexing
    from onefold.duplicates.engine.scan import find_duplicates

    source, report, checkpoint = reader.source, _reporter(tx, scan), checkpoints.take(tx)
    fingerprints: dict[str, int] = {}

    def records() -> Iterator[Subject]:
        """They are not kept here, so that their memory is free once the engine has encoded them."""
        read = 0
        for page in reader.pages(tx):
            yield from page
            fingerprints.update(indexing.fingerprints(page) if source.is_read_through_view else {})
            read += len(page)
            report(READING * min(read / max(total, 1), 1))

    excluded = exclusions.all_pairs(tx, source)
    groups, model, table = find_duplicates(
        reader.profile, records(), excluded, lambda done: report(READING + MATCHING * done)
    )

    if not _lock_rules(tx, reader):
        return None
    key_index.delete_all(tx, source)
    if indexing.indexed_fields(source, reader.profile):
        key_index.add(tx, source, scan["id"], indexing.entries(tx.workspace_id, source, table, fingerprints))
    saved_groups.replace(tx, source, scan["id"], groups)
    saved_model.replace(tx, source, scan["id"], model, table.frequencies())
    checkpoints.save(tx, source, Progress(checkpoint, scan["id"], scan["id"]))
    return {"records": model.records, "groups": len(groups)}


def _begin_sharded(tx: Tx, scan: Row, reader: Reader, total: int) -> None:
    """Its checkpoint counts only once its model is saved. If it fails, the next scan is therefore a full one."""
    from onefold.duplicates.sharded import stages

    source = reader.source
    long_scans.forget(tx, scan["id"])
    checkpoints.save(tx, source, Progress(checkpoints.take(tx), scan["id"], checkpoints.listing_id(tx, source)))
    long_scans.wait_for_turn(tx, scan["id"], asdict(stages.first_state(reader, total)))


def _take_step(tx: Tx, scan: Row, reader: Reader, stored: Row) -> Row | None:
    from onefold.duplicates.sharded import stages
    from onefold.duplicates.sharded.step import State, Step

    state = State(**stored)
    if stages.STAGES[state.stage].stores and not _lock_rules(tx, reader):
        return None
    if stages.take_step(Step(tx, scan["id"], reader, state)):
        return {"records": state.records, "groups": state.groups}
    long_scans.wait_for_turn(tx, scan["id"], asdict(state) if state.records else {})  # They may all be gone.
    _reporter(tx, scan)(stages.progress(state))
    return None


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
    old_ids, found = changes.regroup_around(tx, reader, scan["id"], changed)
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
