"""Events from SQL that break their schema. They are set aside for a person to see, and are never delivered."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from psycopg.types.json import Json
from pydantic import Field

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import any_of, in_workspace, without_index
from onefold.db.queries import columns_of
from onefold.errors import found
from onefold.event_types import catalog, validation
from onefold.event_types.catalog import TypeName
from onefold.events import outbox
from onefold.models import Input, Model
from onefold.paging import Page, PageQuery, oldest_first
from onefold.runtime import Runtime, Tx
from onefold.workspaces.attention_items import Item, item_of

REMOVED_AT_ONCE = 50_000


class InvalidEventSummary(Model):
    id: str
    type: str
    subject: str
    occurred_at: datetime
    problem: str = Field(examples=['data.total: the value is not of type "number"'])


class InvalidEvent(InvalidEventSummary):
    body: str = Field(description="The JSON that would have been sent, as text")


class Dismissal(Input):
    type: TypeName


class Dismissed(Model):
    count: int


def problems(tx: Tx, seqs: Collection[int]) -> dict[int, str]:
    """By number, what is wrong with those of these own events that break their schema. They may be any workspace's."""
    by_workspace = defaultdict(list)
    for event in outbox.read(tx, "workspace_id, type, body", set(seqs)).values():
        by_workspace[event["workspace_id"]].append(event)
    by_seq = {}
    for workspace_id, events in by_workspace.items():
        validators = validation.validators(tx.for_workspace(workspace_id), {event["type"] for event in events})
        for event in events:
            if event["type"] not in validators:
                by_seq[event["seq"]] = "type: was removed before the event committed"
            elif not _was_erased(event) and (
                problem := validation.first_problem(validators[event["type"]], event["body"])
            ):
                by_seq[event["seq"]] = "{field}: {message}".format(**problem)
    return by_seq


def _was_erased(event: Row) -> bool:
    """An erasure makes the fields null, whatever the schema says, and adds this one, which no schema may declare."""
    return str(event["body"]).endswith('"erased":true}}')


def set_aside(tx: Tx, seqs: Collection[int]) -> Collection[int]:
    """Sets aside those of these own events that are invalid, and returns their numbers.

    Their keys are freed, so that a corrected event can be published under the same key.
    """
    if invalid := problems(tx, seqs):
        tx.run(
            f"""WITH moved AS (
                    DELETE FROM onefold.events WHERE seq = {any_of("seqs", "bigint")}
                    RETURNING seq, id, workspace_id, type, record_id, occurred_at, body
                ), freed_keys AS (
                    DELETE FROM onefold.event_keys WHERE event_id = ANY(ARRAY(SELECT id FROM moved))
                ), no_longer_late AS (
                    DELETE FROM onefold.late_events WHERE seq = {any_of("seqs", "bigint")}
                )
                INSERT INTO onefold.invalid_events (id, workspace_id, type, subject, occurred_at, body, problem)
                SELECT id, workspace_id, type, record_id, occurred_at, body, (SELECT %(problems)s::jsonb) ->> seq::text
                FROM moved""",
            seqs=Json(list(invalid)),
            problems=Json(invalid),
        )
    return invalid.keys()


def get_invalid_event(tx: Tx, id: str) -> InvalidEvent:
    return InvalidEvent.model_validate(tx.find("invalid_events", columns_of(InvalidEvent), "invalid event", id))


def list_invalid_events(tx: Tx, query: PageQuery) -> Page[InvalidEventSummary]:
    select = f"SELECT {columns_of(InvalidEventSummary)} FROM onefold.invalid_events WHERE {in_workspace()}"
    return oldest_first(tx, select, query, InvalidEventSummary.model_validate)


def attention_items(tx: Tx, query: PageQuery) -> Page[Item]:
    select = f"SELECT id, type, problem, occurred_at AS since FROM onefold.invalid_events WHERE {in_workspace()}"
    message = "This {type} event breaks its schema ({problem}), and was set aside. Publish it again, corrected."
    return oldest_first(tx, select, query, item_of("invalid_event", message))


def dismiss(tx: Tx, id: str) -> None:
    type = tx.value(f"DELETE FROM onefold.invalid_events WHERE {in_workspace()} AND id = %(id)s RETURNING type", id=id)
    audit.record(tx, "invalid_events.dismissed", found(type, "invalid event", id), count=1)


def dismiss_all(tx: Tx, dismissal: Dismissal) -> Dismissed:
    statement = f"DELETE FROM onefold.invalid_events WHERE {in_workspace()} AND type = %(type)s"
    if count := tx.count(statement, type=dismissal.type):
        audit.record(tx, "invalid_events.dismissed", dismissal.type, count=count)
    else:
        catalog.require_known(tx, "type", [dismissal.type])
    return Dismissed(count=count)


def erase(tx: Tx, subjects: list[str]) -> int:
    statement = f"DELETE FROM onefold.invalid_events WHERE subject = ANY(%(ids)s) AND {without_index(in_workspace())}"
    return tx.count(statement, ids=subjects)


def sweep(runtime: Runtime) -> None:
    """They are kept as long as other events are."""
    with runtime.transaction() as tx:
        horizon = tx.now - timedelta(days=runtime.settings.retention_days)
        old = "occurred_at < %(horizon)s LIMIT %(limit)s"
        tx.delete_unlocked("invalid_events", "id", old, horizon=horizon, limit=REMOVED_AT_ONCE)
