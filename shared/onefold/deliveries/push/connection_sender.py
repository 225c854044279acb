"""Makes the requests for one leased connection, within its `max_in_flight` and its rate limit.

A sender never touches the database. It reports its progress to each heartbeat, which then assigns it more work.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle

from onefold.deliveries.destinations.destination import Destination, attempt
from onefold.deliveries.push import batching, results, retry_policy
from onefold.deliveries.push.heartbeat import Assignment, Progress
from onefold.deliveries.queue.claims import Claim
from onefold.deliveries.queue.leases import CONSENT_SECONDS, Lease
from onefold.runtime import Runtime

MAX_RATE_LIMIT_WAIT = 1.0  # In seconds. For a longer wait, the lease is released until it is over.
TIMER_SLACK_SECONDS = 0.002  # A sleep ends a little late. Without making up for that, a high limit is never reached.


class ConsentLost(Exception):
    """A request waited for a late heartbeat, which found that it may no longer be made. It spends no attempt."""


class ConnectionSender:
    def __init__(self, runtime: Runtime, assignment: Assignment, request_heartbeat: Callable[[], None]) -> None:
        self._runtime = runtime
        self._request_heartbeat = request_heartbeat
        self._assignment = assignment
        self._reassigned = asyncio.Event()
        self._destination = Destination.of(runtime, assignment.connection, runtime.clock())
        self.workspace_id: str = assignment.connection["workspace_id"]
        self.leased_at = time.monotonic()
        self._leaving_until = 0.0

        # A claim waits in one of the first two, is in flight during its request, and ends as a result.
        self._first_attempts: deque[Claim] = deque()
        self._retries: deque[Claim] = deque()
        self._in_flight: dict[tuple[int, int], Claim] = {}
        self._results: list[results.Result] = []
        self._claimed_through = dict(assignment.progress.lease.claimed_through)
        self._refill_at = 0  # When only this many claims are waiting, the sender asks for more.

        self._tasks: set[asyncio.Task[None]] = set()  # Each has one request open at a time.
        self._max_open = 0
        self._open_retries = 0  # How many of the open requests are for retries.
        self._must_record_first = False  # Set by a result that may stop the sending, until a heartbeat records it.
        self._retries_turn = cycle((False, True))
        self._rate_limit_lock = asyncio.Lock()
        self._next_send = time.monotonic() + assignment.progress.lease.rate_limit_wait

    @property
    def open_requests(self) -> int:
        return len(self._tasks)

    @property
    def has_results(self) -> bool:
        return bool(self._results)

    @property
    def has_backlog(self) -> bool:
        return self._assignment.more_waiting and not self.is_leaving

    @property
    def is_leaving(self) -> bool:
        return time.monotonic() < self._leaving_until

    @property
    def has_spare_capacity(self) -> bool:
        """Whether a delivery that joined the connection's queue now could be sent at once."""
        return not self.is_leaving and not self._first_attempts and len(self._tasks) < self._max_open

    @property
    def last_position(self) -> int:
        return int(self._assignment.connection["last_position"])

    def leave(self, until: float = math.inf) -> None:
        """Starts no more requests, so that the lease is released when the open ones have ended."""
        self._leaving_until = until

    def assign(self, assignment: Assignment, max_open: int) -> None:
        """Takes the new claims and the connection's current settings, and starts as many requests as it may."""
        # Claims from before a connection became ordered were not checked against their subjects' turns.
        became_ordered = assignment.connection["ordered"] and not self._assignment.connection["ordered"]
        self._assignment = assignment
        self._max_open = min(max_open, assignment.connection["max_in_flight"])
        self._must_record_first = any(result.may_stop_sending for result in self._results)
        destination = Destination.of(self._runtime, assignment.connection, self._runtime.clock())
        if destination != self._destination:
            self._destination = destination
        self._add_claims(assignment.claims)
        self._claimed_through = dict(assignment.progress.lease.claimed_through)
        self._drop_claims(lambda claim: became_ordered or assignment.is_backing_off or not self._has_consent(claim))
        self._reassigned.set()

        waiting = len(self._first_attempts) + len(self._retries)
        self._refill_at = waiting // 2 if assignment.more_waiting else -1
        for _ in range(min(self._max_open - len(self._tasks), waiting)):
            self._tasks.add(asyncio.create_task(self._keep_sending()))
        if not self._tasks or self._must_record_first:
            self._request_heartbeat()

    async def _keep_sending(self) -> None:
        try:
            while batch := await self._next_batch_within_rate_limit():
                await self._send(batch)
        finally:
            self._tasks.discard(asyncio.current_task())
            if not self._tasks:
                self._request_heartbeat()

    async def _send(self, batch: list[Claim]) -> None:
        started_at, start = self._runtime.clock(), time.monotonic()
        version = self._assignment.connection["version"]
        self._open_retries += batch[0].is_retry
        outcomes = await attempt(self._destination, batch, partial(self._confirm_consent, batch))
        self._open_retries -= batch[0].is_retry
        milliseconds = round((time.monotonic() - start) * 1000)
        jitter = retry_policy.jitter()  # One for the batch, so that its deliveries come due together.
        for claim, outcome in zip(batch, outcomes, strict=True):
            status, retry_at = results.next_status(self._runtime, claim, outcome, jitter)
            result = results.Result(claim, outcome, version, started_at, milliseconds, status, retry_at)
            del self._in_flight[claim.key]
            self._results.append(result)
            if result.may_stop_sending:
                self._must_record_first = True
                self._request_heartbeat()
        if self._assignment.connection["ordered"] and not (self._first_attempts or self._retries):
            self._request_heartbeat()  # The next delivery of these subjects can go once this result is recorded.

    def take_progress(self, max_claims: int) -> Progress:
        """Hands over the results so far. With `max_claims` 0, the sender starts no more requests."""
        finished, self._results = self._results, []
        rate_limit_wait = self._next_send - time.monotonic()
        if not max_claims or self.is_leaving or rate_limit_wait > MAX_RATE_LIMIT_WAIT:
            self._drop_claims(lambda _: True)
            max_held = 0
        else:
            # Enough to keep sending through the next few heartbeats at this speed, so a slow connection holds little.
            enough = 2 * self._max_open * self._destination.batch_size + 4 * len(finished)
            max_held = min(enough, max(2 * self._max_open, self._destination.batch_size, max_claims))
        connection = self._assignment.connection
        lease = Lease(connection["id"], dict(self._claimed_through), rate_limit_wait)
        held = [*self._in_flight.values(), *self._first_attempts, *self._retries]
        return Progress(lease, finished, held, max_held, connection["rereads"], is_leaving=self.is_leaving)

    def cancel(self) -> None:
        """Drops the open requests. The lease is gone, so their results could not be recorded."""
        for task in self._tasks:
            task.cancel()

    def _add_claims(self, claims: list[Claim]) -> None:
        """A heartbeat returns each first attempt once, but a due retry again and again until its result is recorded."""
        started = {*self._in_flight, *(result.claim.key for result in self._results)}
        self._retries = deque(claim for claim in claims if claim.is_retry and claim.key not in started)
        self._first_attempts.extend(claim for claim in claims if not claim.is_retry)

    def _drop_claims(self, should_drop: Callable[[Claim], bool]) -> None:
        """Forgets claims that were not started. They are still waiting in the database, and can be claimed again."""
        for claim in filter(should_drop, self._first_attempts):
            key = claim.subscription_key
            self._claimed_through[key] = min(self._claimed_through[key], claim.position - 1)
        self._first_attempts = deque(claim for claim in self._first_attempts if not should_drop(claim))
        self._retries = deque(claim for claim in self._retries if not should_drop(claim))

    async def _next_batch_within_rate_limit(self) -> list[Claim]:
        if not self._assignment.connection["rate_limit"]:
            return self._next_batch()
        async with self._rate_limit_lock:
            wait = self._next_send - time.monotonic()
            if wait > MAX_RATE_LIMIT_WAIT or not (self._first_attempts or self._retries):
                return []
            await asyncio.sleep(wait)
            rate = self._assignment.connection["rate_limit"] or math.inf  # It may have been removed meanwhile.
            batch = self._next_batch(at_most=max(1, rate / 10))
            self._next_send = max(self._next_send, time.monotonic() - TIMER_SLACK_SECONDS) + len(batch) / rate
            return batch

    def _next_batch(self, at_most: float = math.inf) -> list[Claim]:
        if self._is_assignment_stale() or self._must_record_first or len(self._tasks) > self._max_open:
            return []
        waiting = self._whose_turn()
        batch = batching.take_batch(waiting, self._destination, at_most) if waiting else []
        for claim in batch:
            self._in_flight[claim.key] = claim
        if len(self._first_attempts) + len(self._retries) <= self._refill_at:
            self._request_heartbeat()
        return batch

    def _whose_turn(self) -> deque[Claim]:
        """First attempts and retries take turns. Retries are often slow, so they get half of the requests at most."""
        if not (self._retries and self._first_attempts):
            return self._retries or self._first_attempts
        is_retries_turn = 2 * self._open_retries < self._max_open and next(self._retries_turn)
        return self._retries if is_retries_turn else self._first_attempts

    async def _confirm_consent(self, batch: list[Claim]) -> float:
        """Runs just before a request. A DNS lookup can take seconds, in which a pause or an erasure may have come."""
        if not self._is_assignment_stale():
            return 0.0
        start = time.monotonic()
        while self._is_assignment_stale():
            self._reassigned.clear()
            self._request_heartbeat()
            await self._reassigned.wait()
        if not all(map(self._has_consent, batch)):
            raise ConsentLost
        return time.monotonic() - start

    def _is_assignment_stale(self) -> bool:
        return time.monotonic() - self._assignment.read_at > CONSENT_SECONDS

    def _has_consent(self, claim: Claim) -> bool:
        cut_off = self._assignment.connection["consent"].get(claim.subscription_key)
        return cut_off is not None and claim.position > cut_off
