"""Connections: where an installation's deliveries go, or are pulled from."""

from typing import Any

from onefold.api.routing import API
from onefold.deliveries import pull
from onefold.deliveries.push import test_event
from onefold.integrations import connections
from onefold.integrations.connections import Connection, ConnectionWithCredential
from onefold.paging import Page
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, INTEGRATIONS, OPERATORS, PULLERS, READERS, Caller

routes = API.section("Connections")


@routes.post("/connections", ADMINS, status=201)
def create_connection(tx: Tx, body: connections.NewConnection) -> ConnectionWithCredential:
    """A webhook's secret, or a pull connection's key, is shown once."""
    return connections.connect(tx, body)


@routes.get("/connections", READERS | INTEGRATIONS)
def list_connections(tx: Tx, caller: Caller, query: connections.ConnectionQuery) -> Page[Connection]:
    page = connections.list_connections(tx, query)
    return Page[Connection](data=[each.seen_by(caller) for each in page.data], next_cursor=page.next_cursor)


@routes.get("/connections/<id>", READERS | INTEGRATIONS)
def get_connection(tx: Tx, caller: Caller, id: str) -> Connection:
    return connections.get_connection(tx, id).seen_by(caller)


@routes.patch("/connections/<id>", ADMINS)
def edit_connection(tx: Tx, id: str, body: connections.ConnectionEdit) -> Connection:
    return connections.edit_connection(tx, id, body)


@routes.delete("/connections/<id>", ADMINS)
def disconnect(tx: Tx, id: str) -> None:
    """Its subscriptions make no more deliveries, and the waiting ones fail."""
    connections.disconnect(tx, id)


@routes.post("/connections/<id>/rotate-secret", ADMINS | INTEGRATIONS)
def rotate_secret(tx: Tx, caller: Caller, id: str, body: connections.Rotation) -> ConnectionWithCredential:
    """A webhook is signed with both secrets for 24 hours. A pull key works until the rotation after this one."""
    return connections.rotate(tx, id, body).seen_by(caller)


@routes.post("/connections/<id>/retry", OPERATORS)
def retry_connection(tx: Tx, caller: Caller, id: str) -> Connection:
    """Ends the connection's backoff, so that what waits is sent now."""
    return connections.retry(tx, id).seen_by(caller)


@routes.post("/connections/<id>/test", ADMINS | INTEGRATIONS)
def send_test_event(tx: Tx, id: str) -> test_event.TestEventResult:
    """Sends an `onefold.test` event now, and shows what the destination answered."""
    return test_event.send_test_event(tx, id)


@routes.get("/connections/<id>/pull", PULLERS, returns=pull.PulledPage)
def pull_deliveries(tx: Tx, caller: Caller, id: str, query: pull.PullQuery) -> dict[str, Any]:
    """The deliveries after the cursor, in order. Reading acknowledges nothing."""
    return pull.read(tx, caller, id, query)


@routes.put("/connections/<id>/cursor", PULLERS)
def move_cursor(tx: Tx, caller: Caller, id: str, body: pull.Cursor) -> pull.Acknowledgement:
    """Marks the deliveries up to the cursor as delivered."""
    return pull.acknowledge(tx, caller, id, body.cursor)
