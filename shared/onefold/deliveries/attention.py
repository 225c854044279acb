"""The subscriptions, events and deliveries that a person should act on."""

from datetime import timedelta

from onefold import audit
from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.deliveries import reads
from onefold.deliveries.queue import missed
from onefold.edges import Topic
from onefold.integrations.subscriptions import OBSTACLE
from onefold.models import Model
from onefold.paging import Page, PageQuery, oldest_first
from onefold.runtime import Tx
from onefold.workspaces.attention_items import Item, item_of

OLD_BACKLOG = timedelta(hours=1)
OLD_PULL_BACKLOG = timedelta(hours=36)  # A puller that comes once a night is not late.

# What must be done before a subscription can be resumed.
_FIRST_STEPS = {
    "type_not_accepted": " First, its installation must accept the type again.",
    "installation_suspended": " First, its installation must be resumed.",
}


class Rerouting(Model):
    count: int


def route_again(tx: Tx) -> Rerouting:
    """Puts the events that were set aside back in the outbox."""
    count = tx.count(
        f"""WITH taken AS (DELETE FROM onefold.unroutable_events WHERE {in_workspace()} RETURNING seq)
           INSERT INTO onefold.outbox (seq, workspace_id) SELECT seq, %(workspace)s FROM taken ON CONFLICT DO NOTHING"""
    )
    if count:
        audit.record(tx, "events.rerouted", tx.workspace_id, count=count)
        tx.nudge(Topic.ROUTE)
    return Rerouting(count=count)


def paused_subscriptions(tx: Tx, query: PageQuery) -> Page[Item]:
    select = f"""SELECT id, id AS subscription_id, event_type, updated_at AS since, {OBSTACLE} AS obstacle
                 FROM onefold.subscriptions s
                 WHERE {in_workspace()} AND status = 'paused_by_failures' AND {missed.CONNECTED}"""
    message = "Its {event_type} deliveries kept dying. Fix the destination, then an admin can resume it.{first}"
    item = item_of("subscription_paused_by_failures", message)
    return oldest_first(tx, select, query, lambda row: item(row | {"first": _FIRST_STEPS.get(row["obstacle"], "")}))


def missed_changes(tx: Tx, query: PageQuery) -> Page[Item]:
    """`since` is when the oldest of a subscription's missed changes was made."""
    select = f"""SELECT id, key, event_type, status, {OBSTACLE} AS obstacle, oldest.since
           FROM onefold.subscriptions s, LATERAL (
               SELECT least(
                   (SELECT min(since) FROM onefold.expired_misses WHERE subscription_key = s.key),
                   (SELECT occurred_at FROM onefold.events
                    WHERE seq = (SELECT event_seq FROM ({missed.events_of("s.key", "1")}) first))
               ) AS since OFFSET 0
           ) oldest
           WHERE {in_workspace()} AND {missed.CONNECTED} AND oldest.since IS NOT NULL"""

    def item(row: Row) -> Item:
        message = _missed_message(row | missed.counts(tx, [row["key"]])[row["key"]])
        return Item(kind="missed_changes", id=row["id"], subscription_id=row["id"], since=row["since"], message=message)

    return oldest_first(tx, select, query, item)


def _missed_message(row: Row) -> str:
    total, expired = row["missed"], row["missed_expired"]
    at_least = "at least " if total - expired >= missed.MAX_COUNTED else ""
    message = f"It missed {at_least}{total:,} {row['event_type']} change{'' if total == 1 else 's'}."
    if expired:
        message += f" Of these, {expired:,} can no longer be sent, being older than the retention."
    if total == expired:
        return f"{message} Put the receiver right, as with a snapshot. Then an admin can waive them."
    advice = "catch up" if row["status"] == "active" else "resume it and catch up"
    return f"{message} An admin can {advice}, or waive them.{_FIRST_STEPS.get(row['obstacle'], '')}"


def old_backlogs(tx: Tx, query: PageQuery) -> Page[Item]:
    """A delivery that is held back by Onefold's own fault counts too, since it spends no attempts and never dies.

    It is tried again within seconds, so reading the first 100 retries that are due is enough to find it.
    """
    select = f"""SELECT id, id AS subscription_id, event_type, oldest.since FROM onefold.subscriptions s, LATERAL (
               SELECT min(since) AS since FROM (
                   (SELECT updated_at AS since FROM onefold.deliveries
                    WHERE subscription_key = s.key AND status = 'pending' AND place > s.cut_off_place
                    ORDER BY place LIMIT 1)
                   UNION ALL
                   (SELECT CASE WHEN error = 'internal' THEN created_at END FROM onefold.deliveries
                    WHERE subscription_key = s.key AND next_attempt_at IS NOT NULL ORDER BY next_attempt_at LIMIT 100)
               ) waiting HAVING min(since) IS NOT NULL
           ) oldest
           WHERE {in_workspace()} AND flowing
             AND greatest(oldest.since, s.updated_at) < (
                 SELECT CASE WHEN pushed THEN %(pushed)s ELSE %(pulled)s END FROM onefold.lines
                 WHERE connection_id = s.connection_id
             )"""
    message = "Its {event_type} deliveries have been waiting since {since:%Y-%m-%d %H:%M} UTC."
    limits = {"pushed": tx.now - OLD_BACKLOG, "pulled": tx.now - OLD_PULL_BACKLOG}
    return oldest_first(tx, select, query, item_of("old_backlog", message), by="id", **limits)


def unroutable_events(tx: Tx, query: PageQuery) -> Page[Item]:
    select = f"""SELECT e.id, e.type, u.error, u.created_at AS since
                 FROM onefold.unroutable_events u JOIN onefold.events e USING (seq) WHERE {in_workspace("u")}"""
    message = "This {type} event could not be routed ({error}), and was set aside."
    return oldest_first(tx, select, query, item_of("unroutable_event", message), by="e.id")


def dead_deliveries(tx: Tx, query: PageQuery) -> Page[Item]:
    """Those of a removed subscription or a disconnected connection are left out, and so are those that were waived."""
    dead = reads.list_deliveries(tx, reads.DeliveryQuery(status="dead", **query.model_dump()), missed_only=True)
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
