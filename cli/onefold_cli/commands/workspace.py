"""`onefold workspace`."""

from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.commands.keys import SHOWN_ONCE
from onefold_cli.host.local import open_runtime
from onefold_cli.listings import group
from onefold_cli.options import DataOption, JsonOption

commands = group("Make and list workspaces.")


@commands.command("create")
def create(
    name: Annotated[str, typer.Argument(metavar="NAME")], data: DataOption = None, as_json: JsonOption = False
) -> None:
    """Make a workspace, and print its first admin key."""
    from onefold.workspaces.service import create_workspace

    with open_runtime(data, create=True) as runtime:
        workspace = create_workspace(runtime, name)
    if as_json:
        output.print_json(workspace.model_dump())
        return
    output.say(f"Workspace  {workspace.id}")
    output.say(f"Admin key  {workspace.key}")
    output.note(SHOWN_ONCE)


@commands.command("recover")
def recover(
    id: Annotated[str, typer.Argument(metavar="ID")], data: DataOption = None, as_json: JsonOption = False
) -> None:
    """Print a new admin key for a workspace whose last was lost, or has expired."""
    from onefold.workspaces.service import create_recovery_key

    with open_runtime(data) as runtime:
        key = create_recovery_key(runtime, id)
    if as_json:
        output.print_json(key.model_dump(include={"id", "key"}))
        return
    output.say(f"Admin key  {key.key}")
    output.note(SHOWN_ONCE)


@commands.command("list")
def list_workspaces(data: DataOption = None, as_json: JsonOption = False) -> None:
    """List the workspaces, oldest first."""
    with open_runtime(data) as runtime, runtime.transaction() as tx:
        workspaces = tx.rows("SELECT id, name FROM onefold.workspaces ORDER BY id")
    if as_json:
        output.print_json(workspaces)
    else:
        output.table(["Id", "Name"], ([workspace["id"], workspace["name"]] for workspace in workspaces))
