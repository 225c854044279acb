"""Sends all that a subscription has missed, or waives it. Neither takes a window: `queue.missed` knows the events.

A catch-up is a replay of the dead and failed deliveries and a backfill of the rest, together and oldest first.
"""

from collections import Counter
from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from pydantic import Field

from onefold.db import Row
from onefold.deliveries.queue import missed, positions
from onefold.deliveries.replay import backfills, replays, windows
from onefold.deliveries.routing import router
from onefold.integrations import flow, store, subscriptions
from onefold.models import Input, Model
from onefold.runtime import Deadline, Tx

ROUTING_SECONDS = 6  # With the steps' own time, this still fits in a request.

_FROM_THE_START = "0"


class Missed(Input):
    """All that the subscription has missed."""

    cursor: str | None = Field(None, pattern="^[0-9]{1,18}$", description="The `next_cursor` of an unfinished answer")


class CatchUp(windows.Progress):
    expired: int = Field(description="The missed changes that were older than the retention, and cannot be sent")


class Waiver(Model):
    count: int = Field(description="The missed changes that this request waived")
    next_cursor: str | None = Field(description="Unless null, more is left: repeat the request with this as `cursor`")


def catch_up(request: Tx, id: str, what: Missed) -> CatchUp:
    progress = _in_steps(request, id, what, _send_next, "subscription.caught_up", "pending")
    return CatchUp(**progress.model_dump(), expired=subscriptions.get_subscription(request, id).missed_expired)


def waive(request: Tx, id: str, what: Missed) -> Waiver:
    progress = _in_steps(request, id, what, _waive_next, "subscription.waived", "waived")
    return Waiver(count=progress.count, next_cursor=progress.next_cursor)


def _in_steps(
    request: Tx, id: str, what: Missed, step: Callable[[Tx, Row, str | None], windows.Step], action: str, counting: str
) -> windows.Progress:
    """Routing comes first, because a missed change is only known once it is routed."""
    with request.another() as tx:
        last_start = flow.flowing_since(tx, store.get(tx, "subscription", id)["key"])
    if not router.route_one_pass(request.runtime, request.workspace_id, Deadline(ROUTING_SECONDS), before=last_start):
        return windows.Progress(count=0, skipped=0, next_cursor=what.cursor or _FROM_THE_START)
    return windows.in_steps(request, id, what.cursor, step, action, counting=counting)


def _send_next(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
    _lock_if_failing(tx, subscription)
    locked = windows.lock_with_consent(tx, subscription["key"])
    _check_flowing(tx, locked)
    events, cursor = _next_missed(tx, locked["key"], cursor)
    made = Counter[str]()
    for has_delivery, run in groupby(events, itemgetter("has_delivery")):
        seqs = [event["event_seq"] for event in run]
        if has_delivery:
            made += Counter(pending=replays.queue_again(tx, locked, seqs, ("dead", "failed")))
        else:
            made += backfills.make_missing(tx, locked["key"], seqs)
    return windows.Step(made, cursor)


def _waive_next(tx: Tx, subscription: Row, cursor: str | None) -> windows.Step:
    _lock_if_failing(tx, subscription)
    key = store.get(tx, "subscription", subscription["id"], "FOR NO KEY UPDATE")["key"]
    events, cursor = _next_missed(tx, key, cursor)
    count = missed.waive_deliveries(tx, key, [event["event_seq"] for event in events if event["has_delivery"]])
    count += missed.forget_changes(tx, key, [event["event_seq"] for event in events if not event["has_delivery"]])
    count += missed.waive_expired(tx, key)
    return windows.Step(+Counter(waived=count), cursor)


def _lock_if_failing(tx: Tx, subscription: Row) -> None:
    """Failing a delivery may give another subscription's its turn, so then nobody else may change the queue."""
    if _is_failing(tx, subscription["key"]):
        positions.lock_queues(tx, flow.lock_subscriptions(tx, "connection_id", subscription["connection_id"]))


def _is_failing(tx: Tx, key: int) -> bool:
    return bool(tx.value("SELECT cutting_off FROM onefold.subscriptions WHERE key = %(key)s", key=key))


def _next_missed(tx: Tx, key: int, cursor: str | None) -> tuple[list[Row], str | None]:
    """The next missed events, and the cursor that follows them. The caller has locked the subscription.

    After a withdrawal, a worker may not have failed all the waiting deliveries yet. Then that is finished first.
    """
    if _is_failing(tx, key) and not positions.fail_revoked(tx, key):
        return [], cursor or _FROM_THE_START
    events = missed.next_events(tx, key, int(cursor or _FROM_THE_START), windows.ROWS_AT_ONCE)
    return events, str(events[-1]["event_seq"]) if len(events) == windows.ROWS_AT_ONCE else None


def _check_flowing(tx: Tx, subscription: Row) -> None:
    """A stopped subscription would only queue the deliveries. They would leave attention, and still not be sent."""
    subscriptions.check_enabled(store.get(tx, "installation", subscription["installation_id"]))
    if subscription["status"] != "active":
        message = f"{subscription['id']} is {subscription['status']}. Resume it first"
        raise store.conflict("status", message, "not_active")
