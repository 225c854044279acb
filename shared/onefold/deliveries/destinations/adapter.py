"""The interface that each kind of destination implements: it takes messages, and returns an outcome for each."""

import errno
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from onefold.deliveries.models import Message

ATTEMPT_SECONDS = 15.0  # One deadline for the whole attempt: lookup, connection, request and answer.
MAX_RESPONSE_BYTES = 4096
OWN_FAULT = "internal"  # The class of error for which Onefold is to blame. It spends no attempt.

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)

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


def raise_if_shortage(error: BaseException) -> None:
    """Raises an OSError if the cause is that this machine ran out of files or memory, so the receiver is not blamed.

    The HTTP libraries wrap the system's error in their own, and one keeps only its text, so that is what is searched.
    """
    cause: BaseException | None = error
    while cause:
        text = f"{cause} {getattr(cause, 'details', '')}"
        for code in _SHORTAGES:
            if os.strerror(code) in text:
                raise OSError(code, os.strerror(code)) from error
        cause = cause.__cause__ or cause.__context__
