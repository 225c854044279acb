"""What erasing a record does to the record itself, and to the copies of it in events."""

from collections.abc import Callable, Iterator
from typing import Any

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace, without_index
from onefold.errors import NotFound
from onefold.events import outbox
from onefold.jsontext import from_json, to_json
from onefold.records import aliases, deletion, locks
from onefold.records.kinds import RecordKind, blanked
from onefold.records.models import Record
from onefold.runtime import Tx

LAST_VERSION = 2**31 - 1
EVENTS_AT_ONCE = 50  # Each may hold a record of 128 KB.


def delete(tx: Tx, kind: RecordKind, id: str) -> list[Record]:
    """Returns the record as it was, or nothing if it had been deleted earlier."""
    if record := locks.lock(tx, kind, [id], "UPDATE").get(id):
        deletion.delete(tx, kind, id, erased=True)
        return [record]
    _tell_of_earlier_deletion(tx, kind, id)
    return []


def _tell_of_earlier_deletion(tx: Tx, kind: RecordKind, id: str) -> None:
    """Publishes the erasure. The record's version is gone with it, so the event has the highest there can be."""
    if survivor := aliases.survivors(tx, [id]).get(id):
        raise deletion.merged_away(id, survivor)
    if not deletion.entry_of(tx, kind, id):
        raise NotFound(kind.name, id)
    outbox.publish(tx, [outbox.Event(f"{kind.name}.deleted", {"id": id, "version": LAST_VERSION, "erased": True})])


def blank_events(tx: Tx, kind: str, ids: list[str], with_copies: Callable[[list[Record]], None]) -> None:
    """Hands the copies that it blanks to `with_copies`, a page at a time. Waiting deliveries still go out."""
    for copies in _blank(tx, kind, ids, "NOT own AND type <> %(kind)s::text || '.deleted'"):
        with_copies(copies)


def blank_own_events(tx: Tx, subjects: list[str]) -> int:
    """Returns how many it blanked. Unlike a record's id, a subject may be in use in other workspaces too."""
    return sum(map(len, _blank(tx, "", subjects, f"own AND {without_index(in_workspace())}")))


def _blank(tx: Tx, kind: str, ids: list[str], condition: str) -> Iterator[list[Record]]:
    """Yields the data that the events held."""
    with tx.connection.cursor("events_to_erase") as cursor:
        select = f"SELECT seq, body FROM onefold.events WHERE record_id = ANY(%(ids)s) AND {condition}"
        cursor.execute(select, {"ids": ids, "kind": kind, "workspace": tx.workspace_id})
        while rows := cursor.fetchmany(EVENTS_AT_ONCE):
            bodies = {row["seq"]: from_json(row["body"]) for row in rows}
            yield [event["data"] for event in bodies.values()]
            replace_bodies(tx, {seq: _blanked(kind, event) for seq, event in bodies.items()})


def replace_bodies(tx: Tx, by_seq: dict[int, str]) -> None:
    tx.run(
        """UPDATE onefold.events e SET body = new.body, changed_paths = NULL
           FROM json_to_recordset(%(rows)s) AS new (seq bigint, body text) WHERE e.seq = new.seq""",
        rows=Json([{"seq": seq, "body": body} for seq, body in by_seq.items()]),
    )


def _blanked(kind: str, event: dict[str, Any]) -> str:
    return to_json(event | {"data": blanked(kind, event["data"]) | {"erased": True}}).decode()
