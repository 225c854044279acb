"""The sources of contacts and organizations, whose tables are Onefold's own and are kept by `records`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from psycopg.types.json import Json

from onefold.db.conditions import any_of, in_workspace, without_index
from onefold.records import (
    erasure,
    event_catalog,
    field_times,
    flat,
    links,
    locks,
    reads,
    references,
    source_ids,
    store,
    values,
)
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import CONTACT, ORGANIZATION, RecordKind, display_name
from onefold.records.models import MAX_PHONES, Record
from onefold.records.references import ReferencingTable
from onefold.records.store import Change
from onefold.runtime import Tx
from onefold.sources import similar
from onefold.sources.base import Blocker, Checkpoint, Locked, Probe, Result, Source, written_since

OPT_OUT = "email_opt_out"
#: No transaction that writes records stays open this long.
LONGEST_WRITE = timedelta(minutes=20)

_MATCHABLE = ("first_name", "last_name", "name", "birth_date", "job_title", "emails", "phones", "domains")
_ADDRESS_PARTS = ("street", "city", "region", "postal_code", "country")


class BuiltIn(Source):
    lists = values.WITHOUT_REPEATS | {"organizations": links.united}
    custom_field = "custom"
    name_columns: str
    has_search_indexes = True
    match_columns: str
    custom_to_match = "NULL AS custom"

    def __init__(self, kind: RecordKind) -> None:
        self.kind = kind
        self.name = self.matched_as = kind.name
        self.plural, self.column, self.fields = kind.plural, kind.column, kind.fields

    def own_ids(self, tx: Tx, texts: Iterable[str]) -> dict[str, str]:
        return source_ids.holders(tx, self.kind, texts)

    def explain_unknown(self, id: str) -> str:
        advice = "" if "_" in id or source_ids.is_source_id(id) else f"; write another system's id as SOURCE:{id}"
        return super().explain_unknown(id) + advice

    def get(self, tx: Tx, id: str) -> Record:
        return reads.get(tx, self.kind, id)

    def load(self, tx: Tx, ids: Iterable[str]) -> dict[str, Record]:
        return reads.load(tx, self.kind, ids)

    def names(self, tx: Tx, ids: list[str]) -> dict[str, str]:
        return {record["id"]: display_name(record) for record in self._select(tx, self.name_columns, ids)}

    def live_among(self, tx: Tx, ids: list[str]) -> set[str]:
        select = f"""SELECT json_agg(id) FROM onefold.{self.plural}
                     WHERE id = {any_of("ids")} AND {without_index(in_workspace())}"""
        return set(tx.value(select, ids=Json(ids)) or ())

    def flat_names(self, tx: Tx, ids: Iterable[str]) -> list[str]:
        return flat.names(tx, self.kind, ids)

    def flat(self, tx: Tx, records: dict[str, Record]) -> dict[str, Record]:
        return flat.rows(tx, records)

    def count(self, tx: Tx, at_most: int) -> int:
        records = f"SELECT FROM onefold.{self.plural} WHERE {in_workspace()} LIMIT %(limit)s"
        return int(tx.value(f"SELECT count(*) FROM ({records}) some_records", limit=at_most))

    def load_to_match(self, tx: Tx, ids: list[str], ruled: Sequence[str] = ()) -> list[Record]:
        records = self._select(tx, self._columns_to_match(ruled), ids)
        return [self.with_ruled(each, ruled) for each in records] if ruled else records

    def pages_to_match(
        self, tx: Tx, rows: int, ruled: Sequence[str] = (), after: str | None = None
    ) -> Iterator[list[Record]]:
        select = f"""SELECT id, {self._columns_to_match(ruled)} FROM onefold.{self.plural} r
                     WHERE {in_workspace()} AND id > %(after)s ORDER BY id LIMIT {rows}"""
        while page := tx.rows(select, after=after or ""):
            yield [self.with_ruled(each, ruled) for each in page] if ruled else page
            after = page[-1]["id"]

    def with_ruled(self, record: Record, ruled: Sequence[str]) -> Record:
        """A custom field's name matches in any letter case, since two files seldom agree on that."""
        found = []
        for field, _, key in (name.partition(".") for name in ruled):
            value = record.get(field)
            if key:
                value = [each for name, each in (value or {}).items() if name.casefold() == key.casefold()]
            found.append(value)
        return record | {"ruled": found}

    def cannot_match_on(self, name: str) -> str | None:
        plain = [*(each for each in self.fields if each in _MATCHABLE), *(f"address.{each}" for each in _ADDRESS_PARTS)]
        if name in plain or (name.startswith(CUSTOM) and name != CUSTOM):
            return None
        return f"is not custom.NAME, nor one of {', '.join(plain)}"

    def similar(self, tx: Tx, probes: list[Probe]) -> dict[str, set[str]]:
        if len(probes) >= similar.MANY:
            tx.clean_gin_indexes(self.plural)
        return {probe.record["id"]: similar.find(tx, self.kind, probe) for probe in probes}

    def changed_since(self, tx: Tx, checkpoint: Checkpoint, limit: int) -> list[str] | None:
        """Every write has its event. The time narrows them down through an index, and the transaction decides."""
        since = checkpoint.taken_at - LONGEST_WRITE
        if since < tx.now - timedelta(days=tx.runtime.settings.retention_days):
            return None
        with tx.runtime.transaction(tx.workspace_id, autocommit=True) as reading:
            return reading.column(
                f"""SELECT DISTINCT record_id FROM onefold.events e
                    WHERE {in_workspace()} AND type = ANY(%(types)s) AND occurred_at >= %(since)s AND NOT snapshot
                      AND {written_since("e")} LIMIT %(limit)s""",
                types=[f"{self.name}.{verb}" for verb in ("created", "updated", "deleted")],
                since=since,
                horizon=checkpoint.horizon,
                limit=limit,
            )

    def next_ids(self, tx: Tx, after: str | None, limit: int) -> list[str]:
        """The lock keeps a record from being deleted or erased between being read and its event's commit."""
        return tx.column(
            f"""SELECT id FROM onefold.{self.plural} WHERE {in_workspace()} AND id > %(after)s
                ORDER BY id LIMIT %(limit)s FOR KEY SHARE""",
            after=after or "",
            limit=limit,
        )

    def snapshot(self, tx: Tx, ids: list[str]) -> list[Record]:
        return list(self.load(tx, ids).values())

    def event_schema(self, verb: str) -> dict[str, Any]:
        return event_catalog.schema_of(f"{self.name}.{verb}")

    def references(self, tx: Tx) -> list[ReferencingTable]:
        return references.find(tx, references.target_of(self.kind))

    def value_of(self, record: Record, name: str, ids: list[str]) -> Any:
        if name.startswith(CUSTOM):
            custom, key = record["custom"], name.removeprefix(CUSTOM)
            if key in custom or ids:  # In a merge, each spelling of a key is a field of its own.
                return custom.get(key)
            return next((value for each, value in custom.items() if each.casefold() == key.casefold()), None)
        if name == "parent_id" and record[name] in ids:
            return None  # A link from one participant to another has no meaning once they are one.
        return record[name]

    def blank_result(self, records: list[Record], name: str) -> Any:
        """A custom "" or [] need not become null."""
        ids = [record["id"] for record in records]
        return next((value for each in records if (value := self.value_of(each, name, ids)) is not None), None)

    def time_of(self, record: Record, name: str, stored: field_times.Stored, *, earliest: bool) -> datetime:
        return field_times.time_of(record, stored, name, earliest=earliest)

    def dates_of(self, record: Record, stored: field_times.Stored) -> tuple[datetime, datetime]:
        return field_times.dates_of(record, stored)

    def gone_from_their_source(self, tx: Tx, ids: list[str]) -> set[str]:
        return {row["id"] for row in self._select(tx, "tags", ids) if any(map(_says_gone, row["tags"]))}

    def complete(self, result: Result) -> None:
        """A result that has one of a source's ids is not gone from it, though it absorbs a record that was."""
        fields = result.fields
        if any(map(_says_gone, fields["tags"])):
            present = {f"{values.GONE_FROM}{each['source']}".casefold() for each in fields["external_ids"]}
            fields["tags"] = [tag for tag in fields["tags"] if tag.casefold() not in present]

    def blockers(self, tx: Tx, result: Result) -> Iterator[Blocker]:
        if (parent_id := result.fields.get("parent_id")) and links.is_below(tx, parent_id, result.ids):
            highest = next(
                record["id"]
                for record in result.records
                if not (record["parent_id"] and links.is_below(tx, record["parent_id"], result.ids))
            )
            message = f"The result would be above itself, through {parent_id}. Keep the parent that {highest} has"
            message += ", even if that is none."
            yield Blocker(code="hierarchy_loop", message=message, record_id=parent_id)
        if problem := store.size_problem(result.records[0] | result.fields):
            yield Blocker(code="over_limit", message=f"The result {problem}.")
        if len(result.fields["phones"]) > MAX_PHONES:
            yield Blocker(code="over_limit", message=f"The result has more than the limit of {MAX_PHONES} phones.")

    def lock_ids(self, tx: Tx, ids: Collection[str]) -> dict[str, str]:
        return {id: record["id"] for id, record in locks.lock(tx, self.kind, ids, "KEY SHARE").items()}

    def lock(self, tx: Tx, ids: list[str], planned: Record) -> Callable[[], Locked]:
        tx.run(references.block_new_foreign_keys(self.kind))
        # One statement locks and reads them. A record that changes during the wait may be read with its old
        # memberships, but its new version makes the plan stale anyway.
        records = tx.rows_later(locks.for_merging(self.kind), ids=sorted(ids))
        return lambda: Locked(records())

    def prepare_write(self, tx: Tx, result: Result, merge_id: str) -> Callable[[], list[Change]]:
        return partial(self._write, tx, result, merge_id)

    def remove_for_erasure(self, tx: Tx, id: str) -> list[Record]:
        return erasure.delete(tx, self.kind, id)

    def _write(self, tx: Tx, result: Result, merge_id: str) -> list[Change]:
        self.kind.validate(result.fields)
        survivor, *absorbed = result.records
        changes = [store.deletion(record, merged_into=survivor["id"], merge_id=merge_id) for record in absorbed]
        # The version rises above every participant's, even if no field changes. Otherwise an edit that was meant for
        # an absorbed record could quote the survivor's version by chance.
        version = max(record["version"] for record in result.records) + 1
        after = survivor | result.fields | {"version": version, "updated_at": tx.now}
        changed = [name for name, value in result.fields.items() if not values.same(survivor[name], value)]
        facts = {"changed_fields": changed, "merge_id": merge_id}
        changes.append(Change(survivor["id"], survivor, after, facts, result.set_at))
        store.write_rows(tx, self.kind, changes)
        return changes

    def _columns_to_match(self, ruled: Sequence[str]) -> str:
        """`custom` may be large, so it is read only where it is needed."""
        return f"{self.match_columns}, {'custom' if ruled else self.custom_to_match}"

    def _select(self, tx: Tx, columns: str, ids: list[str]) -> list[Record]:
        return tx.rows(
            f"""SELECT id, {columns} FROM onefold.{self.plural} r
                WHERE id = ANY(%(ids)s) AND {without_index(in_workspace())} ORDER BY id""",
            ids=ids,
        )


class Contacts(BuiltIn):
    opt_outs = {OPT_OUT: bool}  # noqa: RUF012
    name_columns = "first_name, last_name, emails"
    match_columns = """first_name, last_name, emails, phones, birth_date, job_title, address,
        (SELECT json_agg(json_build_object('id', organization_id)) FROM onefold.memberships WHERE contact_id = r.id)
            AS organizations"""
    custom_to_match = r"""CASE
        WHEN custom::text ~* 'as_typed|suffix|"(mrs?|ms|miss|herr|frau|monsieur|madame|mme|mlle)\M' THEN custom
        END AS custom"""

    def lost_in_lists(self, result: Result) -> Iterator[tuple[str, str, Any]]:
        """Two links to one organization become one, which has room for one role."""
        kept = {link["id"]: link["role"] for link in result.fields["organizations"]}
        for record in result.records[1:]:
            for link in record["organizations"]:
                if link["role"] not in (None, kept[link["id"]]):
                    yield f"organizations.{link['id']}.role", record["id"], link["role"]

    def lock(self, tx: Tx, ids: list[str], planned: Record) -> Callable[[], Locked]:
        if links.linked_ids(planned):
            locks.lock_hierarchy_shared(tx)
        return super().lock(tx, ids, planned)


class Organizations(BuiltIn):
    has_hierarchy = True
    name_columns = "name, domains"
    match_columns = "name, domains, phones, address"

    def parents_and_children(self, tx: Tx, ids: list[str] | None) -> list[tuple[str, str]]:
        children = in_workspace() if ids is None else "id = ANY(%(ids)s)"
        select = f"SELECT id, parent_id FROM onefold.organizations WHERE {children} AND parent_id <> id"
        return [(row["id"], row["parent_id"]) for row in tx.rows(select, ids=ids)]

    def lock(self, tx: Tx, ids: list[str], planned: Record) -> Callable[[], Locked]:
        locks.lock_hierarchy(tx)
        return super().lock(tx, ids, planned)


def _says_gone(tag: str) -> bool:
    return tag.casefold().startswith(values.GONE_FROM)


CONTACTS, ORGANIZATIONS = Contacts(CONTACT), Organizations(ORGANIZATION)
BUILT_IN = {source.name: source for source in (CONTACTS, ORGANIZATIONS)}
