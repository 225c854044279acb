"""Finds deliveries and their attempts. A delivery has no workspace column, so its subscription's is checked."""

from typing import Annotated

from pydantic import Field

from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.db.queries import columns_of
from onefold.deliveries import visibility
from onefold.deliveries.models import Attempt, Delivery, DeliveryWithEvent, Status, delivery_id, read_delivery_id
from onefold.deliveries.queue import grants, narrowing
from onefold.deliveries.queue.missed import CONNECTED, NOT_WAIVED
from onefold.errors import found
from onefold.integrations import store
from onefold.jsontext import from_json
from onefold.models import Id, RecordId
from onefold.paging import Page, PageQuery, page
from onefold.runtime import Tx

_LAST = 2**63 - 1
_COLUMNS = """d.subscription_key, d.event_seq, d.place, d.status, d.attempts, d.next_attempt_at, d.response_status,
              d.error, d.grant_seq, d.created_at, d.updated_at"""
_JOINED_COLUMNS = "s.id AS subscription_id, s.connection_id, s.event_type, e.id AS event_id, e.record_id"
_FILTER_COLUMNS: dict[store.Noun, str] = {
    "subscription": "id",
    "connection": "connection_id",
    "installation": "installation_id",
}


class DeliveryQuery(PageQuery):
    subscription_id: Id | None = None
    connection_id: Id | None = None
    installation_id: Id | None = None
    record_id: RecordId | None = None
    status: Status | None = None


class AttemptQuery(PageQuery):
    cursor: Annotated[str, Field(pattern="^[0-9]{1,9}$")] | None = None


def get_delivery(tx: Tx, id: str) -> DeliveryWithEvent:
    row = find(tx, id)
    (body,) = narrowing.read_bodies(tx, [(row["subscription_key"], row["event_seq"], row["grant_seq"])])
    return DeliveryWithEvent.model_validate(_with_skip_reason(row) | {"id": id, "event": from_json(body)})


def find(tx: Tx, id: str) -> Row:
    key, seq = read_delivery_id(id)
    row = tx.row(
        f"""SELECT {_COLUMNS}, {_JOINED_COLUMNS}
            FROM onefold.deliveries d, onefold.subscriptions s, onefold.events e
            WHERE (d.subscription_key, d.event_seq) = (%(key)s, %(seq)s) AND s.key = %(key)s AND e.seq = %(seq)s
              AND {without_index(f"{in_workspace('s')} AND {visibility.of_subscription(tx)}")}
              AND {visibility.of_delivery(tx)}""",
        key=key,
        seq=seq,
    )
    return found(row, "delivery", id)


def list_deliveries(tx: Tx, query: DeliveryQuery, *, missed_only: bool = False) -> Page[Delivery]:
    """Newest event first. Pending deliveries are listed by position instead, from the end of the queue."""
    order = "place" if query.status == "pending" and not query.record_id else "event_seq"
    before, before_key = _read_cursor(query)
    shown = visibility.of_delivery(tx)
    # A second condition on the status would keep Postgres from reading the index in order.
    shown += f" AND {NOT_WAIVED}" if missed_only else ""
    shown += f" AND d.status = '{query.status}'" if query.status else ""
    rows = tx.rows(
        f"""SELECT {_COLUMNS}, {_JOINED_COLUMNS}
            FROM ({_of_record(shown) if query.record_id else _newest(order, shown)}) d
            -- With old statistics, a plain join can read every subscription up to this key.
            CROSS JOIN LATERAL (
                SELECT id, connection_id, event_type FROM onefold.subscriptions WHERE key = d.subscription_key LIMIT 1
            ) s
            JOIN onefold.events e ON e.seq = d.event_seq
            ORDER BY d.{order} DESC, d.subscription_key DESC""",
        keys=_subscription_keys(tx, query, missed_only),
        record_id=query.record_id,
        before=before,
        before_key=before_key,
        limit=query.limit + 1,
    )
    return page(rows, query, _delivery, key=lambda row: f"{row[order]}-{row['subscription_key']:016x}")


def count_waiting(tx: Tx, subscription_id: str, limit: int) -> int:
    """A subscription's pending and retrying deliveries. Counting stops at the limit."""
    statuses: tuple[Status, ...] = ("pending", "retrying")
    queries = (DeliveryQuery(subscription_id=subscription_id, status=status, limit=limit) for status in statuses)
    return min(limit, sum(len(list_deliveries(tx, query).data) for query in queries))


def list_attempts(tx: Tx, id: str, query: AttemptQuery) -> Page[Attempt]:
    """Oldest first, through every retry and replay."""
    delivery = find(tx, id)
    rows = tx.rows(
        f"""SELECT {columns_of(Attempt)}, row_number() OVER (ORDER BY place, number) AS id
           FROM onefold.delivery_attempts
           WHERE (subscription_key, event_seq) = (%(key)s, %(seq)s) ORDER BY id OFFSET %(skip)s LIMIT %(limit)s""",
        key=delivery["subscription_key"],
        seq=delivery["event_seq"],
        skip=int(query.cursor or 0),
        limit=query.limit + 1,
    )
    if tx.installation_id and _was_narrowed(tx, delivery):
        rows = [row | {"response": ""} for row in rows]  # An answer may echo a field that has since been withdrawn.
    return page(rows, query, Attempt.model_validate)


def _was_narrowed(tx: Tx, delivery: Row) -> bool:
    histories = grants.histories(tx, [delivery["subscription_key"]])
    return any(each.was_narrowed_since(delivery["grant_seq"]) for each in histories.values())


def _delivery(row: Row) -> Delivery:
    id = delivery_id(row["subscription_key"], row["event_seq"])
    return Delivery.model_validate(_with_skip_reason(row) | {"id": id})


def _with_skip_reason(row: Row) -> Row:
    """The reason shares the `error` column, but a skip is no error, and a program that watches for those gets none."""
    is_skipped = row["status"] == "skipped_filter"
    return row | ({"skip_reason": row["error"], "error": None} if is_skipped else {"skip_reason": None})


def _subscription_keys(tx: Tx, query: DeliveryQuery, missed_only: bool) -> list[int]:
    """The subscriptions that the query asks about. Removed ones are among them, because their deliveries stay."""
    conditions = visibility.of_subscription(tx) + (f" AND {CONNECTED}" if missed_only else "")
    for noun, column in _FILTER_COLUMNS.items():
        if id := getattr(query, f"{noun}_id"):
            if tx.installation_id:
                store.get(tx, noun, id)
            tx.find(f"{noun}s", "id", noun, id)
            conditions += f" AND {column} = %({noun}_id)s"
    return tx.column(
        f"SELECT key FROM onefold.subscriptions s WHERE {in_workspace()} AND {conditions}",
        **query.model_dump(include={"subscription_id", "connection_id", "installation_id"}),
    )


def _newest(order: str, shown: str) -> str:
    """Merges the subscriptions' own lists. Only those whose newest delivery could be on the page are read further."""
    from_cursor = f"""FROM onefold.deliveries d
        WHERE subscription_key = key AND {order} < %(before)s::bigint + (key < %(before_key)s)::int
        AND {shown} ORDER BY {order} DESC"""
    return f"""SELECT {_COLUMNS} FROM (
                   SELECT key FROM unnest(%(keys)s::bigint[]) key, LATERAL (SELECT {order} {from_cursor} LIMIT 1) newest
                   ORDER BY {order} DESC, key DESC LIMIT %(limit)s
               ) s, LATERAL (SELECT {_COLUMNS} {from_cursor} LIMIT %(limit)s) d
               ORDER BY {order} DESC, key DESC LIMIT %(limit)s"""


def _of_record(shown: str) -> str:
    return f"""SELECT {_COLUMNS} FROM onefold.events e
               JOIN onefold.subscriptions s ON s.key = ANY(%(keys)s::bigint[]) AND s.event_type = e.type
               JOIN onefold.deliveries d ON (d.subscription_key, d.event_seq) = (s.key, e.seq)
               WHERE e.record_id = %(record_id)s AND (e.seq, s.key) < (%(before)s, %(before_key)s)
               AND {shown} ORDER BY e.seq DESC, s.key DESC LIMIT %(limit)s"""


def _read_cursor(query: PageQuery) -> tuple[int, int]:
    if not (cursor := query.checked_cursor("[0-9]{1,18}-[0-7][0-9a-f]{15}")):
        return _LAST, 0
    number, key = cursor.split("-")
    return int(number), int(key, 16)
