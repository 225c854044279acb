"""The interface that each kind of destination implements: it takes messages, and returns an outcome for each."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from onefold.deliveries.models import Message

ATTEMPT_SECONDS = 15.0  # One deadline for the whole attempt: lookup, connection, request and answer.
MAX_RESPONSE_BYTES = 4096
OWN_FAULT = "internal"  # The class of error for which Onefold is to blame. It spends no attempt.

ConfirmConsent = Callable[[], Awaitable[float]]
"""Waits until it is sure that the messages may still be sent. Returns the seconds that took, to add to the deadline."""


@dataclass(slots=True)
class Outcome:
    """What came of one attempt. No error means that the destination acknowledged."""

    error: str | None = None  # A class such as `http_status` or `timeout`.
    status: int | None = None
    response: str = ""  # The start of the answer, or what went wrong when there was none.
    permanent: bool = False
    retry_after: str | None = None
    throttled: bool = False  # The destination asked for fewer requests, and not just for this one to come later.

    @property
    def is_own_fault(self) -> bool:
        return self.error == OWN_FAULT

    @property
    def needs_backoff(self) -> bool:
        """Whether the connection's other deliveries would fail in the same way."""
        return self.throttled or self.is_own_fault


async def assume_consent() -> float:
    """For a message that belongs to no subscription and holds no personal data, such as a test event."""
    return 0.0


class Adapter(Protocol):
    async def send(self, messages: Sequence[Message], confirm: ConfirmConsent = assume_consent) -> Sequence[Outcome]:
        """Makes one attempt at each message, with one request open at a time. Raises for a fault of Onefold's own.

        It awaits `confirm` just before each request, and reads the bodies only then: an erasure may replace them.
        """


def excerpt(answer: bytes) -> str:
    """The start of an answer, as text that Postgres accepts, within MAX_RESPONSE_BYTES however broken it was."""
    text = answer[:MAX_RESPONSE_BYTES].decode(errors="replace").replace("\0", "\ufffd")
    return text.encode()[:MAX_RESPONSE_BYTES].decode(errors="ignore")
