"""One turn of a worker on one import: either reading the file through, or writing some batches of its rows."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, islice

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.queries import assignments
from onefold.imports.attachments.batches import AttachmentBatch
from onefold.imports.attachments.parsing import AttachmentPreparer
from onefold.imports.jobs import findings, id_columns, service, storage
from onefold.imports.jobs.listed_ids import list_ids
from onefold.imports.jobs.reading import read_file
from onefold.imports.models import Layout, Status, SyncCounts
from onefold.imports.options import Unreadable
from onefold.imports.rows import erased_people, gone_ids, lookalikes
from onefold.imports.rows.accents import accented_names
from onefold.imports.rows.batch_cache import BatchCache, Carryover, Pass
from onefold.imports.rows.batches import RowBatch
from onefold.imports.rows.company_cards import PreparerByKind, RowsOfKind, in_file_order
from onefold.imports.rows.preparing import Prepared, Preparer
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.jobs import RETRY_AFTER
from onefold.models import Model
from onefold.records import locks
from onefold.records.kinds import KINDS
from onefold.runtime import Deadline, Runtime, Tx
from onefold.workspaces.service import get_workspace

BATCHES_AHEAD = 2
BATCH_ROWS = 1500
IDS_AT_ONCE = 20_000
MAX_READING_SECONDS = 600  # Unlike the writing, it must fit one invocation.
MAX_WARNINGS_KEPT = 10_000
SAMPLE_ROWS = 5
SPARE_SECONDS = 4  # For the batch at hand and the one that follows it.
TURN_SECONDS = 3


class Overtaken(Exception):
    """The import was cancelled or started afresh, or this worker lost its claim and another has gone further."""


class Turn:
    def __init__(self, runtime: Runtime, row: Row) -> None:
        self.runtime = runtime
        self.row = row
        self.upload = service.from_row(row)
        self.pieces = f"{storage.folder(row['id'])}/{row['pass_id']}"  # The folder of this pass's stored rows.

    def take(self, deadline: Deadline) -> None:
        try:
            try:
                if self.upload.layout is None:
                    self._read()
                elif not self.upload.options.sync or self._remove_gone_ids(self.upload.layout, deadline):
                    self._import(self.upload.layout, deadline)
            except Unreadable as error:
                self.fail(str(error), error.layout)
            except FileNotFoundError:
                self.fail("The uploaded file has expired. Make a new import.")
        except Overtaken:  # Failing the import may find that too.
            self._delete_pieces_if_unwanted()

    def _delete_pieces_if_unwanted(self) -> None:
        """This turn may have stored rows after the import was cancelled and its files were deleted, or erased."""
        with self.runtime.transaction() as tx:
            goes_on = "SELECT true FROM onefold.imports WHERE id = %(id)s AND pass_id = %(own)s AND due_at IS NOT NULL"
            if not tx.value(goes_on, id=self.upload.id, own=self.row["pass_id"]):
                tx.after_commit(partial(tx.runtime.files.delete, self.pieces))

    def _read(self) -> None:
        with self._transaction() as tx:
            service.forget_pass(tx, self.upload.id)
            findings.forget(tx, self.upload.id)
            country = get_workspace(tx).default_country

        patience = Deadline(MAX_READING_SECONDS)

        def report(bytes_read: int) -> None:
            if patience.remaining() < 0:
                raise Unreadable("Reading the file is over the limit of 10 minutes. Split it, or save it as CSV.")
            with self._transaction() as tx:
                self._set(tx, bytes_read=bytes_read)

        layout = read_file(self.runtime.files, self.upload, self.pieces, country, report)
        if self.upload.options.sync:
            self._keep_ids(layout, partial(report, self.upload.size))
        with self._transaction() as tx:
            self._set(
                tx, layout=layout.model_dump(), options=self.upload.options.model_dump(), attempts=0, due_at=tx.now
            )
            if self.upload.options.sync:
                findings.save(tx, self.upload.model_copy(update={"sync": SyncCounts()}), checked_up_to="")

    def _keep_ids(self, layout: Layout, report: Callable[[], None]) -> None:
        batches = storage.batches(self.runtime.files, self.pieces, layout.piece_ends, 0, IDS_AT_ONCE)
        try:
            for lines in list_ids(layout, batches):
                report()
                with self._transaction() as tx:
                    gone_ids.keep(Carryover(tx, self._pass(last=False)), self.upload.options.source or "", lines)
        except Unreadable as error:
            error.layout = layout
            raise

    def _remove_gone_ids(self, layout: Layout, deadline: Deadline) -> bool:
        """Returns whether that was done before this turn, so that the rows can begin."""
        turn = Deadline(TURN_SECONDS)
        for step in count():
            with self._transaction() as tx:
                found, after = findings.load(tx, self.upload.id)
                self.upload.sync = synced = found.sync or SyncCounts()
                if after is None and not step:
                    return True
                if after is None or (step and min(turn.remaining(), deadline.remaining() - SPARE_SECONDS) < 0):
                    self._set(tx, due_at=self.runtime.clock())
                    break
                if not self.upload.dry_run:
                    tx.lock("import")
                    locks.lock_hierarchy_shared(tx)
                cache = BatchCache(tx, self._pass(last=False), KINDS[layout.kind])
                removed = gone_ids.remove(cache, self.upload.options.source or "", after)
                cache.save()
                synced.ids_removed += removed.ids
                synced.records_gone += removed.tagged
                findings.save(tx, self.upload, removed.up_to)
                self._set(tx, attempts=0)
        return False

    def _pass(self, *, last: bool) -> Pass:
        upload = self.upload
        is_first = not (upload.counts.rows or upload.sync)  # A sync has left a carryover before its first rows.
        return Pass(self.row["pass_id"], upload.id, upload.dry_run, is_first, last)

    def _import(self, layout: Layout, deadline: Deadline) -> None:
        counts = self.upload.counts
        turn = Deadline(TURN_SECONDS)
        of_kind = Preparer if layout.kind in KINDS else AttachmentPreparer
        preparer = PreparerByKind(layout, self.upload.options, self.runtime.clock().date(), of_kind)
        batches = storage.batches(self.runtime.files, self.pieces, layout.piece_ends, counts.rows, BATCH_ROWS)
        with ThreadPoolExecutor(1) as parser:
            # A thread parses the next batches whenever this one waits for Postgres.
            parsing = deque(parser.submit(preparer.prepare, each) for each in islice(batches, BATCHES_AHEAD))
            goes_on = True
            while goes_on:
                kinds = parsing.popleft().result()
                rows = in_file_order(kinds)
                parsing += (parser.submit(preparer.prepare, each) for each in islice(batches, 1))
                last = counts.rows + len(rows.parsed_rows) == layout.rows
                has_time = not last and deadline.remaining() > SPARE_SECONDS
                # A turn may run over while no other import is waiting, because starting a new one leaves Postgres idle.
                goes_on = has_time and (turn.remaining() > 0 or not self._is_another_due())
                with self._transaction() as tx:
                    accepted = self._write(tx, kinds, last=last)
                    self._keep_examples(tx, layout, rows)
                    self._count(tx, layout, accepted, rows.parsed_rows)
                    if last:
                        self._succeed(tx)
                    elif not goes_on:
                        self._set(tx, due_at=self.runtime.clock())

    def _write(self, tx: Tx, kinds: list[RowsOfKind], *, last: bool) -> Counter[str]:
        accepted: Counter[str] = Counter()
        for each in kinds:
            this_pass = self._pass(last=last and each is kinds[-1])
            this_pass = this_pass if each is kinds[0] else replace(this_pass, first_batch=False)
            if each.layout.kind in KINDS:
                accepted += self._write_records(tx, this_pass, each)
            else:
                attachments = AttachmentBatch(tx, this_pass, each.layout, each.options.source)
                accepted += attachments.apply(each.rows)
                attachments.save()
        return accepted

    def _write_records(self, tx: Tx, this_pass: Pass, kind: RowsOfKind) -> Counter[str]:
        upload, batch = self.upload, RowBatch(tx, this_pass, kind.layout, kind.options)
        accepted, compared = batch.apply(kind.rows), upload.seem_to_exist.compared
        lookalikes.add(upload.seem_to_exist, batch.records, batch.created)
        batch.save()
        if upload.sync:
            upload.sync.values_cleared += batch.values_cleared
        if batch.values_cleared or upload.seem_to_exist.compared > compared:
            findings.save(tx, upload)
        if not (upload.dry_run or upload.counts.rows):
            id_columns.remember(tx, kind.layout, kind.options.source, kind.rows)
        return accepted

    def _is_another_due(self) -> bool:
        with self.runtime.transaction(autocommit=True) as tx:
            due = "SELECT true FROM onefold.imports WHERE due_at <= %(now)s AND id <> %(id)s LIMIT 1"
            return bool(tx.value(due, id=self.upload.id))

    def _keep_examples(self, tx: Tx, layout: Layout, rows: Prepared) -> None:
        """A preview's samples, and the accented names. An erased person's row gives neither."""
        parsed_rows = [row.parsed for row in rows.keyed_rows if row.parsed.rejection != erased_people.REASON]
        if self.upload.dry_run and not self.upload.counts.rows:
            self._set(tx, samples=Json([parsed.sample() for parsed in parsed_rows[:SAMPLE_ROWS]]))
        if (names := accented_names(layout, parsed_rows)) != layout.accented_names:
            layout.accented_names = names
            self._set(tx, layout=layout.model_dump())

    def _count(self, tx: Tx, layout: Layout, accepted: Counter[str], parsed_rows: list[ParsedRow]) -> None:
        counts = self.upload.counts
        rejects = [
            {"rejected": True, "line": parsed.row.line, "reason": parsed.rejection}
            | {"cells": [] if parsed.rejection == erased_people.REASON else parsed.row.cells}
            for parsed in parsed_rows
            if parsed.rejection
        ]
        warnings = [{"rejected": False, **each.model_dump()} for each in layout.warnings if not counts.rows]
        warnings += [
            {"rejected": False, "line": parsed.row.line, "reason": warning}
            for parsed in parsed_rows
            if not parsed.rejection
            for warning in parsed.warnings
        ]
        kept_warnings = warnings[: max(0, MAX_WARNINGS_KEPT - counts.warnings)]
        for problems, earlier in (rejects, counts.rejected), (kept_warnings, counts.warnings):
            numbered = enumerate(problems, start=earlier + 1)
            tx.insert("import_problems", [each | {"import_id": self.upload.id, "number": n} for n, each in numbered])
        for name, number in {**accepted, "rejected": len(rejects), "warnings": len(warnings)}.items():
            setattr(counts, name, getattr(counts, name) + number)
        self._set(tx, **counts.model_dump(), attempts=0)

    def _succeed(self, tx: Tx) -> None:
        upload = self.upload
        if upload.counts.rejected < upload.counts.rows:
            self._finish(tx, Status.PREVIEWED if upload.dry_run else Status.SUCCEEDED)
            return
        rejects = "FROM onefold.import_problems WHERE import_id = %(id)s AND rejected"
        first = tx.value(f"SELECT 'Line ' || line || ': ' || reason {rejects} AND number = 1", id=upload.id)
        self._finish(tx, Status.FAILED, f"Every row was rejected. {first}")
        erased = tx.value(f"SELECT true {rejects} AND reason = %(why)s LIMIT 1", id=upload.id, why=erased_people.REASON)
        if erased and not upload.dry_run:  # A failed import's file is otherwise kept for a week.
            tx.after_commit(partial(tx.runtime.files.delete, storage.folder(upload.id)))

    def fail(self, reason: str, layout: Model | None = None) -> None:
        with self._transaction() as tx:
            if layout:
                self._set(tx, layout=layout.model_dump())
            self._finish(tx, Status.FAILED, reason)

    def _finish(self, tx: Tx, status: Status, failure: str | None = None) -> None:
        service.finish(tx, self.upload, status, failure)
        tx.run("DELETE FROM onefold.import_scratch WHERE import_id = %(id)s", id=self.upload.id)
        # Until it has succeeded, the upload may be wanted for another pass.
        unwanted = storage.folder(self.upload.id) if status is Status.SUCCEEDED else self.pieces
        tx.after_commit(partial(tx.runtime.files.delete, unwanted))

    @contextmanager
    def _transaction(self) -> Iterator[Tx]:
        """Locks the import's row and puts off its retry, if the import is still where this turn left it."""
        with self.runtime.transaction(self.row["workspace_id"], self.row["actor"], self.upload.id) as tx:
            held = tx.count(
                """UPDATE onefold.imports SET due_at = %(now)s + %(retry_after)s
                   WHERE id = %(id)s AND pass_id = %(pass_id)s AND due_at IS NOT NULL
                     AND created + updated + unchanged + rejected = %(rows)s""",
                id=self.upload.id,
                pass_id=self.row["pass_id"],
                rows=self.upload.counts.rows,
                retry_after=RETRY_AFTER,
            )
            if not held:
                raise Overtaken
            yield tx

    def _set(self, tx: Tx, **columns: object) -> None:
        tx.run(f"UPDATE onefold.imports SET {assignments(columns)} WHERE id = %(id)s", id=self.upload.id, **columns)
