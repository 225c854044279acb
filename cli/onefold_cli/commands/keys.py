"""`onefold keys`: who may call the API."""

from typing import Annotated, Literal

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.listings import Id, delete_if_agreed, group, show_list, show_one
from onefold_cli.options import JsonOption, YesOption

commands = group("Make and revoke API keys.")


@commands.command("create")
def create(
    role: Annotated[Literal["admin", "operator", "editor", "reader", "integration"], typer.Argument()],
    installation: Annotated[
        str | None, typer.Option(metavar="ID", help="For an integration's key: the only one that it can see.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="Who or what it is for.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a key with this role, and print it."""
    if (role == "integration") != (installation is not None):
        raise CommandError("The role integration needs --installation ID, and no other role takes it.")
    with connect() as api:
        show_one(api.post("/v1/keys", {"role": role, "name": name, "installation_id": installation}), as_json)
    output.note(("The key is shown only this once. Commands use it when it is in ONEFOLD_KEY.", "dim"))


@commands.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, oldest first."""
    show_list("/v1/keys", ["id", "name", "role", "installation_id", "revoked_at"], as_json)


@commands.command("revoke")
def revoke(id: Id, yes: YesOption = False) -> None:
    """End a key for good."""
    delete_if_agreed(f"/v1/keys/{id}", f"Revoke {id}?", yes)
    output.say(f"Revoked {id}.")
