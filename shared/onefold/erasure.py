"""Erases a contact: deletes it, and removes its personal data, and that of all it absorbed, from every copy we keep.

Ids stay, as do times, versions and the names of changed fields, so history and deliveries keep their shape.
"""

from collections.abc import Callable
from typing import Any

from psycopg.types.json import Json

from onefold import audit, events
from onefold.db.conditions import in_workspace, without_index
from onefold.deliveries import erasure as deliveries
from onefold.duplicates import erasure as duplicates
from onefold.errors import NotFound
from onefold.jsontext import from_json, to_json
from onefold.merges import erasure as merges
from onefold.merges.planning import plans
from onefold.models import Model
from onefold.records import deletion, locks, reads
from onefold.records.kinds import CONTACT
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.workspaces import idempotency

LAST_VERSION = 2**31 - 1
EVENTS_AT_ONCE = 50  # Each may hold a record of 128 KB.


class Erasure(Model):
    erased_ids: list[str]


def erase_contact(tx: Tx, id: str) -> Erasure:
    """Also for a contact that was deleted earlier. Whatever refuses a deletion refuses this."""
    from onefold.imports.erasure import ImportErasure  # It loads the matcher, which other requests need not wait for.

    plans.stop_planning(tx)
    imports = ImportErasure(tx)
    imports.lock()
    record = locks.lock(tx, CONTACT, [id], "UPDATE").get(id)
    if record:
        deletion.delete(tx, CONTACT, id, erased=True)
    else:
        _tell_of_earlier_deletion(tx, id)

    ids = [id, *reads.aliases_of(tx, id)]
    _blank_events(tx, ids, imports.recognise)
    imports.recognise([*filter(None, [record]), *merges.erase(tx, ids)])
    deliveries.erase(tx, ids)
    imports.erase(ids)
    duplicates.erase(tx, ids)
    idempotency.forget_answers_about(tx, ids)
    audit.record(tx, "contact.erased", id, absorbed_ids=ids[1:])
    return Erasure(erased_ids=ids)


def _tell_of_earlier_deletion(tx: Tx, id: str) -> None:
    """The record's own version is gone with it, so this event carries the highest there can be."""
    if survivor := reads.survivors(tx, [id]).get(id):
        raise deletion.merged_away(id, survivor)
    if not tx.value(
        f"""SELECT true FROM onefold.audit a
            WHERE subject_id = %(id)s AND action = 'contact.deleted' AND {without_index(in_workspace("a"))} LIMIT 1""",
        id=id,
    ):
        raise NotFound(CONTACT.name, id)
    events.publish(tx, [events.Event("contact.deleted", {"id": id, "version": LAST_VERSION, "erased": True})])


def _blank_events(tx: Tx, ids: list[str], with_copies: Callable[[list[Record]], None]) -> None:
    """Hands the copies that it blanks to `with_copies`, a page at a time. Waiting deliveries still go out."""
    with tx.connection.cursor("events_to_erase") as cursor:
        cursor.execute(
            "SELECT seq, body FROM onefold.events WHERE record_id = ANY(%s) AND type <> 'contact.deleted'", [ids]
        )
        while rows := cursor.fetchmany(EVENTS_AT_ONCE):
            bodies = {row["seq"]: from_json(row["body"]) for row in rows}
            with_copies([event["data"] for event in bodies.values()])
            tx.run(
                """UPDATE onefold.events e SET body = new.body
                   FROM json_to_recordset(%(rows)s) AS new (seq bigint, body text) WHERE e.seq = new.seq""",
                rows=Json([{"seq": seq, "body": _blanked(event)} for seq, event in bodies.items()]),
            )


def _blanked(event: dict[str, Any]) -> str:
    return to_json(event | {"data": deletion.blanked(event["data"]) | {"erased": True}}).decode()
