"""Deliveries and attempts as the API shows them, and a delivery as a destination's adapter gets it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from onefold.errors import found
from onefold.models import Model

Status = Literal["pending", "retrying", "delivered", "dead", "failed", "skipped_filter"]

_ID = re.compile(r"dlv_([0-7][0-9a-f]{15})([0-9a-f]{12})")


def delivery_id(subscription_key: int, event_seq: int) -> str:
    """A subscription gets one delivery of each event, so the pair can serve as the id, and no id is stored."""
    return f"dlv_{subscription_key:016x}{event_seq:012x}"


def read_delivery_id(id: str) -> tuple[int, int]:
    key, seq = found(_ID.fullmatch(id), "delivery", id).groups()
    return int(key, 16), int(seq, 16)


@dataclass(slots=True)
class Message:
    """A delivery on its way out."""

    id: str
    body: bytes  # The event's stored bytes, the same on every attempt unless an erasure blanks them.
    attempt: int  # From 1.


class Delivery(Model):
    id: str = Field(description="Also the `webhook-id` of every attempt")
    subscription_id: str
    connection_id: str
    event_id: str
    event_type: str
    record_id: str
    status: Status
    attempts: int = Field(description="Those since it was made, or last retried or replayed")
    next_attempt_at: datetime | None
    response_status: int | None = Field(description="The HTTP status of the last attempt")
    error: str | None = Field(description="The class of the last attempt's error, or why the delivery failed")
    skip_reason: str | None = Field(
        description="For `skipped_filter`: the condition that was false or unknown. Null if release 0.1 skipped it",
        examples=["filter.all.0 (address.country in) was unknown"],
    )
    created_at: datetime
    updated_at: datetime


class DeliveryWithEvent(Delivery):
    event: dict[str, Any] = Field(
        description="What is sent: {type, timestamp, data}, and the `subject` of your own events"
    )


class Attempt(Model):
    number: int = Field(description="From 1, and from 1 again after a retry or replay")
    started_at: datetime
    duration_ms: int
    status: int | None = Field(description="The HTTP status, if there was an answer")
    error: str | None = Field(description="The class of the error, or null if the destination acknowledged")
    response: str = Field(description="The first 4 KiB of the answer, or what went wrong when there was none")
