"""What erasing a contact does to its deliveries."""

from onefold.runtime import Tx


def erase(tx: Tx, ids: list[str]) -> None:
    """Removes what receivers answered to these contacts' events, since an answer may echo the request."""
    tx.run(
        """UPDATE onefold.delivery_attempts SET response = '' WHERE ctid = ANY(ARRAY(
               SELECT a.ctid FROM onefold.events e, onefold.subscriptions s, LATERAL (
                   SELECT ctid FROM onefold.delivery_attempts
                   WHERE (subscription_key, event_seq) = (s.key, e.seq) AND response <> '' OFFSET 0
               ) a WHERE e.record_id = ANY(%(ids)s) AND s.workspace_id = %(workspace)s
           ))""",
        ids=ids,
    )
