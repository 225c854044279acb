"""Making a workspace, and its own settings."""

from datetime import datetime

from pydantic import Field, field_validator

from onefold import audit
from onefold.db.queries import assignments, columns_of
from onefold.errors import found
from onefold.ids import new_id
from onefold.models import Input, Label, Model, parse
from onefold.runtime import Runtime, Tx
from onefold.workspaces import keys


class Workspace(Model):
    id: str
    name: str
    default_country: str | None
    created_at: datetime


class WorkspaceEdit(Input):
    name: Label = Field(default_factory=str)
    default_country: str | None = Field(None, description="Where phone numbers with no country code are, such as NO")

    @field_validator("default_country")
    @classmethod
    def _is_a_country(cls, country: str | None) -> str | None:
        from phonenumbers import SUPPORTED_REGIONS

        if country is not None and country.upper() not in SUPPORTED_REGIONS:
            raise ValueError("is not a two-letter country code")
        return country and country.upper()


class NewWorkspace(Model):
    id: str
    key: str


def create_workspace(runtime: Runtime, name: str) -> NewWorkspace:
    """Makes a workspace with its first admin key. This is for whoever runs Onefold, so no API offers it."""
    name = parse(WorkspaceEdit, {"name": name}).name
    with runtime.transaction(new_id("ws")) as tx:
        tx.insert("workspaces", [{"id": tx.workspace_id, "name": name, "created_at": tx.now}])
        audit.record(tx, "workspace.created", tx.workspace_id)
        return NewWorkspace(id=tx.workspace_id, key=keys.create_key(tx, keys.Role.ADMIN, name="First key").key)


def create_recovery_key(runtime: Runtime, workspace_id: str) -> keys.NewKey:
    """For whoever runs Onefold, when a workspace's last admin key was lost or has expired."""
    with runtime.transaction(workspace_id) as tx:
        found(tx.value("SELECT id FROM onefold.workspaces WHERE id = %(workspace)s"), "workspace", workspace_id)
        return keys.create_key(tx, keys.Role.ADMIN, name="Recovery key")


def get_workspace(tx: Tx) -> Workspace:
    row = tx.row(f"SELECT {columns_of(Workspace)} FROM onefold.workspaces WHERE id = %(workspace)s")
    return Workspace.model_validate(row)


def edit_workspace(tx: Tx, edit: WorkspaceEdit) -> Workspace:
    if changes := edit.model_dump(exclude_unset=True):
        tx.run(f"UPDATE onefold.workspaces SET {assignments(changes)} WHERE id = %(workspace)s", **changes)
        audit.record(tx, "workspace.updated", tx.workspace_id, **changes)
    return get_workspace(tx)
