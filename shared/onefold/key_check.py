"""Every server on a database must have the same secret key, or each would lack the secrets that the others stored."""

from cryptography.fernet import InvalidToken

from onefold.runtime import Runtime, Tx


def has_the_databases_key(runtime: Runtime) -> bool:
    """Whether this host's key is the database's. A database that has none yet takes this one."""
    ours = runtime.vault.seal("Onefold")
    with runtime.transaction() as tx:
        tx.lock("secret key")
        try:
            runtime.vault.open(sealed_with_the_databases_key(tx) or ours)
        except InvalidToken:
            return False
        tx.run(
            """INSERT INTO onefold.key_check (sealed) VALUES (%(sealed)s)
               ON CONFLICT (single) DO UPDATE SET sealed = excluded.sealed""",
            sealed=ours,
        )
    return True


def sealed_with_the_databases_key(tx: Tx) -> str | None:
    """Until a server has stored its text, a webhook's secret shows which key is in use.

    The text is empty once the operator has given up a lost key.
    """
    sealed: str | None = tx.value(
        """SELECT coalesce(
               (SELECT sealed FROM onefold.key_check),
               (SELECT sealed_secret FROM onefold.connections WHERE sealed_secret IS NOT NULL LIMIT 1)
           )"""
    )
    return sealed
