"""Creates, pauses, resumes and removes subscriptions. A subscription sends one event type to one connection.

active -> paused               an edit, or the installation withdraws the type
active -> paused_by_failures   DEAD_IN_A_ROW deliveries end dead
either pause -> active         an explicit resume, while the consent holds
"""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from onefold import sources
from onefold.db import Row
from onefold.deliveries.queue import missed
from onefold.deliveries.queue.missed import MAX_COUNTED
from onefold.errors import Invalid
from onefold.event_types import catalog
from onefold.event_types.catalog import TypeName
from onefold.integrations import flow, history, store
from onefold.integrations.filters import past_filters
from onefold.integrations.filters.parser import read_filter
from onefold.models import Id, Input, Model
from onefold.paging import Page, PageQuery
from onefold.runtime import Tx
from onefold.workspaces import notices

DEAD_IN_A_ROW = 50

Status = Literal["active", "paused", "paused_by_failures"]
Obstacle = Literal["connection_disconnected", "type_not_accepted", "installation_suspended"]

# Of the subscription `s`. Each is the code with which `check_consent` or `check_enabled` would refuse.
OBSTACLE = """(SELECT CASE WHEN c.status <> 'connected' THEN 'connection_disconnected'
                           WHEN s.event_type <> ALL(i.accepted_events) THEN 'type_not_accepted'
                           WHEN i.status <> 'enabled' THEN 'installation_suspended' END
               FROM onefold.connections c JOIN onefold.installations i ON i.id = c.installation_id
               WHERE c.id = s.connection_id)"""
# Of the subscription `s`. A pending delivery can have a timer too, so the first few timers are read.
RETRYING = """(flowing AND 'retrying' IN (
                  SELECT status FROM onefold.deliveries WHERE subscription_key = s.key AND next_attempt_at IS NOT NULL
                  ORDER BY next_attempt_at LIMIT 100
              ))"""


class NewSubscription(Input):
    connection_id: Id
    event_type: TypeName
    filter: dict[str, Any] | None = None
    installation_id: Id | None = Field(None, description="If given, it must be the connection's")


class SubscriptionEdit(Input):
    version: int = Field(strict=True, description="The edit is refused unless this is current")
    status: Literal["active", "paused"] = "active"
    filter: dict[str, Any] | None = None


class SubscriptionQuery(PageQuery):
    installation_id: Id | None = None
    connection_id: Id | None = None
    event_type: TypeName | None = None
    status: Status | None = None


class Subscription(Model):
    id: str
    installation_id: str
    connection_id: str
    event_type: str
    filter: dict[str, Any] | None = Field(description="Always null for an integration's key")
    status: Status
    flowing: bool = Field(description="It is active, its installation is enabled and its connection is connected")
    obstacle: Obstacle | None = Field(description="Why it can neither send nor be resumed, whatever its status")
    retrying: bool = Field(description="It is flowing, and has deliveries that failed and will be tried again")
    consecutive_dead: int
    missed: int = Field(
        description="Its dead and failed deliveries, and the changes made while it was stopped, unless waived."
        f" Counting those that can still be sent stops at {MAX_COUNTED:,}"
    )
    missed_expired: int = Field(description="The part of `missed` that was older than the retention, and is gone")
    version: int
    created_at: datetime
    updated_at: datetime

    @property
    def has_consent(self) -> bool:
        """Whether it takes a retry, a replay or a backfill. While it is only stopped, their deliveries wait."""
        return self.obstacle in (None, "installation_suspended")


def subscribe(tx: Tx, new: NewSubscription) -> Subscription:
    catalog.require_known(tx, "event_type", [new.event_type])
    connection, installation = store.get_for_change(tx, "connection", new.connection_id)
    _check_creation(tx, new, connection, installation)
    row = store.create(
        tx,
        "subscription",
        # Random, because it is part of each delivery's id, and a receiver may hear from several Onefolds.
        key=secrets.randbits(63),
        installation_id=installation["id"],
        **new.model_dump(exclude={"installation_id"}),
    )
    flow.start(tx, flow.lock_subscriptions(tx, "id", row["id"]))
    if kind := catalog.kind_of(tx, new.event_type):
        sources.find(tx, kind).subscribed(tx)
    _record(tx, row, "subscription.created", filtered=new.filter is not None, widening=True)
    return get_subscription(tx, row["id"])


def get_subscription(tx: Tx, id: str) -> Subscription:
    return _as_shown(tx, [store.get(tx, "subscription", id)])[0]


def list_subscriptions(tx: Tx, query: SubscriptionQuery) -> Page[Subscription]:
    if query.event_type and not tx.installation_id:  # The refusal lists the workspace's types.
        catalog.require_known(tx, "event_type", [query.event_type])
    rows = store.list_page(tx, "subscription", query, dict)
    return Page[Subscription](data=_as_shown(tx, rows.data), next_cursor=rows.next_cursor)


def open_types(tx: Tx, connection_id: str) -> list[str]:
    """The types that the connection could subscribe to now. An accepted one's table may no longer be adopted."""
    connection = store.get(tx, "connection", connection_id)
    if connection["status"] != "connected":
        return []
    installation = store.get(tx, "installation", connection["installation_id"])
    if installation["status"] != "enabled":
        return []
    select = "SELECT event_type FROM onefold.subscriptions WHERE connection_id = %(id)s AND removed_at IS NULL"
    free = catalog.descriptions(tx).keys() - tx.column(select, id=connection_id)
    return [type for type in installation["accepted_events"] if type in free]


def edit_subscription(tx: Tx, id: str, edit: SubscriptionEdit) -> Subscription:
    _, installation = store.get_for_change(tx, "subscription", id)
    (row,) = flow.lock_subscriptions(tx, "id", id)
    changes = store.changes(row, edit.model_dump(exclude_unset=True))
    if "filter" in changes:
        if edit.filter is not None:
            read_filter(edit.filter, catalog.describe(tx, row["event_type"]))
        past_filters.keep(tx, row)
        _record(tx, row, "subscription.filter_changed", filtered=edit.filter is not None)

    if changes.get("status") == "paused":
        _pause(tx, row, changes)
    elif changes.get("status") == "active":
        _resume(tx, row, installation, changes)
    elif changes:
        store.update(tx, "subscription", id, **changes)
    return get_subscription(tx, id)


def remove_subscription(tx: Tx, id: str) -> None:
    store.get_for_change(tx, "subscription", id)
    remove_all(tx, flow.lock_subscriptions(tx, "id", id))


def remove_all(tx: Tx, locked: Sequence[Row]) -> None:
    flow.revoke(tx, locked, "subscription_removed")
    for row in locked:
        store.update(tx, "subscription", row["id"], removed_at=tx.now)
        _record(tx, row, "subscription.removed")
    past_filters.purge(tx)


def withdraw_all(tx: Tx, locked: Sequence[Row]) -> None:
    """Pauses subscriptions whose type is no longer accepted. One that is paused already keeps its status."""
    flow.revoke(tx, locked, "type_withdrawn")
    for row in locked:
        if row["status"] == "active":
            store.update(tx, "subscription", row["id"], status="paused")
            _record(tx, row, "subscription.paused_by_acceptance")


def count_outcomes(tx: Tx, locked: Row, deaths: Sequence[bool]) -> None:
    """Counts dead deliveries in a row, and pauses at the limit. `deaths` has a flag for each finished one, in order."""
    count = highest = locked["consecutive_dead"]
    for died in deaths:
        count = count + 1 if died else 0
        highest = max(highest, count)
    if count != locked["consecutive_dead"]:
        tx.run(
            "UPDATE onefold.subscriptions SET consecutive_dead = %(count)s WHERE id = %(id)s",
            count=count,
            id=locked["id"],
        )
    if highest >= DEAD_IN_A_ROW and locked["status"] == "active" and not locked["removed_at"]:
        _pause_by_failures(tx.for_workspace(locked["workspace_id"]), locked)


def check_consent(row: Row, connection: Row, installation: Row) -> None:
    """Refuses to send anything more for a subscription whose connection or accepted type is gone."""
    if connection["status"] != "connected":
        raise store.conflict("connection_id", f"{connection['id']} is disconnected", "connection_disconnected")
    if row["event_type"] not in installation["accepted_events"]:
        raise store.conflict("event_type", _not_accepted(installation, row["event_type"]), "type_not_accepted")


def check_accepted(installation: Row, event_type: str) -> None:
    if event_type not in installation["accepted_events"]:
        raise Invalid("event_type", _not_accepted(installation, event_type), code="type_not_accepted")


def check_enabled(installation: Row) -> None:
    if installation["status"] != "enabled":
        raise store.conflict("installation_id", f"{installation['id']} is suspended", "installation_suspended")


def _as_shown(tx: Tx, rows: Sequence[Row]) -> list[Subscription]:
    keys = [row["key"] for row in rows]
    counts = missed.counts(tx, keys)
    select = f"""SELECT key, {OBSTACLE} AS obstacle, {RETRYING} AS retrying
                 FROM onefold.subscriptions s WHERE key = ANY(%(keys)s)"""
    states = {row["key"]: row for row in tx.rows(select, keys=keys)}
    hidden = {"filter": None} if tx.installation_id else {}  # It may quote the values of fields that are not granted.
    return [Subscription.model_validate(row | counts[row["key"]] | states[row["key"]] | hidden) for row in rows]


def _check_creation(tx: Tx, new: NewSubscription, connection: Row, installation: Row) -> None:
    if new.installation_id not in (None, installation["id"]):
        raise Invalid("installation_id", f"{connection['id']} belongs to another installation")
    if new.event_type not in store.get(tx, "integration", installation["integration_id"])["events"]:
        message = f"the manifest of {installation['integration_id']} does not declare {new.event_type}"
        raise Invalid("event_type", message, code="type_not_declared")
    check_accepted(installation, new.event_type)
    if new.filter is not None:
        read_filter(new.filter, catalog.describe(tx, new.event_type))
    check_enabled(installation)
    check_consent(new.model_dump(), connection, installation)
    existing = tx.value(
        """SELECT id FROM onefold.subscriptions
           WHERE connection_id = %(connection_id)s AND event_type = %(event_type)s AND removed_at IS NULL""",
        connection_id=new.connection_id,
        event_type=new.event_type,
    )
    if existing:
        message = f"{existing} already sends {new.event_type} to this connection"
        raise store.conflict("event_type", message, "already_subscribed")


def _pause(tx: Tx, row: Row, changes: Row) -> None:
    if row["status"] != "active":
        raise store.conflict("status", f"{row['id']} is {row['status']}, and can only be resumed", "not_active")
    flow.stop(tx, [row])
    store.update(tx, "subscription", row["id"], **changes)
    _record(tx, row, "subscription.paused")


def _pause_by_failures(tx: Tx, row: Row) -> None:
    flow.stop(tx, [row])
    store.update(tx, "subscription", row["id"], status="paused_by_failures")
    _record(tx, row, "subscription.paused_by_failures")
    message = (
        f"{row['id']} ({row['event_type']} to {row['connection_id']}) was paused after {DEAD_IN_A_ROW} dead deliveries"
        " in a row. Fix the destination and resume it, then catch up on what it missed."
    )
    notices.notify(tx, "subscription.paused_by_failures", row["id"], message)


def _resume(tx: Tx, row: Row, installation: Row, changes: Row) -> None:
    check_enabled(installation)
    check_consent(row, store.get(tx, "connection", row["connection_id"]), installation)
    store.update(tx, "subscription", row["id"], **changes, consecutive_dead=0)
    flow.start(tx, [row])
    _record(tx, row, "subscription.resumed", widening=True)


def _not_accepted(installation: Row, event_type: str) -> str:
    return f"{installation['id']} does not accept {event_type}"


def _record(tx: Tx, row: Row, action: str, **details: Any) -> None:
    about = {name: row[name] for name in ("connection_id", "event_type")}
    history.record(tx, row["installation_id"], action, row["id"], **about, **details)
