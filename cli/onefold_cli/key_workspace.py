"""Which workspace a command means when it goes to the database itself."""

import os
from typing import TYPE_CHECKING

from onefold.errors import Unauthenticated
from onefold_cli.errors import CommandError

if TYPE_CHECKING:
    from onefold.runtime import Tx


def in_keys_workspace(tx: "Tx") -> "Tx":
    """ONEFOLD_KEY only says which workspace is meant. Without it, the transaction stays in none."""
    from onefold.workspaces import keys

    if not (key := os.environ.get("ONEFOLD_KEY", "").strip()):
        return tx
    try:
        return tx.for_workspace(keys.authenticate(tx, key).workspace_id)
    except (Unauthenticated, UnicodeEncodeError):
        raise CommandError("ONEFOLD_KEY is not a key of this database. Unset it to use the first workspace.") from None
