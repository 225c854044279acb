"""What one batch has read from the workspace, with the batch's own changes on top, and how those are saved."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

from psycopg.types.json import Json

from onefold.db.conditions import any_of, in_workspace
from onefold.imports.rows.preparing import KeyedRow
from onefold.records import aliases, indexing, locks, reads, store
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

#: A term's holders are the records that have it. One that more than this many have, such as info@, identifies nobody.
MAX_HOLDERS = 10
#: Only the hash of a row's key is stored. For a row that was found by its record, this and the hash stand for the key.
UNKNOWN_KEY = "hash:"


@dataclass(frozen=True)
class Pass:
    """One preview or one run of a file, or one request to upsert. The ids of passes sort by time."""

    id: str
    import_id: str = ""
    is_preview: bool = False
    first_batch: bool = True
    last_batch: bool = True


class PastRow(NamedTuple):
    """What is stored about a row that has been imported."""

    record_id: str
    pass_id: str  # The last pass that it changed something in or, for a row without an id, that it was in.
    checksums: list[int]
    absorbed: bool


class Carryover:
    """Values that a batch stores, under a topic and a key, for the later batches of its pass."""

    def __init__(self, tx: Tx, this_pass: Pass) -> None:
        self._tx, self._pass = tx, this_pass

    def read(self, topic: str, keys: Collection[str]) -> dict[str, Any]:
        if not keys or self._pass.first_batch:
            return {}
        # As a plain join, this reads all of the import's carryover whenever the statistics say that there is little.
        rows = self._tx.rows(
            """SELECT wanted.key, s.value FROM json_array_elements_text(%(keys)s) AS wanted (key), LATERAL (
                   SELECT value FROM onefold.import_scratch
                   WHERE import_id = %(id)s AND key = %(topic)s || md5(wanted.key) LIMIT 1
               ) s""",
            id=self._pass.import_id,
            topic=topic,
            keys=Json(list(keys)),
        )
        return {row["key"]: row["value"] for row in rows}

    def write(self, topic: str, values: dict[str, Any]) -> None:
        if values and not self._pass.last_batch:
            self._tx.run(
                """INSERT INTO onefold.import_scratch (import_id, key, value)
                   SELECT %(id)s, %(topic)s || md5(key), value FROM json_each(%(values)s)
                   ON CONFLICT (import_id, key) DO UPDATE SET value = excluded.value""",
                id=self._pass.import_id,
                topic=topic,
                values=Json(values),
            )

    def number_repeats(self, rows: Sequence[KeyedRow]) -> None:
        """Adds to each row's key how many of the file's rows have had that key so far."""
        seen = Counter(self.read("repeats ", {row.key for row in rows}))
        for row in rows:
            seen[row.key] += 1
            row.key += f" {seen[row.key]}"
        self.write("repeats ", seen)


class BatchCache:
    """The records of one kind. Call `look_up` as often as needed, then `load`, and at the end `save`.

    A preview saves to the carryover instead, and reads that back, so that its counts are those of a run.
    """

    def __init__(self, tx: Tx, this_pass: Pass, kind: RecordKind) -> None:
        self.tx, self.this_pass, self.kind = tx, this_pass, kind
        self.carryover = Carryover(tx, this_pass)
        self._is_preview = this_pass.is_preview
        self._past_rows: dict[str, PastRow] = {}  # By row key.
        self._new_keys: set[str] = set()  # Row keys that are known not to be stored yet.
        self._keys_by_record: dict[str, dict[str, None]] = {}
        self._holders: dict[str, dict[str, None]] = {}  # For each term, an ordered set of record ids.
        self._absorbed_holders: dict[str, list[str]] = {}
        self._ids_to_load: set[str] = set()
        self._survivor_ids: dict[str, str] = {}
        self._ids_in_this_file: set[str] = set()
        self._stored: dict[str, Record] = {}
        self._records: dict[str, Record] = {}
        self._unsaved_records: dict[str, Record] = {}
        self._unsaved_rows: dict[str, PastRow] = {}
        self._unsaved_terms: set[str] = set()

    @property
    def first_new_id(self) -> str:
        """Ids sort by time, so the records from before this pass have lower ones than this."""
        return f"{self.kind.id_prefix}_{self.this_pass.id.rpartition('_')[2]}"

    @cached_property
    def had_records(self) -> bool:
        first = self.tx.value(f"SELECT id FROM onefold.{self.kind.plural} WHERE {in_workspace()} ORDER BY id LIMIT 1")
        return bool(first and first < self.first_new_id)

    def look_up(self, *, keys: Collection[str] = (), terms: Collection[str] = (), ids: Collection[str] = ()) -> None:
        """Reads the past rows with these keys and the holders of these terms, and notes the ids for `load`."""
        for key, row in self._select("record_id, pass_id, given, absorbed", "imported_rows", keys):
            if key not in self._past_rows or self._past_rows[key].pass_id < row["pass_id"]:  # It may have two hashes.
                self._past_rows[key] = PastRow(*row.values())
        self._new_keys.update(key for key in keys if key not in self._past_rows)
        self._look_up_previewed_rows(keys)
        self.look_up_holders(terms, at_most=MAX_HOLDERS + 1)
        # A survivor holds the ids and emails of the records that it absorbed, but not their names.
        maybe_absorbed = [term for term in terms if (term in self._holders) != term.startswith("name:")]
        for term, row in self._select("record_id", "absorbed_lookups", maybe_absorbed):
            self._absorbed_holders.setdefault(term, []).append(row["record_id"])
        self._ids_to_load.update(ids)

    def _look_up_previewed_rows(self, keys: Collection[str]) -> None:
        by_hash = {self._hash(key): key for key in keys} if self._is_preview else {}
        self._past_rows |= {by_hash[hash]: PastRow(*row) for hash, row in self._previewed("rows", by_hash).items()}

    def look_up_holders(self, terms: Collection[str], *, at_most: int) -> None:
        stored = reads.ids_by_term(self.tx, self.kind, terms, at_most) if terms else {}
        for term, ids in [*stored.items(), *self._previewed("holders", terms).items()]:
            self._holders.setdefault(term, {}).update(dict.fromkeys(ids))

    def load(self, *, to_edit: bool) -> None:
        """Reads the records that were found. To link to a holder, its id is enough."""
        past_ids = (past.record_id for past in self._past_rows.values())
        ids = self._ids_to_load.union(past_ids, *self._absorbed_holders.values())
        ids.update(*self._holders.values() if to_edit else ())
        self._load_records(ids, lock=to_edit and not self._is_preview)

    def load_earlier_batches(self) -> None:
        """Finds out which of the loaded records have had a row in an earlier batch of this file."""
        if self._is_preview:
            self._ids_in_this_file.update(self._previewed("in file", self._records))
        elif self._records and not self.this_pass.first_batch:
            ids = self.tx.column(
                f"""SELECT record_id FROM onefold.imported_rows
                    WHERE record_id = {any_of("ids")} AND pass_id = %(pass_id)s AND cardinality(given) > 0""",
                ids=Json(list(self._records)),
                pass_id=self.this_pass.id,
            )
            self._ids_in_this_file.update(ids)

    def look_up_rows_of_records(self, likely_keys: Collection[str]) -> None:
        """Reads every past row of the loaded records, and of those that they have absorbed, for `rows_of`."""
        self.look_up(keys=set(likely_keys).difference(self._past_rows, self._new_keys))
        known = indexing.terms_by_key(self.tx.workspace_id, self.kind, self._past_rows)
        rows = self.tx.rows(
            """SELECT live.id, owner.id AS record_id, hash, pass_id, given, absorbed
               FROM json_array_elements_text(%(ids)s) AS live (id), LATERAL (
                   SELECT live.id COLLATE "C"
                   UNION ALL SELECT id FROM onefold.aliases WHERE record_id = live.id OFFSET 0
               ) owner (id), LATERAL (
                   SELECT replace(key::text, '-', '') AS hash, pass_id, given, absorbed FROM onefold.imported_rows
                   WHERE record_id = owner.id OFFSET 0
               ) past""",
            ids=Json(list(self._records)),
        )
        unknown = {}
        for row in rows:
            self._survivor_ids[row["record_id"]] = row["id"]
            if row["hash"] not in known:
                past = PastRow(row["record_id"], row["pass_id"], row["given"], row["absorbed"])
                unknown[UNKNOWN_KEY + row["hash"]] = past
        self._past_rows |= unknown
        self._look_up_previewed_rows(unknown)
        for key in self._past_rows:
            if record := self.record_of_row(key):
                self._keys_by_record.setdefault(record["id"], {})[key] = None

    def rows_of(self, record: Record) -> dict[str, PastRow]:
        return {key: self._past_rows[key] for key in self._keys_by_record.get(record["id"], ())}

    def loaded(self) -> Iterable[Record]:
        return self._records.values()

    def was_imported(self, key: str) -> bool:
        """Unlike `past_row`, this is known before `load`."""
        return key in self._past_rows

    def checksums_of(self, key: str) -> list[int]:
        """Those that the row had last time. They too are known before `load`."""
        return self._past_rows[key].checksums if key in self._past_rows else []

    def past_row(self, key: str) -> PastRow | None:
        """None too if the row's record has been deleted since."""
        return self._past_rows[key] if self.record_of_row(key) else None

    def record_of_row(self, key: str) -> Record | None:
        return self.record(self._past_rows[key].record_id) if key in self._past_rows else None

    def has_row_in_this_file(self, record: Record) -> bool:
        return record["id"] in self._ids_in_this_file

    def record(self, id: str) -> Record | None:
        """An absorbed id leads to its survivor."""
        return self._records.get(self._survivor_ids.get(id, id))

    def stored(self, id: str) -> Record:
        """The record as it was loaded."""
        return self._stored[id]

    def holder_ids(self, term: str, at_most: int = MAX_HOLDERS + 1) -> list[str]:
        return list(islice(self._holders.get(term, ()), at_most))

    def holders(self, term: str) -> list[Record]:
        return self._distinct(self.holder_ids(term)) if term in self._holders else []

    def survivors(self, term: str) -> list[Record]:
        """The records that absorbed one which had the term."""
        return self._distinct(self._absorbed_holders.get(term, ()))

    def is_below(self, id: str | None, ancestor_id: str) -> bool:
        while id and id != ancestor_id:
            if id not in self._records:
                self._load_records([id], lock=False)
            id = self._records[id]["parent_id"]
        return id is not None

    def new(self, fields: Record) -> Record:
        """A record with these fields, which is not added until it is `put`."""
        return store.creation(self.tx, self.kind, fields).after or {}

    def put(self, record: Record, terms: Iterable[str] = ()) -> None:
        """Adds or changes a record. Later rows will find it by these terms."""
        self._records[record["id"]] = self._unsaved_records[record["id"]] = record
        for term in terms:
            self._holders.setdefault(term, {})[record["id"]] = None
            self._unsaved_terms.add(term)

    def take_over(self, key: str, former_key: str) -> None:
        """A row that has changed its key gets the past that it had under the former one."""
        self._past_rows[key] = self._past_rows[former_key]

    def remember(self, key: str, record_id: str, checksums: Iterable[int] = (), *, absorbed: bool = False) -> None:
        past = PastRow(record_id, self.this_pass.id, list(checksums), absorbed)
        self._past_rows[key] = self._unsaved_rows[key] = past
        if record_id in self._keys_by_record:
            self._keys_by_record[record_id][key] = None
        if past.checksums:  # Without any, it is no row of the file, but a mention or an opt-out in another row.
            self._ids_in_this_file.add(record_id)

    def save(self) -> dict[str, Record | None]:
        """Returns the records that were written, with their new versions."""
        if self._is_preview:
            self._save_preview()
            return {}
        if changes := list(filter(None, map(self._change, self._unsaved_records.values()))):
            store.save(self.tx, self.kind, changes, measured=True)
        self._save_rows()
        return {change.id: change.after for change in changes}

    def _change(self, record: Record) -> store.Change | None:
        if before := self._stored.get(record["id"]):
            return store.update(self.tx, before, {name: record[name] for name in self.kind.fields})
        return store.Change(record["id"], None, record)

    def _save_rows(self) -> None:
        """A bulk insert cannot replace rows, so those that may be stored already are deleted first."""
        if replaced := [self._hash(key) for key in self._unsaved_rows if key not in self._new_keys]:
            self.tx.run("DELETE FROM onefold.imported_rows WHERE key = ANY(%(keys)s::uuid[])", keys=replaced)
        rows = [
            {"key": self._hash(key), "record_id": id, "pass_id": pass_id, "given": checksums, "absorbed": absorbed}
            for key, (id, pass_id, checksums, absorbed) in self._unsaved_rows.items()
        ]
        self.tx.insert("imported_rows", sorted(rows, key=itemgetter("key")))  # The index's order touches fewer pages.

    def _save_preview(self) -> None:
        topics: dict[str, dict[str, Any]] = {
            "records": self._unsaved_records,
            "rows": {self._hash(key): list(past) for key, past in self._unsaved_rows.items()},
            "holders": {term: self.holder_ids(term) for term in self._unsaved_terms},
            "in file": {past.record_id: True for past in self._unsaved_rows.values() if past.checksums},
        }
        for topic, values in topics.items():
            self.carryover.write(f"{self.kind.name} {topic} ", values)

    def _previewed(self, topic: str, keys: Collection[str]) -> dict[str, Any]:
        """What the earlier batches of a preview would have written."""
        return self.carryover.read(f"{self.kind.name} {topic} ", keys) if self._is_preview else {}

    def _distinct(self, ids: Iterable[str]) -> list[Record]:
        return list({record["id"]: record for id in ids if (record := self.record(id))}.values())

    def _hash(self, key: str) -> str:
        if key.startswith(UNKNOWN_KEY):
            return key.removeprefix(UNKNOWN_KEY)
        return indexing.lookup_key(self.tx.workspace_id, self.kind, key)

    def _select(self, columns: str, table: str, keys: Collection[str]) -> list[tuple[str, Record]]:
        """Up to `MAX_HOLDERS` rows for each key, from a table that stores keys or terms as hashes."""
        if not keys:
            return []
        by_hash = {self._hash(key): key for key in keys if key.startswith(UNKNOWN_KEY)}
        by_hash |= indexing.terms_by_key(self.tx.workspace_id, self.kind, set(keys).difference(by_hash.values()))
        rows = self.tx.rows(
            f"""SELECT wanted.hash, {columns} FROM json_array_elements_text(%(hashes)s) AS wanted (hash), LATERAL (
                    SELECT {columns} FROM onefold.{table} WHERE key = wanted.hash::uuid LIMIT {MAX_HOLDERS}
                ) found""",
            hashes=Json(sorted(by_hash)),
        )
        return [(by_hash[row.pop("hash")], row) for row in rows]

    def _load_records(self, ids: Collection[str], *, lock: bool) -> None:
        if not ids:
            return
        if lock:
            found = locks.lock(self.tx, self.kind, ids)
        else:
            leads_to = {id: id for id in ids} | aliases.survivors(self.tx, ids)
            records = reads.load(self.tx, self.kind, leads_to.values()) | self._previewed("records", leads_to.values())
            found = {id: records[target] for id, target in leads_to.items() if target in records}
        for id, record in found.items():
            self._survivor_ids[id] = record["id"]
            self._stored[record["id"]] = self._records[record["id"]] = record
