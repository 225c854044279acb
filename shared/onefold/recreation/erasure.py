"""What erasing a recreated contact does to the copies from before: under its earlier id, and in its survivors."""

from onefold.audit import erasure as audit_log
from onefold.db import Row
from onefold.jsontext import from_json, to_json
from onefold.records.erasure import EVENTS_AT_ONCE, replace_bodies
from onefold.records.kinds import CONTACT
from onefold.recreation import trail
from onefold.runtime import Tx


def erase(tx: Tx, ids: list[str]) -> tuple[list[str], list[str]]:
    """Returns the ids that these contacts had before they were recreated, and those of the survivors that they left."""
    new_ids = tx.column("SELECT new_id FROM onefold.recreations WHERE new_id = ANY(%(ids)s)", ids=ids)
    earlier = [each for id in new_ids for each in trail.family_of(tx, id)[0]]
    rows = tx.rows(
        """SELECT merged_at, fields, survivor_ids, survivor_version FROM onefold.recreations
           WHERE new_id = ANY(%(ids)s)""",
        ids=earlier,
    )
    for row in rows:
        _blank_in_events(tx, row)
        audit_log.erase(tx, row["survivor_ids"], since=row["merged_at"])
    return earlier, [id for row in rows for id in row["survivor_ids"]]


def _blank_in_events(tx: Tx, recreation: Row) -> None:
    """The survivor lives on, so these events do not say `erased`. A later one has its fields as they are."""
    blank = {name: value for name, value in CONTACT.validate({}).items() if name in recreation["fields"]}
    after = 0
    while rows := tx.rows(
        f"""SELECT seq, body FROM onefold.events
            WHERE record_id = ANY(%(survivor_ids)s) AND seq > %(after)s AND occurred_at >= %(merged_at)s
              AND NOT own AND type <> 'contact.deleted'
              AND (record_id <> %(last)s OR onefold.version_in(body) < %(survivor_version)s)
            ORDER BY seq LIMIT {EVENTS_AT_ONCE}""",
        after=after,
        last=recreation["survivor_ids"][-1],
        **recreation,
    ):
        events = {row["seq"]: from_json(row["body"]) for row in rows}
        bodies = {seq: to_json(event | {"data": event["data"] | blank}).decode() for seq, event in events.items()}
        replace_bodies(tx, bodies)
        after = rows[-1]["seq"]
