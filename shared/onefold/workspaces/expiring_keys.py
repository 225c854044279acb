"""Warns a workspace before its last admin key expires, since no key could then make another."""

from datetime import UTC, timedelta

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.paging import Page, PageQuery
from onefold.runtime import Runtime, Tx
from onefold.workspaces import notices
from onefold.workspaces.attention_items import Item

WARNING_PERIOD = timedelta(days=14)

# The admin keys `k` that expire soon, and that no other admin key of their workspace outlasts.
_LAST_ADMIN_KEYS = """
    FROM onefold.key_expiries e JOIN onefold.api_keys k ON k.id = e.key_id
    WHERE e.expires_at > %(now)s AND e.expires_at <= %(now)s + %(period)s AND k.role = 'admin' AND k.revoked_at IS NULL
      AND NOT EXISTS (
          SELECT FROM onefold.api_keys other LEFT JOIN onefold.key_expiries its ON its.key_id = other.id
          WHERE other.workspace_id = k.workspace_id AND other.role = 'admin' AND other.revoked_at IS NULL
            AND (coalesce(its.expires_at, 'infinity'), other.id) > (e.expires_at, k.id)
      )"""


def attention_items(tx: Tx, _: PageQuery) -> Page[Item]:
    """There is one at most."""
    select = f"SELECT k.id, k.created_at, e.expires_at {_LAST_ADMIN_KEYS} AND {in_workspace('k')}"
    return Page[Item](data=[_item(key) for key in tx.rows(select, period=WARNING_PERIOD)])


def sweep(runtime: Runtime) -> None:
    """Sends one notice for each such key, however many servers sweep at once."""
    with runtime.transaction() as tx:
        for key in tx.rows(
            f"""SELECT k.id, k.workspace_id, e.expires_at {_LAST_ADMIN_KEYS} AND NOT e.notified
                FOR NO KEY UPDATE OF e SKIP LOCKED""",
            period=WARNING_PERIOD,
        ):
            tx.run("UPDATE onefold.key_expiries SET notified = true WHERE key_id = %(id)s", id=key["id"])
            notices.notify(tx.for_workspace(key["workspace_id"]), "key.last_admin_expiring", key["id"], _message(key))


def _item(key: Row) -> Item:
    since = max(key["created_at"], key["expires_at"] - WARNING_PERIOD)
    return Item(kind="admin_key_expiring", id=key["id"], message=_message(key), since=since)


def _message(key: Row) -> str:
    when = key["expires_at"].astimezone(UTC)
    return (
        f"The workspace's last admin key, {key['id']}, expires at {when:%Y-%m-%d %H:%M} UTC. Make another before then."
    )
