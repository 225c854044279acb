"""Erases a contact: deletes it, and removes its personal data, and that of all it absorbed, from every copy we keep.

Ids stay, as do times, versions and the names of changed fields, so history and deliveries keep their shape.
"""

from psycopg.types.json import Json
from pydantic_core import from_json, to_json

from onefold import audit, events
from onefold.db.sets import ours
from onefold.deliveries import erasure as deliveries
from onefold.errors import Conflict, NotFound
from onefold.imports import service as imports
from onefold.merges import erasure as merges
from onefold.merges import plans
from onefold.models import Model
from onefold.records import deletion, indexing, locks, reads
from onefold.records.kinds import CONTACT
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.workspaces import idempotency

LAST_VERSION = 2**31 - 1


class Erasure(Model):
    erased_ids: list[str]


def erase_contact(tx: Tx, id: str) -> Erasure:
    """Also for a contact that was deleted earlier. Whatever refuses a deletion refuses this."""
    plans.stop_planning(tx)
    import_ids = _lock_imports(tx)
    record = locks.lock(tx, CONTACT, [id], "UPDATE").get(id)
    if record:
        deletion.delete(tx, CONTACT, id, erased=True)
    else:
        _tell_of_earlier_deletion(tx, id)

    ids = [id, *reads.aliases_of(tx, id)]
    copies = [*filter(None, [record]), *_from_events(tx, ids), *merges.erase(tx, ids)]
    deliveries.erase(tx, ids)
    _from_imports(tx, ids, import_ids, copies)
    _from_duplicates(tx, ids)
    idempotency.forget_answers_about(tx, ids)
    audit.record(tx, "contact.erased", id, absorbed_ids=ids[1:])
    return Erasure(erased_ids=ids)


def _lock_imports(tx: Tx) -> list[str]:
    rows = tx.rows(
        """SELECT id, due_at FROM onefold.imports WHERE workspace_id = %(workspace)s AND expires_at IS NOT NULL
           ORDER BY id FOR NO KEY UPDATE"""
    )
    if running := [row["id"] for row in rows if row["due_at"]]:
        detail = f"{running[0]} is under way, and its file may hold the contact. Wait for it, or cancel it."
        raise Conflict(detail, code="import_under_way")
    return [row["id"] for row in rows]


def _tell_of_earlier_deletion(tx: Tx, id: str) -> None:
    """The record's own version is gone with it, so this event carries the highest there can be."""
    if survivor := reads.survivors(tx, [id]).get(id):
        raise deletion.merged_away(id, survivor)
    if not tx.value(
        f"""SELECT true FROM onefold.audit a
            WHERE subject_id = %(id)s AND action = 'contact.deleted' AND {ours("a")} LIMIT 1""",
        id=id,
    ):
        raise NotFound(CONTACT.name, id)
    events.publish(tx, [events.Event("contact.deleted", {"id": id, "version": LAST_VERSION, "erased": True})])


def _from_events(tx: Tx, ids: list[str]) -> list[Record]:
    """Returns the copies that it blanked. Waiting deliveries still go out."""
    rows = tx.rows("SELECT seq, body FROM onefold.events WHERE record_id = ANY(%(ids)s)", ids=ids)
    copies = []
    for row in rows:
        event = from_json(row["body"])
        if event["type"] != "contact.deleted":
            copies.append(event["data"])
            row["body"] = to_json(event | {"data": deletion.blanked(event["data"]) | {"erased": True}}).decode()
    tx.run(
        """UPDATE onefold.events e SET body = new.body
           FROM json_to_recordset(%(rows)s) AS new (seq bigint, body text) WHERE e.seq = new.seq""",
        rows=Json(rows),
    )
    return copies


def _from_imports(tx: Tx, ids: list[str], import_ids: list[str], copies: list[Record]) -> None:
    """Any kept file may hold the person, even in a row that was rejected, so all of the workspace's go."""
    for id in import_ids:
        imports.forget_contents(tx, id)
    # Marked as just expired, so that the sweep deletes a file again if this first try fails.
    tx.run("UPDATE onefold.imports SET expires_at = %(now)s WHERE id = ANY(%(ids)s)", ids=import_ids)

    name = set(indexing.words_in(" ".join(f"{each['first_name'] or ''} {each['last_name'] or ''}" for each in copies)))
    uploads = tx.rows("SELECT id, filename FROM onefold.imports WHERE workspace_id = %(workspace)s")
    named_after_them = [each["id"] for each in uploads if name.intersection(indexing.words_in(each["filename"]))]
    tx.run(
        """WITH renamed AS (UPDATE onefold.imports SET filename = %(erased)s WHERE id = ANY(%(ids)s))
           UPDATE onefold.audit SET details = (details::jsonb - 'filename')::json WHERE subject_id = ANY(%(ids)s)""",
        ids=named_after_them,
        erased=deletion.ERASED,
    )
    tx.run(
        """UPDATE onefold.imports SET layout = (layout::jsonb || '{"skipped": []}')::json,
                                      failure = CASE WHEN failure IS NOT NULL THEN %(erased)s END
           WHERE workspace_id = %(workspace)s""",
        erased=deletion.ERASED,
    )
    for table in "imported_rows", "absorbed_lookups":  # Hashes of emails and other values, which a guess could confirm.
        tx.run(f"DELETE FROM onefold.{table} WHERE record_id = ANY(%(ids)s)", ids=ids)


def _from_duplicates(tx: Tx, ids: list[str]) -> None:
    tx.run(
        f"""WITH pairs AS (
               DELETE FROM onefold.not_duplicates WHERE record_id = ANY(%(ids)s) OR other_record_id = ANY(%(ids)s)
           )
           DELETE FROM onefold.duplicate_groups g WHERE {ours("g")} AND record_ids && %(ids)s::text[]""",
        ids=ids,
    )
