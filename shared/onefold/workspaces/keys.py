"""API keys. A key is shown once and only its hash is kept; the workspace and the role come from it alone."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal

from onefold import audit
from onefold.db.conditions import in_workspace
from onefold.db.queries import columns_of
from onefold.errors import Conflict, Forbidden, Unauthenticated
from onefold.ids import new_id
from onefold.models import Input, Label, Model
from onefold.paging import Page, PageQuery, oldest_first
from onefold.runtime import Tx


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    EDITOR = "editor"
    READER = "reader"
    PULL = "pull"


Roles = frozenset[Role]
ADMINS = Roles({Role.ADMIN})
OPERATORS = ADMINS | {Role.OPERATOR}
EDITORS = ADMINS | {Role.EDITOR}
READERS = OPERATORS | EDITORS | {Role.READER}
PULLERS = ADMINS | {Role.PULL}


@dataclass(frozen=True)
class Caller:
    key_id: str
    workspace_id: str
    role: Role
    connection_id: str | None

    def require(self, roles: Roles) -> None:
        if self.role not in roles:
            raise Forbidden(f"This needs the role {' or '.join(sorted(roles))}, and the key's role is {self.role}.")


class KeyRequest(Input):
    role: Literal["admin", "operator", "editor", "reader"]
    name: Label | None = None


class Key(Model):
    id: str
    name: str | None
    role: Role
    connection_id: str | None
    created_at: datetime
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str


def create_key(tx: Tx, role: Role, *, name: str | None = None, connection_id: str | None = None) -> NewKey:
    secret = f"onefold_{secrets.token_urlsafe(32)}"
    key = NewKey(id=new_id("key"), name=name, role=role, connection_id=connection_id, created_at=tx.now, key=secret)
    tx.insert(
        "api_keys", [key.model_dump(exclude={"key"}) | {"workspace_id": tx.workspace_id, "hash": hash_of(secret)}]
    )
    audit.record(tx, "key.created", key.id, role=role)
    return key


def authenticate(tx: Tx, secret: str) -> Caller:
    return _caller(tx, "hash", hash_of(secret))


def caller_with_key(tx: Tx, key_id: str) -> Caller:
    """For a session that was opened with this key, and ends when it is revoked."""
    return _caller(tx, "id", key_id)


def get_key(tx: Tx, id: str) -> Key:
    return Key.model_validate(tx.find("api_keys", columns_of(Key), "key", id))


def list_keys(tx: Tx, query: PageQuery) -> Page[Key]:
    select = f"SELECT {columns_of(Key)} FROM onefold.api_keys WHERE {in_workspace()}"
    return oldest_first(tx, select, query, Key.model_validate)


def revoke_key(tx: Tx, id: str) -> None:
    tx.lock("keys")  # Two admins who revoke each other must not both succeed.
    if get_key(tx, id).revoked_at:
        return
    tx.run("UPDATE onefold.api_keys SET revoked_at = %(now)s WHERE id = %(id)s", id=id)
    if not tx.value(
        f"""SELECT true FROM onefold.api_keys
           WHERE {in_workspace()} AND role = 'admin' AND revoked_at IS NULL LIMIT 1"""
    ):
        raise Conflict("This is the workspace's last admin key. Make another first.", code="last_admin_key")
    audit.record(tx, "key.revoked", id)


def _caller(tx: Tx, column: str, value: str) -> Caller:
    row = tx.row(
        f"""SELECT id, workspace_id, role, connection_id FROM onefold.api_keys
            WHERE {column} = %(value)s AND revoked_at IS NULL""",
        value=value,
    )
    if row is None:
        raise Unauthenticated("The key is not known, or was revoked.")
    return Caller(row["id"], row["workspace_id"], Role(row["role"]), row["connection_id"])


def hash_of(secret: str) -> str:
    """A key, like a session's token, has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
