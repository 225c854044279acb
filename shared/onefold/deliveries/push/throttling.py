"""Makes a whole connection back off, after its destination throttled it or after a fault of Onefold's own."""

from collections.abc import Sequence

from onefold.db import Row
from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.push import retry_policy
from onefold.deliveries.push.results import Result
from onefold.deliveries.queue import backoffs
from onefold.runtime import Tx
from onefold.workspaces import notices

WAITS_BEFORE_A_NOTICE = 10  # About four minutes of Onefold's own faults. A shorter spell is not worth waking anybody.


def update_backoff(tx: Tx, connection: Row, results: Sequence[Result]) -> bool:
    """Starts, extends or forgets the backoff of a row of `claims.read_connections`. Returns whether it must wait."""
    until = connection["backoff_until"]
    is_waiting = until is not None and until > tx.now
    # An edit of the connection may have removed the cause, so requests from before the edit are ignored.
    causes = [
        each.outcome
        for each in results
        if each.outcome.needs_backoff and each.connection_version == connection["version"]
    ]
    # Answers that come during a wait are to requests from before it, so they do not show that the cause is gone.
    got_through = not is_waiting and any(not each.outcome.needs_backoff for each in results)
    if causes:
        _back_off(tx, connection, causes, is_waiting=is_waiting, got_through=got_through)
    elif until and got_through:
        backoffs.forget(tx, connection["id"])
    return is_waiting or bool(causes)


def _back_off(tx: Tx, connection: Row, causes: Sequence[Outcome], *, is_waiting: bool, got_through: bool) -> None:
    earlier_waits = 0 if got_through else connection["backoff_waits"] or 0
    waits = earlier_waits if is_waiting else earlier_waits + 1
    cause = max(causes, key=lambda each: retry_policy.backoff_wait(waits, each, tx.now))
    until = tx.now + retry_policy.backoff_wait(waits, cause, tx.now)
    if is_waiting and until <= connection["backoff_until"]:
        return

    backoff = backoffs.Backoff(
        reason="internal" if cause.is_own_fault else "throttled",
        # The destination's own words are not shown, because they may echo a person's data.
        detail=cause.response if cause.is_own_fault else "The destination asked Onefold to slow down",
        since=connection["backoff_since"] if earlier_waits else tx.now,
        until=until,
    )
    id = connection["id"]
    backoffs.save(tx, id, connection["version"], backoff, waits)
    if cause.is_own_fault and not is_waiting and waits == WAITS_BEFORE_A_NOTICE:
        message = f"A fault in Onefold keeps it from sending to {id}. The deliveries wait. See the log."
        notices.notify(tx.for_workspace(connection["workspace_id"]), "connection.cannot_send", id, message)
