"""Integrations, and the consent that installing one gives."""

from onefold.console.replies import Redirect, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.event_types import catalog
from onefold.integrations import connections, history, installations, manifests, subscriptions
from onefold.integrations.installations import InstallationEdit, InstallationQuery, NewInstallation
from onefold.models import parse
from onefold.paging import MAX_PAGE_ROWS, PageQuery
from onefold.workspaces.keys import ADMINS, READERS

RECENT_SHOWN = 10

routes = CONSOLE.section("integrations")


@routes.get("/integrations", READERS)
def list_integrations(request: Request) -> View:
    tx = request.tx
    page = manifests.list_integrations(tx, request.page_query)
    queries = {each.id: InstallationQuery(integration_id=each.id, limit=MAX_PAGE_ROWS) for each in page.data}
    installed = {id: installations.list_installations(tx, query).data for id, query in queries.items()}
    return View("integrations/list.html", page=page, installed=installed, event_types=catalog.descriptions(request.tx))


@routes.post("/integrations", ADMINS)
def create_integration(request: Request) -> Redirect:
    manifest = request.form.parse(manifests.Manifest, events=request.form.all("events"))
    return Redirect(url("show_install", manifests.register(request.tx, manifest).id))


@routes.post("/integrations/<id>/remove", ADMINS)
def remove_integration(request: Request, id: str) -> Redirect:
    manifests.remove_integration(request.tx, id)
    return Redirect(url("list_integrations"), "The integration was removed.")


@routes.get("/integrations/<id>/install", ADMINS)
def show_install(request: Request, id: str) -> View:
    integration = manifests.get_integration(request.tx, id)
    return View("integrations/install.html", integration=integration, event_types=catalog.descriptions(request.tx))


@routes.post("/integrations/<id>/install", ADMINS)
def install(request: Request, id: str) -> Redirect:
    new = parse(NewInstallation, {"integration_id": id, "accepted_events": request.form.all("accepted_events")})
    return Redirect(url("show_installation", installations.install(request.tx, new).id), "Installed.")


@routes.get("/installations/<id>", READERS)
def show_installation(request: Request, id: str) -> View:
    tx = request.tx
    installation = installations.get_installation(tx, id)
    subscribed = subscriptions.SubscriptionQuery(installation_id=id, limit=MAX_PAGE_ROWS)
    return View(
        "integrations/installation.html",
        installation=installation,
        integration=manifests.get_integration(tx, installation.integration_id),
        page=connections.list_connections(tx, request.page(connections.ConnectionQuery, installation_id=id)),
        subscriptions=subscriptions.list_subscriptions(tx, subscribed).data,
        history=history.list_entries(tx, id, PageQuery(limit=RECENT_SHOWN)),
        event_types=catalog.descriptions(request.tx),
    )


@routes.get("/installations/<id>/history", READERS)
def list_installation_history(request: Request, id: str) -> View:
    return View("integrations/history.html", id=id, page=history.list_entries(request.tx, id, request.page_query))


@routes.post("/installations/<id>/events", ADMINS)
def accept_events(request: Request, id: str) -> Redirect:
    accepted = request.form.all("accepted_events")
    return _edit(request, id, "The accepted event types were saved.", accepted_events=accepted)


@routes.post("/installations/<id>/status", ADMINS)
def set_installation_status(request: Request, id: str) -> Redirect:
    status = request.form["status"]
    return _edit(request, id, "Resumed." if status == "enabled" else "Suspended. Nothing is sent to it.", status=status)


@routes.post("/installations/<id>/uninstall", ADMINS)
def uninstall(request: Request, id: str) -> Redirect:
    installations.uninstall(request.tx, id)
    return Redirect(url("list_integrations"), "Uninstalled.")


def _edit(request: Request, id: str, message: str, **changes: object) -> Redirect:
    edit = parse(InstallationEdit, changes | {"version": request.form.whole_number("version")})
    installations.edit_installation(request.tx, id, edit)
    return Redirect(url("show_installation", id), message)
