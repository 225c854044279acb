"""What erasing a contact does to its deliveries, also to those that a worker already holds in memory.

An erasure raises its workspace's count of erasures. Each check-in reads that count, and reads its events again if it
has changed. No request starts more than CONSENT_SECONDS after a check-in, so once that long has passed since the
commit, every worker has either the blank events or no right to send. The erasure waits for that before it returns.
"""

from collections.abc import Sequence
from functools import partial
from time import sleep

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace
from onefold.deliveries.queue import claims
from onefold.deliveries.queue.claims import Claim
from onefold.deliveries.queue.leases import CONSENT_SECONDS
from onefold.runtime import Runtime, Tx

MARGIN_SECONDS = 0.25  # For a request that was allowed at the last moment to reach the network.


def erase(tx: Tx, ids: list[str]) -> None:
    """The caller has blanked these contacts' events in this transaction."""
    _remove_responses(tx, ids)
    tx.run(
        """INSERT INTO onefold.erasure_counts AS counts (workspace_id, count) VALUES (%(workspace)s, 1)
           ON CONFLICT (workspace_id) DO UPDATE SET count = counts.count + 1"""
    )
    tx.after_commit(partial(_outwait_workers, tx.runtime, tx.workspace_id, ids))


def refresh_claims(tx: Tx, in_hand: Sequence[Claim], settled: Sequence[Claim]) -> None:
    """The worker's part, after an erasure. `settled` are the claims whose answers this transaction has just saved.

    The claims are changed in place, because a request that is still waiting for DNS must get the new body too.
    """
    held = [*in_hand, *settled]
    bodies = claims.read_bodies(tx, {claim.event_seq for claim in held})
    for claim in held:
        if (body := bodies.get(claim.event_seq, claim.body)) != claim.body:
            claim.body, claim.was_erased = body, True
    tx.run(
        """UPDATE onefold.delivery_attempts SET response = '' WHERE ctid = ANY(ARRAY(
               SELECT a.ctid FROM json_to_recordset(%(erased)s) AS erased (key bigint, seq bigint), LATERAL (
                   SELECT ctid FROM onefold.delivery_attempts
                   WHERE (subscription_key, event_seq) = (erased.key, erased.seq) AND response <> '' OFFSET 0
               ) a
           ))""",
        erased=Json([{"key": claim.subscription_key, "seq": claim.event_seq} for claim in settled if claim.was_erased]),
    )


def _outwait_workers(runtime: Runtime, workspace_id: str, ids: list[str]) -> None:
    """Runs after the commit, and holds no lock or connection while it waits."""
    may_be_held = True  # Also if the database cannot say.
    try:
        with runtime.transaction(workspace_id, autocommit=True) as tx:
            may_be_held = _has_deliveries_to_push(tx, ids)
    finally:
        if may_be_held:
            sleep(CONSENT_SECONDS + MARGIN_SECONDS)
    with runtime.transaction(workspace_id, autocommit=True) as tx:
        _remove_responses(tx, ids)  # Again, for answers that were saved while the erasure had yet to commit.


def _has_deliveries_to_push(tx: Tx, ids: list[str]) -> bool:
    return bool(
        tx.value(
            f"""SELECT true FROM onefold.events e, onefold.subscriptions s, LATERAL (
                   SELECT status FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq) OFFSET 0
               ) d
               WHERE e.record_id = ANY(%(ids)s) AND {in_workspace("s")} AND s.event_type = e.type
                 AND e.type <> 'contact.deleted' AND d.status IN ('pending', 'retrying')
                 AND (SELECT pushed FROM onefold.lines WHERE connection_id = s.connection_id)
               LIMIT 1""",
            ids=ids,
        )
    )


def _remove_responses(tx: Tx, ids: list[str]) -> None:
    """Removes what receivers answered to these contacts' events, since an answer may echo the request."""
    tx.run(
        f"""UPDATE onefold.delivery_attempts SET response = '' WHERE ctid = ANY(ARRAY(
               SELECT a.ctid FROM onefold.events e, onefold.subscriptions s, LATERAL (
                   SELECT ctid FROM onefold.delivery_attempts
                   WHERE (subscription_key, event_seq) = (s.key, e.seq) AND response <> '' OFFSET 0
               ) a WHERE e.record_id = ANY(%(ids)s) AND {in_workspace("s")}
           ))""",
        ids=ids,
    )
