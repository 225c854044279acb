"""Reads what the holder of a connection's lease may send next. Nothing is written: the lease covers it all."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from psycopg.types.json import Json
from typing_extensions import TypedDict

from onefold.db import Row
from onefold.db.sets import any_of
from onefold.deliveries.destinations.adapter import Message
from onefold.deliveries.models import delivery_id
from onefold.runtime import Tx


@dataclass(slots=True)
class Claim(Message):
    subscription_key: int
    event_seq: int
    place: int
    correlation_id: str


class Want(TypedDict):
    connection_id: str
    after: dict[int, int]  # For each subscription that may be sent, the place up to which it has been claimed.
    first_attempts: int
    retries: int


def read_connections(tx: Tx, connection_ids: Collection[str]) -> list[Row]:
    """Each connection as it is now, with the consent that it has.

    `consent` holds the subscriptions that may be sent, each with the place that its deliveries must come after.
    `cutting_off` lists those that have deliveries left to fail.
    """
    rows = tx.rows(
        f"""SELECT id, kind, url, event_bus_arn, role_arn, external_id, max_in_flight, rate_limit,
                  sealed_secret, sealed_previous_secrets, s.*,
                  (SELECT last_place FROM onefold.lines WHERE connection_id = c.id),
                  kind = 'pull' AND EXISTS (SELECT FROM onefold.returns WHERE connection_id = c.id) AS has_returns
           FROM onefold.connections c, LATERAL (
               SELECT json_object_agg(key, cut_off_place) FILTER (WHERE flowing AND c.kind <> 'pull') AS consent,
                      array_agg(key) FILTER (WHERE cutting_off) AS cutting_off
               FROM onefold.subscriptions WHERE connection_id = c.id
           ) s WHERE id = {any_of("ids")}""",
        ids=Json(list(connection_ids)),
    )
    return [row | {"consent": by_key(row["consent"] or {}), "cutting_off": row["cutting_off"] or []} for row in rows]


def by_key(places: dict[str, int]) -> dict[int, int]:
    """JSON has only text for keys."""
    return {int(key): place for key, place in places.items()}


def claim(tx: Tx, lease: str, wants: Sequence[Want]) -> dict[str, list[Claim]]:
    """For each connection, its next first attempts in the order of the line, and its retries that are due."""
    groups = tx.rows(_NEXT, wants=Json(wants)) if wants else []
    events = _events(tx, {seq for group in groups for _, seq, _, _ in group["deliveries"]})
    claims: dict[str, list[Claim]] = defaultdict(list)
    for group in groups:
        for key, seq, place, attempts in group["deliveries"]:
            body, correlation_id = events[seq]
            claims[group["connection_id"]].append(
                Claim(delivery_id(key, seq), body, attempts + 1, lease, key, seq, place, correlation_id)
            )
    return claims


_NEXT = """
    SELECT want.connection_id, array_to_json(found.deliveries) AS deliveries
    FROM json_to_recordset(%(wants)s) AS want (connection_id text, after json, first_attempts int, retries int),
    LATERAL (
        SELECT ARRAY(
            SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(want.after) start, LATERAL (
                SELECT * FROM onefold.deliveries
                WHERE subscription_key = start.key::bigint AND status = 'pending' AND place > start.value::bigint
                ORDER BY place LIMIT want.first_attempts
            ) d ORDER BY place LIMIT want.first_attempts
        ) || ARRAY(
            SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(want.after) start, LATERAL (
                SELECT * FROM onefold.deliveries
                WHERE subscription_key = start.key::bigint AND next_attempt_at <= %(now)s
                ORDER BY next_attempt_at LIMIT want.retries
            ) d ORDER BY next_attempt_at LIMIT want.retries
        ) AS deliveries OFFSET 0
    ) found
"""


def _events(tx: Tx, seqs: set[int]) -> dict[int, tuple[bytes, str]]:
    """An event that goes to many connections is read and encoded once."""
    if not seqs:
        return {}
    rows = tx.rows(
        f"SELECT seq, body, correlation_id FROM onefold.events WHERE seq = {any_of('seqs', 'bigint')}",
        seqs=Json(list(seqs)),
    )
    return {row["seq"]: (row["body"].encode(), row["correlation_id"]) for row in rows}
