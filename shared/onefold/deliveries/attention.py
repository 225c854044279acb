"""What a person should act on. Work that is still settling by itself, such as a retry, is left out."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal

from pydantic import Field

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.deliveries import reads
from onefold.edges import Topic
from onefold.models import Model
from onefold.paging import Page, PageQuery, page
from onefold.runtime import Tx

OLD_BACKLOG = timedelta(hours=1)
OLD_PULL_BACKLOG = timedelta(hours=36)  # A puller that comes once a night is not late.

AttentionKind = Literal[
    "subscription_paused_by_failures", "old_backlog", "unroutable_event", "failed_merge", "dead_delivery"
]


class AttentionQuery(PageQuery):
    kind: AttentionKind | None = None


class Item(Model):
    kind: AttentionKind
    id: str = Field(description="Of the subscription, event, merge or delivery")
    message: str
    since: datetime
    subscription_id: str | None = None
    plan_id: str | None = None


class Rerouting(Model):
    count: int


def list_attention(tx: Tx, query: AttentionQuery) -> Page[Item]:
    """Kind by kind, those that hold up the most first. A cursor is a kind and a cursor within it."""
    start, _, cursor = (query.checked_cursor(f"(?:{'|'.join(_SOURCES)}):.*") or "").partition(":")
    kinds = [kind for kind in _SOURCES if query.kind in (None, kind)]
    items: list[Item] = []
    for kind in kinds[kinds.index(start) :] if start in kinds else kinds:
        room = query.limit - len(items)
        part = _SOURCES[kind](tx, PageQuery(limit=max(room, 1), cursor=cursor if kind == start else None))
        if part.data and not room:
            return Page[Item](data=items, next_cursor=f"{kind}:")
        items += part.data
        if part.next_cursor:
            return Page[Item](data=items, next_cursor=f"{kind}:{part.next_cursor}")
    return Page[Item](data=items)


def route_again(tx: Tx) -> Rerouting:
    """Puts the events that were set aside back in the outbox."""
    count = tx.count(
        f"""WITH taken AS (DELETE FROM onefold.unroutable_events WHERE {in_workspace()} RETURNING seq)
           INSERT INTO onefold.outbox (seq) SELECT seq FROM taken ON CONFLICT DO NOTHING"""
    )
    if count:
        audit.record(tx, "events.rerouted", tx.workspace_id, count=count)
        tx.nudge(Topic.ROUTE)
    return Rerouting(count=count)


def _paused_subscriptions(tx: Tx, query: PageQuery) -> Page[Item]:
    rows = tx.rows(
        f"""SELECT id, id AS subscription_id, event_type, updated_at AS since FROM onefold.subscriptions s
           WHERE {in_workspace()} AND status = 'paused_by_failures' AND id > %(after)s
             AND {reads.CONNECTED}
           ORDER BY id LIMIT %(limit)s""",
        **query.oldest_first,
    )
    message = "Its {event_type} deliveries kept dying. Fix the destination, then resume it."
    return _items("subscription_paused_by_failures", message, rows, query)


def _old_backlogs(tx: Tx, query: PageQuery) -> Page[Item]:
    rows = tx.rows(
        f"""SELECT id, id AS subscription_id, event_type, oldest.since FROM onefold.subscriptions s, LATERAL (
               SELECT updated_at AS since FROM onefold.deliveries
               WHERE subscription_key = s.key AND status = 'pending' AND place > s.cut_off_place ORDER BY place LIMIT 1
           ) oldest
           WHERE {in_workspace()} AND flowing AND id > %(after)s
             AND greatest(oldest.since, s.updated_at) < (
                 SELECT CASE WHEN pushed THEN %(pushed)s ELSE %(pulled)s END FROM onefold.lines
                 WHERE connection_id = s.connection_id
             )
           ORDER BY id LIMIT %(limit)s""",
        pushed=tx.now - OLD_BACKLOG,
        pulled=tx.now - OLD_PULL_BACKLOG,
        **query.oldest_first,
    )
    message = "Its {event_type} deliveries have been waiting since {since:%Y-%m-%d %H:%M} UTC."
    return _items("old_backlog", message, rows, query)


def _unroutable_events(tx: Tx, query: PageQuery) -> Page[Item]:
    rows = tx.rows(
        f"""SELECT e.id, e.type, u.error, u.created_at AS since FROM onefold.unroutable_events u,
               LATERAL (SELECT id, type FROM onefold.events WHERE seq = u.seq LIMIT 1) e
           WHERE {in_workspace("u")} AND e.id > %(after)s ORDER BY e.id LIMIT %(limit)s""",
        **query.oldest_first,
    )
    return _items(
        "unroutable_event", "This {type} event could not be routed ({error}), and was set aside.", rows, query
    )


def _failed_merges(tx: Tx, query: PageQuery) -> Page[Item]:
    """Those whose plan has been neither refreshed, executed again nor discarded since."""
    rows = tx.rows(
        f"""SELECT m.id, p.id AS plan_id, m.failure ->> 'reason' AS reason, m.finished_at AS since
           FROM onefold.merge_plans p, LATERAL (SELECT * FROM onefold.merges WHERE id = p.merge_id LIMIT 1) m
           WHERE {in_workspace("p")} AND p.status IN ('draft', 'approved') AND p.merge_id IS NOT NULL
             AND m.status = 'failed' AND p.id < %(before)s
           ORDER BY p.id DESC LIMIT %(limit)s""",
        **query.newest_first,
    )
    return _items("failed_merge", "The merge failed: {reason}", rows, query, key="plan_id")


def _dead_deliveries(tx: Tx, query: PageQuery) -> Page[Item]:
    """Those of a removed subscription or a disconnected connection are left out: nothing can be done for them."""
    dead = reads.list_deliveries(tx, reads.DeliveryQuery(status="dead", **query.model_dump()), connected_only=True)
    items = [
        Item(
            kind="dead_delivery",
            id=each.id,
            subscription_id=each.subscription_id,
            message=f"This {each.event_type} delivery died ({each.response_status or each.error}). Retry or replay it.",
            since=each.updated_at,
        )
        for each in dead.data
    ]
    return Page[Item](data=items, next_cursor=dead.next_cursor)


def _items(kind: AttentionKind, message: str, rows: list[Row], query: PageQuery, key: str = "id") -> Page[Item]:
    return page(rows, query, lambda row: Item(kind=kind, message=message.format(**row), **row), lambda row: row[key])


_SOURCES: dict[AttentionKind, Callable[[Tx, PageQuery], Page[Item]]] = {
    "subscription_paused_by_failures": _paused_subscriptions,
    "old_backlog": _old_backlogs,
    "unroutable_event": _unroutable_events,
    "failed_merge": _failed_merges,
    "dead_delivery": _dead_deliveries,
}
