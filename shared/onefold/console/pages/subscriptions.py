"""Subscriptions: pausing and resuming, catch-ups, and replays and backfills with their estimates."""

from datetime import timedelta
from typing import Any

from onefold.console.display import event_fields
from onefold.console.display.formats import count
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries import reads
from onefold.deliveries.models import Delivery, Status
from onefold.deliveries.queue import missed
from onefold.deliveries.replay import backfills, catch_ups, estimates, replays
from onefold.deliveries.replay.windows import MAX_WINDOW, Progress
from onefold.event_types import catalog
from onefold.integrations import connections, subscriptions
from onefold.integrations.subscriptions import SubscriptionEdit
from onefold.models import parse
from onefold.workspaces.keys import ADMINS, INTEGRATIONS, OPERATORS, READERS

RECENT_SHOWN = 10

routes = CONSOLE.section("integrations")


@routes.get("/subscriptions/<id>", READERS | INTEGRATIONS)
def show_subscription(request: Request, id: str) -> View:
    subscription = subscriptions.get_subscription(request.tx, id)
    type = subscription.event_type
    return View(
        "integrations/subscription.html",
        subscription=subscription,
        is_of_records=catalog.kind_of(request.tx, type) is not None,
        has_fields=type in catalog.descriptions(request.tx) and not event_fields.why_unreadable(request.tx, type),
        deliveries=reads.list_deliveries(request.tx, reads.DeliveryQuery(subscription_id=id, limit=RECENT_SHOWN)),
        connection=connections.get_connection(request.tx, subscription.connection_id),
        last_dead=_latest(request, id, "dead"),
        last_retrying=_latest(request, id, "retrying") if subscription.retrying else [],
        a_day_ago=request.tx.now - timedelta(days=1),
        # An outage may have lasted days. The hour leaves time to fill in the form before the window is too long.
        earliest=request.tx.now - MAX_WINDOW + timedelta(hours=1),
        repeatable=replays.REPEATABLE,
        max_counted=missed.MAX_COUNTED,
    )


@routes.post("/subscriptions/<id>/status", ADMINS)
def set_subscription_status(request: Request, id: str) -> Redirect:
    status, subscription = request.form["status"], subscriptions.get_subscription(request.tx, id)
    if subscription.status != status:  # Another tab may have done just this.
        edit = parse(SubscriptionEdit, {"status": status, "version": request.form.whole_number("version")})
        subscription = subscriptions.edit_subscription(request.tx, id, edit)
    resumed = "Resumed. A catch-up sends what it missed." if subscription.missed else "Resumed."
    return Redirect(url("show_subscription", id), resumed if status == "active" else "Paused.")


@routes.post("/subscriptions/<id>/remove", ADMINS)
def remove_subscription(request: Request, id: str) -> Redirect:
    connection_id = subscriptions.get_subscription(request.tx, id).connection_id
    subscriptions.remove_subscription(request.tx, id)
    return Redirect(url("show_connection", connection_id), "The subscription was removed.")


@routes.get("/subscriptions/<id>/replay", OPERATORS | INTEGRATIONS)
def count_replay(request: Request, id: str) -> View:
    window = _replay(request, request.query)
    estimate = estimates.of_replay(request.tx, id, window)
    return _confirm(request, id, "replay", window, estimate)


@routes.post("/subscriptions/<id>/replay", OPERATORS | INTEGRATIONS)
def replay(request: Request, id: str) -> Reply:
    window = _replay(request, request.form)
    return _continue_or_finish(request, id, "replay", window, replays.replay(request.tx, id, window))


@routes.get("/subscriptions/<id>/backfill", ADMINS)
def count_backfill(request: Request, id: str) -> View:
    window = _backfill(request, request.query)
    estimate = estimates.of_backfill(request.tx, id, window)
    return _confirm(request, id, "backfill", window, estimate)


@routes.post("/subscriptions/<id>/backfill", ADMINS)
def backfill(request: Request, id: str) -> Reply:
    window = _backfill(request, request.form)
    return _continue_or_finish(request, id, "backfill", window, backfills.backfill(request.tx, id, window))


@routes.post("/subscriptions/<id>/catch-up", ADMINS)
def catch_up(request: Request, id: str) -> Reply:
    progress = catch_ups.catch_up(request.tx, id, request.form.parse(catch_ups.Missed))
    return _continue_or_finish(request, id, "catch_up", None, progress)


@routes.post("/subscriptions/<id>/waive", ADMINS)
def waive(request: Request, id: str) -> Reply:
    now_missed = subscriptions.get_subscription(request.tx, id).missed
    if request.form["seen"] and now_missed not in (0, request.form.whole_number("seen")):
        return Redirect(url("show_subscription", id), "What it missed has changed, so nothing was waived. Look again.")
    waiver = catch_ups.waive(request.tx, id, request.form.parse(catch_ups.Missed))
    return _continue_or_finish(request, id, "waive", None, waiver)


def _latest(request: Request, id: str, status: Status) -> list[Delivery]:
    return reads.list_deliveries(request.tx, reads.DeliveryQuery(subscription_id=id, status=status, limit=1)).data


def _confirm(request: Request, id: str, verb: str, window: object, estimate: estimates.Estimate) -> View:
    subscription = subscriptions.get_subscription(request.tx, id)
    return View("deliveries/resend.html", id=id, verb=verb, window=window, estimate=estimate, subscription=subscription)


def _replay(request: Request, fields: Fields) -> replays.Replay:
    statuses = fields.ticked("statuses", "there is nothing to send")
    return parse(replays.Replay, _window(request, fields) | {"statuses": statuses})


def _backfill(request: Request, fields: Fields) -> backfills.Backfill:
    snapshot = {"snapshot": True, **fields.filled(["cursor"])}
    skipped = {"include_skipped": bool(fields["include_skipped"])}
    return parse(backfills.Backfill, snapshot if fields["snapshot"] else _window(request, fields) | skipped)


def _window(request: Request, fields: Fields) -> dict[str, Any]:
    """The form's times are in UTC. A blank end becomes the time of the estimate, so no more is sent than was shown."""
    times = {name: f"{text}Z" for name, text in fields.filled(["since", "until"]).items()}
    return {"until": request.tx.now, **times, **fields.filled(["cursor"])}


def _continue_or_finish(
    request: Request, id: str, verb: str, window: object, progress: Progress | catch_ups.Waiver
) -> Reply:
    """A large window takes several requests. Each answers with a form that asks for the next."""
    sent = progress.count + (request.form.whole_number("sent") if request.form["sent"] else 0)
    if cursor := progress.next_cursor:
        return View("deliveries/resend.html", id=id, verb=verb, window=window, estimate=None, sent=sent, cursor=cursor)
    if verb == "waive":
        return Redirect(url("show_subscription", id), f"{count(sent, 'change')} waived.")
    queued = f"{count(sent, 'delivery', 'deliveries')} queued."
    if verb == "catch_up":  # The subscription's page says if a part could not be sent.
        return Redirect(url("show_subscription", id), queued)
    return Redirect(url("list_deliveries", subscription_id=id), queued)
