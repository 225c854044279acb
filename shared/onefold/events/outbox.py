"""Saves and reads events. An event commits with the change that it describes, so neither exists alone."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.edges import Topic
from onefold.ids import new_id
from onefold.jsontext import to_json
from onefold.runtime import Tx

# Each column that can hold no line break is sent as text, one value a line.
# Inside JSON, Postgres would have to unescape and parse every body.
_SAVE = r"""INSERT INTO onefold.events (id, workspace_id, type, record_id, occurred_at, correlation_id, snapshot, body)
           SELECT id, %(workspace)s, type, record_id, %(now)s, %(correlation_id)s, %(snapshot)s, body
           FROM ROWS FROM (
               string_to_table(%(ids)s, E'\n'), string_to_table(%(types)s, E'\n'),
               json_array_elements_text(%(record_ids)s), string_to_table(%(bodies)s, E'\n')
           ) AS event (id, type, record_id, body)
           RETURNING seq"""


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    record_id: str = ""
    """The record's stored id, if that is not the `id` in the data."""


def body_of(event: Event, timestamp: datetime) -> str:
    """The JSON that receivers get. It is made once, so every attempt signs and sends the same bytes."""
    return to_json({"type": event.type, "timestamp": timestamp, "data": event.data}).decode()


def publish(tx: Tx, events: Sequence[Event]) -> None:
    """The caller holds each record's lock, so one record's events are numbered in the order of its versions."""
    if events:
        statement = f"WITH saved AS ({_SAVE}) INSERT INTO onefold.outbox (seq) SELECT seq FROM saved"
        tx.run(statement, snapshot=False, **_parameters(tx, events))
        tx.nudge(Topic.ROUTE)


def save_snapshot(tx: Tx, events: Sequence[Event]) -> list[int]:
    """Saves events that describe no change, and so are not routed. Returns their numbers."""
    return tx.column(_SAVE, snapshot=True, **_parameters(tx, events))


def read(tx: Tx, columns: str, seqs: set[int]) -> dict[int, Row]:
    """These columns of the saved events with these numbers, by number."""
    select = f"SELECT seq, {columns} FROM onefold.events WHERE seq = {any_of('seqs', 'bigint')}"
    return {row["seq"]: row for row in tx.rows(select, seqs=Json(list(seqs)))} if seqs else {}


def _parameters(tx: Tx, events: Sequence[Event]) -> dict[str, Any]:
    return {
        "ids": "\n".join([new_id("evt") for _ in events]),
        "types": "\n".join([event.type for event in events]),
        "record_ids": Json([event.record_id or event.data["id"] for event in events]),
        "bodies": "\n".join([body_of(event, tx.now) for event in events]),
        "correlation_id": tx.correlation_id,
    }
