"""Which deliveries an integration's key may see and send again. Every other role sees all of the workspace's.

The key sees only what its installation may still receive: nothing that a filter kept back, and nothing whose consent
was withdrawn. Otherwise it could read such an event, or send it to itself.
"""

from onefold.runtime import Tx


def of_subscription(tx: Tx) -> str:
    """SQL that is true if the caller may see deliveries of the subscription `s`."""
    if not tx.installation_id:
        return "true"
    return """s.installation_id = %(installation)s AND s.removed_at IS NULL AND s.event_type IN (
                  SELECT unnest(accepted_events) FROM onefold.installations WHERE id = %(installation)s)"""


def of_delivery(tx: Tx) -> str:
    """SQL that is true if the caller may see the delivery `d`, of a subscription whose deliveries it may see."""
    if not tx.installation_id:
        return "true"
    return """(d.status::text IN ('delivered', 'dead') OR d.status::text IN ('pending', 'retrying')
               AND d.place > (SELECT cut_off_place FROM onefold.subscriptions WHERE key = d.subscription_key))"""
