"""The source of an adopted table."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from time import sleep
from typing import Any, TypeVar, cast

from onefold.edges import Topic
from onefold.errors import Conflict, Invalid, NotFound, found
from onefold.events import outbox
from onefold.records import aliases, attachments, deletion
from onefold.records.field_times import Stored
from onefold.records.models import Record
from onefold.records.references import ReferencingTable
from onefold.records.store import Change
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Checkpoint, Locked, Result, Source
from onefold.sources.tables import blockers, changes, locks, matching, schemas
from onefold.sources.tables.definition import Definition
from onefold.sources.tables.rows import NEW_VERSION, Rows, TableRow
from onefold.sources.tables.writing import Writer, links_to_itself

T = TypeVar("T")

PAUSE_SECONDS = 0.05
MAX_PAUSES = 100

_IS_REMEMBERED = """SELECT EXISTS (SELECT FROM onefold.audit WHERE subject_id = %(id)s)
                        OR EXISTS (SELECT FROM onefold.events WHERE record_id = %(id)s AND NOT own)
                        OR EXISTS (SELECT FROM onefold.merge_participants WHERE record_id = %(id)s)
                        OR EXISTS (SELECT FROM onefold.scanned_records
                                   WHERE (workspace_id, kind, record_id) = (%(workspace)s, %(kind)s, %(key)s))"""

_NO = (False, 0, "f", "false", "n", "no", "0")

_OPT_OUT_TESTS: dict[str, Callable[[Any], bool]] = {
    "email_opt_out": lambda value: (value.lower() if isinstance(value, str) else value) not in _NO,
    "email_opt_in": lambda value: (value.lower() if isinstance(value, str) else value) in _NO,
}


class AdoptedTable(Source):
    column = "row_id"

    def __init__(self, table: Definition, secret: str) -> None:
        self.table, self.rows = table, Rows(table)
        self.name, self.matched_as = table.kind, table.matched_as
        self.plural = f"rows of {table.kind}"
        self.has_triggers = table.has_triggers
        self.fields = tuple(table.merged_columns)
        self.hidden = {each.field for each in table.columns.values() if each.name not in table.visible}
        self.opt_outs = {
            table.columns[column].field: _OPT_OUT_TESTS[field]
            for column, field in table.mapped.items()
            if field in _OPT_OUT_TESTS and column in table.columns
        }
        columns = [(each.name, each.type) for each in table.columns.values()]
        pointing = [
            (other.name, each.columns, each.targets, each.only_where)
            for other in table.referencing
            for each in other.references
        ]
        self.schema_digest = hashlib.sha256(
            repr([columns, pointing, table.visible, table.marks_absorbed]).encode()
        ).hexdigest()
        self.is_read_through_view = bool(table.match_view)
        self._secret = secret
        self._remembered: dict[str, Any] = {}

    def survivors(self, tx: Tx, ids: Iterable[str]) -> dict[str, str]:
        absorbed = super().survivors(tx, ids)
        reused = self.rows.live_ids(tx, absorbed) if absorbed else ()
        return {id: survivor for id, survivor in absorbed.items() if id not in reused}

    def aliases_of(self, tx: Tx, id: str) -> list[str]:
        self.rows.live_ids(tx, super().aliases_of(tx, id))  # This releases the keys that new rows have.
        return super().aliases_of(tx, id)

    def get(self, tx: Tx, id: str) -> Record:
        key = self.survivors(tx, [id]).get(id, id)
        return found(next(iter(self.rows.as_events(tx, [key])), None), self.name, id)

    def load(self, tx: Tx, ids: Iterable[str]) -> dict[str, Record]:
        return {str(row["id"]): row for row in self.rows.load(tx, ids)}

    def names(self, tx: Tx, ids: list[str]) -> dict[str, str]:
        return matching.names(tx, self.rows, ids)

    def name_of(self, tx: Tx, record: Record) -> str:
        return matching.name_of(tx, self.rows, record)

    def count(self, tx: Tx, at_most: int) -> int:
        """In a transaction of its own, since a scan's would keep the table from being altered until it ends."""
        self.rows.require_readable()
        with tx.runtime.transaction(autocommit=True) as counting:
            rows = f"SELECT FROM {self.table.table} t WHERE {self.table.is_live} LIMIT %(limit)s"
            return int(counting.value(f"SELECT count(*) FROM ({rows}) some_rows", limit=at_most))

    def visible(self, record: Record) -> Record:
        return {field: value for field, value in record.items() if field not in self.hidden}

    def holder(self, tx: Tx, id: str) -> attachments.Owner:
        """Like `owner`, but also for a row that the application has deleted, of which we still keep something."""
        id = self.survivors(tx, [id]).get(id, id)
        if not (
            self.rows.live_ids(tx, [id]) or tx.value(_IS_REMEMBERED, id=self.stored_id(id), kind=self.name, key=id)
        ):
            raise NotFound(self.name, id)
        return attachments.Owner(id, self.column, self.stored_id(id))

    def pages_to_match(
        self, tx: Tx, rows: int, ruled: Sequence[str] = (), after: str | None = None
    ) -> Iterator[list[Record]]:
        return matching.pages(tx, self.rows, rows, ruled, after)

    def load_to_match(self, tx: Tx, ids: list[str], ruled: Sequence[str] = ()) -> list[Record]:
        return matching.load(tx, self.rows, ids, ruled)

    def cannot_match_on(self, name: str) -> str | None:
        return None if name in self.table.columns else f"is not a column of {self.table.name or self.name}"

    def changed_since(self, tx: Tx, checkpoint: Checkpoint, limit: int) -> list[str] | None:
        return changes.changed_since(tx, self.rows, checkpoint, limit)

    def next_ids(self, tx: Tx, after: str | None, limit: int) -> list[str]:
        if after is None:
            self._wait_for_unrecorded_writes(tx)
        self.rows.require_readable()
        if after and not self.rows.keys_among([after]):
            raise Invalid("cursor", "is not the `next_cursor` of an earlier answer")
        return tx.column(
            f"SELECT {self.table.key}::text {matching.following(self.rows, after)}", after=after, limit=limit
        )

    def snapshot(self, tx: Tx, ids: list[str]) -> list[Record]:
        """A row gets a new version, since it may have changed with no event. It waits for no one.

        A row that is being written keeps the version that it has, so that the event of that write has a higher one.
        """
        free = self.rows.live_ids(tx, ids, f"FOR {'SHARE' if self.table.events else 'KEY SHARE'} OF t SKIP LOCKED")
        return self.rows.as_events(tx, free, NEW_VERSION) + self.rows.as_events(tx, set(ids).difference(free))

    def event_schema(self, verb: str) -> dict[str, Any]:
        return schemas.of_event(self.table, verb)

    def subscribed(self, tx: Tx) -> None:
        tx.run("SELECT onefold.set_events_switch(%(kind)s)", kind=self.name)
        tx.nudge(Topic.WATCH)  # The application's writes send no nudge, so a host that polls for them must begin to.

    def references(self, tx: Tx) -> list[ReferencingTable]:
        return self.table.referencing

    def remembered(self, name: str, read: Callable[[], T]) -> T:
        if name not in self._remembered:
            self._remembered[name] = read()
        return cast(T, self._remembered[name])

    def value_of(self, record: Record, name: str, ids: list[str]) -> Any:
        """A link from one participant to another has no meaning once they are one. The survivor's to itself stays."""
        if name in self.table.parent_fields:
            parent = cast(TableRow, record).parents[self.table.parent_fields[name]]
            if parent in ids and not parent == record["id"] == ids[0]:
                return None
        return record[name]

    def blank_result(self, records: list[Record], name: str) -> Any:
        return self.value_of(records[0], name, [record["id"] for record in records])

    def is_stored_alike(self, one: Record, other: Record, name: str) -> bool:
        column = self.table.merged_columns[name].name
        return cast(TableRow, one).digests[column] == cast(TableRow, other).digests[column]

    def complete(self, result: Result) -> None:
        """The columns that do not merge stay. A link from the survivor to itself holds the result's own values."""
        for column in self.table.visible_columns:
            if not column.computed or column.name == self.table.key_column:
                result.fields.setdefault(column.field, result.records[0][column.field])
        for field, target in links_to_itself(self.table, result).items():
            if target.name == self.table.key_column:
                is_number = self.table.merged_columns[field].family == "integer"
                result.fields[field] = int(result.ids[0]) if is_number else result.ids[0]
            elif target.field not in self.hidden:
                result.fields[field] = (result.records[0] | result.fields)[target.field]
            elif target.field in result.taken_from:  # Nothing may show the new value.
                result.fields[field] = None

    def time_of(self, record: Record, name: str, stored: Stored, *, earliest: bool) -> datetime:
        return cast(TableRow, record).changed_at

    def dates_of(self, record: Record, stored: Stored) -> tuple[datetime, datetime]:
        return cast(TableRow, record).changed_at, cast(TableRow, record).changed_at

    def contents(self, record: Record) -> Any:
        """Without the secret, a fingerprint would confirm a guess at a hidden value."""
        return [self._secret, cast(TableRow, record).digests]

    def blockers(self, tx: Tx, result: Result) -> Iterator[Blocker]:
        return blockers.find(tx, self.table, result)

    def lock_ids(self, tx: Tx, ids: Collection[str]) -> dict[str, str]:
        lock_live = partial(self.rows.live_ids, tx, lock="FOR KEY SHARE OF t")
        return aliases.follow(tx, ids, lock_live, find_survivors=self.survivors)

    def lock(self, tx: Tx, ids: list[str], planned: Record) -> Callable[[], Locked]:
        return locks.lock_participants(tx, self.rows, ids)

    def prepare_write(self, tx: Tx, result: Result, merge_id: str) -> Callable[[], list[Change]]:
        writer = Writer(tx, self.rows, result, merge_id)
        writer.prepare()
        return writer.write

    def confirm(self, tx: Tx, result: Result) -> None:
        """A new row that waits to point at a deleted one is refused by its foreign key, but not if that is marked."""
        table = self.table
        by_other_values = any(not each.key_column for other in table.referencing for each in other.references)
        tx.run(
            "SELECT onefold.yield_to_writers(%(locations)s, %(or_point_at)s)",
            locations=[cast(TableRow, record).location for record in result.records[1:]],
            or_point_at=table.marks_absorbed and (table.lacks_triggers or by_other_values),
        )

    def remove_for_erasure(self, tx: Tx, id: str) -> list[Record]:
        """Deleting the row is the application's job. If it has done so, integrations are told of the erasure."""
        is_live = self.rows.live_ids(tx, [id], "FOR KEY SHARE OF t")
        if not is_live and (survivor := self.survivors(tx, [id]).get(id)):
            raise deletion.merged_away(id, survivor)
        attachments.refuse_if_held(tx, self.holder(tx, id))
        if not is_live:
            data = {"id": id, "version": tx.value(f"SELECT {NEW_VERSION}"), "erased": True}
            outbox.publish(tx, [outbox.Event(f"{self.name}.deleted", data, self.stored_id(id))])
        return []

    def _wait_for_unrecorded_writes(self, tx: Tx) -> None:
        """What was written before the kind had a subscription made no event, so a snapshot must see it committed."""
        still_open = """SELECT unrecorded_writers <> '{}' AND unrecorded_writers && onefold.writers_of(table_id)
                        FROM onefold.adopted_tables WHERE kind = %(kind)s"""
        for _ in range(MAX_PAUSES):
            if not tx.value(still_open, kind=self.name):
                return
            sleep(PAUSE_SECONDS)
        detail = f"A transaction has been writing to {self.table.name} since before it had a subscription."
        raise Conflict(f"{detail} A snapshot would miss those writes. Ask again once it has ended.", code="under_way")
