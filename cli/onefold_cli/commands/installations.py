"""`onefold installations`: what each integration may be told."""

from typing import Annotated, Any

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.listings import Id, delete_if_agreed, edit_and_show, group, show_list, show_one
from onefold_cli.options import JsonOption, YesOption
from onefold_cli.subscribing import EventsOption

Types = Annotated[list[str], typer.Argument(metavar="TYPE...")]


commands = group("Grant and withdraw an integration's consent.")


@commands.command("create")
def install(
    integration: Annotated[str, typer.Argument(metavar="INTEGRATION")],
    events: EventsOption,
    as_json: JsonOption = False,
) -> None:
    """Install an integration, accepting some of its event types."""
    with connect() as api:
        show_one(api.post("/v1/installations", {"integration_id": integration, "accepted_events": events}), as_json)


@commands.command("list")
def list_installations(as_json: JsonOption = False) -> None:
    """List the installations."""
    show_list("/v1/installations", ["id", "integration_id", "status", "accepted_events"], as_json)


@commands.command("accept")
def accept(id: Id, types: Types, as_json: JsonOption = False) -> None:
    """Accept more event types. This resumes no subscription."""
    edit_and_show(f"/v1/installations/{id}", lambda old: {"accepted_events": old["accepted_events"] + types}, as_json)


@commands.command("withdraw")
def withdraw(id: Id, types: Types, as_json: JsonOption = False) -> None:
    """Withdraw event types. Their subscriptions pause, and their waiting deliveries fail."""

    def edit(old: dict[str, Any]) -> dict[str, Any]:
        if unknown := [type for type in types if type not in old["accepted_events"]]:
            raise CommandError(f"{id} does not accept {', '.join(unknown)}, so nothing was withdrawn.")
        return {"accepted_events": [type for type in old["accepted_events"] if type not in types]}

    edit_and_show(f"/v1/installations/{id}", edit, as_json)


@commands.command("suspend")
def suspend(id: Id, as_json: JsonOption = False) -> None:
    """Send an installation nothing until it is resumed."""
    edit_and_show(f"/v1/installations/{id}", lambda _: {"status": "suspended"}, as_json)


@commands.command("resume")
def resume(id: Id, as_json: JsonOption = False) -> None:
    """Enable a suspended installation."""
    edit_and_show(f"/v1/installations/{id}", lambda _: {"status": "enabled"}, as_json)


@commands.command("history")
def history(id: Id, as_json: JsonOption = False) -> None:
    """Show what was granted and withdrawn, newest first."""
    show_list(f"/v1/installations/{id}/history", ["created_at", "action", "subject_id", "actor"], as_json)


@commands.command("uninstall")
def uninstall(id: Id, yes: YesOption = False) -> None:
    """Remove an installation and its subscriptions. Disconnect its connections first."""
    delete_if_agreed(f"/v1/installations/{id}", f"Uninstall {id} and remove its subscriptions?", yes)
    output.say(f"Uninstalled {id}.")
