"""Sends a test event to a connection, and shows the answer at once. It is not a delivery, and is never retried."""

import asyncio
import time

from pydantic import Field

from onefold.deliveries.destinations.destination import Destination, attempt
from onefold.deliveries.models import Attempt, Message
from onefold.errors import Conflict
from onefold.events import outbox
from onefold.ids import new_id
from onefold.integrations import connections, history, store, subscriptions
from onefold.runtime import Tx

TEST_EVENT_TYPE = "onefold.test"


class TestEventResult(Attempt):
    id: str = Field(description="The `webhook-id` that was sent")
    delivered: bool


def send_test_event(tx: Tx, id: str) -> TestEventResult:
    """Commits the caller's transaction, so that none is open while the destination takes its time to answer."""
    connection = connections.check_connected(store.get(tx, "connection", id))
    subscriptions.check_enabled(store.get(tx, "installation", connection["installation_id"]))
    if connection["kind"] == "pull":
        raise Conflict(f"{id} is a pull connection, so there is nowhere to send to.", code="pull_connection")
    history.record(tx, connection["installation_id"], "connection.tested", id)
    body = outbox.body_of(tx, outbox.Event(TEST_EVENT_TYPE, {"id": id, "version": connection["version"]}))
    tx.commit()

    message = Message(new_id("test"), body, attempt=1)
    start = time.monotonic()
    (outcome,) = asyncio.run(attempt(Destination.of(tx.runtime, connection, tx.now), [message]))
    return TestEventResult(
        id=message.id,
        delivered=outcome.error is None,
        number=1,
        started_at=tx.now,
        duration_ms=round((time.monotonic() - start) * 1000),
        status=outcome.status,
        error=outcome.error,
        response=outcome.response,
    )
