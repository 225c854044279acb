"""Reads what the holder of a connection's lease may send next. Nothing is written: the lease covers it all."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from psycopg.types.json import Json
from typing_extensions import TypedDict

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.models import Message, delivery_id
from onefold.deliveries.queue import backoffs
from onefold.runtime import Tx


@dataclass(slots=True)
class Claim(Message):
    subscription_key: int
    event_seq: int
    place: int
    correlation_id: str
    is_retry: bool  # It waited on a timer, not in line. After a fault of our own, that can be so of attempt 1.
    was_erased: bool = False  # Since it was claimed, so the destination's answer may echo what was erased.


class Want(TypedDict):
    connection_id: str
    after: dict[int, int]  # For each subscription that may be sent, the place up to which it has been claimed.
    first_attempts: int
    retries: int
    first_attempt_bytes: int  # Claiming stops with the delivery that reaches this many bytes.
    retry_bytes: int


def read_connections(tx: Tx, connection_ids: Collection[str]) -> list[Row]:
    """Each connection as it is now, with the consent that it has.

    `consent` holds the subscriptions that may be sent, each with the place that its deliveries must come after.
    `cutting_off` lists those that have deliveries left to fail. The `backoff_` columns are null without one.
    """
    rows = tx.rows(
        f"""SELECT id, workspace_id, version, kind, url, event_bus_arn, role_arn, external_id, max_in_flight,
                  rate_limit, sealed_secret, sealed_previous_secrets, s.consent, s.cutting_off,
                  b.since AS backoff_since, b.until AS backoff_until, b.waits AS backoff_waits,
                  (SELECT count FROM onefold.erasure_counts WHERE workspace_id = c.workspace_id) AS erasures,
                  (SELECT last_place FROM onefold.lines WHERE connection_id = c.id),
                  kind = 'pull' AND EXISTS (SELECT FROM onefold.returns WHERE connection_id = c.id) AS has_returns
           FROM onefold.connections c LEFT JOIN {backoffs.OF_CONNECTION}, LATERAL (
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


def claim(tx: Tx, lease: str, wants: Sequence[Want]) -> tuple[dict[str, list[Claim]], set[str]]:
    """For each connection, its next first attempts in the order of the line, and its retries that are due.

    Also returns the connections that had more waiting than their bytes allowed.
    """
    claims: dict[str, list[Claim]] = defaultdict(list)
    cut_short: set[str] = set()
    if not wants:
        return claims, cut_short
    found = {row["connection_id"]: row for row in tx.rows(_NEXT, wants=Json(wants))}
    seqs = {seq for row in found.values() for _, seq, _, _ in row["first_attempts"] + row["retries"]}
    events = _events(tx, seqs, max_bytes=sum(want["first_attempt_bytes"] for want in wants))
    for want in wants:
        id = want["connection_id"]
        for kind, max_bytes in ("first_attempts", want["first_attempt_bytes"]), ("retries", want["retry_bytes"]):
            for key, seq, place, attempts in found[id][kind]:
                if max_bytes <= 0:
                    cut_short.add(id)
                    break
                body, size, correlation_id = events[seq]
                max_bytes -= size
                is_retry = kind == "retries"
                claims[id].append(
                    Claim(delivery_id(key, seq), body, attempts + 1, lease, key, seq, place, correlation_id, is_retry)
                )

    unread = [each for group in claims.values() for each in group if not each.body]
    bodies = read_bodies(tx, {each.event_seq for each in unread})
    for each in unread:
        each.body = bodies[each.event_seq]
    return claims, cut_short


_NEXT = """
    SELECT want.connection_id, array_to_json(found.in_line) AS first_attempts, array_to_json(found.due) AS retries
    FROM json_to_recordset(%(wants)s) AS want (connection_id text, after json, first_attempts int, retries int),
    LATERAL (
        SELECT ARRAY(
            SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(want.after) start, LATERAL (
                SELECT subscription_key, event_seq, place, attempts FROM onefold.deliveries
                WHERE subscription_key = start.key::bigint AND status = 'pending' AND place > start.value::bigint
                ORDER BY place LIMIT want.first_attempts
            ) d ORDER BY place LIMIT want.first_attempts
        ) AS in_line, ARRAY(
            SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(want.after) start, LATERAL (
                SELECT subscription_key, event_seq, place, attempts, next_attempt_at FROM onefold.deliveries
                WHERE subscription_key = start.key::bigint AND next_attempt_at <= %(now)s
                ORDER BY next_attempt_at LIMIT want.retries
            ) d ORDER BY next_attempt_at LIMIT want.retries
        ) AS due OFFSET 0
    ) found
"""


def read_bodies(tx: Tx, seqs: set[int]) -> dict[int, bytes]:
    if not seqs:
        return {}
    rows = tx.rows(
        f"SELECT seq, body FROM onefold.events WHERE seq = {any_of('seqs', 'bigint')}", seqs=Json(list(seqs))
    )
    return {row["seq"]: row["body"].encode() for row in rows}


def _events(tx: Tx, seqs: set[int], max_bytes: int) -> dict[int, tuple[bytes, int, str]]:
    """Each event's body, size and correlation id. One that goes to many connections is read and encoded once.

    A body that is larger than an even share of `max_bytes` comes back empty, to be read only if it is claimed.
    """
    if not seqs:
        return {}
    rows = tx.rows(
        f"""SELECT seq, CASE WHEN octet_length(body) <= %(largest)s::int THEN body ELSE '' END AS body,
                   octet_length(body) AS size, correlation_id
            FROM onefold.events WHERE seq = {any_of("seqs", "bigint")}""",
        seqs=Json(list(seqs)),
        largest=max_bytes // len(seqs),
    )
    return {row["seq"]: (row["body"].encode(), row["size"], row["correlation_id"]) for row in rows}
