"""Claims: the deliveries that a worker has read into memory to send. Its lease covers them, so nothing is written."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from psycopg.types.json import Json
from typing_extensions import TypedDict

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.models import Message, delivery_id
from onefold.deliveries.queue import backoffs
from onefold.deliveries.queue.leases import by_subscription_key
from onefold.events import outbox
from onefold.runtime import Tx


@dataclass(slots=True)
class Claim(Message):
    subscription_key: int
    event_seq: int
    position: int
    correlation_id: str
    is_retry: bool  # Its status is `retrying`. After a fault of Onefold's own, that can be true of attempt 1.
    was_erased: bool = False  # The body was blanked after it was claimed, so an answer may echo the erased data.

    @property
    def key(self) -> tuple[int, int]:
        """Unlike the id, this changes when a person retries or replays the delivery."""
        return self.subscription_key, self.position


class Limits(TypedDict):
    """How much to claim for one connection. The delivery that reaches a limit in bytes is the last one claimed."""

    connection_id: str
    after: dict[int, int]  # By the key of each subscription to claim for, the position to start after.
    first_attempts: int
    first_attempt_bytes: int
    retries: int
    retry_bytes: int


def read_connections(tx: Tx, connection_ids: Collection[str]) -> dict[str, Row]:
    """All that a worker needs to know about each connection, by id. The `backoff_` columns are null without a backoff.

    `consent` has the key of each subscription that may be sent, with the position that its deliveries must come after.
    `cutting_off` has the keys of those that lost their consent, and whose waiting deliveries have not all failed yet.
    """
    rows = tx.rows(
        f"""SELECT id, workspace_id, version, kind, url, event_bus_arn, role_arn, external_id, max_in_flight,
                   rate_limit, sealed_secret, sealed_previous_secrets, s.consent, s.cutting_off,
                   b.since AS backoff_since, b.until AS backoff_until, b.waits AS backoff_waits,
                   (SELECT sealed FROM onefold.connection_headers WHERE connection_id = c.id) AS sealed_headers,
                   (SELECT count FROM onefold.erasure_counts WHERE workspace_id = c.workspace_id) AS erasures,
                   (SELECT last_place FROM onefold.lines WHERE connection_id = c.id) AS last_position,
                   kind = 'pull' AND EXISTS (SELECT FROM onefold.returns WHERE connection_id = c.id) AS is_requeueing
            FROM onefold.connections c LEFT JOIN {backoffs.OF_CONNECTION}, LATERAL (
                SELECT json_object_agg(key, cut_off_place) FILTER (WHERE flowing AND c.kind <> 'pull') AS consent,
                       array_agg(key) FILTER (WHERE cutting_off) AS cutting_off
                FROM onefold.subscriptions WHERE connection_id = c.id
            ) s WHERE id = {any_of("ids")}""",
        ids=Json(list(connection_ids)),
    )
    return {row["id"]: row | {"consent": by_subscription_key(row["consent"] or {})} for row in rows}


def claim(tx: Tx, all_limits: Sequence[Limits]) -> tuple[dict[str, list[Claim]], set[str]]:
    """Claims each connection's next first attempts and its due retries. Also returns those that may have more."""
    claims: dict[str, list[Claim]] = defaultdict(list)
    more_waiting: set[str] = set()
    waiting = {row["connection_id"]: row for row in tx.rows(_WAITING, limits=Json(all_limits))} if all_limits else {}
    seqs = {seq for row in waiting.values() for _, seq, _, _ in row["first_attempts"] + row["retries"]}
    # Sizes come first, so that no body is read beyond the limits in bytes.
    events = outbox.read(tx, "octet_length(body) AS size, correlation_id", seqs)
    for limits in all_limits:
        id = limits["connection_id"]
        for is_retry, bytes_left in (False, limits["first_attempt_bytes"]), (True, limits["retry_bytes"]):
            for key, seq, position, attempts in waiting[id]["retries" if is_retry else "first_attempts"]:
                if bytes_left <= 0:
                    more_waiting.add(id)
                    break
                bytes_left -= events[seq]["size"]
                message = delivery_id(key, seq), b"", attempts + 1
                claims[id].append(Claim(*message, key, seq, position, events[seq]["correlation_id"], is_retry))
        if len(claims[id]) >= limits["first_attempts"]:
            more_waiting.add(id)

    claimed = [each for group in claims.values() for each in group]
    bodies = read_bodies(tx, claimed)
    for each in claimed:
        each.body = bodies[each.event_seq]
    return claims, more_waiting


# Each LATERAL takes the first few of one subscription, and the query around it merges a connection's subscriptions.
_WAITING = """
    SELECT connection_id, array_to_json(ARRAY(
        SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(limits.after) start, LATERAL (
            SELECT subscription_key, event_seq, place, attempts FROM onefold.deliveries
            WHERE subscription_key = start.key::bigint AND status = 'pending' AND place > start.value::bigint
            ORDER BY place LIMIT limits.first_attempts
        ) d ORDER BY place LIMIT limits.first_attempts
    )) AS first_attempts, array_to_json(ARRAY(
        SELECT ARRAY[subscription_key, event_seq, place, attempts] FROM json_each_text(limits.after) start, LATERAL (
            SELECT subscription_key, event_seq, place, attempts, next_attempt_at FROM onefold.deliveries
            WHERE subscription_key = start.key::bigint AND next_attempt_at <= %(now)s
            ORDER BY next_attempt_at LIMIT limits.retries
        ) d ORDER BY next_attempt_at LIMIT limits.retries
    )) AS retries
    FROM json_to_recordset(%(limits)s) AS limits (connection_id text, after json, first_attempts int, retries int)
"""


def read_bodies(tx: Tx, claims: Sequence[Claim]) -> dict[int, bytes]:
    """By event, so that an event which goes to many connections is read and held in memory once."""
    events = outbox.read(tx, "body", {claim.event_seq for claim in claims})
    return {seq: event["body"].encode() for seq, event in events.items()}
