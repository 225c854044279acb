"""SQS queues and EventBridge buses, reached through a role that the receiver names."""

import asyncio
import json
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, ClassVar

from botocore.config import Config
from botocore.exceptions import ClientError, ConnectionError, HTTPClientError, NoCredentialsError

from onefold import aws_clients
from onefold.deliveries.destinations import aws_roles, aws_sessions, local_faults
from onefold.deliveries.destinations.adapter import ATTEMPT_SECONDS, Gate, Outcome, excerpt, open_gate, with_id
from onefold.deliveries.models import Message
from onefold.integrations import addresses
from onefold.integrations.connections import MAX_IN_FLIGHT

MAX_BATCH_BYTES = 250_000
ENTRY_OVERHEAD_BYTES = 300
BUS_CHECK_SECONDS = 5.0  # How long a bus that was seen to exist is taken to be there still.

# A failure is one attempt, and the schedule decides about the next.
_CONFIG = aws_clients.CONFIG.merge(Config(retries={"total_max_attempts": 1}, max_pool_connections=MAX_IN_FLIGHT))
_calls = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="aws")


class _AwsAdapter(ABC):
    batch_size = 10
    service: ClassVar[str]
    actions: ClassVar[tuple[str, ...]]

    def __init__(self, resource: addresses.AwsResource, role_arn: str, external_id: str) -> None:
        self._access = aws_roles.Access(self.service, self.actions, resource, role_arn, external_id)
        self._assuming = Lock()  # So that requests which start together share one session.

    async def send(self, messages: Sequence[Message], gate: Gate = open_gate) -> Sequence[Outcome]:
        run = asyncio.get_running_loop().run_in_executor
        deadline = time.monotonic() + ATTEMPT_SECONDS
        try:
            client = await asyncio.wait_for(run(_calls, self._client), ATTEMPT_SECONDS)
        except aws_roles.Refused as refusal:
            return [Outcome("role_refused", response=str(refusal))] * len(messages)

        outcomes: list[Outcome] = []
        try:
            await asyncio.wait_for(run(_calls, self._check_destination, client), deadline - time.monotonic())
            for batch in _within_size(messages):
                deadline += await gate()  # That wait is ours, so it is not taken from the receiver's time.
                outcomes += await asyncio.wait_for(run(_calls, self._put, client, batch), deadline - time.monotonic())
        except (TimeoutError, ClientError, ConnectionError, HTTPClientError) as error:
            outcomes += [_failure(error)] * (len(messages) - len(outcomes))
        return outcomes

    def _client(self) -> Any:
        with self._assuming:
            return aws_sessions.client_for(self._access, _client_in_role)

    def _check_destination(self, client: Any) -> None:  # noqa: B027
        """Raises ClientError if what is put would be lost without an error."""

    @abstractmethod
    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        """AWS answers 200 to a batch in which some entries failed, so each entry's own result is read."""


class Sqs(_AwsAdapter):
    service = "sqs"
    actions = ("sqs:SendMessage",)

    def __init__(self, url: str, role_arn: str, external_id: str) -> None:
        super().__init__(addresses.queue(url, role_arn), role_arn, external_id)
        self._url = url

    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        entries = [self._entry(str(index), message) for index, message in enumerate(batch)]
        answer = client.send_message_batch(QueueUrl=self._url, Entries=entries)
        outcomes = {each["Id"]: Outcome(response=each["MessageId"]) for each in answer.get("Successful", ())}
        outcomes |= {each["Id"]: _refused(each["Code"], each.get("Message")) for each in answer.get("Failed", ())}
        return [outcomes[entry["Id"]] for entry in entries]

    def _entry(self, id: str, message: Message) -> dict[str, Any]:
        event = json.loads(message.body)
        entry = {
            "Id": id,
            # SQS refuses these two characters, which JSON can also write as escapes.
            "MessageBody": with_id(message).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff"),
            "MessageAttributes": {"type": {"DataType": "String", "StringValue": event["type"]}},
        }
        if self._url.endswith(".fifo"):
            # The delivery's id alone would make SQS swallow a replay that follows within five minutes.
            deduplication_id = f"{message.id}-{time.time_ns()}"
            entry |= {"MessageGroupId": event["data"]["id"], "MessageDeduplicationId": deduplication_id}
        return entry


class EventBridge(_AwsAdapter):
    service = "events"
    actions = ("events:PutEvents", "events:DescribeEventBus")

    def __init__(self, event_bus_arn: str, role_arn: str, external_id: str) -> None:
        super().__init__(addresses.bus(event_bus_arn, role_arn), role_arn, external_id)
        # The default bus cannot be deleted. Another account's bus admits the role by a policy of its own, so if that
        # bus is missing, putting is denied.
        is_in_roles_account = event_bus_arn.split(":")[4] == role_arn.split(":")[4]
        self._needs_check = is_in_roles_account and not event_bus_arn.endswith(":event-bus/default")
        self._trusted_until = 0.0
        self._checking = Lock()

    def _check_destination(self, client: Any) -> None:
        """EventBridge acknowledges an event for a bus that does not exist, and drops it."""
        with self._checking:
            if self._needs_check and time.monotonic() >= self._trusted_until:
                client.describe_event_bus(Name=self._access.resource.arn)
                self._trusted_until = time.monotonic() + BUS_CHECK_SECONDS

    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        shared = {"EventBusName": self._access.resource.arn, "Source": "onefold"}
        entries = [
            shared | {"DetailType": json.loads(each.body)["type"], "Detail": _quote_long_integers(with_id(each))}
            for each in batch
        ]
        return [
            _refused(each["ErrorCode"], each.get("ErrorMessage"))
            if each.get("ErrorCode")
            else Outcome(response=each["EventId"])
            for each in client.put_events(Entries=entries)["Entries"]
        ]


def _client_in_role(access: aws_roles.Access) -> Any:
    try:
        credentials = aws_roles.checked_credentials(aws_clients.client("sts"), access)
    except NoCredentialsError:
        aws_clients.client.cache_clear()  # A client that was made without credentials never looks for them again.
        raise
    return aws_clients.new_client(
        access.service,
        region_name=access.resource.region,
        aws_access_key_id=credentials["AccessKeyId"],
        aws_secret_access_key=credentials["SecretAccessKey"],
        aws_session_token=credentials["SessionToken"],
        config=_CONFIG,
    )


_NINETEEN_DIGITS = re.compile(r"[0-9]{19}")  # No shorter integer is out of range.
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*')


def _quote_long_integers(event: str) -> str:
    """EventBridge takes no integer beyond 64 bits, so such a one is sent as a string of its digits.

    This edits the text. Parsing the JSON and writing it again would round its decimals.
    """

    def quote(found: re.Match[str]) -> str:
        token = found[0]
        is_too_long = token.removeprefix("-").isdigit() and not -(2**63) <= int(token) < 2**63
        return f'"{token}"' if is_too_long else token

    return _STRING_OR_NUMBER.sub(quote, event) if _NINETEEN_DIGITS.search(event) else event


def _failure(error: Exception) -> Outcome:
    """A call that failed as a whole."""
    if isinstance(error, TimeoutError):
        return Outcome("timeout", response="AWS did not answer in time")
    if not isinstance(error, ClientError):
        local_faults.raise_if_shortage(error)
        return Outcome("connection", response=excerpt(str(error).encode()))
    code = error.response["Error"].get("Code", "")
    if code.startswith("ExpiredToken"):  # Onefold kept the role's session for too long.
        raise error
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return Outcome("aws_error", status, excerpt(str(error).encode()), throttled=_is_throttling(code))


def _refused(code: str, message: str | None) -> Outcome:
    """One entry that failed in a call that succeeded."""
    response = excerpt(f"{code}: {message or 'no reason given'}".encode())
    return Outcome("aws_error", response=response, throttled=_is_throttling(code))


def _is_throttling(code: str) -> bool:
    """The services spell it in several ways, such as ThrottlingException, RequestThrottled and KmsThrottled."""
    return "Throttl" in code


def _within_size(messages: Sequence[Message]) -> Iterator[list[Message]]:
    batch: list[Message] = []
    for message in messages:
        if batch and sum(len(each.body) + ENTRY_OVERHEAD_BYTES for each in [*batch, message]) > MAX_BATCH_BYTES:
            yield batch
            batch = []
        batch.append(message)
    yield batch
