"""API keys. A key is shown once and only its hash is kept; the workspace and the role come from it alone."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, Field

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from onefold.ids import new_id
from onefold.models import Id, Input, Label, Model
from onefold.paging import Page, PageQuery, oldest_first
from onefold.runtime import Tx


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    EDITOR = "editor"
    READER = "reader"
    PULL = "pull"
    INTEGRATION = "integration"


Roles = frozenset[Role]
ADMINS = Roles({Role.ADMIN})
OPERATORS = ADMINS | {Role.OPERATOR}
EDITORS = ADMINS | {Role.EDITOR}
READERS = OPERATORS | EDITORS | {Role.READER}
PULLERS = ADMINS | {Role.PULL}
INTEGRATIONS = Roles({Role.INTEGRATION})  # A route that admits these must find its rows within `tx.installation_id`.

MAX_LIFETIME_YEARS = 100

_INSTALLATION_ID = "(SELECT installation_id FROM onefold.integration_keys WHERE key_id = api_keys.id)"
_EXPIRES_AT = "(SELECT expires_at FROM onefold.key_expiries WHERE key_id = api_keys.id)"
_KEY_COLUMNS = f"""id, name, role, connection_id, {_INSTALLATION_ID} AS installation_id, created_at,
                   {_EXPIRES_AT} AS expires_at, revoked_at"""


@dataclass(frozen=True)
class Caller:
    key_id: str
    workspace_id: str
    role: Role
    connection_id: str | None
    installation_id: str | None

    def require(self, roles: Roles) -> None:
        if self.role not in roles:
            raise Forbidden(f"This needs the role {' or '.join(sorted(roles))}, and the key's role is {self.role}.")


class KeyRequest(Input):
    role: Literal["admin", "operator", "editor", "reader", "integration"]
    name: Label | None = None
    installation_id: Id | None = Field(None, description="For the role `integration`: the only one that it can see")
    expires_at: AwareDatetime | None = Field(None, description="When it stops working. By default it never does")


class Key(Model):
    id: str
    name: str | None
    role: Role
    connection_id: str | None
    installation_id: str | None
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str


def create_key(
    tx: Tx,
    role: Role,
    *,
    name: str | None = None,
    connection_id: str | None = None,
    installation_id: str | None = None,
    expires_at: datetime | None = None,
) -> NewKey:
    _require_installation(tx, role, installation_id)
    expiry = {"expires_at": _checked_expiry(tx, expires_at)} if expires_at else {}
    id, secret = new_id("key"), f"onefold_{secrets.token_urlsafe(32)}"
    row: Row = {"id": id, "name": name, "role": role, "connection_id": connection_id, "created_at": tx.now}
    tx.insert("api_keys", [row | {"workspace_id": tx.workspace_id, "hash": hash_of(secret)}])
    owner = {"installation_id": installation_id} if installation_id else {}
    if owner:
        tx.insert("integration_keys", [owner | {"key_id": id}])
    if expiry:
        tx.insert("key_expiries", [{"key_id": id, **expiry}])
    audit.record(tx, "key.created", id, role=role, **owner, **expiry)
    return NewKey(**row, **expiry, installation_id=installation_id, key=secret)


def create_requested_key(tx: Tx, request: KeyRequest) -> NewKey:
    return create_key(tx, Role(request.role), **request.model_dump(exclude={"role"}))


def authenticate(tx: Tx, secret: str) -> Caller:
    return _caller(tx, "hash", hash_of(secret))


def caller_with_key(tx: Tx, key_id: str) -> Caller:
    """For a session that was opened with this key, and ends when it is revoked or expires."""
    return _caller(tx, "id", key_id)


def get_key(tx: Tx, id: str) -> Key:
    return Key.model_validate(tx.find("api_keys", _KEY_COLUMNS, "key", id))


def list_keys(tx: Tx, query: PageQuery) -> Page[Key]:
    select = f"SELECT {_KEY_COLUMNS} FROM onefold.api_keys WHERE {in_workspace()}"
    return oldest_first(tx, select, query, Key.model_validate)


def revoke_key(tx: Tx, id: str) -> None:
    tx.lock("keys")  # Two admins who revoke each other must not both succeed.
    key = get_key(tx, id)
    if key.revoked_at:
        return
    tx.run("UPDATE onefold.api_keys SET revoked_at = %(now)s WHERE id = %(id)s", id=id)
    if key.role == Role.ADMIN and not has_admin_besides(tx, id):
        raise Conflict("This is the workspace's last admin key. Make another first.", code="last_admin_key")
    audit.record(tx, "key.revoked", id)


def has_admin_besides(tx: Tx, id: str) -> bool:
    select = f"""SELECT true FROM onefold.api_keys WHERE {in_workspace()} AND role = 'admin' AND revoked_at IS NULL
                   AND coalesce({_EXPIRES_AT}, 'infinity') > %(now)s AND id <> %(id)s LIMIT 1"""
    return bool(tx.value(select, id=id))


def revoke_integration_keys(tx: Tx, installation_id: str) -> None:
    select = "SELECT key_id FROM onefold.integration_keys WHERE installation_id = %(id)s"
    for key_id in tx.column(select, id=installation_id):
        revoke_key(tx, key_id)


def _checked_expiry(tx: Tx, time: datetime) -> datetime:
    if not timedelta() < time - tx.now <= timedelta(days=366 * MAX_LIFETIME_YEARS):
        raise Invalid("expires_at", f"must be in the future, and within {MAX_LIFETIME_YEARS} years")
    return time.astimezone(UTC)


def _require_installation(tx: Tx, role: Role, id: str | None) -> None:
    """It stays locked, so that an uninstall cannot miss the new key."""
    if (role == Role.INTEGRATION) != (id is not None):
        raise Invalid("installation_id", "is needed for the role integration, and is not used by any other")
    if id and tx.find("installations", "removed_at", "installation", id, "FOR SHARE")["removed_at"]:
        raise NotFound("installation", id)


def _caller(tx: Tx, column: str, value: str) -> Caller:
    row = tx.row(
        f"""SELECT id, workspace_id, role, connection_id, {_INSTALLATION_ID} AS installation_id,
                   {_EXPIRES_AT} <= %(now)s AS has_expired
            FROM onefold.api_keys WHERE {column} = %(value)s AND revoked_at IS NULL""",
        value=value,
    )
    if row is None:
        raise Unauthenticated("The key is not known, or was revoked.")
    if row["has_expired"]:
        raise Unauthenticated("The key has expired.", code="key_expired")
    id = row["installation_id"]
    # A suspended installation is sent nothing, so its key must not read what waits for it either.
    if id and tx.value("SELECT status FROM onefold.installations WHERE id = %(id)s", id=id) != "enabled":
        raise Forbidden("This key's installation is suspended.", code="installation_suspended")
    return Caller(row["id"], row["workspace_id"], Role(row["role"]), row["connection_id"], id)


def hash_of(secret: str) -> str:
    """A key, like a session's token, has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
