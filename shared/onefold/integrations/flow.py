"""Starting and stopping the flow of changes to subscriptions. Every change of status or consent ends in one of these.

A subscription flows while it is active, its installation is enabled and its connection is connected. Workers read
that one column. Each start and stop is a mark in the sequence that numbers events, so the moment at which a change
commits decides whether it is delivered, however late it is routed and whatever the clocks say.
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

_FROM_THE_MARK_ON = "int8multirange(int8range(%(mark)s, NULL))"


def lock_routing(tx: Tx, *, shared: bool) -> None:
    """A router holds this alone, and a change of consent shares it, so each batch is routed wholly before or after.

    It comes before any subscription's lock.
    """
    tx.for_workspace("").lock("routing", shared=shared)


def lock_subscriptions(tx: Tx, by: Literal["id", "connection_id", "installation_id"], *ids: str) -> list[Row]:
    lock_routing(tx, shared=True)
    return tx.rows(
        f"""SELECT {store.COLUMNS["subscription"]} FROM onefold.subscriptions
            WHERE {by} = ANY(%(ids)s) AND {without_index(in_workspace("subscriptions"))} AND removed_at IS NULL
            ORDER BY key FOR NO KEY UPDATE""",
        ids=list(ids),
    )


def start(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Starts those that nothing else holds back."""
    if not subscriptions:
        return
    started = tx.rows(
        f"""UPDATE onefold.subscriptions s SET live = live + {_FROM_THE_MARK_ON}, updated_at = %(now)s
            WHERE key = ANY(%(keys)s) AND NOT flowing AND status = 'active'
              AND (SELECT status FROM onefold.installations WHERE id = s.installation_id) = 'enabled'
              AND (SELECT status FROM onefold.connections WHERE id = s.connection_id) = 'connected'
            RETURNING key, connection_id""",
        keys=_keys(subscriptions),
        mark=commit_order.make(tx),
    )
    positions.reserve(tx, {each["connection_id"]: 0 for each in started})  # Locks each line, and wakes its sender.
    requeue.begin(tx, started)


def stop(tx: Tx, subscriptions: Sequence[Row]) -> None:
    """Later changes make no deliveries. The deliveries that are waiting keep waiting."""
    if subscriptions:
        _stop_at(tx, subscriptions, commit_order.make(tx))


def cut_off(tx: Tx, subscriptions: Sequence[Row], reason: Reason) -> None:
    """Stops them, and fails what is waiting: both the deliveries in line and the changes not yet routed."""
    if not subscriptions:
        return
    mark = commit_order.make(tx)
    _stop_at(tx, subscriptions, mark)
    ends = positions.reserve(tx, {each["connection_id"]: 0 for each in subscriptions})
    tx.run(
        """UPDATE onefold.subscriptions
           SET cut_off_seq = %(mark)s, cut_off_place = (%(ends)s::jsonb ->> connection_id)::bigint,
               cut_off_reason = %(reason)s, cutting_off = true
           WHERE key = ANY(%(keys)s)""",
        keys=_keys(subscriptions),
        mark=mark,
        ends=ends,
        reason=reason,
    )
    positions.drop_waiting(tx, subscriptions)


def _stop_at(tx: Tx, subscriptions: Sequence[Row], mark: int) -> None:
    tx.run(
        f"UPDATE onefold.subscriptions SET live = live - {_FROM_THE_MARK_ON} WHERE key = ANY(%(keys)s) AND flowing",
        keys=_keys(subscriptions),
        mark=mark,
    )


def _keys(subscriptions: Sequence[Row]) -> list[int]:
    return [each["key"] for each in subscriptions]
