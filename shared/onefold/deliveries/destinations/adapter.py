"""What the dispatcher asks of a destination, and what it is told."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from onefold.deliveries.models import Message

ATTEMPT_SECONDS = 15.0  # One deadline for the whole attempt: lookup, connection, request and answer.
MAX_RESPONSE_BYTES = 4096
OWN_FAULT = "internal"  # The class of error for which Onefold is to blame. It spends no attempt.

Gate = Callable[[], Awaitable[float]]
"""Waits until the messages' bodies are known to be current, and returns for how many seconds it waited."""


@dataclass(slots=True)
class Outcome:
    """What came of one attempt. No error means that the destination acknowledged."""

    error: str | None = None  # A class such as `http_status` or `timeout`.
    status: int | None = None
    response: str = ""  # The start of the answer, or what went wrong when there was none.
    permanent: bool = False
    retry_after: str | None = None
    throttled: bool = False  # The destination wants fewer requests of any kind, not just this one later.

    @property
    def is_own_fault(self) -> bool:
        return self.error == OWN_FAULT


async def open_gate() -> float:
    """For a message that holds nothing which could be erased, such as a test event."""
    return 0.0


class Adapter(Protocol):
    batch_size: int  # The most messages that one call takes.

    async def send(self, messages: Sequence[Message], gate: Gate = open_gate) -> Sequence[Outcome]:
        """Make one attempt at each message, with one request open at a time, and answer for each in order.

        Await `gate` as the last step before each request, and read the bodies only after it.
        Raise for a fault that is Onefold's own.
        """


def with_id(message: Message) -> str:
    """The event as {id, type, timestamp, data}, for a destination that has no header to carry the id."""
    return f'{{"id":"{message.id}",{message.body[1:].decode()}'


def excerpt(answer: bytes) -> str:
    """The start of an answer, as text that Postgres accepts, within MAX_RESPONSE_BYTES however broken it was."""
    text = answer[:MAX_RESPONSE_BYTES].decode(errors="replace").replace("\0", "\ufffd")
    return text.encode()[:MAX_RESPONSE_BYTES].decode(errors="ignore")
