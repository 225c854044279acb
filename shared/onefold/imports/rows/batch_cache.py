"""What one batch knows of the workspace, with its own changes laid over that, and how those are saved."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from psycopg.types.json import Json

from onefold.imports.models import Import, Layout
from onefold.records import indexing, locks, reads, store
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

MAX_HOLDERS = 10  # A value that more records share, such as a role address, identifies nobody.


@dataclass(frozen=True)
class Pass:
    upload: Import
    id: str
    layout: Layout
    last_batch: bool


@dataclass
class Memory:
    """What is remembered of a row that was imported before."""

    record_id: str
    pass_id: str
    given: list[int]
    absorbed: bool


class Wanted(NamedTuple):
    """What to load: memories by the identities of their rows, holders by their terms, and records by their ids."""

    identities: set[str]
    terms: set[str]
    ids: set[str]


class Unsaved(NamedTuple):
    records: dict[str, Record]
    memories: dict[str, Memory]
    holders: dict[str, list[str]]


class Scratch:
    """What a batch leaves for the later batches of its pass."""

    def __init__(self, tx: Tx, this_pass: Pass) -> None:
        self._tx, self._pass = tx, this_pass

    def read(self, topic: str, keys: Collection[str]) -> dict[str, Any]:
        if not (keys and self._pass.upload.counts.rows):
            return {}
        rows = self._tx.rows(
            """SELECT wanted.key, s.value FROM json_array_elements_text(%(keys)s) AS wanted (key), LATERAL (
                   SELECT value FROM onefold.import_scratch
                   WHERE import_id = %(id)s AND key = %(topic)s || md5(wanted.key) LIMIT 1
               ) s""",
            id=self._pass.upload.id,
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
                id=self._pass.upload.id,
                topic=topic,
                values=Json(values),
            )


class BatchCache:
    """The records of one kind. A preview saves to scratch and reads that back, so its counts are those of a run."""

    def __init__(self, tx: Tx, this_pass: Pass, kind: RecordKind) -> None:
        self.tx, self.kind, self.pass_id = tx, kind, this_pass.id
        self._rehearsal = Scratch(tx, this_pass) if this_pass.upload.dry_run else None
        self._keys: dict[str, str] = {}
        self._memories: dict[str, Memory] = {}
        self._holders: dict[str, list[str]] = {}
        self._absorbed: dict[str, list[str]] = {}
        self._wanted_ids: set[str] = set()
        self._leads_to: dict[str, str] = {}
        self._stored: dict[str, Record] = {}
        self._records: dict[str, Record] = {}
        self._never_remembered: set[str] = set()
        self._unsaved = Unsaved({}, {}, {})

    def find(self, wanted: Wanted) -> None:
        """Looks up memories and holders. It may be called again for more, until `load` fetches their records."""
        identities, terms, ids = wanted
        memories = self._load_memories(identities)
        self._never_remembered |= identities - memories.keys()
        holders = reads.ids_by_term(self.tx, self.kind, terms, MAX_HOLDERS + 1) if terms else {}
        # A survivor holds the ids and emails of those that it absorbed, but not their names.
        self._absorbed |= self._load_absorbed([term for term in terms if (term in holders) != term.startswith("name:")])
        if self._rehearsal:
            rehearsed = self._rehearsal.read(f"{self.kind.name} memory ", identities)
            memories |= {identity: Memory(**memory) for identity, memory in rehearsed.items()}
            holders |= self._rehearsal.read(f"{self.kind.name} holders ", terms)
        self._memories |= memories
        self._holders |= holders
        self._wanted_ids |= ids

    def load(self, *, to_edit: bool) -> None:
        """Fetches the records that were found. To link to a holder, its id is enough."""
        ids = self._wanted_ids.union((each.record_id for each in self._memories.values()), *self._absorbed.values())
        ids.update(*self._holders.values() if to_edit else ())
        self._load_records(ids, lock=to_edit and not self._rehearsal)

    def was_imported(self, identity: str) -> bool:
        """Unlike `memory`, this is known before `load`."""
        return identity in self._memories

    def memory(self, identity: str) -> Memory | None:
        """None too if the row's record has been deleted since."""
        memory = self._memories.get(identity)
        return memory if memory and self.record(memory.record_id) else None

    def record(self, id: str) -> Record | None:
        """An absorbed id leads to its survivor."""
        return self._records.get(self._leads_to.get(id, id))

    def holder_ids(self, term: str) -> list[str]:
        return self._holders.get(term, [])

    def holders(self, term: str) -> list[Record]:
        return self._distinct(self._holders[term]) if term in self._holders else []

    def heirs(self, term: str) -> list[Record]:
        """The survivors of absorbed records that had the term."""
        return self._distinct(self._absorbed.get(term, ()))

    def is_below(self, id: str | None, ancestor_id: str) -> bool:
        while id and id != ancestor_id:
            if id not in self._records:
                self._load_records([id], lock=False)
            id = self._records[id]["parent_id"]
        return id is not None

    def put(self, record: Record, terms: Iterable[str]) -> None:
        id = record["id"]
        self._records[id] = self._unsaved.records[id] = record
        for term in terms:
            holders = self._holders.setdefault(term, [])
            if len(holders) <= MAX_HOLDERS and id not in holders:
                holders.append(id)
                self._unsaved.holders[term] = holders

    def remember(self, identity: str, record_id: str, given: Iterable[int], *, absorbed: bool = False) -> None:
        memory = Memory(record_id, self.pass_id, list(given), absorbed)
        self._memories[identity] = self._unsaved.memories[identity] = memory

    def save(self) -> None:
        """Writes what has changed since the last time."""
        records, memories, holders = self._unsaved
        self._unsaved = Unsaved({}, {}, {})
        if self._rehearsal:
            self._rehearsal.write("record ", records)
            self._rehearsal.write(f"{self.kind.name} memory ", memories)
            self._rehearsal.write(f"{self.kind.name} holders ", holders)
            return
        if changes := list(filter(None, map(self._change, records.values()))):
            store.save(self.tx, self.kind, changes, measured=True)
        self._stored |= {change.id: change.after for change in changes if change.after}
        if replaced := [self._key(identity) for identity in memories if identity not in self._never_remembered]:
            self.tx.run("DELETE FROM onefold.imported_rows WHERE key = ANY(%(keys)s::uuid[])", keys=replaced)
        self.tx.insert("imported_rows", [{"key": self._key(each), **vars(memories[each])} for each in memories])
        self._never_remembered.difference_update(memories)

    def _change(self, record: Record) -> store.Change | None:
        if before := self._stored.get(record["id"]):
            return store.update(self.tx, before, {name: record[name] for name in self.kind.fields})
        return store.Change(record["id"], None, record)

    def _distinct(self, ids: Iterable[str]) -> list[Record]:
        return list({record["id"]: record for id in ids if (record := self.record(id))}.values())

    def _key(self, term: str) -> str:
        if term not in self._keys:
            self._keys[term] = indexing.lookup_key(self.tx.workspace_id, self.kind, term)
        return self._keys[term]

    def _load_memories(self, identities: Collection[str]) -> dict[str, Memory]:
        rows = self._look_up("SELECT record_id, pass_id, given, absorbed FROM onefold.imported_rows", identities)
        return {identity: Memory(**row) for identity, row in rows}

    def _load_absorbed(self, terms: Collection[str]) -> dict[str, list[str]]:
        absorbed: dict[str, list[str]] = {}
        for term, row in self._look_up("SELECT record_id FROM onefold.absorbed_lookups", terms):
            absorbed.setdefault(term, []).append(row["record_id"])
        return absorbed

    def _look_up(self, select: str, terms: Collection[str]) -> list[tuple[str, Record]]:
        by_key = {self._key(term): term for term in terms}
        rows = by_key and self.tx.rows(
            f"""SELECT wanted.key, found.* FROM json_array_elements_text(%(keys)s) AS wanted (key),
                LATERAL ({select} WHERE key = wanted.key::uuid LIMIT {MAX_HOLDERS}) found""",
            keys=Json(sorted(by_key)),
        )
        return [(by_key[row.pop("key")], row) for row in rows or ()]

    def _load_records(self, ids: Collection[str], *, lock: bool) -> None:
        if not ids:
            return
        if lock:
            found = locks.lock(self.tx, self.kind, ids)
        else:
            leads_to = {id: id for id in ids} | reads.survivors(self.tx, ids)
            records = reads.load(self.tx, self.kind, leads_to.values())
            if self._rehearsal:
                records |= self._rehearsal.read("record ", list(leads_to.values()))
            found = {id: records[target] for id, target in leads_to.items() if target in records}
        for id, record in found.items():
            self._leads_to[id] = record["id"]
            self._stored[record["id"]] = self._records[record["id"]] = record
