"""A worker's check-in: the one transaction in which it tells what it has sent and learns what to send next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from onefold.db import Row
from onefold.deliveries import claims, leases, settlement
from onefold.deliveries.claims import Claim
from onefold.deliveries.settlement import Result
from onefold.integrations import lines, returns
from onefold.runtime import Runtime, Tx

OPENING_CLAIMS = 32  # Read with a new lease, before it is known how fast the destination takes them.


@dataclass
class Report:
    """How things stand with one leased connection."""

    connection_id: str
    claimed_through: dict[int, int]  # By subscription key, the place of the last first attempt that was claimed.
    rest_seconds: float  # Until the rate limit allows the next request.
    results: list[Result] = field(default_factory=list)
    in_hand: list[Claim] = field(default_factory=list)  # Being sent, or about to be.
    room: int = OPENING_CLAIMS  # How many deliveries the worker would like to have in hand.
    is_new_lease: bool = False


@dataclass
class Orders:
    """What to do for a connection whose lease the worker still has."""

    report: Report
    connection: Row
    claims: list[Claim]
    checked_at: float  # When its consent was read, by the monotonic clock.
    more_waiting: bool


def check_in(runtime: Runtime, token: str, reports: Sequence[Report], new_leases: int) -> list[Orders]:
    """A connection that gets no orders is no longer the worker's: it had nothing left to do, or the lease was lost."""
    with runtime.transaction() as tx:
        held = leases.renew(tx, token, [report.connection_id for report in reports])
        reports = [report for report in reports if report.connection_id in held]
        settlement.settle(tx, [result for report in reports for result in report.results])
        reports += [
            _opening_report(tx, lease) for lease in (leases.acquire(tx, token, new_leases) if new_leases else ())
        ]
        if not reports:
            return []

        orders = _give_orders(tx, token, {report.connection_id: report for report in reports})
        _tidy_lines(tx, orders)
        leases.release(tx, [_closing_lease(tx, each.report) for each in orders if not _is_busy(each)])
        return [each for each in orders if _is_busy(each)]


def _opening_report(tx: Tx, lease: Row) -> Report:
    rest = (lease["next_send_at"] or tx.now) - tx.now
    return Report(lease["connection_id"], claims.by_key(lease["sent_through"]), rest.total_seconds(), is_new_lease=True)


def _closing_lease(tx: Tx, report: Report) -> Row:
    next_send_at = tx.now + timedelta(seconds=report.rest_seconds) if report.rest_seconds > 0 else None
    return {"connection_id": report.connection_id, "next_send_at": next_send_at, "sent_through": report.claimed_through}


def _give_orders(tx: Tx, token: str, reports: dict[str, Report]) -> list[Orders]:
    checked_at = time.monotonic()
    connections = claims.read_connections(tx, reports)
    wants = {each["id"]: _want(reports[each["id"]], each) for each in connections}
    claimed = claims.claim(tx, token, [want for want in wants.values() if want["after"] and want["retries"]])
    orders = []
    for connection in connections:
        id = connection["id"]
        more_waiting = len(claimed[id]) >= wants[id]["first_attempts"]
        orders.append(Orders(reports[id], connection, claimed[id], checked_at, more_waiting))
    return orders


def _want(report: Report, connection: Row) -> claims.Want:
    """Retries have room of their own, so that no number of them keeps first attempts from being read."""
    first_attempts_in_hand = sum(claim.attempt == 1 for claim in report.in_hand)
    return claims.Want(
        connection_id=report.connection_id,
        after={key: max(floor, report.claimed_through.get(key, 0)) for key, floor in connection["consent"].items()},
        first_attempts=max(0, report.room - first_attempts_in_hand),
        retries=report.room,  # They are read afresh each time, since a person may have retried one meanwhile.
    )


def _tidy_lines(tx: Tx, orders: Sequence[Orders]) -> None:
    """Does some of what a cut-off or a resume has left. Whatever is locked is left to the next check-in."""
    in_hand = {key: each.report.in_hand for each in orders for key in each.connection["cutting_off"]}
    for key in lines.lock_free_subscriptions(tx, in_hand) if in_hand else ():
        lines.fail_cut_off(tx, key, sparing=(claim.place for claim in in_hand[key] if claim.subscription_key == key))
    for each in orders:
        if each.connection["has_returns"]:
            returns.move_some(tx, each.connection["id"])


def _is_busy(orders: Orders) -> bool:
    return bool(orders.report.in_hand or orders.claims)
