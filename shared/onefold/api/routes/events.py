"""Event types, and the application's own events."""

from onefold import erasure
from onefold.api.routing import API
from onefold.event_types import catalog, registration
from onefold.event_types.catalog import EventType
from onefold.paging import Page, PageQuery
from onefold.publishing import invalid_events, own_events
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, OPERATORS, READERS

routes = API.section("Events")


@routes.get("/event-types", READERS)
def list_event_types(tx: Tx, query: PageQuery) -> Page[EventType]:
    """Each type, with the JSON Schema of its `data`."""
    return catalog.list_event_types(tx, query)


@routes.get("/event-types/<type>", READERS)
def get_event_type(tx: Tx, type: str) -> EventType:
    return catalog.describe(tx, type)


@routes.post("/event-types", ADMINS, status=201)
def register_event_type(tx: Tx, body: registration.Registration) -> EventType:
    """Registering a type again changes it. Its schema may only gain optional fields."""
    return registration.register(tx, body)


@routes.delete("/event-types/<type>", ADMINS)
def remove_event_type(tx: Tx, type: str) -> None:
    """No manifest may declare it, and none of its events may still be kept."""
    registration.remove(tx, type)


@routes.post("/events", EDITORS, status=201)
def publish_event(tx: Tx, body: own_events.NewEvent) -> own_events.PublishedEvent:
    return own_events.publish_one(tx, body)


@routes.post("/events/batch", EDITORS, status=201)
def publish_events(tx: Tx, body: own_events.NewEvents) -> own_events.PublishedEvents:
    """Publishes all of them, in their order, or none."""
    return own_events.publish_all(tx, body)


@routes.post("/events/erase", ADMINS)
def erase_subject(tx: Tx, body: erasure.SubjectToErase) -> erasure.SubjectErasure:
    """Blanks the data of your own events about this subject. Waiting deliveries still go out, blanked."""
    return erasure.erase_subject(tx, body.subject)


@routes.get("/invalid-events/<id>", READERS)
def get_invalid_event(tx: Tx, id: str) -> invalid_events.InvalidEvent:
    """An event from SQL that broke its schema. Attention lists them."""
    return invalid_events.get_invalid_event(tx, id)


@routes.delete("/invalid-events/<id>", OPERATORS)
def dismiss_invalid_event(tx: Tx, id: str) -> None:
    invalid_events.dismiss(tx, id)


@routes.post("/invalid-events/dismiss", OPERATORS)
def dismiss_invalid_events(tx: Tx, body: invalid_events.Dismissal) -> invalid_events.Dismissed:
    """Dismisses all those of one type."""
    return invalid_events.dismiss_all(tx, body)
