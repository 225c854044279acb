"""Installs integrations. An installation holds the consent: the event types and fields that it may receive."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import Field

from onefold.db import Row
from onefold.errors import Conflict, Invalid
from onefold.event_types.catalog import TypeNames
from onefold.integrations import field_consent, flow, history, store, subscriptions
from onefold.integrations.field_consent import AcceptedFields
from onefold.models import Id, Input, Model
from onefold.paging import Page, PageQuery
from onefold.records.models import Versioned
from onefold.runtime import Tx
from onefold.workspaces import idempotency, keys

Status = Literal["enabled", "suspended"]


class NewInstallation(Input):
    integration_id: Id
    accepted_events: TypeNames
    accepted_fields: AcceptedFields = Field(default_factory=dict)


class InstallationEdit(Versioned):
    accepted_events: TypeNames = Field(default_factory=list, description="The whole list: a type left out is withdrawn")
    accepted_fields: AcceptedFields = Field(default_factory=dict)
    status: Status = "enabled"


class InstallationQuery(PageQuery):
    integration_id: Id | None = None
    status: Status | None = None


class Installation(Model):
    id: str
    integration_id: str
    status: Status
    accepted_events: list[str]
    accepted_fields: dict[str, list[str]]
    version: int
    created_at: datetime
    updated_at: datetime


def install(tx: Tx, new: NewInstallation) -> Installation:
    _check_declared(store.get(tx, "integration", new.integration_id, "FOR SHARE"), new.accepted_events)
    id = store.create(tx, "installation", **new.model_dump(exclude={"accepted_fields"}))["id"]
    field_consent.grant_first(tx, id, new.accepted_fields)
    history.record(tx, id, "installation.created", id, **new.model_dump(exclude_defaults=True), widening=True)
    return get_installation(tx, id)


def get_installation(tx: Tx, id: str) -> Installation:
    return Installation.model_validate(store.get(tx, "installation", id))


def list_installations(tx: Tx, query: InstallationQuery) -> Page[Installation]:
    return store.list_page(tx, "installation", query, Installation.model_validate)


def edit_installation(tx: Tx, id: str, edit: InstallationEdit) -> Installation:
    integration = store.get(tx, "integration", store.get(tx, "installation", id)["integration_id"], "FOR SHARE")
    store.get(tx, "installation", id, "FOR NO KEY UPDATE")
    before = store.get(tx, "installation", id)  # A statement that waited for the lock has not seen the newest grant.
    changes = store.changes(before, edit.model_dump(exclude_unset=True))
    _check_declared(integration, changes.get("accepted_events", ()))
    return Installation.model_validate(_apply(tx, before, changes))


def withdraw_undeclared(tx: Tx, id: str, declared: Sequence[str]) -> None:
    """Withdraws the types that the manifest no longer declares. The caller has locked the installation."""
    before = store.get(tx, "installation", id)
    kept = [type for type in before["accepted_events"] if type in declared]
    _apply(tx, before, store.changes(before, {"accepted_events": kept}))


def uninstall(tx: Tx, id: str) -> None:
    store.get(tx, "installation", id, "FOR NO KEY UPDATE")
    if connected := still_connected(tx, id):
        raise Conflict(f"{connected} is still connected. Disconnect every connection first.", code="still_connected")
    subscriptions.remove_all(tx, flow.lock_subscriptions(tx, "installation_id", id))
    store.update(tx, "installation", id, removed_at=tx.now)
    keys.revoke_integration_keys(tx, id)
    history.record(tx, id, "installation.uninstalled", id)


def still_connected(tx: Tx, id: str) -> str | None:
    """One of the connections that keep it from being uninstalled."""
    connection_id: str | None = tx.value(
        "SELECT id FROM onefold.connections WHERE installation_id = %(id)s AND status = 'connected' LIMIT 1", id=id
    )
    return connection_id


def _check_declared(integration: Row, accepted: Sequence[str]) -> None:
    if undeclared := [type for type in accepted if type not in integration["events"]]:
        message = f"the manifest of {integration['id']} does not declare {', '.join(undeclared)}"
        raise Invalid("accepted_events", message, code="type_not_declared")


def _apply(tx: Tx, before: Row, changes: Row) -> Row:
    if not changes:
        return before
    id = before["id"]
    after = store.update(
        tx, "installation", id, **{name: changes[name] for name in changes.keys() - {"accepted_fields"}}
    )
    subscribed = flow.lock_subscriptions(tx, "installation_id", id)

    if withdrawn := [type for type in before["accepted_events"] if type not in after["accepted_events"]]:
        history.record(tx, id, "installation.events_withdrawn", id, events=withdrawn)
        subscriptions.withdraw_all(tx, [each for each in subscribed if each["event_type"] in withdrawn])
        idempotency.forget_answers_about_deliveries(tx, [each["id"] for each in subscribed])
    if accepted := [type for type in after["accepted_events"] if type not in before["accepted_events"]]:
        history.record(tx, id, "installation.events_accepted", id, events=accepted, widening=True)

    if "accepted_fields" in changes:
        field_consent.change(tx, before, changes["accepted_fields"], subscribed)

    if changes.get("status") == "suspended":
        history.record(tx, id, "installation.suspended", id)
        flow.stop(tx, subscribed)
    elif changes.get("status") == "enabled":
        history.record(tx, id, "installation.resumed", id, widening=True)
        flow.start(tx, subscribed)
    return after | changes
