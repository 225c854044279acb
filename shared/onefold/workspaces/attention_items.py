"""One thing that a person should act on. Each domain lists its own, and `onefold.attention` puts them together."""

from datetime import datetime
from operator import itemgetter
from typing import Literal

from pydantic import Field

from onefold.db import Row
from onefold.models import Model
from onefold.paging import Page, PageQuery, page

AttentionKind = Literal[
    "subscription_paused_by_failures", "old_backlog", "unroutable_event", "failed_merge", "dead_delivery"
]


class Item(Model):
    kind: AttentionKind
    id: str = Field(description="Of the subscription, event, merge or delivery")
    message: str
    since: datetime
    subscription_id: str | None = None
    plan_id: str | None = None


def page_of_items(kind: AttentionKind, message: str, rows: list[Row], query: PageQuery, key: str = "id") -> Page[Item]:
    """Each row gives an item its fields, and fills in its message."""
    return page(rows, query, lambda row: Item(kind=kind, message=message.format(**row), **row), itemgetter(key))
