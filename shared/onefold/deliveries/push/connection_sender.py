"""A lane sends for one leased connection, within its cap and its rate limit. It never touches the database."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle

from onefold.deliveries.destinations.adapter import Adapter
from onefold.deliveries.destinations.destination import Destination, attempt
from onefold.deliveries.push import results
from onefold.deliveries.push.heartbeat import Orders, Report
from onefold.deliveries.push.throttling import Setback
from onefold.deliveries.queue.claims import Claim
from onefold.deliveries.queue.leases import CONSENT_SECONDS
from onefold.runtime import Runtime

LONGEST_REST_SECONDS = 1.0  # For a longer wait on the rate limit, the connection is given up until it is over.
TIMER_SLACK_SECONDS = 0.002  # A sleep ends a little late. Without making that up, a high limit is never reached.


class ConsentLostInStall(Exception):
    """A request was held up by a late check-in, and may no longer be made. Like any fault of ours, it is no attempt."""


class Lane:
    def __init__(self, runtime: Runtime, orders: Orders, ask_for_check_in: Callable[[], None]) -> None:
        self._runtime = runtime
        self._ask_for_check_in = ask_for_check_in
        self._orders = orders
        self._destination: Destination | None = None
        self._adapter: Adapter

        self._first_attempts: deque[Claim] = deque()
        self._retries: deque[Claim] = deque()
        self._open: dict[tuple[int, int], Claim] = {}  # By subscription and place.
        self._results: list[results.Result] = []
        self._setbacks: list[Setback] = []
        self._claimed_through = dict(orders.report.claimed_through)
        self._low_water = 0

        self._senders: set[asyncio.Task[None]] = set()
        self._max_senders = 0
        self._must_report = False  # A result may stop the sending, so nothing more starts until it is checked in.
        self._new_orders = asyncio.Event()
        self._retries_turn = cycle((False, True))
        self._pacing = asyncio.Lock()
        self._next_send = time.monotonic() + orders.report.rest_seconds

    @property
    def open_requests(self) -> int:
        return len(self._senders)

    @property
    def has_results(self) -> bool:
        return bool(self._results)

    @property
    def could_take_more(self) -> bool:
        """Whether a delivery that joined the connection's line now could be sent at once."""
        return not self._first_attempts and len(self._senders) < self._max_senders

    def report(self, max_claims: int) -> Report:
        """Hands over the results so far. With `max_claims` 0, the lane starts nothing more."""
        results, self._results = self._results, []
        setbacks, self._setbacks = self._setbacks, []
        rest_seconds = self._next_send - time.monotonic()
        if not max_claims or rest_seconds > LONGEST_REST_SECONDS:
            self._put_back(lambda _: True)
            room = 0
        else:
            # Enough to keep sending through the next few check-ins. A slow connection so holds little.
            wanted = 2 * self._max_senders * self._adapter.batch_size + 4 * len(results)
            room = min(wanted, max(2 * self._max_senders, max_claims))
        in_hand = [*self._open.values(), *self._first_attempts, *self._retries]
        id, erasures = self._orders.connection["id"], self._orders.connection["erasures"]
        return Report(id, dict(self._claimed_through), rest_seconds, results, in_hand, room, setbacks, erasures)

    def follow(self, orders: Orders, max_senders: int) -> None:
        self._orders = orders
        self._max_senders = min(max_senders, orders.connection["max_in_flight"])
        self._must_report = bool(self._setbacks) or any(result.status == "dead" for result in self._results)
        if (destination := Destination.of(orders.connection, self._runtime.clock())) != self._destination:
            self._destination, self._adapter = destination, destination.adapter(self._runtime)
        self._take_on(orders.claims)
        if orders.is_backing_off:
            self._put_back(lambda _: True)
        self._new_orders.set()

        waiting = len(self._first_attempts) + len(self._retries)
        self._low_water = waiting // 2 if orders.more_waiting else -1
        for _ in range(min(self._max_senders - len(self._senders), waiting)):
            self._senders.add(asyncio.create_task(self._keep_sending()))
        if not self._senders or self._must_report:
            self._ask_for_check_in()

    def abandon(self) -> None:
        """The lease is gone, so no answer to this lane would count."""
        for sender in self._senders:
            sender.cancel()

    def _take_on(self, claims: list[Claim]) -> None:
        under_way = {*self._open, *((each.claim.subscription_key, each.claim.place) for each in self._results)}
        self._retries.clear()
        for claim in claims:
            if not claim.is_retry:
                self._first_attempts.append(claim)
                self._claimed_through[claim.subscription_key] = claim.place
            elif (claim.subscription_key, claim.place) not in under_way:
                self._retries.append(claim)

        self._put_back(lambda claim: not self._has_consent(claim))

    def _put_back(self, unwanted: Callable[[Claim], bool]) -> None:
        """Lets go of claims that were not started. They are still waiting in the database, and can be read again."""
        for claim in filter(unwanted, self._first_attempts):
            key = claim.subscription_key
            self._claimed_through[key] = min(self._claimed_through[key], claim.place - 1)
        self._first_attempts = deque(claim for claim in self._first_attempts if not unwanted(claim))
        self._retries = deque(claim for claim in self._retries if not unwanted(claim))

    async def _keep_sending(self) -> None:
        try:
            while batch := await self._paced_batch() if self._orders.connection["rate_limit"] else self._next_batch():
                await self._send(batch)
        finally:
            self._senders.discard(asyncio.current_task())
            if not self._senders:
                self._ask_for_check_in()

    async def _paced_batch(self) -> list[Claim]:
        async with self._pacing:
            rest = self._next_send - time.monotonic()
            if rest > LONGEST_REST_SECONDS or not (self._first_attempts or self._retries):
                return []
            await asyncio.sleep(rest)
            rate = self._orders.connection["rate_limit"] or float("inf")
            batch = self._next_batch(at_most=max(1, rate / 10))
            self._next_send = max(self._next_send, time.monotonic() - TIMER_SLACK_SECONDS) + len(batch) / rate
            return batch

    def _next_batch(self, at_most: float = float("inf")) -> list[Claim]:
        if self._has_stale_orders() or self._must_report or len(self._senders) > self._max_senders:
            return []
        batch: list[Claim] = []
        while len(batch) < min(at_most, self._adapter.batch_size) and (queue := self._next_queue()):
            claim = queue.popleft()
            self._open[claim.subscription_key, claim.place] = claim
            batch.append(claim)
        if len(self._first_attempts) + len(self._retries) <= self._low_water:
            self._ask_for_check_in()
        return batch

    def _next_queue(self) -> deque[Claim]:
        """When both kinds wait they take turns, and retries, which are often slow, get half of the cap at most."""
        if not (self._retries and self._first_attempts):
            return self._retries or self._first_attempts
        open_retries = sum(claim.is_retry for claim in self._open.values())
        is_retries_turn = 2 * open_retries < self._max_senders * self._adapter.batch_size and next(self._retries_turn)
        return self._retries if is_retries_turn else self._first_attempts

    def _has_stale_orders(self) -> bool:
        return time.monotonic() - self._orders.checked_at > CONSENT_SECONDS

    def _has_consent(self, claim: Claim) -> bool:
        return bool(claim.place > self._orders.connection["consent"].get(claim.subscription_key, claim.place))

    async def _wait_for_fresh_orders(self, batch: list[Claim]) -> float:
        """The adapter's gate. A lookup or a role can take seconds, and a body may have been erased meanwhile."""
        if not self._has_stale_orders():
            return 0.0
        start = time.monotonic()
        while self._has_stale_orders():
            self._new_orders.clear()
            self._ask_for_check_in()
            await self._new_orders.wait()
        if not all(map(self._has_consent, batch)):
            raise ConsentLostInStall
        return time.monotonic() - start

    async def _send(self, batch: list[Claim]) -> None:
        started_at, start = self._runtime.clock(), time.monotonic()
        version = self._orders.connection["version"]
        outcomes = await attempt(self._adapter, batch, partial(self._wait_for_fresh_orders, batch))
        seconds = time.monotonic() - start
        for claim, outcome in zip(batch, outcomes, strict=True):
            result = results.judge(claim, outcome, started_at, seconds, self._runtime)
            del self._open[claim.subscription_key, claim.place]
            self._results.append(result)
            if outcome.throttled or outcome.is_own_fault:
                self._setbacks.append(Setback(outcome, version))
            if self._setbacks or result.status == "dead":  # This one may be the death that pauses the subscription.
                self._must_report = True
                self._ask_for_check_in()
