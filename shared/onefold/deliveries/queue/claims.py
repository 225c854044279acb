"""Claims: the deliveries that a worker has read into memory to send. Its lease covers them, so nothing is written."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from psycopg.types.json import Json
from typing_extensions import TypedDict

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.models import Message, delivery_id
from onefold.deliveries.queue import backoffs, narrowing, turns
from onefold.deliveries.queue.leases import by_subscription_key
from onefold.events import outbox
from onefold.runtime import Tx

BLOCKED_AT_ONCE = 2000


@dataclass(slots=True)
class Claim(Message):
    subscription_key: int
    event_seq: int
    position: int
    correlation_id: str
    is_retry: bool  # It came due by its timer, as a first attempt does too after waiting for its turn.
    grant_seq: int | None = None
    last_status: int | None = None  # The HTTP status of the attempt before.
    was_erased: bool = False  # The body lost values after it was claimed, so an answer may echo them.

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
                   rate_limit, ordered, batch_size, sealed_secret, sealed_previous_secrets,
                   s.consent, s.cutting_off,
                   b.since AS backoff_since, b.until AS backoff_until, b.waits AS backoff_waits,
                   (SELECT sealed FROM onefold.connection_headers WHERE connection_id = c.id) AS sealed_headers,
                   (SELECT count FROM onefold.reread_counts WHERE workspace_id = c.workspace_id) AS rereads,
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


@dataclass
class Claimed:
    """What was claimed for one connection."""

    claims: list[Claim] = field(default_factory=list)
    read_through: dict[int, int] = field(default_factory=dict)  # By key, the last position that was claimed or blocked.
    more_waiting: bool = False


class _Waiting(NamedTuple):
    """A row of `_WAITING`, which sends it as a bare array because that is the quickest to read."""

    subscription_key: int
    event_seq: int
    position: int
    attempts: int
    grant_seq: int | None
    last_status: int | None
    is_blocked: int


class _Front(NamedTuple):
    """The front of one connection's queue."""

    first_attempts: list[_Waiting]
    retries: list[_Waiting]


def claim(tx: Tx, all_limits: Sequence[Limits]) -> dict[str, Claimed]:
    """Claims each connection's next first attempts and its due retries."""
    fronts = _read_fronts(tx, all_limits)
    # Where most were blocked, one busy subject may fill the front of the queue. The others must not wait behind it.
    crowded = [each for each in all_limits if _is_mostly_blocked(fronts[each["connection_id"]].first_attempts)]
    fronts |= _read_fronts(
        tx, [each | {"first_attempts": each["first_attempts"] + BLOCKED_AT_ONCE} for each in crowded]
    )

    waiting = (each for front in fronts.values() for each in front.first_attempts + front.retries)
    # Sizes come first, so that no body is read beyond the limits in bytes.
    events = outbox.read(
        tx, "octet_length(body) AS size, correlation_id", {each.event_seq for each in waiting if not each.is_blocked}
    )
    claimed: dict[str, Claimed] = defaultdict(Claimed)
    for limits in all_limits:
        claimed[limits["connection_id"]] = _within_limits(fronts[limits["connection_id"]], limits, events)

    claims = [each for group in claimed.values() for each in group.claims]
    for each, body in zip(claims, read_bodies(tx, claims), strict=True):
        each.body = body
    return claimed


def _read_fronts(tx: Tx, all_limits: Sequence[Limits]) -> dict[str, _Front]:
    return {
        row["connection_id"]: _Front(*(list(map(_Waiting._make, row[name])) for name in _Front._fields))
        for row in (tx.rows(_WAITING, limits=Json(all_limits)) if all_limits else ())
    }


def _is_mostly_blocked(waiting: Sequence[_Waiting]) -> bool:
    return 2 * sum(each.is_blocked for each in waiting) > len(waiting)


def _within_limits(front: _Front, limits: Limits, events: dict[int, Row]) -> Claimed:
    claimed = Claimed(more_waiting=len(front.first_attempts) >= limits["first_attempts"])
    for is_retry, waiting, room, bytes_left in (
        (False, front.first_attempts, limits["first_attempts"], limits["first_attempt_bytes"]),
        (True, front.retries, limits["retries"], limits["retry_bytes"]),
    ):
        for key, seq, position, attempts, grant_seq, last_status, is_blocked in waiting:
            if not is_blocked:
                if bytes_left <= 0 or not room:
                    claimed.more_waiting = True
                    break
                event = events[seq]
                room, bytes_left = room - 1, bytes_left - event["size"]
                message = delivery_id(key, seq), b"", attempts + 1
                claimed.claims.append(
                    Claim(*message, key, seq, position, event["correlation_id"], is_retry, grant_seq, last_status)
                )
            if not is_retry:
                claimed.read_through[key] = position
    return claimed


_COLUMNS = "subscription_key, event_seq, place, attempts, grant_seq, response_status"

# Each LATERAL takes the first few of one subscription, and the query around it merges a connection's subscriptions.
# A delivery with a timer is never blocked. IS TRUE keeps Postgres from choosing an index for that condition.
_WAITING = f"""
    SELECT connection_id, array_to_json(ARRAY(
        SELECT ARRAY[{_COLUMNS}, {turns.IS_BLOCKED}::int] FROM (
            SELECT {_COLUMNS}, subject_key, turn FROM json_each_text(limits.after) start, LATERAL (
                SELECT {_COLUMNS}, subject_key, turn FROM onefold.deliveries
                WHERE subscription_key = start.key::bigint AND status = 'pending' AND place > start.value::bigint
                  AND (next_attempt_at IS NULL) IS TRUE
                ORDER BY place LIMIT limits.first_attempts
            ) d ORDER BY place LIMIT limits.first_attempts
        ) d ORDER BY place
    )) AS first_attempts, array_to_json(ARRAY(
        SELECT ARRAY[{_COLUMNS}, 0] FROM json_each_text(limits.after) start, LATERAL (
            SELECT {_COLUMNS}, next_attempt_at FROM onefold.deliveries
            WHERE subscription_key = start.key::bigint AND next_attempt_at <= %(now)s
            ORDER BY next_attempt_at LIMIT limits.retries
        ) d ORDER BY next_attempt_at LIMIT limits.retries
    )) AS retries
    FROM json_to_recordset(%(limits)s) AS limits (connection_id text, after json, first_attempts int, retries int)
"""


def read_bodies(tx: Tx, claims: Sequence[Claim]) -> list[bytes]:
    return narrowing.read_bodies(tx, [(claim.subscription_key, claim.event_seq, claim.grant_seq) for claim in claims])
