"""Decides which deliveries share a request.

A webhook has one answer for a whole batch, so a refusal does not say which delivery caused it. Each is therefore tried
again alone, and only the one that the receiver will not take goes on failing.
"""

from collections import deque
from http import HTTPStatus

from onefold.deliveries.destinations.batch_bodies import ENTRY_OVERHEAD_BYTES, MAX_BATCH_BYTES
from onefold.deliveries.destinations.destination import Destination
from onefold.deliveries.queue.claims import Claim

# These answers are about the receiver's load. A request for each delivery would only add to it.
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


def take_batch(waiting: deque[Claim], destination: Destination, at_most: float) -> list[Claim]:
    """Takes the first claim, and those after it that can share its request. It never waits for more."""
    batch = [waiting.popleft()]
    if destination.batch_size == 1 or _goes_alone(batch[0], destination):
        return batch
    bytes_left = MAX_BATCH_BYTES - len(batch[0].body) - 2 * ENTRY_OVERHEAD_BYTES  # The second is for the envelope.
    while waiting and len(batch) < min(at_most, destination.batch_size) and not _goes_alone(waiting[0], destination):
        bytes_left -= len(waiting[0].body) + ENTRY_OVERHEAD_BYTES
        if bytes_left < 0:
            break
        batch.append(waiting.popleft())
    return batch


def _goes_alone(claim: Claim, destination: Destination) -> bool:
    """The last attempt always does, so that no delivery dies for another's fault. AWS answers for each by itself."""
    if destination.kind != "webhook":
        return False
    is_last = claim.attempt > len(destination.runtime.settings.retry_waits)
    return is_last or (claim.attempt > 1 and claim.last_status not in _OVERLOADED)
