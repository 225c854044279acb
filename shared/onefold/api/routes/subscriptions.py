"""Subscriptions, with their replays, backfills and catch-ups."""

from onefold.api.routing import API
from onefold.deliveries.replay import backfills, catch_ups, filter_trials, replays
from onefold.deliveries.replay.windows import Progress
from onefold.integrations import subscriptions
from onefold.integrations.subscriptions import Subscription
from onefold.paging import Page
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, INTEGRATIONS, OPERATORS, READERS

routes = API.section("Subscriptions")


@routes.post("/subscriptions", ADMINS, status=201)
def create_subscription(tx: Tx, body: subscriptions.NewSubscription) -> Subscription:
    return subscriptions.subscribe(tx, body)


@routes.get("/subscriptions", READERS | INTEGRATIONS)
def list_subscriptions(tx: Tx, query: subscriptions.SubscriptionQuery) -> Page[Subscription]:
    return subscriptions.list_subscriptions(tx, query)


@routes.get("/subscriptions/<id>", READERS | INTEGRATIONS)
def get_subscription(tx: Tx, id: str) -> Subscription:
    return subscriptions.get_subscription(tx, id)


@routes.patch("/subscriptions/<id>", ADMINS)
def edit_subscription(tx: Tx, id: str, body: subscriptions.SubscriptionEdit) -> Subscription:
    """Pauses, resumes, or changes the filter."""
    return subscriptions.edit_subscription(tx, id, body)


@routes.delete("/subscriptions/<id>", ADMINS)
def remove_subscription(tx: Tx, id: str) -> None:
    """Its waiting deliveries fail. Their records stay."""
    subscriptions.remove_subscription(tx, id)


@routes.post("/filter-trials", ADMINS)
def try_filter(tx: Tx, body: filter_trials.FilterTrial) -> filter_trials.TrialResult:
    """Says which of the latest events of a type a filter would send to an installation. It stores and sends nothing."""
    return filter_trials.try_filter(tx, body)


@routes.post("/subscriptions/<id>/replay", OPERATORS | INTEGRATIONS)
def replay_deliveries(tx: Tx, id: str, body: replays.Replay) -> Progress:
    """Sends again the deliveries of the changes in a window of at most 30 days."""
    return replays.replay(tx, id, body)


@routes.post("/subscriptions/<id>/backfill", ADMINS)
def backfill_deliveries(tx: Tx, id: str, body: backfills.Backfill) -> Progress:
    """Delivers the changes in a window that the subscription missed or, with `snapshot`, every current record."""
    return backfills.backfill(tx, id, body)


@routes.post("/subscriptions/<id>/catch-up", ADMINS)
def catch_up(tx: Tx, id: str, body: catch_ups.Missed) -> catch_ups.CatchUp:
    """Sends all that it has missed: dead and failed deliveries, and the changes made while it was stopped."""
    return catch_ups.catch_up(tx, id, body)


@routes.post("/subscriptions/<id>/waive", ADMINS)
def waive_missed(tx: Tx, id: str, body: catch_ups.Missed) -> catch_ups.Waiver:
    """Takes all that it has missed out of attention, and sends nothing. A replay or a backfill still can."""
    return catch_ups.waive(tx, id, body)
