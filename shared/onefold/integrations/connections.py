"""Creates and edits connections. A connection is one account of an installation, and says where deliveries go."""

import secrets
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StrictBool

from onefold.audit.writing import changes_between
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.deliveries.queue import backoffs, positions, turns
from onefold.deliveries.queue.backoffs import Backoff
from onefold.errors import Conflict, Invalid
from onefold.integrations import address_guard, flow, headers, history, signing, store
from onefold.integrations.addresses import FIELDS, ConnectionKind, check_address
from onefold.models import Id, Input, Label, Model
from onefold.paging import Page, PageQuery
from onefold.records.models import Versioned
from onefold.runtime import Tx
from onefold.workspaces import keys

MAX_IN_FLIGHT = 256
MAX_BATCH_SIZE = 1000
ROTATION_OVERLAP = timedelta(hours=24)
MAX_PREVIOUS_SECRETS = 10
# The audit log keeps the old and new values of these. A URL may hold a token, and a header is a secret.
SETTINGS_IN_HISTORY = ("name", "max_in_flight", "rate_limit", "ordered", "batch_size")

_NO_PREVIOUS_SECRETS: Row = {"sealed_previous_secrets": {}, "previous_secret_expires_at": None}

Status = Literal["connected", "disconnected"]


class _Settings(Input):
    name: Label | None = None
    url: str | None = Field(None, description="A webhook's URL, or an SQS queue's")
    event_bus_arn: str | None = None
    role_arn: str | None = Field(None, description="For SQS and EventBridge: the role that Onefold assumes to send")
    max_in_flight: int = Field(16, ge=1, le=MAX_IN_FLIGHT, strict=True, description="The most requests open at once")
    rate_limit: Annotated[float, Field(ge=0.1, le=100_000, strict=True)] | None = Field(
        None, description="The most deliveries a second"
    )
    ordered: StrictBool = Field(False, description="A subject's next delivery waits until the one before has ended")
    batch_size: int = Field(1, ge=1, le=MAX_BATCH_SIZE, strict=True, description="The most deliveries in one request")
    headers: dict[str, str] | None = Field(
        None,
        repr=False,
        description="Sent with each of a webhook's requests. They are stored encrypted, and only their names are shown",
    )

    def holds_secrets(self) -> bool:
        return bool(self.headers)


class NewConnection(_Settings):
    installation_id: Id
    kind: ConnectionKind = "webhook"


class ConnectionEdit(_Settings, Versioned):
    """A new address keeps the backlog, which is then sent there. Any change ends a backoff.

    `headers` replaces all the stored ones. A URL with another scheme, host or port drops them.
    """


class Rotation(Input):
    revoke_previous: StrictBool = Field(False, description="Ends every older secret or key now, after a leak")


class ConnectionQuery(PageQuery):
    installation_id: Id | None = None
    kind: ConnectionKind | None = None
    status: Status | None = None


class Connection(Model):
    id: str
    installation_id: str
    name: str | None
    kind: ConnectionKind
    status: Status
    url: str | None = Field(description="Of a webhook's URL, other roles than admin see only the origin")
    event_bus_arn: str | None
    role_arn: str | None
    external_id: str | None = Field(description="The role's trust policy must require this as `sts:ExternalId`")
    max_in_flight: int
    rate_limit: float | None
    ordered: bool
    batch_size: int
    header_names: list[str] = Field(description="Of a webhook's fixed `headers`, whose values are never shown")
    backoff: Backoff | None = Field(None, description="Set while nothing is sent to it. Waiting spends no attempt")
    previous_secret_expires_at: datetime | None
    version: int
    created_at: datetime
    updated_at: datetime

    def seen_by(self, caller: keys.Caller) -> Self:
        """The path or query of a webhook's URL often holds a token, which lets anyone write to the receiver."""
        if self.kind != "webhook" or not self.url or caller.role in keys.ADMINS:
            return self
        return self.model_copy(update={"url": f"{_origin(self.url)}/…"})


class ConnectionWithCredential(Connection):
    secret: str | None = Field(None, description="A webhook's signing secret. It is shown once")
    key: str | None = Field(None, description="A pull connection's key. It is shown once")


def connect(tx: Tx, new: NewConnection) -> ConnectionWithCredential:
    store.get(tx, "installation", new.installation_id, "FOR NO KEY UPDATE")
    columns = new.model_dump(exclude={"headers"})
    check_address(columns, tx.runtime.settings.egress_allow)
    _check_webhook_settings(new.kind, new)
    secret = signing.new_secret() if new.kind == "webhook" else None
    row = store.create(
        tx,
        "connection",
        sealed_secret=secret and tx.runtime.vault.seal(secret),
        # If callers chose this, one workspace could copy another's and so assume its AWS role.
        external_id=new_external_id() if "role_arn" in FIELDS[new.kind] else None,
        **columns,
    )
    if new.headers:
        headers.replace(tx, row["id"], new.headers)
        row = store.get(tx, "connection", row["id"])
    positions.create_queue(tx, row["id"], pushed=new.kind != "pull")
    history.record(tx, new.installation_id, "connection.created", row["id"], kind=new.kind)
    return _with_credential(tx, row, secret)


def new_external_id() -> str:
    return f"onefold-{secrets.token_hex(16)}"


def get_connection(tx: Tx, id: str) -> Connection:
    return Connection.model_validate(store.get(tx, "connection", id) | {"backoff": backoffs.in_force(tx, [id]).get(id)})


def list_connections(tx: Tx, query: ConnectionQuery) -> Page[Connection]:
    page = store.list_page(tx, "connection", query, Connection.model_validate)
    in_force = backoffs.in_force(tx, [connection.id for connection in page.data])
    for connection in page.data:
        connection.backoff = in_force.get(connection.id)
    return page


def display_name(name: str | None, kind: str, url: str | None, event_bus_arn: str | None) -> str:
    if kind == "webhook":
        return name or urlsplit(url or "").netloc
    return name or (url or event_bus_arn or "Pull").rpartition("/")[2]


def edit_connection(tx: Tx, id: str, edit: ConnectionEdit) -> Connection:
    row = check_connected(store.get_for_change(tx, "connection", id)[0])
    if changes := store.changes(row, edit.model_dump(exclude_unset=True, exclude={"headers"})):
        check_address(row | changes, tx.runtime.settings.egress_allow)
    _check_webhook_settings(row["kind"], edit)
    if changes.get("ordered") and row["kind"] != "pull":
        turns.give_to_backlog(tx, id, [each["key"] for each in flow.lock_subscriptions(tx, "connection_id", id)])
    changed_fields = list(changes)
    if edit.headers or _drops_headers(row, edit):
        headers.replace(tx, id, edit.headers or {})
        changed_fields.append("headers")
    if changed_fields:
        store.update(tx, "connection", id, **changes)
        shown = changes_between(row, changes, (name for name in changes if name in SETTINGS_IN_HISTORY))
        history.record(tx, row["installation_id"], "connection.updated", id, shown, changed_fields=changed_fields)
        backoffs.end(tx, id)
    return get_connection(tx, id)


def retry(tx: Tx, id: str) -> Connection:
    """Ends the connection's backoff, if it has one."""
    row = check_connected(store.get(tx, "connection", id))
    if backoffs.end(tx, id):
        history.record(tx, row["installation_id"], "connection.retried", id)
    return get_connection(tx, id)


def rotate(tx: Tx, id: str, rotation: Rotation) -> ConnectionWithCredential:
    """Gives a webhook a new secret, or a pull connection a new key."""
    row = check_connected(store.get_for_change(tx, "connection", id)[0])
    secret = None
    if row["kind"] == "webhook":
        secret = signing.new_secret()
        previous = _NO_PREVIOUS_SECRETS if rotation.revoke_previous else _retire_secret(row, tx.now)
        row = store.update(tx, "connection", id, sealed_secret=tx.runtime.vault.seal(secret), **previous)
        backoffs.end(tx, id)
    elif row["kind"] == "pull":
        _revoke_keys(tx, id, keep_newest=not rotation.revoke_previous)
    else:
        raise Conflict(f"{id} sends through an AWS role, so it has no secret.", code="no_secret")
    history.record(tx, row["installation_id"], "connection.secret_rotated", id, **rotation.model_dump())
    return _with_credential(tx, row, secret)


def disconnect(tx: Tx, id: str) -> None:
    row, _ = store.get_for_change(tx, "connection", id)
    if row["status"] == "connected":
        flow.revoke(tx, flow.lock_subscriptions(tx, "connection_id", id), "connection_disconnected")
        store.update(tx, "connection", id, status="disconnected", sealed_secret=None, **_NO_PREVIOUS_SECRETS)
        headers.replace(tx, id, {})
        _revoke_keys(tx, id, keep_newest=False)
        history.record(tx, row["installation_id"], "connection.disconnected", id)


def check_connected(row: Row) -> Row:
    if row["status"] != "connected":
        raise Conflict(f"{row['id']} is disconnected.", code="connection_disconnected")
    return row


def still_signing(row: Row, now: datetime) -> dict[str, str]:
    """The encrypted previous secrets that still sign requests, each with the time at which it stops."""
    return {sealed: end for sealed, end in row["sealed_previous_secrets"].items() if datetime.fromisoformat(end) > now}


def _check_webhook_settings(kind: ConnectionKind, given: _Settings) -> None:
    if kind != "webhook" and (given.headers or given.batch_size > 1):
        raise Invalid("headers" if given.headers else "batch_size", f"is not used when kind is {kind}")
    headers.check(given.headers or {})


def _drops_headers(row: Row, edit: ConnectionEdit) -> bool:
    """A token is meant for one receiver. If it followed the URL, an admin could read it by pointing that elsewhere."""
    if not row["header_names"]:
        return False
    return "headers" in edit.model_fields_set or _origin(edit.url or row["url"]) != _origin(row["url"])


def _origin(url: str) -> str:
    """The scheme, host and port, however they were spelt."""
    return address_guard.read_url(url).url.origin_ascii


def _with_credential(tx: Tx, row: Row, secret: str | None) -> ConnectionWithCredential:
    key = keys.create_key(tx, keys.Role.PULL, connection_id=row["id"]).key if row["kind"] == "pull" else None
    return ConnectionWithCredential.model_validate(row | {"secret": secret, "key": key})


def _retire_secret(row: Row, now: datetime) -> Row:
    """Each old secret signs for its full 24 hours, so a second rotation cannot lock out a receiver with the first."""
    previous, end = still_signing(row, now), now + ROTATION_OVERLAP
    if len(previous) >= MAX_PREVIOUS_SECRETS:
        detail = f"{row['id']} is at the limit of {MAX_PREVIOUS_SECRETS} rotations in 24 hours. Use revoke_previous."
        raise Conflict(detail, code="too_many_rotations")
    previous[row["sealed_secret"]] = end.isoformat()
    return {"sealed_previous_secrets": previous, "previous_secret_expires_at": end}


def _revoke_keys(tx: Tx, id: str, *, keep_newest: bool) -> None:
    newest_first = tx.column(
        f"""SELECT id FROM onefold.api_keys
           WHERE {in_workspace()} AND connection_id = %(id)s AND revoked_at IS NULL ORDER BY id DESC""",
        id=id,
    )
    for key_id in newest_first[1:] if keep_newest else newest_first:
        keys.revoke_key(tx, key_id)
