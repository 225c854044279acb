"""Every server on a database must have the same secret key, or each would lack the secrets that the others stored."""

from onefold.runtime import Runtime

A_WEBHOOKS_SECRET = "SELECT sealed_secret AS sealed FROM onefold.connections WHERE sealed_secret IS NOT NULL LIMIT 1"
SEALED_TEXT = f"SELECT coalesce((SELECT sealed FROM onefold.key_check), ({A_WEBHOOKS_SECRET})) AS sealed"
"""A text that only the database's key opens. Until a server has stored one, a webhook's secret serves.

It is null in a new database, and empty once the operator has given up a lost key.
"""


def has_the_databases_key(runtime: Runtime) -> bool:
    """Whether this host's key is the database's. A database that has none yet takes this one."""
    ours = runtime.vault.seal("Onefold")
    with runtime.transaction() as tx:
        tx.lock("secret key")
        if not runtime.vault.can_open(tx.value(SEALED_TEXT) or ours):
            return False
        tx.run(
            """INSERT INTO onefold.key_check (sealed) VALUES (%(sealed)s)
               ON CONFLICT (single) DO UPDATE SET sealed = excluded.sealed""",
            sealed=ours,
        )
    return True
