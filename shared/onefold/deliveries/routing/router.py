"""The routing worker: takes events from the outbox, and finds the subscriptions that each one is for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

import psycopg
from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.batch_logs import log_batch
from onefold.deliveries.queue import missed, turns
from onefold.deliveries.routing.fanout import SubscribedEvent, Subscriber, make_deliveries
from onefold.events import commit_order
from onefold.integrations import flow
from onefold.integrations.filters import past_filters
from onefold.logs import log_fault
from onefold.publishing import invalid_events
from onefold.runtime import Deadline, Runtime, Tx

EVENTS_AT_ONCE = 1000
DELIVERIES_AT_ONCE = 3000  # Sending can start on these while the next are being made.
MARGIN_SECONDS = 2.0


def route(runtime: Runtime, deadline: Deadline) -> datetime | None:
    """Routes the outbox's events until none is left, and returns None. If time runs out first, it returns now.

    Each pass goes in order of number, up to the newest event that had committed when the pass began. It never turns
    back, so it does not reread the rows that it has deleted. An event with a lower number that commits meanwhile waits
    for the next pass. A later change to the same record cannot overtake it, being numbered beyond this pass's end.
    """
    while last := _newest_unrouted(runtime):
        if not _route_up_to(runtime, deadline, last):
            return runtime.clock()
    with runtime.transaction(autocommit=True) as tx:
        past_filters.purge(tx)
    return None


def route_one_pass(runtime: Runtime, deadline: Deadline, before: int | None) -> bool:
    """Routes the events that have committed, or those of them numbered before `before`. False if time runs out."""
    newest = _newest_unrouted(runtime) or 0
    return _route_up_to(runtime, deadline, min(newest, before or newest))


def _route_up_to(runtime: Runtime, deadline: Deadline, last: int) -> bool:
    after = 0
    while after < last:
        if deadline.remaining() < MARGIN_SECONDS:
            return False
        after = _route_next_batch(runtime, after, last, EVENTS_AT_ONCE)
    return True


def _newest_unrouted(runtime: Runtime) -> int | None:
    """With max(), Postgres would read the whole outbox if it was empty when last vacuumed."""
    with runtime.transaction(autocommit=True) as tx:
        newest: int | None = tx.value("SELECT seq FROM onefold.outbox ORDER BY seq DESC LIMIT 1")
        return newest


def _route_next_batch(runtime: Runtime, after: int, last: int, limit: int) -> int:
    """Routes one batch and returns how far it came. A batch that fails is halved until the bad event is alone."""
    events: list[Row] = []
    try:
        with runtime.transaction() as tx:
            flow.lock_routing(tx, shared=False)  # Two routers could queue one record's versions out of order.
            events = _unrouted(tx, after, last, limit)
            return _route(tx, events) if events else last
    except Exception as error:
        if not events or isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
            raise  # The database is at fault, not an event.
        if len(events) > 1:
            return _route_next_batch(runtime, after, last, len(events) // 2)
        _set_aside(runtime, events[0], error)
        return int(events[0]["seq"])


def _unrouted(tx: Tx, after: int, last: int, limit: int) -> list[Row]:
    return tx.rows(
        f"""SELECT seq, workspace_id, type, own, correlation_id, {commit_order.MAY_BE_LATE} AS may_be_late
            FROM onefold.outbox LEFT JOIN onefold.events USING (seq)
            WHERE seq > %(after)s AND seq <= %(last)s ORDER BY seq LIMIT %(limit)s""",
        after=after,
        last=last,
        limit=limit,
    )


def _route(tx: Tx, events: Sequence[Row]) -> int:
    """Routes as many of the events as make one batch of deliveries, and returns the number of the last."""
    commit_seqs = _commit_seqs(tx, events)
    subscriptions = _subscriptions(tx, events, min(commit_seqs), max(commit_seqs))
    subscribers, stops = _subscribers(subscriptions), _stops(subscriptions)
    subscribed: list[SubscribedEvent] = []
    missing: list[tuple[int, int]] = []
    routed: list[int] = []
    for event, commit_seq in zip(events, commit_seqs, strict=True):
        candidates = subscribers[event["workspace_id"], event["type"]]
        subscribed += [(subscriber, event["seq"]) for subscriber, span in candidates if commit_seq in span]
        if stopped := stops.get((event["workspace_id"], event["type"])):
            missing += [(key, event["seq"]) for key, span in stopped if commit_seq in span]
        routed.append(event["seq"])
        if len(subscribed) + len(missing) >= DELIVERIES_AT_ONCE:
            break
    if invalid := invalid_events.set_aside(tx, [event["seq"] for event in events[: len(routed)] if event["own"]]):
        subscribed = [(subscriber, seq) for subscriber, seq in subscribed if seq not in invalid]
        missing = [(key, seq) for key, seq in missing if seq not in invalid]
    missed.note_changes(tx, missing)
    made = make_deliveries(tx, subscribed, dict(zip(routed, commit_seqs, strict=False)))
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


def _subscriptions(tx: Tx, events: Sequence[Row], first: int, last: int) -> list[Row]:
    """Those to the events' types, with the spans between these commit numbers in which each was `live` or `stopped`."""
    return tx.rows(
        f"""SELECT key, workspace_id, event_type, connection_id, filter, cut_off_seq, cut_off_reason,
                  ({turns.is_ordered_sql("s.connection_id")}) AS is_ordered,
                  live * %(span)s::int8multirange AS live,
                  CASE WHEN NOT live @> %(span)s::int8multirange AND {missed.CONNECTED}
                       THEN %(span)s::int8multirange - live - int8multirange(int8range(NULL, lower(live)))
                  END AS stopped,
                  (SELECT json_agg(json_build_array(f.until_seq, f.filter) ORDER BY f.until_seq)
                   FROM onefold.past_filters f WHERE f.subscription_key = s.key AND f.until_seq > %(first)s
                  ) AS past_filters
           FROM onefold.subscriptions s
           WHERE workspace_id = ANY(%(workspaces)s) AND event_type = ANY(%(types)s)
             AND (live && %(span)s::int8multirange OR removed_at IS NULL)""",
        workspaces=list({event["workspace_id"] for event in events}),
        types=list({event["type"] for event in events}),
        first=first,
        span=f"{{[{first},{last}]}}",
    )


def _subscribers(subscriptions: Sequence[Row]) -> dict[tuple[str, str], list[tuple[Subscriber, range]]]:
    """By workspace and event type, the subscribers, each with the span that it covers."""
    subscribers: dict[tuple[str, str], list[tuple[Subscriber, range]]] = defaultdict(list)
    for row in subscriptions:
        subscribers[row["workspace_id"], row["event_type"]] += _split_at_filter_edits(row)
    return subscribers


def _stops(subscriptions: Sequence[Row]) -> dict[tuple[str, str], list[tuple[int, range]]]:
    """By workspace and event type, the spans in which a subscription missed changes, each with its key."""
    stops: dict[tuple[str, str], list[tuple[int, range]]] = defaultdict(list)
    for row in subscriptions:
        for span in row["stopped"] or ():
            stops[row["workspace_id"], row["event_type"]].append((row["key"], range(span.lower, span.upper)))
    return stops


def _split_at_filter_edits(row: Row) -> Iterator[tuple[Subscriber, range]]:
    """Splits the spans in which a subscription was flowing, so that one filter holds throughout each part."""
    past = dict(row["past_filters"] or ())
    for span in row["live"]:
        edits = [until for until in past if span.lower < until < span.upper]
        for start, end in pairwise([span.lower, *edits, span.upper]):
            filter = next((past[until] for until in past if start < until), row["filter"])
            # Revoking consent also stops the subscription, so a span is wholly before or wholly after that.
            reason = row["cut_off_reason"] if start < row["cut_off_seq"] else None
            yield Subscriber(row["key"], row["connection_id"], filter, row["is_ordered"], reason), range(start, end)


def _set_aside(runtime: Runtime, event: Row, error: Exception) -> None:
    """Moves an event out of the outbox, so that it blocks no other, until an operator has it routed again."""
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
