"""Checks the address that a connection is given: a webhook's URL, or an AWS queue or bus and the role to reach it."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from onefold.db import Row
from onefold.errors import Invalid
from onefold.integrations import address_guard

ConnectionKind = Literal["webhook", "pull", "sqs", "eventbridge"]

FIELDS: dict[ConnectionKind, tuple[str, ...]] = {
    "webhook": ("url",),
    "pull": (),
    "sqs": ("url", "role_arn"),
    "eventbridge": ("event_bus_arn", "role_arn"),
}

_REGION = r"(?P<region>[a-z]{2,4}(-[a-z]+)+-[0-9])"
# The prefix keeps out roles that were made for something else, and happen to trust the account that runs Onefold.
_ROLE = re.compile(
    r"arn:(?P<partition>aws(-[a-z]+)*):iam::[0-9]{12}:role/([\w+=,.@/-]{1,511}/)?onefold-[\w+=,.@-]{1,56}", re.ASCII
)
_QUEUE = re.compile(
    rf"https://sqs\.{_REGION}\.amazonaws\.com(\.cn)?/(?P<account>[0-9]{{12}})/(?P<name>[\w-]{{1,80}}(\.fifo)?)",
    re.ASCII,
)
_BUS = re.compile(rf"arn:aws(-[a-z]+)*:events:{_REGION}:[0-9]{{12}}:event-bus/[\w./-]{{1,256}}", re.ASCII)


class AwsResource(NamedTuple):
    region: str
    arn: str


def check_address(connection: Row, allowed: Sequence[address_guard.Network]) -> None:
    kind = connection["kind"]
    for field in ("url", "event_bus_arn", "role_arn"):
        if (connection[field] is None) == (field in FIELDS[kind]):
            raise Invalid(field, f"is {'needed' if field in FIELDS[kind] else 'not used'} when kind is {kind}")
    if kind == "webhook":
        try:
            address_guard.check_url(connection["url"], allowed)
        except address_guard.Refused as refusal:
            raise Invalid("url", str(refusal), code="address_refused") from None
    elif kind == "sqs":
        queue(connection["url"], connection["role_arn"])
    elif kind == "eventbridge":
        bus(connection["event_bus_arn"], connection["role_arn"])


def queue(url: str, role_arn: str) -> AwsResource:
    found = _match(_QUEUE, url, "url", "https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE")
    arn = f"arn:{_partition(role_arn)}:sqs:{found['region']}:{found['account']}:{found['name']}"
    return AwsResource(found["region"], arn)


def bus(arn: str, role_arn: str) -> AwsResource:
    found = _match(_BUS, arn, "event_bus_arn", f"arn:{_partition(role_arn)}:events:REGION:ACCOUNT:event-bus/NAME")
    return AwsResource(found["region"], arn)


def _partition(role_arn: str) -> str:
    return _match(_ROLE, role_arn, "role_arn", "arn:aws:iam::ACCOUNT:role/onefold-NAME")["partition"]


def _match(pattern: re.Pattern[str], text: str, field: str, shape: str) -> re.Match[str]:
    if found := pattern.fullmatch(text):
        return found
    raise Invalid(field, f"must look like {shape}")
