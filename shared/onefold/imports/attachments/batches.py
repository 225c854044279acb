"""Imports one batch of notes or tasks, in the caller's transaction. Importing them again changes nothing."""

from collections import Counter
from collections.abc import Sequence

from psycopg.types.json import Json

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import rows_of
from onefold.errors import Refusal
from onefold.ids import new_id
from onefold.imports.attachments.owners import Owners
from onefold.imports.cells import tidy
from onefold.imports.models import Layout
from onefold.imports.rows import checksums
from onefold.imports.rows.batch_cache import Carryover, Pass
from onefold.imports.rows.preparing import VALUES_KEY, KeyedRow, Prepared, digest
from onefold.records import locks
from onefold.records.attachments import NOTE, TASK
from onefold.runtime import Tx

_BLANK = {"text": None, "title": None, "due_on": None, "done": False}


class AttachmentBatch:
    """Call `apply`, and then `save`."""

    def __init__(self, tx: Tx, this_pass: Pass, layout: Layout, source: str | None) -> None:
        self._tx, self._pass = tx, this_pass
        self._attachment = NOTE if layout.kind == NOTE.name else TASK
        self._fields = tuple(self._attachment.input.model_fields)
        self._carryover = Carryover(tx, this_pass)
        self._owners = Owners(tx, this_pass, source)
        self._known: dict[str, Row] = {}  # By row key: the id, record, fields, and the checksums that the row `given`.
        self._unsaved_keys: set[str] = set()
        self._created: dict[str, Row] = {}
        self._updated: dict[str, Row] = {}

    def apply(self, prepared: Prepared) -> Counter[str]:
        """Counts the rows by what became of them. A row that is rejected is given its reason instead."""
        rows = prepared.keyed_rows
        if not self._pass.is_preview:
            self._tx.lock("import")
            locks.lock_hierarchy_shared(self._tx)
        # Two notes that both say "Called" are two calls.
        self._carryover.number_repeats([row for row in rows if row.key.startswith(VALUES_KEY)])
        self._owners.look_up([row.parsed for row in rows])
        self._load(rows)
        accepted: Counter[str] = Counter()
        for row in rows:
            try:
                accepted[self._update(row) if row.key in self._known else self._create(row)] += 1
            except Refusal as refusal:
                row.parsed.rejection = refusal.detail
        return accepted

    def _load(self, rows: Sequence[KeyedRow]) -> None:
        name, by_hash = self._attachment.name, {self._hash(row.key): row for row in rows}
        found = self._tx.rows(
            f"""SELECT wanted.key, coalesce(given, '{{}}') AS given, to_json(stored) AS stored
                FROM json_each_text(%(own_ids)s) AS wanted (key, own_id)
                LEFT JOIN LATERAL (
                    SELECT {name}_id, given FROM onefold.imported_attachments WHERE key = wanted.key::uuid LIMIT 1
                ) past ON true, LATERAL (
                    SELECT id, coalesce(contact_id, organization_id) AS record_id, {", ".join(self._fields)}
                    FROM onefold.{name}s
                    WHERE id = coalesce({name}_id, own_id COLLATE "C") AND {without_index(in_workspace())}
                    {"LIMIT 1" if self._pass.is_preview else "FOR NO KEY UPDATE"}
                ) stored""",
            own_ids=Json(
                {hash: row.parsed.id if row.parsed.from_own_export else None for hash, row in by_hash.items()}
            ),
        )
        self._known = {by_hash[each["key"]].key: each["stored"] | {"given": each["given"]} for each in found}
        if self._pass.is_preview:
            self._known |= self._carryover.read("attachments ", {row.key for row in rows})

    def _create(self, row: KeyedRow) -> str:
        owner, given = self._owners.find(row.parsed), row.parsed.fields
        made: Row = {"id": new_id(self._attachment.name), "record_id": owner.record_id, "given": list(row.checksums)}
        made |= {name: given.get(name, _BLANK[name]) for name in self._fields}
        self._known[row.key] = made
        self._created[row.key] = {
            "workspace_id": self._tx.workspace_id,
            "contact_id": None,
            "organization_id": None,
            owner.column: owner.stored_id,
            "created_by": self._tx.actor,
            "created_at": given.get("created_at", self._tx.now),
        }
        self._unsaved_keys.add(row.key)
        return "created"

    def _update(self, row: KeyedRow) -> str:
        """As for a record, a blank erases nothing, and a value that the row gave before is not applied again."""
        known = self._known[row.key]
        repeated = checksums.repeated(row.checksums, known["given"])
        changes = {
            name: value
            for name, value in row.parsed.fields.items()
            if name in self._fields and checksums.of_value(name, value) not in repeated and _differ(value, known[name])
        }
        if not row.checksums.issubset(known["given"]):
            known["given"] = list(row.checksums | checksums.not_replaced(row.checksums, known["given"]))
            self._unsaved_keys.add(row.key)
        known |= changes
        if changes and row.key not in self._created:
            self._updated[known["id"]] = known
        return "updated" if changes else "unchanged"

    def save(self) -> None:
        unsaved = {key: self._known[key] for key in self._unsaved_keys}
        if self._pass.is_preview:
            self._carryover.write("attachments ", unsaved)
            return
        tx, name, columns = self._tx, self._attachment.name, ("id", *self._fields)
        created = [self._known[key] | more for key, more in self._created.items()]
        tx.insert(f"{name}s", ({k: v for k, v in each.items() if k not in ("record_id", "given")} for each in created))
        if self._updated:
            tx.run(
                f"""UPDATE onefold.{name}s a SET {", ".join(f"{field} = new.{field}" for field in self._fields)}
                    FROM {rows_of(f"{name}s")} new WHERE a.id = ANY(%(ids)s) AND a.id = new.id""",
                rows=Json([{column: each[column] for column in columns} for each in self._updated.values()]),
                ids=list(self._updated),
            )
        for verb, changed in ("created", created), ("updated", self._updated.values()):
            audit.record_all(
                tx, ((f"{name}.{verb}", each["record_id"], {f"{name}_id": each["id"]}) for each in changed)
            )
        tx.run(
            f"""INSERT INTO onefold.imported_attachments (key, {name}_id, given)
                SELECT key, {name}_id, given FROM {rows_of("imported_attachments")}
                ON CONFLICT (key) DO UPDATE SET given = excluded.given""",
            rows=Json(
                [
                    {"key": self._hash(key), f"{name}_id": each["id"], "given": each["given"]}
                    for key, each in unsaved.items()
                ]
            ),
        )

    def _hash(self, key: str) -> str:
        return digest([self._tx.workspace_id, self._attachment.name, key], size=16)


def _differ(given: object, stored: object) -> bool:
    """The spaces around a text do not survive CSV, and their loss is no edit."""
    return tidy(given) != tidy(stored) if isinstance(given, str) and isinstance(stored, str) else given != stored
