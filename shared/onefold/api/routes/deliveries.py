"""Deliveries, their attempts, and what needs a person's attention."""

from onefold import attention
from onefold.api.routing import API
from onefold.deliveries import reads
from onefold.deliveries.attention import Rerouting, route_again
from onefold.deliveries.models import Attempt, Delivery, DeliveryWithEvent
from onefold.deliveries.replay import replays
from onefold.paging import Page
from onefold.runtime import Tx
from onefold.workspaces.attention_items import Item
from onefold.workspaces.keys import INTEGRATIONS, OPERATORS, READERS

routes = API.section("Deliveries")


@routes.get("/deliveries", READERS | INTEGRATIONS)
def list_deliveries(tx: Tx, query: reads.DeliveryQuery) -> Page[Delivery]:
    """Newest first."""
    return reads.list_deliveries(tx, query)


@routes.get("/deliveries/<id>", READERS | INTEGRATIONS)
def get_delivery(tx: Tx, id: str) -> DeliveryWithEvent:
    return reads.get_delivery(tx, id)


@routes.get("/deliveries/<id>/attempts", READERS | INTEGRATIONS)
def list_attempts(tx: Tx, id: str, query: reads.AttemptQuery) -> Page[Attempt]:
    """Oldest first."""
    return reads.list_attempts(tx, id, query)


@routes.post("/deliveries/<id>/retry", OPERATORS | INTEGRATIONS)
def retry_delivery(tx: Tx, id: str) -> DeliveryWithEvent:
    """Sends it again now, with a fresh schedule of attempts."""
    return replays.retry(tx, id)


@routes.get("/attention", READERS)
def list_attention(tx: Tx, query: attention.AttentionQuery) -> Page[Item]:
    """What a person should act on."""
    return attention.list_attention(tx, query)


@routes.post("/unroutable-events/retry", OPERATORS)
def route_events_again(tx: Tx) -> Rerouting:
    """Routes again the events that were set aside."""
    return route_again(tx)
