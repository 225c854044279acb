"""A worker's check-in: the one transaction in which it tells what it has sent and learns what to send next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from onefold.db import Row
from onefold.deliveries import erasure
from onefold.deliveries.push import results, throttling
from onefold.deliveries.push.results import Result
from onefold.deliveries.push.throttling import Setback
from onefold.deliveries.queue import claims, leases, positions, requeue
from onefold.deliveries.queue.claims import Claim
from onefold.runtime import Runtime, Tx

OPENING_CLAIMS = 32  # Read with a new lease, before it is known how fast the destination takes them.
MAX_CLAIMED_BYTES = 64 * 1024 * 1024  # In hand at once, over all of a worker's connections.


@dataclass
class Report:
    """How things stand with one leased connection."""

    connection_id: str
    claimed_through: dict[int, int]  # By subscription key, the place of the last first attempt that was claimed.
    rest_seconds: float  # Until the rate limit allows the next request.
    results: list[Result] = field(default_factory=list)
    in_hand: list[Claim] = field(default_factory=list)  # Being sent, or about to be.
    room: int = OPENING_CLAIMS  # How many deliveries the worker would like to have in hand.
    setbacks: list[Setback] = field(default_factory=list)  # Among the results.
    erasures: int | None = None  # The workspace's count of them when the bodies in hand were last read.
    is_new_lease: bool = False


@dataclass
class Orders:
    """What to do for a connection whose lease the worker still has."""

    report: Report
    connection: Row
    claims: list[Claim]
    checked_at: float  # When its consent was read, by the monotonic clock.
    more_waiting: bool
    is_backing_off: bool


def check_in(runtime: Runtime, token: str, reports: Sequence[Report], new_leases: int) -> list[Orders]:
    """A connection that gets no orders is no longer the worker's: it had nothing left to do, or the lease was lost."""
    with runtime.transaction() as tx:
        held = leases.renew(tx, token, [report.connection_id for report in reports])
        reports = [report for report in reports if report.connection_id in held]
        results.settle(tx, [result for report in reports for result in report.results])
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
    _follow_erasures(
        tx, [reports[each["id"]] for each in connections if each["erasures"] != reports[each["id"]].erasures]
    )
    backing_off = {
        each["id"]
        for each in connections
        if throttling.update_backoff(tx, each, reports[each["id"]].results, reports[each["id"]].setbacks)
    }
    spare_bytes = MAX_CLAIMED_BYTES - sum(len(claim.body) for report in reports.values() for claim in report.in_hand)
    wants = {each["id"]: _want(reports[each["id"]], each, len(connections), spare_bytes) for each in connections}
    wanted = [want for id, want in wants.items() if want["after"] and want["retries"] and id not in backing_off]
    claimed, cut_short = claims.claim(tx, token, wanted)
    orders = []
    for connection in connections:
        id = connection["id"]
        more_waiting = id in cut_short or len(claimed[id]) >= wants[id]["first_attempts"]
        orders.append(Orders(reports[id], connection, claimed[id], checked_at, more_waiting, id in backing_off))
    return orders


def _follow_erasures(tx: Tx, reports: Sequence[Report]) -> None:
    """Takes the reports of the connections whose workspace has erased someone since their last check-in."""
    in_hand = [claim for report in reports for claim in report.in_hand]
    settled = [result.claim for report in reports for result in report.results]
    if in_hand or settled:
        erasure.refresh_claims(tx, in_hand, settled)


def _want(report: Report, connection: Row, connection_count: int, spare_bytes: int) -> claims.Want:
    """Retries have room of their own, so that no number of them keeps first attempts from being read.

    Each kind may grow to an even share of the worker's bytes, but only into what is spare, because connections that
    were leased earlier took their share when it was larger. A kind that has nothing in hand always gets one delivery.
    """
    share, spare = MAX_CLAIMED_BYTES // (2 * connection_count), spare_bytes // (2 * connection_count)
    first_attempt_sizes = [len(claim.body) for claim in report.in_hand if not claim.is_retry]
    retry_bytes = sum(len(claim.body) for claim in report.in_hand if claim.is_retry)
    return claims.Want(
        connection_id=report.connection_id,
        after={key: max(floor, report.claimed_through.get(key, 0)) for key, floor in connection["consent"].items()},
        first_attempts=max(0, report.room - len(first_attempt_sizes)),
        first_attempt_bytes=max(0 if first_attempt_sizes else 1, min(share - sum(first_attempt_sizes), spare)),
        retries=report.room,  # They are read afresh each time, since a person may have retried one meanwhile.
        retry_bytes=max(1, min(share, retry_bytes + spare)),
    )


def _tidy_lines(tx: Tx, orders: Sequence[Orders]) -> None:
    """Does some of what a cut-off or a resume has left. Whatever is locked is left to the next check-in."""
    in_hand = {key: each.report.in_hand for each in orders for key in each.connection["cutting_off"]}
    for key in positions.lock_free_subscriptions(tx, in_hand) if in_hand else ():
        positions.fail_cut_off(
            tx, key, sparing=(claim.place for claim in in_hand[key] if claim.subscription_key == key)
        )
    for each in orders:
        if each.connection["has_returns"]:
            requeue.move_some(tx, each.connection["id"])


def _is_busy(orders: Orders) -> bool:
    return bool(orders.report.in_hand or orders.claims)
