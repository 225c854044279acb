"""Finds records by keys that no other index has: identifiers, and all the keys of an adopted table's rows.

Scans write it. It holds only short digests, which will do, since the records that it finds are compared in full.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace, without_index
from onefold.runtime import Tx
from onefold.sources.base import MOST_SHARING, Source

#: How many of the records that share the rarest keys with a record are compared with it.
COMPARED = 50

_OF_KIND = f"{in_workspace()} AND kind = %(kind)s"


class Entry(NamedTuple):
    record_id: str
    keys: list[int]
    #: Of all that is compared. It is kept only where nothing else tells which records have changed.
    fingerprint: int | None = None


def add(tx: Tx, source: Source, scan_id: str, entries: Iterable[Entry]) -> None:
    shared = {"workspace_id": tx.workspace_id, "kind": source.name, "scan_id": scan_id}
    if rows := [each._asdict() | shared for each in entries if each.keys or each.fingerprint is not None]:
        tx.insert("scanned_records", rows)
        tx.clean_gin_indexes("scanned_records")


def delete(tx: Tx, workspace_id: str, kind: str, ids: list[str]) -> None:
    """Each is looked up by itself, or all of the kind would be read while the statistics say that it has none."""
    tx.run(
        """DELETE FROM onefold.scanned_records WHERE ctid = ANY(ARRAY(
                SELECT (SELECT ctid FROM onefold.scanned_records
                        WHERE workspace_id = %(workspace_id)s AND kind = %(kind)s AND record_id = id COLLATE "C")
                FROM json_array_elements_text(%(ids)s) id))""",
        workspace_id=workspace_id,
        kind=kind,
        ids=Json(ids),
    )


def delete_all(tx: Tx, source: Source) -> None:
    tx.run(f"DELETE FROM onefold.scanned_records WHERE {_OF_KIND}", kind=source.name)


def delete_all_but(tx: Tx, source: Source, scan_id: str) -> None:
    """The entries that a full scan did not write again are of records that are gone."""
    tx.run(f"DELETE FROM onefold.scanned_records WHERE {_OF_KIND} AND scan_id <> %(id)s", kind=source.name, id=scan_id)


def sharing_most(tx: Tx, source: Source, entries: list[Entry]) -> dict[str, set[str]]:
    """For each entry, the records that had the most, and the rarest, of its keys when they were last scanned."""
    rows = tx.rows(
        f"""SELECT wanted::int AS key, count, ids FROM json_array_elements_text(%(keys)s) wanted, LATERAL (
                SELECT count(*), to_json((array_agg(record_id))[:{MOST_SHARING}]) AS ids FROM onefold.scanned_records
                WHERE keys @> ARRAY[wanted::int] AND {without_index(_OF_KIND)}
            ) sharing WHERE count > 0""",
        kind=source.name,
        keys=Json(list({key for entry in entries for key in entry.keys})),
    )
    by_key, found = {row["key"]: row for row in rows}, {}
    for entry in entries:
        rarity: Counter[str] = Counter()
        for row in filter(None, map(by_key.get, entry.keys)):
            rarity.update(dict.fromkeys(row["ids"], 1 + 10_000 // row["count"]))
        found[entry.record_id] = {id for id, _ in rarity.most_common(COMPARED)}
    return found


def with_other_fingerprints(tx: Tx, source: Source, fingerprints: dict[str, int]) -> list[str]:
    """Those of the records that are new, or have changed."""
    return tx.column(
        f"""SELECT key FROM json_each_text(%(fingerprints)s) WHERE value::bigint IS DISTINCT FROM (
                SELECT fingerprint FROM onefold.scanned_records WHERE {_OF_KIND} AND record_id = key COLLATE "C")""",
        kind=source.name,
        fingerprints=fingerprints,
    )
