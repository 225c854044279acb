"""Registers and edits integrations. An integration's manifest declares the event types that it can take."""

from datetime import datetime

from pydantic import Field

from onefold import audit
from onefold.errors import Conflict
from onefold.event_types import catalog
from onefold.event_types.catalog import TypeNames
from onefold.integrations import flow, installations, store
from onefold.models import Input, Label, Model
from onefold.paging import Page, PageQuery
from onefold.records.models import Versioned
from onefold.runtime import Tx


class Manifest(Input):
    name: Label
    events: TypeNames = Field(description="The event types that the integration can take")


class ManifestEdit(Versioned):
    name: Label = ""
    events: TypeNames = Field(default_factory=list, description="A type left out is withdrawn from every installation")


class Integration(Model):
    id: str
    name: str
    events: list[str]
    version: int
    created_at: datetime
    updated_at: datetime


def register(tx: Tx, manifest: Manifest) -> Integration:
    catalog.require_known(tx, "events.{}", manifest.events)
    row = store.create(tx, "integration", **manifest.model_dump())
    audit.record(tx, "integration.created", row["id"], events=manifest.events)
    return Integration.model_validate(row)


def get_integration(tx: Tx, id: str) -> Integration:
    return Integration.model_validate(store.get(tx, "integration", id))


def list_integrations(tx: Tx, query: PageQuery) -> Page[Integration]:
    return store.list_page(tx, "integration", query, Integration.model_validate)


def edit_manifest(tx: Tx, id: str, edit: ManifestEdit) -> Integration:
    """Declaring a new type grants nothing: each installation still has to accept it."""
    row = store.get(tx, "integration", id, "FOR NO KEY UPDATE")
    for position, type in enumerate(edit.events):
        if type not in row["events"]:  # The type of a table that is no longer adopted may stay in the list.
            catalog.require_known(tx, f"events.{position}", [type])
    if changes := store.changes(row, edit.model_dump(exclude_unset=True)):
        row = store.update(tx, "integration", id, **changes)
        audit.record(tx, "integration.updated", id, changed_fields=list(changes), events=row["events"])
        installed = _lock_installations(tx, id)
        flow.lock_subscriptions(tx, "installation_id", *installed)  # All at once, to keep the order of locks.
        for installation_id in installed:
            installations.withdraw_undeclared(tx, installation_id, row["events"])
    return Integration.model_validate(row)


def remove_integration(tx: Tx, id: str) -> None:
    store.get(tx, "integration", id, "FOR NO KEY UPDATE")
    if installed := _lock_installations(tx, id):
        raise Conflict(f"{id} is still installed. Uninstall {installed[0]} first.", code="still_installed")
    store.update(tx, "integration", id, removed_at=tx.now)
    audit.record(tx, "integration.removed", id)


def _lock_installations(tx: Tx, id: str) -> list[str]:
    return tx.column(
        """SELECT id FROM onefold.installations WHERE integration_id = %(id)s AND removed_at IS NULL
           ORDER BY id FOR NO KEY UPDATE""",
        id=id,
    )
