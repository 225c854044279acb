"""What sending to SQS and to EventBridge have in common: the receiver's role, batches, and AWS's errors."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

from botocore.exceptions import ClientError, ConnectionError, HTTPClientError

from onefold.deliveries.destinations import adapter, aws_roles, aws_sessions
from onefold.deliveries.destinations.adapter import ATTEMPT_SECONDS, ConfirmConsent, Outcome, assume_consent, excerpt
from onefold.deliveries.models import Message

MAX_BATCH_BYTES = 250_000
ENTRY_OVERHEAD_BYTES = 300

_threads = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="aws")  # boto3 blocks, so each call needs a thread.


class AwsAdapter(ABC):
    def __init__(self, access: aws_roles.Access) -> None:
        self._access = access
        self._session_lock = Lock()  # So that requests which start together assume the role once.

    async def send(self, messages: Sequence[Message], confirm: ConfirmConsent = assume_consent) -> Sequence[Outcome]:
        run = asyncio.get_running_loop().run_in_executor
        deadline = time.monotonic() + ATTEMPT_SECONDS
        try:
            client = await asyncio.wait_for(run(_threads, self._client), ATTEMPT_SECONDS)
        except aws_roles.Refused as refusal:
            return [Outcome("role_refused", response=str(refusal))] * len(messages)

        outcomes: list[Outcome] = []
        try:
            await asyncio.wait_for(run(_threads, self._check_destination, client), deadline - time.monotonic())
            for batch in _split_by_size(messages):
                deadline += await confirm()
                outcomes += await asyncio.wait_for(run(_threads, self._put, client, batch), deadline - time.monotonic())
        except (TimeoutError, ClientError, ConnectionError, HTTPClientError) as error:
            outcomes += [_failed_call(error)] * (len(messages) - len(outcomes))
        return outcomes

    def _client(self) -> Any:
        with self._session_lock:
            return aws_sessions.client_for(self._access)

    def _check_destination(self, client: Any) -> None:  # noqa: B027
        """Raises ClientError if AWS would accept the messages and then lose them."""

    @abstractmethod
    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        """AWS answers 200 to a batch in which some entries failed, so this reads each entry's own result."""


def failed_entry(code: str, message: str | None) -> Outcome:
    """The outcome of one entry that failed in a call that succeeded."""
    response = excerpt(f"{code}: {message or 'no reason given'}".encode())
    return Outcome("aws_error", response=response, throttled=_is_throttling(code))


def _failed_call(error: Exception) -> Outcome:
    if isinstance(error, TimeoutError):
        return Outcome("timeout", response="AWS did not answer in time")
    if not isinstance(error, ClientError):
        adapter.raise_if_shortage(error)
        return Outcome("connection", response=excerpt(str(error).encode()))
    code = error.response["Error"].get("Code", "")
    if code.startswith("ExpiredToken"):  # Onefold kept the role's session for too long, so the fault is its own.
        raise error
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return Outcome("aws_error", status, excerpt(str(error).encode()), throttled=_is_throttling(code))


def _is_throttling(code: str) -> bool:
    """The services spell it in several ways, such as ThrottlingException, RequestThrottled and KmsThrottled."""
    return "Throttl" in code


def _split_by_size(messages: Sequence[Message]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    for message in messages:
        if batch and sum(len(each.body) + ENTRY_OVERHEAD_BYTES for each in [*batch, message]) > MAX_BATCH_BYTES:
            yield batch
            batch = []
        batch.append(message)
    yield batch
