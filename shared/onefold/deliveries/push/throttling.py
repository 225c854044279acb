"""When a connection backs off, and for how long: after its destination throttled it, or a fault of Onefold's own."""

from collections.abc import Sequence
from typing import NamedTuple

from onefold.db import Row
from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.push import retry_policy
from onefold.deliveries.push.results import Result
from onefold.deliveries.queue import backoffs
from onefold.deliveries.queue.backoffs import Backoff
from onefold.runtime import Tx
from onefold.workspaces import notices

WAITS_BEFORE_A_NOTICE = 10  # About four minutes of our own faults. A passing one is not worth waking anybody.


class Setback(NamedTuple):
    """An outcome that concerns the whole connection, and not just the delivery that met it."""

    outcome: Outcome
    connection_version: int  # When the request was made.


def update_backoff(tx: Tx, connection: Row, results: Sequence[Result], setbacks: Sequence[Setback]) -> bool:
    """Starts, extends or forgets a leased connection's backoff, and returns whether it must wait now.

    `connection` is a row of `claims.read_connections`.
    """
    until = connection["backoff_until"]
    is_waiting = until is not None and until > tx.now
    outcomes = [each.outcome for each in setbacks if each.connection_version == connection["version"]]
    # Answers that come during a wait are to requests from before it, so they say nothing of a recovery.
    got_through = not is_waiting and len(results) > len(setbacks)
    if outcomes:
        _back_off(tx, connection, outcomes, is_waiting=is_waiting, got_through=got_through)
    elif until and got_through:
        backoffs.forget(tx, connection["id"])
    return is_waiting or bool(outcomes)


def _back_off(tx: Tx, connection: Row, outcomes: Sequence[Outcome], *, is_waiting: bool, got_through: bool) -> None:
    earlier_waits = 0 if got_through else connection["backoff_waits"] or 0
    waits = earlier_waits if is_waiting else earlier_waits + 1
    outcome = max(outcomes, key=lambda each: retry_policy.backoff_until(each, waits, tx.now))
    until = retry_policy.backoff_until(outcome, waits, tx.now)
    if is_waiting and until <= connection["backoff_until"]:
        return

    backoff = Backoff(
        reason="internal" if outcome.is_own_fault else "throttled",
        # Never the destination's own words, which may echo a person's data.
        detail=outcome.response if outcome.is_own_fault else "The destination asked Onefold to slow down",
        since=connection["backoff_since"] if earlier_waits else tx.now,
        until=until,
    )
    backoffs.save(tx, connection["id"], connection["version"], backoff, waits)
    if outcome.is_own_fault and not is_waiting and waits == WAITS_BEFORE_A_NOTICE:
        message = f"A fault in Onefold keeps it from sending to {connection['id']}. The deliveries wait. See the log."
        notices.notify(
            tx.for_workspace(connection["workspace_id"]), "connection.cannot_send", connection["id"], message
        )
