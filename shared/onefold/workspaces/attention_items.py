"""One thing that a person should act on. Each domain lists its own, and `onefold.attention` puts them together."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from pydantic import Field

from onefold.db import Row
from onefold.models import Model

AttentionKind = Literal[
    "admin_key_expiring",
    "subscription_paused_by_failures",
    "missed_changes",
    "old_backlog",
    "unroutable_event",
    "table_gap",
    "failed_merge",
    "invalid_event",
    "dead_delivery",
]


class Item(Model):
    kind: AttentionKind
    id: str = Field(description="Of the key, subscription, event, gap, merge or delivery")
    message: str
    since: datetime
    subscription_id: str | None = None
    plan_id: str | None = None


def item_of(kind: AttentionKind, message: str) -> Callable[[Row], Item]:
    """Builds items from rows. Each row gives an item its fields, and fills in its message."""
    return lambda row: Item(kind=kind, message=message.format(**row), **row)
