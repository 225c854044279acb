"""What erasing a record does to its deliveries, including those that a worker already holds in memory.

Those are read again (see `rereads`), and the erasure returns only once no worker can send the old data.
"""

from collections.abc import Sequence
from functools import partial

from onefold.db.conditions import in_workspace
from onefold.deliveries.queue import claims, rereads
from onefold.deliveries.queue.claims import Claim
from onefold.runtime import Runtime, Tx


def erase(tx: Tx, ids: list[str]) -> None:
    """The caller has blanked these records' events in this transaction."""
    _remove_responses(tx, ids)
    rereads.request(tx)
    tx.after_commit(partial(_wait_for_workers, tx.runtime, tx.workspace_id, ids))


def refresh_claims(tx: Tx, held: Sequence[Claim], recorded: Sequence[Claim]) -> None:
    """A heartbeat's part, after an erasure or a narrowing. `recorded` are the claims whose results it has just saved.

    The claims are changed in place, because a request that is still waiting for DNS must get the new body too.
    """
    for claim, body in zip([*held, *recorded], claims.read_bodies(tx, [*held, *recorded]), strict=True):
        if body != claim.body:
            claim.body, claim.was_erased = body, True
    for key, seq in ((claim.subscription_key, claim.event_seq) for claim in recorded if claim.was_erased):
        this_delivery = "subscription_key = %(key)s AND event_seq = %(seq)s"
        tx.run(f"UPDATE onefold.delivery_attempts SET response = '' WHERE {this_delivery}", key=key, seq=seq)


def _wait_for_workers(runtime: Runtime, workspace_id: str, ids: list[str]) -> None:
    """Runs after the commit, and holds no lock or database connection while it waits."""
    may_be_claimed = True  # So that it also waits if the query fails.
    try:
        with runtime.transaction(workspace_id, autocommit=True) as tx:
            may_be_claimed = _has_deliveries_to_push(tx, ids)
    finally:
        if may_be_claimed:
            rereads.wait_for_workers()
    with runtime.transaction(workspace_id, autocommit=True) as tx:
        _remove_responses(tx, ids)  # Again, for answers that were saved before the erasure had committed.


def _has_deliveries_to_push(tx: Tx, ids: list[str]) -> bool:
    """OFFSET 0 makes Postgres look up each delivery. With old statistics, a join reads all of a subscription's."""
    found = tx.value(
        f"""SELECT true FROM onefold.events e, onefold.subscriptions s, LATERAL (
                   SELECT status FROM onefold.deliveries WHERE (subscription_key, event_seq) = (s.key, e.seq) OFFSET 0
               ) d
               WHERE e.record_id = ANY(%(ids)s) AND {in_workspace("s")} AND s.event_type = e.type
                 AND (e.own OR e.type NOT LIKE '%%.deleted') AND d.status IN ('pending', 'retrying')
                 AND (SELECT pushed FROM onefold.lines WHERE connection_id = s.connection_id)
               LIMIT 1""",
        ids=ids,
    )
    return bool(found)


def _remove_responses(tx: Tx, ids: list[str]) -> None:
    """Removes what receivers answered to these records' events, since an answer may echo the request.

    OFFSET 0 is here for the same reason as above. Attempts have no primary key, so `ctid` names the rows found.
    """
    tx.run(
        f"""UPDATE onefold.delivery_attempts SET response = '' WHERE ctid = ANY(ARRAY(
               SELECT a.ctid FROM onefold.events e, onefold.subscriptions s, LATERAL (
                   SELECT ctid FROM onefold.delivery_attempts
                   WHERE (subscription_key, event_seq) = (s.key, e.seq) AND response <> '' OFFSET 0
               ) a WHERE e.record_id = ANY(%(ids)s) AND {in_workspace("s")}
           ))""",
        ids=ids,
    )
