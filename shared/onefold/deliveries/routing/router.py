"""The routing worker: takes events from the outbox, and offers each to the subscriptions that were live for it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

import psycopg
from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.batch_logs import log_batch
from onefold.deliveries.routing.fanout import Offer, Terms, make_deliveries
from onefold.events import commit_order
from onefold.integrations import flow
from onefold.integrations.filters import past_filters
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime, Tx

EVENTS_AT_ONCE = 1000
DELIVERIES_AT_ONCE = 3000  # Sending can start on these while the next are being made.
MARGIN_SECONDS = 2.0


def route(runtime: Runtime, deadline: Deadline) -> datetime | None:
    """Works in passes, each up to the newest event that had committed when it began.

    A pass only moves forward, so it never rereads the dead rows behind it. An event that commits late, behind the
    pass, waits for the next one; so does any later change to its record, which is numbered beyond this pass's end.
    """
    while last := _newest_unrouted(runtime):
        after = 0
        while after < last:
            if deadline.remaining() < MARGIN_SECONDS:
                return runtime.clock()
            after = _route_next(runtime, after, last, EVENTS_AT_ONCE)
    with runtime.transaction(autocommit=True) as tx:
        past_filters.purge(tx)
    return None


def _newest_unrouted(runtime: Runtime) -> int | None:
    with runtime.transaction(autocommit=True) as tx:
        newest: int | None = tx.value("SELECT max(seq) FROM onefold.outbox")
        return newest


def _route_next(runtime: Runtime, after: int, last: int, limit: int) -> int:
    """Routes one batch and returns how far it came. A batch that fails is halved until the event to blame is alone."""
    events: list[Row] = []
    try:
        with runtime.transaction() as tx:
            flow.lock_routing(tx, shared=False)  # Two routers could put one record's versions in line out of order.
            events = _unrouted(tx, after, last, limit)
            return _route(tx, events) if events else last
    except Exception as error:
        if not events or isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            raise  # The database is at fault, not an event.
        if len(events) > 1:
            return _route_next(runtime, after, last, len(events) // 2)
        _set_aside(runtime, events[0], error)
        return int(events[0]["seq"])


def _unrouted(tx: Tx, after: int, last: int, limit: int) -> list[Row]:
    return tx.rows(
        f"""SELECT o.seq, e.workspace_id, e.type, e.correlation_id, {commit_order.may_be_late("e")} AS may_be_late
           FROM onefold.outbox o LEFT JOIN LATERAL (
               SELECT seq, workspace_id, type, occurred_at, correlation_id FROM onefold.events WHERE seq = o.seq LIMIT 1
           ) e ON true
           WHERE o.seq > %(after)s AND o.seq <= %(last)s ORDER BY o.seq LIMIT %(limit)s""",
        after=after,
        last=last,
        limit=limit,
    )


def _route(tx: Tx, events: Sequence[Row]) -> int:
    commit_seqs = _commit_seqs(tx, events)
    subscribers = _subscribers(tx, events, min(commit_seqs), max(commit_seqs))
    offers: list[Offer] = []
    routed: list[int] = []
    for event, commit_seq in zip(events, commit_seqs, strict=True):
        seq = event["seq"]
        candidates = subscribers.get((event["workspace_id"], event["type"]), ())
        offers += [(terms, seq) for terms, span in candidates if commit_seq in span]
        routed.append(seq)
        if len(offers) >= DELIVERIES_AT_ONCE:
            break
    made = make_deliveries(tx, offers)
    tx.run(f"DELETE FROM onefold.outbox WHERE seq = {any_of('seqs', 'bigint')}", seqs=Json(routed))
    if made:
        correlation_ids = [event["correlation_id"] for event in events[: len(routed)]]
        tx.after_commit(lambda: log_batch("Routed events", made, correlation_ids))
    return routed[-1]


def _commit_seqs(tx: Tx, events: Sequence[Row]) -> list[int]:
    """Where among the subscriptions' starts, stops and filter edits each event committed."""
    doubtful = [event["seq"] for event in events if event["may_be_late"]]
    late = commit_order.late_among(tx, doubtful[0], doubtful[-1]) if doubtful else {}
    seqs: list[int] = [event["seq"] for event in events]
    return [late.get(seq, seq) for seq in seqs]


def _subscribers(
    tx: Tx, events: Sequence[Row], first: int, last: int
) -> dict[tuple[str, str], list[tuple[Terms, range]]]:
    """By these events' workspace and type, the terms of the subscriptions that were live from `first` to `last`."""
    topics = {(event["workspace_id"], event["type"]) for event in events}
    rows = tx.rows(
        """SELECT key, workspace_id, event_type, connection_id, filter, cut_off_seq, live, (
               SELECT json_agg(json_build_array(f.until_seq, f.filter) ORDER BY f.until_seq)
               FROM onefold.past_filters f WHERE f.subscription_key = s.key AND f.until_seq > %(first)s
           ) AS past_filters
           FROM json_array_elements(%(topics)s) topic, LATERAL (
               SELECT key, workspace_id, event_type, connection_id, filter, cut_off_seq,
                      live * %(span)s::int8multirange AS live
               FROM onefold.subscriptions
               WHERE workspace_id = topic ->> 0 AND event_type = topic ->> 1 AND live && %(span)s::int8multirange
               OFFSET 0
           ) s""",
        topics=Json(list(topics)),
        first=first,
        span=f"{{[{first},{last}]}}",
    )
    subscribers: dict[tuple[str, str], list[tuple[Terms, range]]] = defaultdict(list)
    for row in rows:
        subscribers[row["workspace_id"], row["event_type"]] += _terms_over_time(row)
    return subscribers


def _terms_over_time(subscription: Row) -> Iterator[tuple[Terms, range]]:
    """Splits the spans in which it was live wherever its filter was edited, and gives the terms of each part."""
    past = dict(subscription["past_filters"] or ())
    key, connection_id, event_type = (subscription[name] for name in ("key", "connection_id", "event_type"))
    for span in subscription["live"]:
        edits = [until for until in past if span.lower < until < span.upper]
        for start, end in pairwise([span.lower, *edits, span.upper]):
            filter = next((past[until] for until in past if start < until), subscription["filter"])
            cut_off = start < subscription["cut_off_seq"]  # A cut-off is also a stop, so none falls inside a span.
            yield Terms(key, connection_id, event_type, filter, cut_off), range(start, end)


def _set_aside(runtime: Runtime, event: Row, error: Exception) -> None:
    log_fault("An event could not be routed", error, event_seq=event["seq"], correlation_id=event["correlation_id"])
    with runtime.transaction(event["workspace_id"]) as tx:
        tx.run(
            """WITH taken AS (DELETE FROM onefold.outbox WHERE seq = %(seq)s RETURNING seq)
               INSERT INTO onefold.unroutable_events (seq, workspace_id, error, created_at)
               SELECT seq, %(workspace)s, %(error)s, %(now)s FROM taken
               ON CONFLICT DO NOTHING""",
            seq=event["seq"],
            error=type(error).__name__,
        )
