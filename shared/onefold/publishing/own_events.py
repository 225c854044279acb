"""Publishes the application's own events over HTTP."""

from collections.abc import Sequence
from typing import Annotated, Any

from psycopg.types.json import Json
from pydantic import Field, StringConstraints

from onefold.edges import Topic
from onefold.errors import Invalid
from onefold.event_types import validation
from onefold.jsontext import to_json
from onefold.models import Input, Model
from onefold.runtime import Tx

MAX_BATCH_EVENTS = 1000

Subject = Annotated[
    str,
    StringConstraints(min_length=1, max_length=500),
    Field(description="The id of what the event is about. It is never erased, so it should not be personal data"),
]

_GIVEN = """ROWS FROM (json_to_recordset(%(events)s) AS (type text, subject text, data json, key text))
            WITH ORDINALITY AS given (type, subject, data, key, number)"""


class NewEvent(Input):
    type: str = Field(max_length=80, examples=["invoice.paid"])
    subject: Subject
    data: dict[str, Any]
    key: str | None = Field(None, description="Repeating a key with the same type makes no second event")


class NewEvents(Input):
    data: list[NewEvent] = Field(min_length=1, max_length=MAX_BATCH_EVENTS)


class PublishedEvent(Model):
    id: str = Field(description="For a repeated `key`, the id of the first event")
    type: str
    subject: str


class PublishedEvents(Model):
    data: list[PublishedEvent]


def publish_one(tx: Tx, event: NewEvent) -> PublishedEvent:
    return _publish(tx, [event], field_prefix="")[0]


def publish_all(tx: Tx, events: NewEvents) -> PublishedEvents:
    """All of them, in their order, or none."""
    if sum(event.key is not None for event in events.data) > 1:
        tx.lock("event keys")  # Two batches with the same keys in different orders would otherwise deadlock.
    return PublishedEvents(data=_publish(tx, events.data, field_prefix="data.{}."))


def is_repeat(tx: Tx, event: NewEvent) -> bool:
    """Whether its key was used before. The hash is that of `onefold.save_own_event`."""
    hash = "sha256(convert_to(%(workspace)s || ' ' || %(type)s || ' ' || %(key)s, 'UTF8'))"
    return bool(tx.value(f"SELECT true FROM onefold.event_keys WHERE hash = {hash}", type=event.type, key=event.key))


def _publish(tx: Tx, events: Sequence[NewEvent], field_prefix: str) -> list[PublishedEvent]:
    """`field_prefix` may have `{}` for an event's position."""
    given = Json([vars(event) for event in events])
    _check_as_sql_does(tx, given, field_prefix)
    validators = validation.validators(tx, {event.type for event in events})
    for position, event in enumerate(events):
        if problem := validation.first_problem(validators[event.type], to_json({"data": event.data})):
            raise Invalid(field_prefix.format(position) + problem["field"], problem["message"])
    ids = tx.column(
        f"""SELECT onefold.save_own_event(%(workspace)s, type, subject, data::text, key, %(now)s, %(correlation_id)s)
            FROM {_GIVEN} ORDER BY number""",
        events=given,
        correlation_id=tx.correlation_id,
    )
    tx.nudge(Topic.ROUTE)
    return [PublishedEvent(id=id, type=each.type, subject=each.subject) for id, each in zip(ids, events, strict=True)]


def _check_as_sql_does(tx: Tx, given: Json, field_prefix: str) -> None:
    refused = tx.row(
        f"""SELECT number, refusal FROM {_GIVEN}, onefold.event_refusal(
                %(workspace)s, type, subject, data::jsonb, octet_length(data::text), key
            ) refusal WHERE refusal IS NOT NULL ORDER BY number LIMIT 1""",
        events=given,
    )
    if refused:
        field, _, message = refused["refusal"].partition(": ")
        raise Invalid(field_prefix.format(refused["number"] - 1) + field, message)
