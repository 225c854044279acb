"""`onefold keys`: who may call the API."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.listings import Id, delete_if_agreed, group, show_list, show_one
from onefold_cli.options import JsonOption, YesOption

SHOWN_ONCE = "The key is shown only this once. Commands use it when it is in ONEFOLD_KEY.", "dim"
UNITS = {"m": "minutes", "h": "hours", "d": "days"}

commands = group("Make and revoke API keys.")


def _expiry(text: str) -> datetime:
    try:
        if span := re.fullmatch(r"(\d+)([mhd])", text):
            return datetime.now(UTC).replace(microsecond=0) + timedelta(**{UNITS[span[2]]: int(span[1])})
        time = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter("Give a span such as 90d, 12h or 30m, or a date such as 2030-01-31.") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


@commands.command("create")
def create(
    role: Annotated[Literal["admin", "operator", "editor", "reader", "integration"], typer.Argument()],
    installation: Annotated[
        str | None, typer.Option(metavar="ID", help="For an integration's key: the only one that it can see.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="Who or what it is for.")] = None,
    expires: Annotated[
        datetime | None,
        typer.Option(
            metavar="WHEN", parser=_expiry, help="After a span such as 90d or 12h, or at a date or time in UTC."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a key with this role, and print it."""
    if (role == "integration") != (installation is not None):
        raise CommandError("The role integration needs --installation ID, and no other role takes it.")
    wanted = {
        "role": role,
        "name": name,
        "installation_id": installation,
        "expires_at": expires and expires.isoformat(),
    }
    with connect() as api:
        show_one(api.post("/v1/keys", wanted), as_json)
    output.note(SHOWN_ONCE)


@commands.command("list")
def list_keys(as_json: JsonOption = False) -> None:
    """List the keys, oldest first."""
    show_list("/v1/keys", ["id", "name", "role", "installation_id", "expires_at", "revoked_at"], as_json)


@commands.command("revoke")
def revoke(id: Id, yes: YesOption = False) -> None:
    """End a key for good."""
    delete_if_agreed(f"/v1/keys/{id}", f"Revoke {id}?", yes)
    output.say(f"Revoked {id}.")
