"""`onefold publishers`. They go to the database itself, since no API key may give a database role a right."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.host.local import open_runtime
from onefold_cli.key_workspace import in_keys_workspace
from onefold_cli.listings import group, show_table
from onefold_cli.options import DataOption, JsonOption

if TYPE_CHECKING:
    from onefold.runtime import Tx

Role = Annotated[str, typer.Argument(metavar="ROLE", help="A Postgres role, spelt as in pg_roles.")]

commands = group("Say which database roles may publish events in SQL.")


@commands.command("grant")
def grant(role: Role, data: DataOption = None) -> None:
    """Let a role, and its members, call onefold.publish for the workspace."""
    with _in_workspace(data) as tx:
        tx.run("SELECT onefold.grant_publish(%(role)s, %(workspace)s)", role=role)
    output.say(f"{role} may publish to {tx.workspace_id}.")


@commands.command("revoke")
def revoke(role: Role, data: DataOption = None) -> None:
    """Take back a role's grant for the workspace."""
    with _in_workspace(data) as tx:
        tx.run("SELECT onefold.revoke_publish(%(role)s, %(workspace)s)", role=role)
    output.say(f"Revoked the grant of {role} for {tx.workspace_id}.")


@commands.command("list")
def list_publishers(data: DataOption = None, as_json: JsonOption = False) -> None:
    """List the roles that were granted the workspace. The database's owner needs no grant."""
    with _in_workspace(data) as tx:
        # A row outlives its grant when the role is dropped, or the database is restored.
        granted = tx.rows(
            """SELECT role, workspace_id FROM onefold.publishers JOIN pg_roles ON rolname = role
               WHERE workspace_id = %(workspace)s AND has_schema_privilege(pg_roles.oid, 'onefold', 'USAGE')
                 AND has_function_privilege(pg_roles.oid, 'onefold.publish'::regproc, 'EXECUTE')
               ORDER BY role"""
        )
    if as_json:
        output.print_json(granted)
    elif granted:
        show_table(granted, ["role", "workspace_id"])
    else:
        output.note("There are none.")


@contextmanager
def _in_workspace(data: Path | None) -> Iterator["Tx"]:
    """That of ONEFOLD_KEY, or else the first."""
    from psycopg.errors import InvalidParameterValue

    with open_runtime(data) as runtime, runtime.transaction() as tx:
        id = in_keys_workspace(tx).workspace_id or tx.value("SELECT min(id) FROM onefold.workspaces")
        if not id:
            raise CommandError("The database has no workspace yet. `onefold serve` makes the first.")
        try:
            yield tx.for_workspace(id)
        except InvalidParameterValue as error:
            raise CommandError(error.diag.message_primary) from None
        except UnicodeEncodeError:
            raise CommandError("An argument is not valid UTF-8.") from None
