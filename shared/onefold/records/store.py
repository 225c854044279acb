"""The one write path. The API, imports, the console and merges all end in `save`, with a batch of changes.

A change's row, version, index entries, audit entry and event are written together or not at all.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from psycopg.types.json import Json

from onefold import audit
from onefold.db import Row
from onefold.db.queries import rows_of
from onefold.errors import Invalid
from onefold.events import outbox
from onefold.ids import new_id
from onefold.jsontext import to_json
from onefold.records import field_times, id_sources, indexing, values
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import KINDS, RecordKind, display_name, stored_id
from onefold.records.models import MAX_RECORD_BYTES, Record
from onefold.runtime import Tx

MAX_KEPT_NAME_LENGTH = 500

PartsById = list[tuple[str, set[Any]]]
"""Record ids, each with some of the record's memberships or lookup terms."""


@dataclass(slots=True)
class Change:
    """A record before and after. A creation has no `before`, and a deletion has no `after`."""

    id: str
    before: Record | None
    after: Record | None
    facts: dict[str, Any] = field(default_factory=dict)
    """What the event and the audit entry say besides the record, such as `changed_fields` and `merge_id`."""
    set_at: field_times.Times | None = None
    """The new `field_times` of the values that it changes."""
    row_name: str | None = None
    """The name of an adopted row, which only its source can tell."""

    def audit_entry(self, kind: str) -> audit.NewEntry:
        action, subject_id = self._action(kind), stored_id(kind, self.id)
        if self.before is None:
            return audit.NewEntry(action, subject_id, self.facts)
        name = self._lost_name(self.before) if kind in KINDS else self.row_name
        if name is None or name == self.id:
            return audit.NewEntry(action, subject_id, self.facts, self._values(kind))
        name = name[:MAX_KEPT_NAME_LENGTH]
        return audit.NewEntry(action, subject_id, self.facts, self._values(kind), name, indexing.name_text(name))

    def event(self, kind: str) -> outbox.Event:
        data = self.after or {"id": self.id, "version": (self.before or {})["version"] + 1}
        return outbox.Event(self._action(kind), data | self.facts, stored_id(kind, self.id), self._changed_paths())

    def _values(self, kind: str) -> list[audit.ValueChange] | None:
        """Each custom key counts as a field, so that an entry does not repeat the ones that stayed."""
        if not (self.before and self.after):
            return None
        changes = []
        for name in self.facts["changed_fields"]:
            old, new = self.before[name], self.after[name]
            if name == "custom" and kind in KINDS:
                keys = (key for key in old | new if not values.same(old.get(key), new.get(key)))
                changes += [
                    audit.ValueChange(field=CUSTOM + key, before=old.get(key), after=new.get(key)) for key in keys
                ]
            else:
                changes.append(audit.ValueChange(field=name, before=old, after=new))
        return changes

    def _lost_name(self, before: Record) -> str | None:
        name = display_name(before)
        return None if self.after and display_name(self.after) == name else name

    def _changed_paths(self) -> list[str] | None:
        if not (self.before and self.after):
            return None
        changed = self.facts["changed_fields"]
        return [path for name in changed for path in _changes_inside(name, self.before, self.after)] or None

    def _action(self, kind: str) -> str:
        return f"{kind}.{'created' if self.before is None else 'deleted' if self.after is None else 'updated'}"


def _changes_inside(name: str, before: Record, after: Record) -> Iterator[str]:
    """The dotted paths at which this field differs, if it is an object. A missing value counts as null."""
    old, new = before.get(name) or {}, after.get(name) or {}
    if isinstance(old, dict) and isinstance(new, dict):
        for inner in old | new:
            if not values.same(old.get(inner), new.get(inner)):
                yield from (f"{name}.{path}" for path in list(_changes_inside(inner, old, new)) or [inner])


def creation(tx: Tx, kind: RecordKind, fields: Record) -> Change:
    id = new_id(kind.id_prefix)
    return Change(id, None, {"id": id, "version": 1, **fields, "created_at": tx.now, "updated_at": tx.now})


def update(tx: Tx, before: Record, fields: Record, **facts: Any) -> Change | None:
    """None if the fields change nothing: such a write makes no version, no audit entry and no event."""
    changed = {name: value for name, value in fields.items() if not values.same(before[name], value)}
    if not changed:
        return None
    after = before | changed | {"version": before["version"] + 1, "updated_at": tx.now}
    # When a merge only repoints a link, the link keeps its time, or the rule `newest` would come to favour it.
    set_at = None if "merge_id" in facts else field_times.of_edit(before, changed, tx.now)
    return Change(before["id"], before, after, {"changed_fields": list(changed), **facts}, set_at)


def deletion(before: Record, **facts: Any) -> Change:
    return Change(before["id"], before, None, facts)


def size_problem(record: Record) -> str | None:
    size = len(to_json(record))
    return f"is {size:,} bytes, over the limit of 128 KB for a record" if size > MAX_RECORD_BYTES else None


def save(tx: Tx, kind: RecordKind, changes: Sequence[Change], *, measured: bool = False) -> None:
    """The caller has validated the fields and holds the locks, and no record is in two of the changes.

    `measured` says that the caller has already asked `size_problem` about each record.
    """
    write_rows(tx, kind, changes, measured=measured)
    announce(tx, kind.name, changes)


def announce(tx: Tx, kind: str, changes: Sequence[Change]) -> None:
    audit.record_all(tx, (change.audit_entry(kind) for change in changes))
    outbox.publish(tx, [change.event(kind) for change in changes])


def write_rows(tx: Tx, kind: RecordKind, changes: Sequence[Change], *, measured: bool = False) -> None:
    """Deletions go first, so that a survivor can take a unique value from a record that it absorbs."""
    if not measured:
        _refuse_oversized(kind, changes)
    gone, added = _differences(changes, _links_of)
    old_links, new_links = _membership_rows(gone), _membership_rows(added)
    gone, added = _differences(changes, indexing.terms_of)
    old_keys, new_keys = _stored_lookup_rows(tx, kind, gone), _lookup_rows(tx, kind, added)
    _delete(tx, "memberships", old_links, "contact_id", "organization_id")
    _delete(tx, "lookups", old_keys, "key", "record_id")
    _delete_records(tx, kind, [change.id for change in changes if change.after is None])
    times = {change.id: change.set_at for change in changes if change.set_at}
    _update(tx, kind, [_row(tx, change.after) for change in changes if change.before and change.after], times)
    tx.insert(kind.plural, (_row(tx, change.after) for change in changes if change.after and not change.before))
    tx.insert("lookups", sorted(new_keys, key=itemgetter("key")))
    absorbed = {change.id for change in changes if change.after is None and "merged_into" in change.facts}
    tx.insert("absorbed_lookups", [row for row in old_keys if row["record_id"] in absorbed])
    tx.insert("memberships", new_links)
    id_sources.remember(tx, _new_sources(changes))


def _new_sources(changes: Sequence[Change]) -> set[str]:
    """A merge brings none that the workspace did not have."""
    return {
        each["source"]
        for change in changes
        if change.after and "merge_id" not in change.facts
        if not change.before or "external_ids" in change.facts["changed_fields"]
        for each in change.after["external_ids"]
    }


def _refuse_oversized(kind: RecordKind, changes: Sequence[Change]) -> None:
    for position, change in enumerate(changes):
        if change.after and (problem := size_problem(change.after)):
            unsaved = f"data.{position}" if len(changes) > 1 else kind.name
            raise Invalid(change.id if change.before else unsaved, problem, code="record_too_large")


def _row(tx: Tx, record: Record) -> Row:
    row = record | {"workspace_id": tx.workspace_id, "search": indexing.search_column(record)}
    row.pop("organizations", None)
    return row


def _update(tx: Tx, kind: RecordKind, rows: list[Row], times: dict[str, field_times.Times]) -> None:
    if rows:
        assignments = ", ".join(f"{column} = new.{column}" for column in rows[0] if column != "id")
        save_times = f"WITH times AS ({field_times.SAVE})" if times else ""
        # Postgres expects 100 rows in any JSON. Without the ids, it may read the whole table in order to update one.
        tx.run(
            f"""{save_times} UPDATE onefold.{kind.plural} r SET {assignments} FROM {rows_of(kind.plural)} new
                WHERE r.id = ANY(%(ids)s) AND r.id = new.id""",
            rows=Json(rows),
            ids=[row["id"] for row in rows],
            times=Json(times),
        )


def _delete_records(tx: Tx, kind: RecordKind, ids: list[str]) -> None:
    if ids:
        tx.run(
            f"WITH times AS ({field_times.DELETE}) DELETE FROM onefold.{kind.plural} WHERE id = ANY(%(ids)s)", ids=ids
        )


def _delete(tx: Tx, table: str, rows: list[Row], *key: str) -> None:
    """Looks up each row by itself, since a plain join reads the whole table if it was small when last analyzed.

    The `ctid` is the row's physical location, which cannot change while its record is locked.
    """
    if rows:
        matching = " AND ".join(f"{column} = old.{column}" for column in key)
        tx.run(
            f"""DELETE FROM onefold.{table} WHERE ctid = ANY(ARRAY(
                    SELECT (SELECT ctid FROM onefold.{table} WHERE {matching}) FROM {rows_of(table)} old
                ))""",
            rows=Json(rows),
        )


def _differences(changes: Sequence[Change], parts_of: Callable[[Record], set[Any]]) -> tuple[PartsById, PartsById]:
    """The parts that each record loses, and those that it gains."""
    gone, added = [], []
    for change in changes:
        after = parts_of(change.after) if change.after else set()
        if change.before:
            before = parts_of(change.before)
            gone.append((change.id, before - after))
            after -= before
        added.append((change.id, after))
    return gone, added


def _links_of(record: Record) -> set[tuple[str, str | None]]:
    return {(link["id"], link["role"]) for link in record.get("organizations", ())}


def _membership_rows(parts: PartsById) -> list[Row]:
    return [{"contact_id": id, "organization_id": to, "role": role} for id, links in parts for to, role in links]


def _stored_lookup_rows(tx: Tx, kind: RecordKind, parts: PartsById) -> list[Row]:
    keys = ((id, indexing.terms_by_key(tx.workspace_id, kind, terms)) for id, terms in parts)
    return [{"key": key, "record_id": id} for id, each in keys for key in each]


def _lookup_rows(tx: Tx, kind: RecordKind, parts: PartsById) -> list[Row]:
    return [
        {"key": indexing.lookup_key(tx.workspace_id, kind, term), "record_id": id}
        for id, terms in parts
        for term in terms
    ]
