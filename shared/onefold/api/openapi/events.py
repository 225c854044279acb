"""The events, as a webhook's body and as a pulled delivery, from the catalog's models."""

from onefold.api.openapi.json_schema import TEXT, Json, any_of, list_of, object_of, reference
from onefold.api.openapi.records import with_partial_address
from onefold.deliveries.destinations.batch_bodies import BATCH_TYPE
from onefold.deliveries.push.test_event import TEST_EVENT_TYPE
from onefold.deliveries.queue.narrowing import ALWAYS_GRANTED
from onefold.event_types.catalog import VERBS
from onefold.records.event_catalog import CATALOG

TIMESTAMP = TEXT | {"format": "date-time", "description": "The time of the change"}
DELIVERY_ID = TEXT | {"description": "The delivery's id, which a repeat has too"}
SUBJECT = TEXT | {"description": "Only in your own events: the id of what they are about"}

# For each type, what its schemas are named after, and what it reports.
TYPES = {
    type: (type.title().replace(".", ""), f"The {type.partition('.')[0]} {VERBS[type.partition('.')[2]]}")
    for type in CATALOG
} | {TEST_EVENT_TYPE: ("Test", "Someone tested the connection")}
OTHER = "A change to a row of an adopted table, or one of your own events. `GET /v1/event-types` has its schema"

HEADERS = {
    "webhook-id": "The delivery's id, or the batch's",
    "webhook-timestamp": "The time of this attempt, in Unix seconds",
    "webhook-signature": "As Standard Webhooks 1.0 defines it. After a rotation there is one for each secret",
    "onefold-attempt": "The number of this attempt, from 1. It is not signed",
}
ANSWERS = {
    "2XX": "Delivered, if it comes within 15 seconds",
    "410": "The delivery is dead, and is not tried again",
    "default": "The delivery is tried again later",
}


def schemas(known: dict[str, Json], data_names: dict[str, str]) -> dict[str, Json]:
    """`data_names` gives, for each type of the catalog, the name of its model's schema."""
    made = {f"{TYPES[type][0]}Data": _narrowed(known[name]) for type, name in data_names.items()}
    made["TestData"] = object_of({"id": TEXT | {"description": "The connection's"}, "version": {"type": "integer"}})
    bodies: dict[str, Json] = {
        name: _body({"const": type}, reference(f"{name}Data")) | {"description": about}
        for type, (name, about) in TYPES.items()
    }
    any_other_type, any_data = {"not": {"enum": [*TYPES, BATCH_TYPE]}}, {"type": "object", "additionalProperties": True}
    bodies["Other"] = _body(any_other_type, any_data, subject=SUBJECT) | {"description": OTHER}
    for name, body in bodies.items():
        made[f"{name}Event"] = body
        properties, required = {"id": DELIVERY_ID, **body["properties"]}, ["id", *body["required"]]
        made[f"Delivered{name}"] = body | {"properties": properties, "required": required}
    return made | {
        "Event": any_of(f"{name}Event" for name in bodies),
        "DeliveredEvent": any_of(f"Delivered{name}" for name in bodies),
        "BatchEvent": _body({"const": BATCH_TYPE}, list_of(reference("DeliveredEvent"))),
    }


def fields() -> dict[str, Json]:
    with_an_event = {f"{name}.event": reference("Event") for name in ("DeliveryWithEvent", "TriedEvent")}
    return {"PulledPage.data": list_of(reference("DeliveredEvent"))} | with_an_event


def webhooks() -> dict[str, Json]:
    batch = "Several deliveries in one request, for a connection whose `batch_size` is above 1"
    every = TYPES | {"other": ("Other", OTHER), BATCH_TYPE: ("Batch", batch)}
    headers = [
        {"name": name, "in": "header", "required": True, "description": about, "schema": TEXT}
        for name, about in HEADERS.items()
    ]
    return {
        type: {
            "post": {
                "operationId": f"receive_{type.replace('.', '_')}",
                "summary": about,
                "security": [],
                "parameters": headers,
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": reference(f"{name}Event")}},
                },
                "responses": {status: {"description": result} for status, result in ANSWERS.items()},
            }
        }
        for type, (name, about) in every.items()
    }


def _body(type: Json, data: Json, **optional: Json) -> Json:
    return object_of({"type": TEXT | type, "timestamp": TIMESTAMP, "data": data}, optional)


def _narrowed(data: Json) -> Json:
    """An installation may accept only some fields, so few are sure to be there. A mark is absent rather than null."""
    properties = with_partial_address(data["properties"])
    marks = [name for name in properties if name in ALWAYS_GRANTED and "anyOf" in properties[name]]
    for name in marks:
        properties = properties | {
            name: properties[name]["anyOf"][0] | {"description": properties[name]["description"]}
        }
    required = [name for name in properties if name in (*ALWAYS_GRANTED, "changed_fields") and name not in marks]
    return {"type": "object", "properties": properties, "required": required}
