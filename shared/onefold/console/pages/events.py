"""Event types, publishing and erasing the application's own events, and those that were set aside as invalid."""

from onefold import erasure
from onefold.console.display import event_fields, versions
from onefold.console.display.formats import count
from onefold.console.display.record_form import read_json
from onefold.console.replies import Redirect, View
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.errors import Conflict, Invalid
from onefold.event_types import catalog, registration
from onefold.integrations import subscriptions
from onefold.models import parse
from onefold.publishing import invalid_events, own_events
from onefold.workspaces.keys import ADMINS, EDITORS, OPERATORS, READERS

SUBSCRIPTIONS_SHOWN = 100

routes = CONSOLE.section("events")


@routes.get("/event-types", READERS)
def list_event_types(request: Request) -> View:
    return View("events/types.html", described=catalog.descriptions(request.tx), own=catalog.own_types(request.tx))


@routes.get("/event-type", READERS)
def show_event_type(request: Request) -> View:
    """The name is in the query, because an adopted table's types may have any character in theirs."""
    type = request.query["type"]
    if problem := event_fields.why_unreadable(request.tx, type):
        return View("events/unreadable.html", type=type, problem=problem)
    event_type = catalog.describe(request.tx, type)
    subscribed = subscriptions.SubscriptionQuery(event_type=type, limit=SUBSCRIPTIONS_SHOWN)
    return View(
        "events/type.html",
        event_type=event_type,
        seen=versions.of(event_type),
        subscriptions=subscriptions.list_subscriptions(request.tx, subscribed).data,
        fields=event_fields.of(event_type),
        refusal_to_remove=registration.refusal_to_remove(request.tx, type),
        example=None if event_type.kind else event_fields.example(event_type),
    )


@routes.post("/event-types", ADMINS)
def register_event_type(request: Request) -> Redirect:
    new = _registration(request.form)
    if new.type in catalog.own_types(request.tx):  # Registering it again would change it.
        raise Conflict(f"{new.type} is already registered. Open it to change it.", code="name_taken")
    registration.register(request.tx, new)
    return Redirect(url("show_event_type", type=new.type), "Registered.")


@routes.post("/event-type/change", ADMINS)
def change_event_type(request: Request) -> Redirect:
    changed = _registration(request.form)
    stored = catalog.describe(request.tx, changed.type)  # A page that was left open must not bring back a removed type.
    versions.require_unchanged(stored, request.form, "The type has changed")
    registration.register(request.tx, changed)
    return Redirect(url("show_event_type", type=changed.type), "Saved.")


@routes.post("/event-type/remove", ADMINS)
def remove_event_type(request: Request) -> Redirect:
    registration.remove(request.tx, request.form["type"])
    return Redirect(url("list_event_types"), "The event type was removed.")


@routes.post("/events", EDITORS)
def publish_event(request: Request) -> Redirect:
    new = request.form.parse(own_events.NewEvent, data=_json_object(request.form, "data"))
    if own_events.is_repeat(request.tx, new):
        raise Invalid("key", "was used before for this type, so nothing was published")
    own_events.publish_one(request.tx, new)
    return Redirect(url("show_event_type", type=new.type), "Published.")


@routes.post("/events/erase", ADMINS)
def erase_subject(request: Request) -> Redirect:
    erased = erasure.erase_subject(request.tx, request.form.parse(erasure.SubjectToErase).subject)
    if not erased.count:
        return Redirect(url("list_event_types"), "No event was erased: none of your own has exactly that subject.")
    return Redirect(url("list_event_types"), f"The data of {count(erased.count, 'event')} was erased.")


@routes.get("/invalid-events", READERS)
def list_invalid_events(request: Request) -> View:
    return View("events/invalid_list.html", page=invalid_events.list_invalid_events(request.tx, request.page_query))


@routes.get("/invalid-events/<id>", READERS)
def show_invalid_event(request: Request, id: str) -> View:
    return View("events/invalid.html", event=invalid_events.get_invalid_event(request.tx, id))


@routes.post("/invalid-events/<id>/dismiss", OPERATORS)
def dismiss_invalid_event(request: Request, id: str) -> Redirect:
    invalid_events.dismiss(request.tx, id)
    return Redirect(url("list_invalid_events"), "Dismissed.")


@routes.post("/invalid-events/dismiss", OPERATORS)
def dismiss_invalid_events(request: Request) -> Redirect:
    dismissed = invalid_events.dismiss_all(request.tx, request.form.parse(invalid_events.Dismissal))
    return Redirect(url("list_invalid_events"), f"{count(dismissed.count, 'event')} dismissed.")


def _registration(form: Fields) -> registration.Registration:
    given = {"type": form["type"].strip(), "description": form["description"], "schema": _json_object(form, "schema")}
    return parse(registration.Registration, given)


def _json_object(form: Fields, name: str) -> object:
    if not isinstance(value := read_json(name, form[name]), dict):
        raise Invalid(name, "must be a JSON object, in { }")
    return value
