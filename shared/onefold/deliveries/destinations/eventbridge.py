"""Sends deliveries to an EventBridge bus."""

import json
import re
import time
from collections.abc import Sequence
from threading import Lock
from typing import Any

from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.destinations.aws import AwsAdapter, failed_entry
from onefold.deliveries.destinations.aws_roles import Access
from onefold.deliveries.destinations.batch_bodies import with_id
from onefold.deliveries.models import Message
from onefold.integrations import addresses

BUS_CHECK_SECONDS = 5.0  # How long a bus that was seen to exist is assumed to be there still.

_ACTIONS = ("events:PutEvents", "events:DescribeEventBus")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*')


class EventBridge(AwsAdapter):
    def __init__(self, bus_arn: str, role_arn: str, external_id: str) -> None:
        super().__init__(Access("events", _ACTIONS, addresses.bus(bus_arn, role_arn), role_arn, external_id))
        # Two kinds of bus need no check. The default bus cannot be deleted. Another account's bus admits the role by a
        # policy of its own, so if that bus is missing, the call is denied.
        is_in_roles_account = bus_arn.split(":")[4] == role_arn.split(":")[4]
        self._needs_check = is_in_roles_account and not bus_arn.endswith(":event-bus/default")
        self._next_check = 0.0
        self._check_lock = Lock()

    def _check_destination(self, client: Any) -> None:
        """EventBridge acknowledges an event for a bus that does not exist, and drops it."""
        with self._check_lock:
            if self._needs_check and time.monotonic() >= self._next_check:
                client.describe_event_bus(Name=self._access.resource.arn)
                self._next_check = time.monotonic() + BUS_CHECK_SECONDS

    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        answer = client.put_events(Entries=[self._entry(message) for message in batch])
        return [
            failed_entry(code, each.get("ErrorMessage"))
            if (code := each.get("ErrorCode"))
            else Outcome(response=each["EventId"])
            for each in answer["Entries"]
        ]

    def _entry(self, message: Message) -> dict[str, str]:
        return {
            "EventBusName": self._access.resource.arn,
            "Source": "onefold",
            "DetailType": json.loads(message.body)["type"],
            # The text is edited, because parsing the JSON and writing it again would round its decimals.
            "Detail": _STRING_OR_NUMBER.sub(_quote_if_too_long, with_id(message.id, message.body).decode()),
        }


def _quote_if_too_long(found: re.Match[str]) -> str:
    """EventBridge takes no integer beyond 64 bits, so such an integer is sent as a string of its digits."""
    token = found[0]
    is_too_long = token.removeprefix("-").isdigit() and not -(2**63) <= int(token) < 2**63
    return f'"{token}"' if is_too_long else token
