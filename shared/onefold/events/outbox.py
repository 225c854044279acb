"""Saves and reads events. An event commits with the change that it describes, so neither exists alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.edges import Topic
from onefold.jsontext import to_json
from onefold.runtime import Tx

BY_WORKSPACE = "workspace_id >= ''"  # Always true, and the condition of the outbox's index by workspace.

# Each column that can hold no line break is sent as text, one value a line.
# Inside JSON, Postgres would have to unescape and parse all the data.
_SAVED = r"""onefold.save_events(%(workspace)s, %(now)s, ARRAY(
                SELECT (type, record_id, data, changed_paths::json, NULL)::onefold.new_event FROM ROWS FROM (
                    string_to_table(%(types)s, E'\n'), json_array_elements_text(%(record_ids)s),
                    string_to_table(%(data)s, E'\n'), json_array_elements_text(%(changed_paths)s)
                ) AS event (type, record_id, data, changed_paths)
            ), %(correlation_id)s, %(snapshot)s) AS seq"""


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    record_id: str = ""
    """The record's stored id, if that is not the `id` in the data."""
    changed_paths: list[str] | None = None
    """What changed inside the changed fields that are objects, for installations that accept only part of one."""


def body_of(tx: Tx, event: Event) -> bytes:
    """What receivers would get, for an event that is not saved."""
    select = "SELECT onefold.event_body(%(type)s, %(now)s, NULL, %(data)s)"
    return str(tx.value(select, type=event.type, data=to_json(event.data).decode())).encode()


def publish(tx: Tx, events: Sequence[Event]) -> None:
    """The caller holds each record's lock, so one record's events are numbered in the order of its versions."""
    if events:
        tx.run(f"SELECT count(*) FROM {_SAVED}", snapshot=False, **_parameters(tx, events))
        tx.nudge(Topic.ROUTE)


def save_snapshot(tx: Tx, events: Sequence[Event]) -> list[int]:
    """Saves events that describe no change, and so are not routed. Returns their numbers."""
    return tx.column(f"SELECT seq FROM {_SAVED}", snapshot=True, **_parameters(tx, events))


def read(tx: Tx, columns: str, seqs: set[int]) -> dict[int, Row]:
    """These columns of the saved events with these numbers, by number."""
    select = f"SELECT seq, {columns} FROM onefold.events WHERE seq = {any_of('seqs', 'bigint')}"
    return {row["seq"]: row for row in tx.rows(select, seqs=Json(list(seqs)))} if seqs else {}


def of_workspace(id: str) -> str:
    """SQL that matches a workspace's rows of the outbox. Follow it with ORDER BY workspace_id, seq.

    With a plain `=`, Postgres may go along the primary key instead, through every other workspace's backlog.
    """
    return f"{BY_WORKSPACE} AND workspace_id = ANY(ARRAY[{id}])"


def _parameters(tx: Tx, events: Sequence[Event]) -> dict[str, Any]:
    return {
        "types": "\n".join([event.type for event in events]),
        "record_ids": Json([event.record_id or event.data["id"] for event in events]),
        "data": b"\n".join([to_json(event.data) for event in events]).decode(),
        "changed_paths": Json([event.changed_paths for event in events]),
        "correlation_id": tx.correlation_id,
    }
