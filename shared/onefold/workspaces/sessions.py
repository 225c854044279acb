"""Console sessions and one-time sign-in links. Each has the role of one API key, and ends when that key does."""

import secrets
from datetime import timedelta
from typing import Literal

from onefold import audit
from onefold.errors import Forbidden, Unauthenticated
from onefold.runtime import Runtime, Tx
from onefold.workspaces import keys
from onefold.workspaces.keys import INTEGRATIONS, READERS, Caller

LIFETIME = timedelta(hours=12)
MAX_EXPIRED_DELETED = 1000


def sign_in(tx: Tx, secret: str) -> str:
    """Returns the new session's token."""
    return _open(tx, keys.authenticate(tx, secret))


def sign_in_link(runtime: Runtime, server_url: str, secret: str) -> str:
    """An address that signs one browser in, once, as this key."""
    with runtime.transaction() as tx:
        return f"{server_url}/console/enter?token={_issue(tx, keys.authenticate(tx, secret), 'link')}"


def follow_link(tx: Tx, token: str) -> str:
    """Uses up the link, and returns the new session's token."""
    key_id = tx.value(
        """DELETE FROM onefold.sessions WHERE hash = %(hash)s AND purpose = 'link' AND expires_at > %(now)s
           RETURNING key_id""",
        hash=keys.hash_of(token),
    )
    if key_id is None:
        raise Unauthenticated("That link was already used, or has expired.")
    return _open(tx, keys.caller_with_key(tx, key_id))


def caller_of(tx: Tx, token: str) -> Caller:
    key_id = tx.value(
        "SELECT key_id FROM onefold.sessions WHERE hash = %(hash)s AND purpose = 'session' AND expires_at > %(now)s",
        hash=keys.hash_of(token),
    )
    if key_id is None:
        raise Unauthenticated("The session has ended.")
    return keys.caller_with_key(tx, key_id)


def sign_out(tx: Tx, token: str) -> None:
    tx.run("DELETE FROM onefold.sessions WHERE hash = %(hash)s", hash=keys.hash_of(token))


def _open(tx: Tx, caller: Caller) -> str:
    if caller.role not in READERS | INTEGRATIONS:
        raise Forbidden("A pull key can only read its connection's deliveries. Sign in with another key.")
    audit.record(tx.for_workspace(caller.workspace_id, caller.key_id), "key.signed_in", caller.key_id)
    return _issue(tx, caller, "session")


def _issue(tx: Tx, caller: Caller, purpose: Literal["session", "link"]) -> str:
    """Stores a new token and returns it. This also deletes expired tokens, so the table needs no sweep."""
    tx.delete_unlocked("sessions", "hash", "expires_at <= %(now)s LIMIT %(limit)s", limit=MAX_EXPIRED_DELETED)
    token = secrets.token_urlsafe(32)
    row = {"hash": keys.hash_of(token), "key_id": caller.key_id, "purpose": purpose, "expires_at": tx.now + LIFETIME}
    tx.insert("sessions", [row])
    return token
