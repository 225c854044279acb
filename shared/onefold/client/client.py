"""The class that callers use: every endpoint, and the two jobs that take several requests."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable, Generator
from functools import partial
from threading import Event
from typing import TYPE_CHECKING

from onefold.client.errors import MergeFailedError, WaitTimeoutError
from onefold.client.operations import Operations
from onefold.client.transport import fill, through_outage

if TYPE_CHECKING:
    from onefold.client.types import DeliveredEvent, Merge


class Onefold(Operations):
    """Calls one server with one key. Threads may share it."""

    def wait_for_merge(self, id: str, *, timeout: float = math.inf) -> Merge:
        """The merge, once it succeeds. Raises `MergeFailedError`, or `WaitTimeoutError` after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        merge: Merge = self.wait(
            fill("/v1/merges/{}", id), until=lambda merge: merge["finished_at"] or time.monotonic() > deadline
        )
        if not merge["finished_at"]:
            raise WaitTimeoutError(f"{id} is still {merge['status']} after {timeout:g} seconds. It may yet succeed.")
        if merge["status"] != "succeeded":
            raise MergeFailedError(merge)
        return merge

    def pull(
        self,
        connection_id: str,
        handle: Callable[[list[DeliveredEvent]], object],
        *,
        page_size: int = 100,
        until_empty: bool = False,
        stop: Event | None = None,
        idle_seconds: float = 1,
    ) -> None:
        """Calls `handle` with each page of a pull connection's deliveries, and acknowledges the page once it returns.

        If `handle` raises, so does this, and the whole page comes again next time. Otherwise it runs until `stop` is
        set or, with `until_empty`, until nothing waits. It retries through a short outage.
        """
        stop = stop or Event()
        while not stop.is_set():
            page = through_outage(partial(self.pull_deliveries, connection_id, limit=page_size))
            if page["data"]:
                if isinstance(handle(page["data"]), Awaitable | Generator):  # Its work would never be done.
                    raise TypeError("`handle` must do its work before it returns, so it cannot be async or yield.")
                through_outage(partial(self.move_cursor, connection_id, {"cursor": page["cursor"]}))
            elif until_empty:
                return
            else:
                stop.wait(idle_seconds)
