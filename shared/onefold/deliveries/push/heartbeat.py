"""A worker's heartbeat: one transaction that renews its leases, records its results and claims what it sends next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from onefold.db import Row
from onefold.deliveries import erasure
from onefold.deliveries.push import results, throttling
from onefold.deliveries.push.results import Result
from onefold.deliveries.queue import claims, leases, positions, requeue
from onefold.deliveries.queue.claims import Claim
from onefold.deliveries.queue.leases import Lease
from onefold.edges import Topic
from onefold.runtime import Runtime, Tx

INITIAL_CLAIMS = 32  # Read with a new lease, before it is known how fast the destination takes them.
MAX_CLAIMED_BYTES = 64 * 1024 * 1024  # Held in memory at once, by all of a worker's senders together.


@dataclass
class Progress:
    """What a connection's sender tells the heartbeat."""

    lease: Lease
    results: list[Result] = field(default_factory=list)  # Those since the last heartbeat.
    held: list[Claim] = field(default_factory=list)  # The claims that are being sent, or are about to be.
    max_held: int = 0
    reread_count: int | None = None  # The workspace's, when the bodies of the held claims were last read.
    is_new_lease: bool = False
    is_leaving: bool = False  # The lease is given up although deliveries are waiting.


@dataclass
class Assignment:
    """What the heartbeat tells a connection's sender, in answer to its progress."""

    progress: Progress
    connection: Row  # From `claims.read_connections`.
    read_at: float  # When the connection and its consent were read, by the monotonic clock.
    claims: list[Claim]
    more_waiting: bool
    is_backing_off: bool

    @property
    def has_work(self) -> bool:
        return bool(self.progress.held or self.claims)


def run_heartbeat(runtime: Runtime, token: str, progress: Sequence[Progress], room: leases.Room) -> list[Assignment]:
    """A connection that gets no assignment is no longer the worker's: it has no work left, or its lease was lost."""
    with runtime.transaction() as tx:
        renewed = leases.renew(tx, token, [each.lease.connection_id for each in progress])
        progress = [each for each in progress if each.lease.connection_id in renewed]
        results.record(tx, [result for each in progress for result in each.results])

        progress += [Progress(lease, is_new_lease=True) for lease in leases.acquire(tx, token, room)]
        if not progress:
            return []
        assignments = _assign_work(tx, {each.lease.connection_id: each for each in progress})

        _continue_queue_changes(tx, assignments)
        finished = [each.progress for each in assignments if not each.has_work]
        leases.release(tx, [each.lease for each in finished])
        if any(each.is_leaving for each in finished):
            tx.nudge(Topic.DELIVER)
        return [each for each in assignments if each.has_work]


def _assign_work(tx: Tx, progress: dict[str, Progress]) -> list[Assignment]:
    read_at = time.monotonic()
    connections = claims.read_connections(tx, progress)
    _reread_bodies(tx, [each for id, each in progress.items() if each.reread_count != connections[id]["rereads"]])
    backing_off = {id for id, each in progress.items() if throttling.update_backoff(tx, connections[id], each.results)}

    spare_bytes = MAX_CLAIMED_BYTES - sum(len(claim.body) for each in progress.values() for claim in each.held)
    for id, each in progress.items():
        if each.is_new_lease:
            each.max_held = max(INITIAL_CLAIMS, 2 * connections[id]["batch_size"])
    limits = [
        _claim_limits(each, connections[id]["consent"], len(progress), spare_bytes)
        for id, each in progress.items()
        if connections[id]["consent"] and each.max_held and id not in backing_off
    ]
    claimed = claims.claim(tx, limits)
    for id, each in progress.items():
        each.lease.claimed_through.update(claimed[id].read_through)
    return [
        Assignment(each, connections[id], read_at, claimed[id].claims, claimed[id].more_waiting, id in backing_off)
        for id, each in progress.items()
    ]


def _reread_bodies(tx: Tx, outdated: Sequence[Progress]) -> None:
    held = [claim for each in outdated for claim in each.held]
    recorded = [result.claim for each in outdated for result in each.results]
    erasure.refresh_claims(tx, held, recorded)


def _claim_limits(progress: Progress, consent: dict[int, int], lease_count: int, spare_bytes: int) -> claims.Limits:
    """First attempts and retries have separate limits, so that no number of retries keeps new deliveries waiting.

    Each may grow to an even share of the worker's bytes, but only into what is spare, because connections that were
    leased earlier took their share when it was larger. A limit of one byte still admits one delivery.
    """
    share, spare = MAX_CLAIMED_BYTES // (2 * lease_count), spare_bytes // (2 * lease_count)
    first_attempt_sizes = [len(claim.body) for claim in progress.held if not claim.is_retry]
    retry_bytes = sum(len(claim.body) for claim in progress.held if claim.is_retry)
    return claims.Limits(
        connection_id=progress.lease.connection_id,
        after={key: max(cut_off, progress.lease.claimed_through.get(key, 0)) for key, cut_off in consent.items()},
        first_attempts=max(0, progress.max_held - len(first_attempt_sizes)),
        first_attempt_bytes=max(0 if first_attempt_sizes else 1, min(share - sum(first_attempt_sizes), spare)),
        retries=progress.max_held,  # All are read again each time, since a person may have retried one meanwhile.
        retry_bytes=max(1, min(share, retry_bytes + spare)),
    )


def _continue_queue_changes(tx: Tx, assignments: Sequence[Assignment]) -> None:
    """Takes the next step in failing a backlog that lost its consent, and in requeueing one that was resumed.

    The API call that began either does only the first step. Whatever is locked now is left to the next heartbeat.
    """
    held = {key: each.progress.held for each in assignments for key in each.connection["cutting_off"] or ()}
    for key in positions.try_lock_subscriptions(tx, held) if held else ():
        positions.fail_revoked(tx, key, (claim.position for claim in held[key] if claim.subscription_key == key))
    for each in assignments:
        if each.connection["is_requeueing"]:
            requeue.move_batch(tx, each.connection["id"])
