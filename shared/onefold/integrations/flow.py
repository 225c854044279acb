"""Starts and stops the flow of changes to subscriptions, whenever their status or their consent changes.

A subscription is `flowing` while it is active, its installation is enabled and its connection is connected. Each start
and stop adds a watermark (see `commit_order`), and the column `live` holds the spans between them. So the moment at
which a change commits decides whether it is delivered, however late it is routed and whatever the clocks say.
"""

from collections.abc import Sequence
from typing import Literal

from onefold.db import Row
from onefold.db.conditions import in_workspace, without_index
from onefold.deliveries.queue import positions, requeue
from onefold.events import commit_order
from onefold.integrations import store
from onefold.runtime import Tx

Reason = Literal["type_withdrawn", "connection_disconnected", "subscription_removed"]

_FROM_NOW_ON = "int8multirange(int8range(%(watermark)s, NULL))"


def hold_routing(tx: Tx) -> None:
    """Keeps routers away from the workspace, so that consent never changes during a batch."""
    tx.lock("routing", shared=True)


def try_lock_routing(tx: Tx, workspace_ids: Sequence[str]) -> set[str]:
    """For a router. It has each workspace to itself, since two could queue one record's versions out of order."""
    return tx.try_lock_in(workspace_ids, "routing")


def lock_subscriptions(tx: Tx, by: Literal["id", "connection_id", "installation_id"], *ids: str) -> list[Row]:
    hold_routing(tx)
    return tx.rows(
        f"""SELECT {store.COLUMNS["subscription"]} FROM onefold.subscriptions
            WHERE {by} = ANY(%(ids)s) AND {without_index(in_workspace())} AND removed_at IS NULL
            ORDER BY key FOR NO KEY UPDATE""",
        ids=list(ids),
    )


def start(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Starts those that are active, with an enabled installation and a connected connection."""
    if not subscriptions:
        return
    started = tx.rows(
        f"""UPDATE onefold.subscriptions s SET live = live + {_FROM_NOW_ON}, updated_at = %(now)s
            WHERE key = ANY(%(keys)s) AND NOT flowing AND status = 'active'
              AND (SELECT status FROM onefold.installations WHERE id = s.installation_id) = 'enabled'
              AND (SELECT status FROM onefold.connections WHERE id = s.connection_id) = 'connected'
            RETURNING key, connection_id""",
        keys=_keys(subscriptions),
        watermark=commit_order.add_watermark(tx),
    )
    positions.lock_queues(tx, started)
    requeue.begin(tx, started)


def stop(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Later changes make no deliveries. The deliveries that are waiting keep waiting."""
    if subscriptions:
        _stop_at(tx, subscriptions, commit_order.add_watermark(tx))


def revoke(tx: Tx, subscriptions: Sequence[Row], reason: Reason) -> None:
    """Stops them, and fails what is waiting: both the queued deliveries and the changes not yet routed."""
    if not subscriptions:
        return
    watermark = commit_order.add_watermark(tx)
    _stop_at(tx, subscriptions, watermark)
    ends = positions.lock_queues(tx, subscriptions)
    tx.run(
        """UPDATE onefold.subscriptions
           SET cut_off_seq = %(watermark)s, cut_off_place = (%(ends)s::jsonb ->> connection_id)::bigint,
               cut_off_reason = %(reason)s, cutting_off = true
           WHERE key = ANY(%(keys)s)""",
        keys=_keys(subscriptions),
        watermark=watermark,
        ends=ends,
        reason=reason,
    )
    positions.fail_waiting(tx, subscriptions)


def flowing_since(tx: Tx, key: int) -> int | None:
    """The watermark of the subscription's last start, or None while it is stopped."""
    select = "SELECT lower(span) FROM onefold.subscriptions, unnest(live) span WHERE key = %(key)s AND upper_inf(span)"
    watermark: int | None = tx.value(select, key=key)
    return watermark


def _stop_at(tx: Tx, subscriptions: Sequence[Row], watermark: int) -> None:
    tx.run(
        f"UPDATE onefold.subscriptions SET live = live - {_FROM_NOW_ON} WHERE key = ANY(%(keys)s) AND flowing",
        keys=_keys(subscriptions),
        watermark=watermark,
    )


def _keys(subscriptions: Sequence[Row]) -> list[int]:
    return [each["key"] for each in subscriptions]
