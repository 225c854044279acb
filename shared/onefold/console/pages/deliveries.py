"""Deliveries: finding one, what was sent and answered, and retrying it."""

from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries import reads
from onefold.deliveries.replay import replays
from onefold.errors import NotFound
from onefold.integrations import subscriptions
from onefold.runtime import Tx
from onefold.workspaces.keys import INTEGRATIONS, OPERATORS, READERS

SUBSCRIPTIONS_OFFERED = 200

routes = CONSOLE.section("deliveries")


@routes.get("/deliveries", READERS | INTEGRATIONS)
def list_deliveries(request: Request) -> View:
    offered = subscriptions.list_subscriptions(request.tx, subscriptions.SubscriptionQuery(limit=SUBSCRIPTIONS_OFFERED))
    page = reads.list_deliveries(request.tx, request.page(reads.DeliveryQuery))
    shown = {request.query["subscription_id"], *(each.subscription_id for each in page.data)} - {""}
    only = _unless_removed(request.tx, *shown) if len(shown) == 1 else None
    return View("deliveries/list.html", page=page, subscriptions=offered.data, only=only)


@routes.get("/deliveries/<id>", READERS | INTEGRATIONS)
def show_delivery(request: Request, id: str) -> View:
    delivery = reads.get_delivery(request.tx, id)
    attempts = reads.list_attempts(request.tx, id, request.page(reads.AttemptQuery))
    return View(
        "deliveries/show.html",
        delivery=delivery,
        subscription=_unless_removed(request.tx, delivery.subscription_id),
        page=attempts,
        repeatable=replays.REPEATABLE,
    )


@routes.post("/deliveries/<id>/retry", OPERATORS | INTEGRATIONS)
def retry_delivery(request: Request, id: str) -> Redirect:
    replays.retry(request.tx, id)
    return Redirect(url("show_delivery", id), "It is back in the queue.")


def _unless_removed(tx: Tx, subscription_id: str) -> subscriptions.Subscription | None:
    try:
        return subscriptions.get_subscription(tx, subscription_id)
    except NotFound:
        return None
