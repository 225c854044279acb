"""The delivery worker. It leases connections that have work, and keeps a lane sending for each.

Lanes send on an event loop. The database is visited on another thread, in check-ins that serve every lane at once,
so sending goes on while results are settled and the next deliveries are read.
"""

import asyncio
import contextlib
import resource
import secrets
import time
from datetime import datetime

import uvloop

from onefold.deliveries.destinations.adapter import ATTEMPT_SECONDS
from onefold.deliveries.push.connection_sender import Lane
from onefold.deliveries.push.heartbeat import Orders, check_in
from onefold.deliveries.queue import leases
from onefold.edges import Topic
from onefold.runtime import Deadline, Runtime

MAX_LANES = 256
MAX_OPEN_REQUESTS = 4096
MAX_CLAIMS = 8000  # In hand at once, over all lanes.
WIND_DOWN_SECONDS = ATTEMPT_SECONDS + 3  # The last request must end, and be settled, before the deadline.

GATHER_SECONDS = 0.005  # The least between check-ins. A stream of changes then keeps its lease, and shares their cost.
LOOK_SECONDS = 0.01  # How often a worker that is waiting on receivers looks for new work.
SETTLE_SECONDS = 0.1  # The longest that a result waits for a check-in.
CHECK_IN_SECONDS = 0.25  # The longest between check-ins, which renew the leases and the consent.


def dispatch(runtime: Runtime, deadline: Deadline) -> datetime | None:
    due = _next_due(runtime)
    if due is None or due > runtime.clock():
        return due  # Most nudges are for work that a running worker has already seen.
    return uvloop.run(_Dispatcher(runtime, deadline).run())  # A request costs a third less than on asyncio's loop.


def _next_due(runtime: Runtime) -> datetime | None:
    with runtime.transaction(autocommit=True) as tx:
        return leases.next_due(tx)


class _Dispatcher:
    def __init__(self, runtime: Runtime, deadline: Deadline) -> None:
        self._runtime = runtime
        self._deadline = deadline
        self._token = secrets.token_hex(16)
        self._lanes: dict[str, Lane] = {}
        self._last_places: dict[str, int] = {}
        self._check_in_wanted = asyncio.Event()
        self._has_asked_for_help = False
        # Each open request is a socket, and a Lambda may have only 1,024 files open in all.
        self._max_open = min(MAX_OPEN_REQUESTS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 5 // 8)

    async def run(self) -> datetime | None:
        while True:
            await self._check_in()
            if not self._lanes:
                due = _next_due(self._runtime)
                if due is None or due > self._runtime.clock() or self._is_winding_down():
                    return due
                self._check_in_wanted.set()
            await asyncio.sleep(GATHER_SECONDS)
            await self._wait_for_a_reason_to_check_in()

    async def _check_in(self) -> None:
        share = max(1, len(self._lanes))
        max_claims = 0 if self._is_winding_down() else MAX_CLAIMS // share
        reports = [lane.report(max_claims) for lane in self._lanes.values()]
        all_orders = await asyncio.to_thread(check_in, self._runtime, self._token, reports, self._free_lanes())
        self._check_in_wanted.clear()  # A lane that still needs one after its new orders asks again.
        self._follow(all_orders)

    def _follow(self, all_orders: list[Orders]) -> None:
        self._last_places = {orders.connection["id"]: orders.connection["last_place"] for orders in all_orders}
        # A lease that was lost and won again starts afresh: another worker may have sent what the old lane holds.
        renewed = {orders.connection["id"] for orders in all_orders if not orders.report.is_new_lease}
        for id in self._lanes.keys() - renewed:
            self._lanes.pop(id).abandon()
        spare = self._max_open - sum(lane.open_requests for lane in self._lanes.values())
        for orders in all_orders:
            id = orders.connection["id"]
            if id not in self._lanes:
                self._lanes[id] = Lane(self._runtime, orders, self._check_in_wanted.set)
            # An even share of the sockets, and always one: slow receivers cannot take them all.
            fair_share = min(self._max_open // len(all_orders), self._lanes[id].open_requests + spare)
            self._lanes[id].follow(orders, max(1, fair_share))

    async def _wait_for_a_reason_to_check_in(self) -> None:
        start = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._check_in_wanted.wait()
                    return
            has_results = any(lane.has_results for lane in self._lanes.values())
            if time.monotonic() - start >= (SETTLE_SECONDS if has_results else CHECK_IN_SECONDS):
                return
            hungry = [id for id, lane in self._lanes.items() if lane.could_take_more]
            if await asyncio.to_thread(self._sees_new_work, hungry):
                return

    def _sees_new_work(self, hungry: list[str]) -> bool:
        """A look that writes nothing: is another connection due, or has the line of one of these grown?"""
        with self._runtime.transaction(autocommit=True) as tx:
            due = leases.next_due(tx)
            if due and due <= tx.now:
                if self._free_lanes():
                    return True
                if not self._has_asked_for_help:
                    tx.nudge(Topic.DELIVER)
            self._has_asked_for_help = bool(due and due <= tx.now)
            if not hungry or self._is_winding_down():
                return False
            return leases.line_lengths(tx, hungry) > sum(self._last_places[id] for id in hungry)

    def _free_lanes(self) -> int:
        return 0 if self._is_winding_down() else MAX_LANES - len(self._lanes)

    def _is_winding_down(self) -> bool:
        return self._deadline.remaining() < WIND_DOWN_SECONDS
