"""Integrations, and the consent that installing one gives."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from onefold.console.display import consent_form
from onefold.console.pages.keys import LIFETIME_CHOICES
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries import reads
from onefold.errors import Conflict, Invalid
from onefold.event_types import catalog
from onefold.integrations import connections, health, history, installations, manifests, subscriptions
from onefold.integrations.installations import InstallationEdit, InstallationQuery, NewInstallation
from onefold.models import parse
from onefold.paging import MAX_PAGE_ROWS, PageQuery
from onefold.workspaces.keys import ADMINS, READERS

RECENT_SHOWN = 10
WAITING_COUNTED = 1000

routes = CONSOLE.section("integrations")


@routes.get("/integrations", READERS)
def list_integrations(request: Request) -> View:
    tx = request.tx
    page = manifests.list_integrations(tx, request.page_query)
    installed = {each.id: _installed(request, each.id) for each in page.data}
    ids = [each.id for group in installed.values() for each in group]
    return View(
        "integrations/list.html",
        page=page,
        installed=installed,
        statuses=health.count_subscriptions(tx, "installation_id", ids),
        event_types=catalog.descriptions(tx),
    )


@routes.post("/integrations", ADMINS)
def create_integration(request: Request) -> Redirect:
    manifest = request.form.parse(manifests.Manifest, events=_types(request.form, "events"))
    return Redirect(url("show_install", manifests.register(request.tx, manifest).id))


@routes.post("/integrations/<id>/edit", ADMINS)
def edit_integration(request: Request, id: str) -> Reply:
    tx, form = request.tx, request.form
    before = manifests.get_integration(tx, id)
    given = {"name": form["name"], "events": _types(form, "events"), "version": form.whole_number("version")}
    edit, installed = parse(manifests.ManifestEdit, given), _installed(request, id)
    question = _ask_before_withdrawing(request, installed, edit.events, route="edit_integration", id=id, values=given)
    if question and edit.version == before.version:  # An old form is refused instead.
        return question
    after = manifests.edit_manifest(tx, id, edit)
    page = url("show_installation", installed[0].id) if len(installed) == 1 else url("list_integrations")
    if installed and {*after.events} - {*before.events}:
        return Redirect(page, "Saved. A type that you added is not sent until it is accepted.")
    return Redirect(page, "Saved.")


@routes.post("/integrations/<id>/remove", ADMINS)
def remove_integration(request: Request, id: str) -> Redirect:
    manifests.remove_integration(request.tx, id)
    return Redirect(url("list_integrations"), "The integration was removed.")


@routes.get("/integrations/<id>/install", ADMINS)
def show_install(request: Request, id: str) -> View:
    integration = manifests.get_integration(request.tx, id)
    return View(
        "integrations/install.html",
        integration=integration,
        installed=_installed(request, id),
        event_types=catalog.descriptions(request.tx),
        grants=consent_form.grants(request.tx, integration.events),
    )


@routes.post("/integrations/<id>/install", ADMINS)
def install(request: Request, id: str) -> Redirect:
    tx, form = request.tx, request.form
    if _installed(request, id):  # The API allows several installations. Here a second comes from Back or another tab.
        raise Conflict(f"{id} is already installed. Open it to change what it accepts.")
    fields = consent_form.read(form, consent_form.grants(tx, manifests.get_integration(tx, id).events))
    new = {"integration_id": id, "accepted_events": _types(form, "accepted_events"), "accepted_fields": fields}
    with _refusals_without_positions():
        installation = installations.install(tx, parse(NewInstallation, new))
    return Redirect(url("show_installation", installation.id), "Installed.")


@routes.get("/installations/<id>", READERS)
def show_installation(request: Request, id: str) -> View:
    tx = request.tx
    installation = installations.get_installation(tx, id)
    page = connections.list_connections(tx, request.page(connections.ConnectionQuery, installation_id=id))
    return View(
        "integrations/installation.html",
        installation=installation,
        integration=manifests.get_integration(tx, installation.integration_id),
        page=page,
        statuses=health.count_subscriptions(tx, "connection_id", [each.id for each in page.data]),
        lifetimes=LIFETIME_CHOICES,
        still_connected=installations.still_connected(tx, id),
        subscriptions=_subscriptions(request, id),
        history=history.list_entries(tx, id, PageQuery(limit=RECENT_SHOWN)),
        event_types=catalog.descriptions(request.tx),
        grants=_grants(request, installation),
    )


@routes.get("/installations/<id>/history", READERS)
def list_installation_history(request: Request, id: str) -> View:
    return View("integrations/history.html", id=id, page=history.list_entries(request.tx, id, request.page_query))


@routes.post("/installations/<id>/events", ADMINS)
def accept_events(request: Request, id: str) -> Reply:
    before, accepted = installations.get_installation(request.tx, id), request.form.all("accepted_events")
    given = {"accepted_events": accepted, "version": request.form.whole_number("version")}
    question = _ask_before_withdrawing(request, [before], accepted, route="accept_events", id=id, values=given)
    if question and given["version"] == before.version:  # An old form is refused instead.
        return question
    return _edit(request, id, "The accepted event types were saved.", accepted_events=accepted)


@routes.get("/installations/<id>/fields", ADMINS)
def show_fields(request: Request, id: str) -> View:
    installation = installations.get_installation(request.tx, id)
    return View("integrations/fields.html", installation=installation, grants=_grants(request, installation))


@routes.post("/installations/<id>/fields", ADMINS)
def accept_fields(request: Request, id: str) -> Redirect:
    installation = installations.get_installation(request.tx, id)
    fields = consent_form.read(request.form, _grants(request, installation))
    message = "Nothing was changed." if fields == installation.accepted_fields else "The accepted fields were saved."
    if only_ids := [name for name, paths in fields.items() if not paths]:
        message += f" No field of {', '.join(only_ids)} is ticked, so it gets only ids."
    with _refusals_without_positions():
        return _edit(request, id, message, accepted_fields=fields)


@routes.post("/installations/<id>/status", ADMINS)
def set_installation_status(request: Request, id: str) -> Redirect:
    status = request.form["status"]
    message = "Resumed." if status == "enabled" else "Suspended. Nothing is sent to it."
    if installations.get_installation(request.tx, id).status == status:  # Another tab has done just this.
        return Redirect(url("show_installation", id), message)
    return _edit(request, id, message, status=status)


@routes.post("/installations/<id>/uninstall", ADMINS)
def uninstall(request: Request, id: str) -> Redirect:
    installations.uninstall(request.tx, id)
    return Redirect(url("list_integrations"), "Uninstalled.")


def _installed(request: Request, integration_id: str) -> list[installations.Installation]:
    query = InstallationQuery(integration_id=integration_id, limit=MAX_PAGE_ROWS)
    return installations.list_installations(request.tx, query).data


def _types(form: Fields, name: str) -> list[str]:
    """A program may set up an integration before it has any type. A person who ticks none has overlooked them."""
    return form.ticked(name, "nothing can be sent to it")


def _ask_before_withdrawing(
    request: Request, installed: list[installations.Installation], kept: list[str], **form: object
) -> View | None:
    """Names the subscriptions that would stop if only these types were kept, and sends `form` again if agreed."""
    if request.form["agreed"]:
        return None
    stopping = [
        subscription
        for installation in installed
        for subscription in _subscriptions(request, installation.id)
        if subscription.has_consent and subscription.event_type not in kept
    ]
    if not stopping:
        return None
    return View(
        "integrations/withdraw.html",
        stopping=[(each, reads.count_waiting(request.tx, each.id, WAITING_COUNTED)) for each in stopping],
        max_counted=WAITING_COUNTED,
        **form,
    )


def _subscriptions(request: Request, installation_id: str) -> list[subscriptions.Subscription]:
    query = subscriptions.SubscriptionQuery(installation_id=installation_id, limit=MAX_PAGE_ROWS)
    return subscriptions.list_subscriptions(request.tx, query).data


def _grants(request: Request, installation: installations.Installation) -> list[consent_form.Grant]:
    declared = manifests.get_integration(request.tx, installation.integration_id).events
    return consent_form.grants(request.tx, declared, installation)


@contextmanager
def _refusals_without_positions() -> Iterator[None]:
    """A field's position in the list that was built from the form would mean nothing to whoever filled it in."""
    try:
        yield
    except Invalid as refusal:
        for error in refusal.errors:
            error["field"] = re.sub(r"^(accepted_fields\..*)\.\d+$", r"\1", error["field"])
        raise


def _edit(request: Request, id: str, message: str, **changes: object) -> Redirect:
    edit = parse(InstallationEdit, changes | {"version": request.form.whole_number("version")})
    installations.edit_installation(request.tx, id, edit)
    return Redirect(url("show_installation", id), message)
