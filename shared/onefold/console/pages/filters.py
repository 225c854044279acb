"""Subscribing, and a subscription's filter: editing it and trying it on recent events."""

from typing import Any

from onefold.console.display import event_fields
from onefold.console.display.filter_form import TESTS, FilterForm
from onefold.console.display.formats import as_json
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries.replay import filter_trials
from onefold.errors import Invalid
from onefold.event_types import catalog
from onefold.integrations import connections, installations, subscriptions
from onefold.integrations.filters.parser import read_filter
from onefold.integrations.subscriptions import NewSubscription, SubscriptionEdit
from onefold.models import parse
from onefold.workspaces.keys import ADMINS

routes = CONSOLE.section("integrations")


@routes.get("/connections/<id>/subscribe", ADMINS)
def show_subscribe(request: Request, id: str) -> Reply:
    connection, type = connections.get_connection(request.tx, id), request.query["event_type"]
    form = FilterForm(catalog.describe(request.tx, type))
    if type not in subscriptions.open_types(request.tx, id):  # Back leads here after subscribing.
        return Redirect(url("show_connection", id))
    return _editor(request, form, connection.installation_id, "subscribe", id, event_type=type)


@routes.post("/connections/<id>/subscriptions", ADMINS)
def subscribe(request: Request, id: str) -> Reply:
    tx, type = request.tx, request.form["event_type"]
    connection = connections.get_connection(tx, id)
    if "filtered" in request.form:
        return Redirect(url("show_subscribe", id, event_type=type))
    form = FilterForm.read(request.form, catalog.describe(tx, type))
    if request.form["step"]:
        return _editor(request, form, connection.installation_id, "subscribe", id, event_type=type)
    with form.refusals_by_row():
        subscriptions.subscribe(tx, request.form.parse(NewSubscription, connection_id=id, filter=form.filter))
    return Redirect(url("show_connection", id), f"Subscribed to {type}.")


@routes.get("/subscriptions/<id>/filter", ADMINS)
def show_filter(request: Request, id: str) -> View:
    subscription = subscriptions.get_subscription(request.tx, id)
    form = FilterForm.showing(subscription.filter, catalog.describe(request.tx, subscription.event_type))
    return _editor(request, form, subscription.installation_id, "set_filter", id, version=subscription.version)


@routes.post("/subscriptions/<id>/filter", ADMINS)
def set_filter(request: Request, id: str) -> Reply:
    subscription, version = subscriptions.get_subscription(request.tx, id), request.form.whole_number("version")
    form = FilterForm.read(request.form, catalog.describe(request.tx, subscription.event_type))
    if request.form["step"]:
        return _editor(request, form, subscription.installation_id, "set_filter", id, version=version)
    edit = parse(SubscriptionEdit, {"filter": form.filter, "version": version})
    with form.refusals_by_row():
        subscriptions.edit_subscription(request.tx, id, edit)
    return Redirect(url("show_subscription", id), "The filter was saved. It applies to changes from now on.")


def _editor(request: Request, form: FilterForm, installation_id: str, route: str, id: str, **hidden: Any) -> View:
    """The form's buttons that save nothing each name a `step`, and come back here with what was typed."""
    step, type = request.form["step"], form.event_type
    if step == "json":
        form = FilterForm(type, json=as_json(form.filter) if form.filter else "")
    elif step == "rows":
        form = _as_rows(form)
    tried = None
    if step == "try":
        trial = {"installation_id": installation_id, "event_type": type.type, "filter": form.filter}
        with form.refusals_by_row():
            tried = filter_trials.try_filter(request.tx, parse(filter_trials.FilterTrial, trial)).data
    return View(
        "integrations/filter.html",
        form=form,
        route=route,
        id=id,
        hidden=hidden,
        tests={name: text for name, text in TESTS.items() if name != "changed" or type.has_field("changed_fields")},
        fields=event_fields.of(type),
        may_try=type.type in installations.get_installation(request.tx, installation_id).accepted_events,
        tried=tried,
    )


def _as_rows(form: FilterForm) -> FilterForm:
    if form.filter is not None:
        read_filter(form.filter)
    shown = FilterForm.showing(form.filter, form.event_type)
    if shown.json is not None:
        raise Invalid("filter", "Only JSON can express this filter")
    return shown
