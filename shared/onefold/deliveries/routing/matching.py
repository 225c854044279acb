"""Finds the subscriptions that each event of a batch is for: those that were flowing when it committed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries.batch_logs import log_batch
from onefold.deliveries.queue import missed, turns
from onefold.deliveries.routing.fanout import SubscribedEvent, Subscriber, make_deliveries
from onefold.events import commit_order
from onefold.publishing import invalid_events
from onefold.runtime import Tx

DELIVERIES_AT_ONCE = 3000  # Sending can start on these while the next are being made.


def route_events(tx: Tx, events: Sequence[Row]) -> Sequence[Row]:
    """Routes as many of the events as make one batch of deliveries, and returns those.

    The caller holds the routing lock of their workspaces.
    """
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
    return events[: len(routed)]


def _commit_seqs(tx: Tx, events: Sequence[Row]) -> list[int]:
    """Where among the subscriptions' starts, stops and filter edits each event committed."""
    doubtful = {event["seq"]: event["workspace_id"] for event in events if event["may_be_late"]}
    late = commit_order.late_among(tx, doubtful) if doubtful else {}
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
