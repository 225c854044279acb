"""The delivery worker: a loop of heartbeats, and a sender for each connection that they lease.

The senders run on an event loop and the heartbeats on another thread, so requests go on during the database's work.
"""

import asyncio
import contextlib
import resource
import secrets
import time
from collections import Counter
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, repeat

import uvloop

from onefold.deliveries.destinations.adapter import ATTEMPT_SECONDS
from onefold.deliveries.push import shares
from onefold.deliveries.push.connection_sender import ConnectionSender
from onefold.deliveries.push.handover import Handover
from onefold.deliveries.push.heartbeat import Assignment, run_heartbeat
from onefold.deliveries.queue import leases
from onefold.edges import Topic
from onefold.garbage_collection import rare_garbage_collection
from onefold.runtime import Deadline, Runtime

MAX_LEASES = 320
MAX_OPEN_REQUESTS = 4096
MAX_CLAIMS = 8000  # Held in memory at once, by all of the senders together.
WIND_DOWN_SECONDS = ATTEMPT_SECONDS + 3  # The last request must end, and be recorded, before the deadline.

MIN_HEARTBEAT_SECONDS = 0.001  # A new delivery waits for the next heartbeat, so the pause is short.
BUSY_HEARTBEAT_SECONDS = 0.005  # Fewer and larger heartbeats leave more time for sending.
BUSY_CLAIMS = 16  # A worker is busy when one heartbeat claims this many.
MAX_HEARTBEAT_SECONDS = 0.25
MAX_UNRECORDED_SECONDS = 0.1  # The longest that a result waits for a heartbeat.
# Between heartbeats the worker looks for new work: soon at first, since changes come in streams, and then less often.
FIRST_POLLS_SECONDS = (0.001, 0.002, 0.002, 0.005)
POLL_SECONDS = 0.01
CROWDED_POLL_SECONDS = 0.05  # While connections wait for a lease, each look reads them all.
OVERDUE = timedelta(seconds=1)  # No other worker has come for a connection that has waited this long.


def work(runtime: Runtime, deadline: Deadline) -> datetime | None:
    """Sends until nothing is due or the deadline is near, and returns when there is next something to send."""
    due = _next_due(runtime)
    if due is None or due > runtime.clock():
        return due  # Most nudges are for work that a running worker has already seen.
    with rare_garbage_collection():
        return uvloop.run(_Worker(runtime, deadline).run())  # A request costs a third less than on asyncio's own loop.


def _next_due(runtime: Runtime) -> datetime | None:
    with runtime.transaction(autocommit=True) as tx:
        return leases.next_due(tx)


class _Worker:
    def __init__(self, runtime: Runtime, deadline: Deadline) -> None:
        self._runtime = runtime
        self._deadline = deadline
        self._token = secrets.token_hex(16)  # Marks this worker's leases.
        self._senders: dict[str, ConnectionSender] = {}
        self._heartbeat_requested = asyncio.Event()
        self._handover = Handover()
        self._is_crowded = False  # At the last look, a connection was due that this worker had no room for.
        self._next_turn_check = time.monotonic() + OVERDUE.total_seconds()
        # Each open request is a socket, and a Lambda may have only 1,024 files open in all.
        self._max_open = min(MAX_OPEN_REQUESTS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 5 // 8)

    async def run(self) -> datetime | None:
        while True:
            await self._make_room_for_overdue()
            self._handover.offer_if_overloaded(self._senders.values())
            assignments = await self._heartbeat()
            self._assign(assignments)
            if not self._senders:
                due = _next_due(self._runtime)
                if due is None or due > self._runtime.clock() or self._is_winding_down():
                    return due
                self._heartbeat_requested.set()
            is_busy = sum(len(each.claims) for each in assignments) >= BUSY_CLAIMS
            await self._wait_for_next_heartbeat(BUSY_HEARTBEAT_SECONDS if is_busy else MIN_HEARTBEAT_SECONDS)

    async def _make_room_for_overdue(self) -> None:
        if time.monotonic() >= self._next_turn_check:
            self._next_turn_check = time.monotonic() + OVERDUE.total_seconds()
            shares.end_turns(self._senders.values(), await asyncio.to_thread(self._count_overdue))

    def _count_overdue(self) -> int:
        with self._runtime.transaction(autocommit=True) as tx:
            return leases.count_overdue(tx, OVERDUE)

    async def _heartbeat(self) -> list[Assignment]:
        max_claims = shares.divide(MAX_CLAIMS, {id: sender.workspace_id for id, sender in self._senders.items()})
        is_ending = self._is_winding_down()
        progress = [sender.take_progress(0 if is_ending else max_claims[id]) for id, sender in self._senders.items()]
        heartbeat = partial(run_heartbeat, self._runtime, self._token, progress, self._room())
        # With no sender to keep going, a thread would only delay the first request.
        assignments = await asyncio.to_thread(heartbeat) if self._senders else heartbeat()
        self._heartbeat_requested.clear()  # A sender that still needs one after its new assignment asks again.
        return assignments

    def _assign(self, assignments: list[Assignment]) -> None:
        # A lease that was lost and won again gets a new sender: another worker may have sent what the old one holds.
        renewed = {each.connection["id"] for each in assignments if not each.progress.is_new_lease}
        for id in self._senders.keys() - renewed:
            self._senders.pop(id).cancel()
        spare = self._max_open - sum(sender.open_requests for sender in self._senders.values())
        # A slow request cannot be taken back, so an eighth of the sockets is kept for the next workspace that comes.
        workspace_ids = {each.connection["id"]: each.connection["workspace_id"] for each in assignments}
        sockets = shares.divide(self._max_open * 7 // 8, workspace_ids)
        for assignment in assignments:
            id = assignment.connection["id"]
            if id not in self._senders:
                self._senders[id] = ConnectionSender(self._runtime, assignment, self._heartbeat_requested.set)
            share = min(sockets[id], self._senders[id].open_requests + spare)
            self._senders[id].assign(assignment, max_open=max(1, share))

    async def _wait_for_next_heartbeat(self, at_least: float) -> None:
        """Returns when a sender asks for a heartbeat, when it is time for one, or when there is new work."""
        await asyncio.sleep(at_least)
        start = time.monotonic()
        for pause in chain(FIRST_POLLS_SECONDS, repeat(POLL_SECONDS)):
            with contextlib.suppress(TimeoutError):
                timeout = CROWDED_POLL_SECONDS if self._is_crowded else pause
                await asyncio.wait_for(self._heartbeat_requested.wait(), timeout)
                return
            has_results = any(sender.has_results for sender in self._senders.values())
            if time.monotonic() - start >= (MAX_UNRECORDED_SECONDS if has_results else MAX_HEARTBEAT_SECONDS):
                return
            idle = {id: sender.last_position for id, sender in self._senders.items() if sender.has_spare_capacity}
            if await asyncio.to_thread(self._has_new_work, idle, self._room()):
                return

    def _has_new_work(self, last_positions: dict[str, int], room: leases.Room) -> bool:
        """Whether another connection is due, or one of these has new deliveries. Unlike a heartbeat, it only reads."""
        with self._runtime.transaction(autocommit=True) as tx:
            is_another_due = (due := leases.next_due(tx)) is not None and due <= tx.now
            if is_another_due and leases.can_acquire(tx, room):
                return True
            if is_another_due and not self._is_crowded:
                tx.nudge(Topic.DELIVER)
            self._is_crowded = is_another_due
            return bool(last_positions) and not self._is_winding_down() and leases.any_queue_grew(tx, last_positions)

    def _room(self) -> leases.Room:
        free = 0 if self._is_winding_down() else MAX_LEASES - len(self._senders)
        held = Counter(sender.workspace_id for sender in self._senders.values())
        return leases.Room(free, dict(held) | dict.fromkeys(self._handover.offered_workspaces, leases.FULL))

    def _is_winding_down(self) -> bool:
        return self._deadline.remaining() < WIND_DOWN_SECONDS
