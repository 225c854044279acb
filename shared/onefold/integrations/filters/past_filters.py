"""Filters that were replaced, or whose subscription was removed.

A change meets the filter that held when it committed, so an old filter is kept until the changes from its time are
routed. It is kept no longer, because its values may be personal data.
"""

from onefold.db import Row
from onefold.events import commit_order
from onefold.runtime import Tx


def keep(tx: Tx, subscription: Row) -> None:
    """Keeps the filter of a subscription that the caller has locked, and is about to give another."""
    row = {
        "subscription_key": subscription["key"],
        "until_seq": commit_order.make(tx),
        "filter": subscription["filter"],
    }
    tx.insert("past_filters", [row])
    purge(tx)


def purge(tx: Tx) -> None:
    """Purges those that no change needs, in every workspace. It skips locked rows, and leaves them to the next call.

    An event that was set aside may wait for ever, so it does not keep a removed subscription's filters.
    """
    tx.run(
        """WITH past AS (
               DELETE FROM onefold.past_filters WHERE ctid = ANY(ARRAY(
                   SELECT f.ctid FROM onefold.past_filters f, LATERAL (
                       SELECT workspace_id, removed_at FROM onefold.subscriptions WHERE key = f.subscription_key LIMIT 1
                   ) s
                   WHERE ((SELECT min(seq) FROM onefold.outbox) < f.until_seq) IS NOT TRUE
                     AND (s.removed_at IS NOT NULL OR NOT EXISTS (
                         SELECT FROM onefold.unroutable_events WHERE workspace_id = s.workspace_id AND seq < f.until_seq
                     ))
                   FOR UPDATE OF f SKIP LOCKED
               ))
           )
           UPDATE onefold.subscriptions SET filter = NULL WHERE key = ANY(ARRAY(
               SELECT key FROM onefold.subscriptions
               WHERE removed_at IS NOT NULL AND filter IS NOT NULL
                 AND ((SELECT min(seq) FROM onefold.outbox) < cut_off_seq) IS NOT TRUE
               FOR NO KEY UPDATE SKIP LOCKED
           ))"""
    )
