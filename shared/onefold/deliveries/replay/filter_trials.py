"""Tries a filter on recent events, and says what routing would do with each. Nothing is stored or sent."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.deliveries.queue import narrowing
from onefold.deliveries.queue.grants import Paths
from onefold.event_types import catalog
from onefold.event_types.catalog import TypeName
from onefold.events import outbox
from onefold.integrations import field_consent, store, subscriptions
from onefold.integrations.filters.conditions import TRUE, Condition
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json
from onefold.models import Id, Input, Model
from onefold.runtime import Tx

EVENTS_TRIED = 20
EVENTS_SEARCHED = 1000  # Bounds the cost when the newest events are a snapshot's, or are not yet routed.


class FilterTrial(Input):
    installation_id: Id = Field(description="Its accepted types and fields apply")
    event_type: TypeName
    filter: dict[str, Any] | None = None


class TriedEvent(Model):
    event_id: str
    record_id: str
    occurred_at: datetime
    outcome: Literal["sent", "skipped_filter", "no_accepted_change"] = Field(
        description="`no_accepted_change` is an update of other fields than those accepted, which makes no delivery"
    )
    skip_reason: str | None = Field(None, description="For `skipped_filter`: the condition that was false or unknown")
    event: dict[str, Any] = Field(description="With only the accepted fields")


class TrialResult(Model):
    data: list[TriedEvent] = Field(description=f"Up to {EVENTS_TRIED} of the latest routed events, newest first")


def try_filter(tx: Tx, trial: FilterTrial) -> TrialResult:
    catalog.require_known(tx, "event_type", [trial.event_type])
    subscriptions.check_accepted(store.get(tx, "installation", trial.installation_id), trial.event_type)
    condition = None if trial.filter is None else read_filter(trial.filter, catalog.describe(tx, trial.event_type))
    accepted = field_consent.paths_in_force(tx, trial.installation_id).get(trial.event_type)
    paths = None if accepted is None else Paths(accepted)
    return TrialResult(data=[_try_on(row, condition, paths) for row in _latest_events(tx, trial.event_type)])


def _latest_events(tx: Tx, type: str) -> list[Row]:
    """An event from SQL is checked against its schema only when it is routed, so those that wait are left out."""
    seqs = tx.column(
        f"""SELECT seq FROM (
                SELECT seq, snapshot, occurred_at FROM onefold.events WHERE {in_workspace()} AND type = %(type)s
                ORDER BY occurred_at DESC, seq DESC LIMIT {EVENTS_SEARCHED}
            ) e
            WHERE NOT snapshot AND (SELECT true FROM onefold.outbox WHERE seq = e.seq) IS NULL
              AND (SELECT true FROM onefold.unroutable_events WHERE seq = e.seq) IS NULL
            ORDER BY occurred_at DESC, seq DESC LIMIT {EVENTS_TRIED}""",
        type=type,
    )
    rows = outbox.read(tx, "id, record_id, occurred_at, body, changed_paths", set(seqs))
    return [rows[seq] for seq in seqs if seq in rows]


def _try_on(row: Row, condition: Condition | None, paths: Paths | None) -> TriedEvent:
    """As in routing, the filter sees the whole event, and the installation only its accepted fields."""
    whole = from_json(row["body"])
    shown = whole if paths is None else from_json(narrowing.narrow(row["body"], row["changed_paths"], paths))
    about = {"event_id": row["id"], "record_id": row["record_id"], "occurred_at": row["occurred_at"], "event": shown}
    if paths is not None and narrowing.changes_only_other_fields(whole, row["changed_paths"], paths):
        return TriedEvent(outcome="no_accepted_change", **about)
    verdict = condition(whole) if condition else TRUE
    return TriedEvent(outcome="sent" if verdict.truth else "skipped_filter", skip_reason=verdict.reason, **about)
