"""Connections: where an installation's deliveries go, their secrets, and a test event."""

from typing import Any

from onefold.console.display.charts import DayCharts
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries import metrics
from onefold.errors import Invalid
from onefold.integrations import connections, health, installations, subscriptions
from onefold.integrations.connections import ConnectionEdit, ConnectionWithCredential, NewConnection, Rotation
from onefold.paging import MAX_PAGE_ROWS
from onefold.workspaces.keys import ADMINS, INTEGRATIONS, OPERATORS, READERS

routes = CONSOLE.section("integrations")


@routes.post("/installations/<id>/connections", ADMINS)
def create_connection(request: Request, id: str) -> Reply:
    new = request.form.parse(NewConnection, installation_id=id, **_limits(request.form), **_headers(request.form))
    return _show_once(connections.connect(request.tx, new))


@routes.get("/connections", READERS | INTEGRATIONS)
def list_connections(request: Request) -> View:
    """The first page for an integration's key, which cannot open its installation's."""
    page = connections.list_connections(request.tx, request.page(connections.ConnectionQuery))
    statuses = health.count_subscriptions(request.tx, "connection_id", [each.id for each in page.data])
    return View("integrations/connections.html", page=page, statuses=statuses)


@routes.get("/connections/<id>", READERS | INTEGRATIONS)
def show_connection(request: Request, id: str) -> View:
    tx = request.tx
    connection = connections.get_connection(tx, id).seen_by(request.caller)
    subscribed = subscriptions.SubscriptionQuery(connection_id=id, limit=MAX_PAGE_ROWS)
    is_connected = connection.status == "connected"  # A disconnected one may have lost its installation.
    installation = installations.get_installation(tx, connection.installation_id) if is_connected else None
    return View(
        "integrations/connection.html",
        connection=connection,
        subscriptions=subscriptions.list_subscriptions(tx, subscribed).data,
        is_enabled=installation is not None and installation.status == "enabled",
        open_types=subscriptions.open_types(tx, id) if request.caller.role in ADMINS else [],
        day=DayCharts(metrics.last_day(tx, id)) if request.caller.role in READERS else None,
    )


@routes.post("/connections/<id>/edit", ADMINS)
def edit_connection(request: Request, id: str) -> Redirect:
    form = request.form
    given = {"name": form["name"].strip() or None, "version": form.whole_number("version"), **_limits(form)}
    edit = form.parse(ConnectionEdit, **given, **_headers(form))
    before = connections.get_connection(request.tx, id)
    after = connections.edit_connection(request.tx, id, edit)
    if before.header_names and not after.header_names and edit.headers is None:
        return Redirect(url("show_connection", id), "Saved. The headers were dropped, as they were for the old host.")
    return Redirect(url("show_connection", id), "Saved.")


@routes.post("/connections/<id>/rotate", ADMINS | INTEGRATIONS)
def rotate_secret(request: Request, id: str) -> Reply:
    return _show_once(connections.rotate(request.tx, id, Rotation(revoke_previous="revoke_previous" in request.form)))


@routes.post("/connections/<id>/retry", OPERATORS)
def retry_connection(request: Request, id: str) -> Redirect:
    connections.retry(request.tx, id)
    return Redirect(url("show_connection", id), "Sending again.")


@routes.post("/connections/<id>/test", ADMINS | INTEGRATIONS)
def send_test(request: Request, id: str) -> View:
    from onefold.deliveries.push.test_event import send_test_event  # Only this page needs the senders.

    return View("integrations/test_event.html", id=id, result=send_test_event(request.tx, id))


@routes.post("/connections/<id>/disconnect", ADMINS)
def disconnect(request: Request, id: str) -> Redirect:
    connections.disconnect(request.tx, id)
    return Redirect(url("show_connection", id), "Disconnected.")


def _limits(form: Fields) -> dict[str, Any]:
    """A setting that the form does not have for this kind is left as it is."""
    limits: dict[str, Any] = {name: form.whole_number(name) for name in form.filled(["max_in_flight", "batch_size"])}
    if "rate_limit" in form:
        limits["rate_limit"] = form.number("rate_limit") if form["rate_limit"] else None
    return limits | ({"ordered": form["ordered"] == "yes"} if "ordered" in form else {})


def _headers(form: Fields) -> dict[str, Any]:
    """The stored values cannot be put in the form, so a blank one keeps them."""
    headers: dict[str, str] = {}
    for number, line in enumerate(form["headers"].split("\n"), start=1):
        if not line.strip():
            continue
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon:
            raise Invalid("headers", f"line {number} must look like Name: value")  # The line itself may be a token.
        if name in headers:
            raise Invalid(f"headers.{name}", "is given twice")
        headers[name] = value
    return {"headers": headers} if headers or "remove_headers" in form else {}


def _show_once(connection: ConnectionWithCredential) -> Reply:
    """Shows the secret in this one reply. It is never put in an address, a cookie or a later page."""
    page = url("show_connection", connection.id)
    if secret := connection.secret or connection.key:
        return View("secret.html", what="signing secret" if connection.secret else "pull key", secret=secret, done=page)
    return Redirect(page, "Connected. Put the external id in the role's trust policy.")
