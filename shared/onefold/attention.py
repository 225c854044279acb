"""What a person should act on. Work that may still end well by itself, such as a retry, is left out."""

from collections.abc import Callable

from onefold.deliveries import attention as deliveries
from onefold.merges import attention as merges
from onefold.paging import Page, PageQuery
from onefold.publishing import invalid_events
from onefold.runtime import Tx
from onefold.sources.tables import gaps
from onefold.workspaces import expiring_keys
from onefold.workspaces.attention_items import AttentionKind, Item

SOURCES: dict[AttentionKind, Callable[[Tx, PageQuery], Page[Item]]] = {
    "admin_key_expiring": expiring_keys.attention_items,
    "subscription_paused_by_failures": deliveries.paused_subscriptions,
    "missed_changes": deliveries.missed_changes,
    "old_backlog": deliveries.old_backlogs,
    "unroutable_event": deliveries.unroutable_events,
    "table_gap": gaps.list_gaps,
    "failed_merge": merges.failed_merges,
    "invalid_event": invalid_events.attention_items,
    "dead_delivery": deliveries.dead_deliveries,
}
"""In the order in which they are listed: those that hold up the most come first."""


class AttentionQuery(PageQuery):
    kind: AttentionKind | None = None


def list_attention(tx: Tx, query: AttentionQuery) -> Page[Item]:
    """Lists one kind after another. A cursor is the name of a kind, and then a cursor within that kind's list."""
    start, _, cursor = (query.checked_cursor(f"(?:{'|'.join(SOURCES)}):.*") or "").partition(":")
    kinds = [kind for kind in SOURCES if query.kind in (None, kind)]
    items: list[Item] = []
    for kind in kinds[kinds.index(start) :] if start in kinds else kinds:
        room = query.limit - len(items)
        part = SOURCES[kind](tx, PageQuery(limit=max(room, 1), cursor=cursor if kind == start else None))
        if part.data and not room:
            return Page[Item](data=items, next_cursor=f"{kind}:")
        items += part.data
        if part.next_cursor:
            return Page[Item](data=items, next_cursor=f"{kind}:{part.next_cursor}")
    return Page[Item](data=items)
