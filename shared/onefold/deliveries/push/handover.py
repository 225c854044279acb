"""A worker can use only one core. When that is what holds its backlogs up, it hands half of them to another worker."""

import time
from collections.abc import Collection

from onefold.deliveries.push.connection_sender import ConnectionSender

MEASURING_SECONDS = 0.05
FULL_LOAD = 0.7  # Of one core. Under this, either the receivers set the pace or the machine has no core to spare.
OFFER_SECONDS = 0.25  # If no other worker has come for the connections by then, this one takes them back.
SECONDS_BETWEEN_OFFERS = 0.5


class Handover:
    def __init__(self) -> None:
        self._offered: set[str] = set()
        self._offer_ends = 0.0
        self._start_measuring()

    @property
    def offered_workspaces(self) -> set[str]:
        """The worker leases no more of these workspaces' connections, or it would take back what it has offered."""
        return self._offered if time.monotonic() < self._offer_ends else set()

    def offer_if_overloaded(self, senders: Collection[ConnectionSender]) -> None:
        now = time.monotonic()
        if not senders:
            self._offered = set()
        if now - self._measured_since < MEASURING_SECONDS:
            return
        load = (time.process_time() - self._cpu_before) / (now - self._measured_since)
        self._start_measuring()
        if load < FULL_LOAD or now < self._offer_ends + SECONDS_BETWEEN_OFFERS:
            return
        if leaving := [sender for sender in senders if sender.has_backlog][1::2]:
            self._offered, self._offer_ends = {sender.workspace_id for sender in leaving}, now + OFFER_SECONDS
            for sender in leaving:
                sender.leave(until=self._offer_ends)  # One that still waits for a slow answer by then simply stays.

    def _start_measuring(self) -> None:
        self._measured_since, self._cpu_before = time.monotonic(), time.process_time()
