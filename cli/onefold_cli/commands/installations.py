"""`onefold installations`: what each integration may be told."""

from typing import Annotated, Any

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.field_options import (
    FORM,
    HELP,
    AcceptedFields,
    FieldsOption,
    added_fields,
    confirm_widening,
    read_fields,
    unlimited_types,
)
from onefold_cli.listings import Id, delete_if_agreed, edit_and_show, group, show_list, show_one
from onefold_cli.options import JsonOption, YesOption
from onefold_cli.subscribing import EventsOption, consent

Types = Annotated[list[str], typer.Argument(metavar="TYPE...")]


commands = group("Grant and withdraw an integration's consent.")


@commands.command("create")
def install(
    integration: Annotated[str, typer.Argument(metavar="INTEGRATION")],
    events: EventsOption,
    fields: FieldsOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Install an integration, accepting some of its event types, and all their fields or some."""
    accepted = read_fields(fields)
    with connect() as api:
        confirm_widening(integration, unlimited_types(api, events, accepted), yes)
        show_one(api.post("/v1/installations", consent(integration, events, accepted)), as_json)


@commands.command("list")
def list_installations(as_json: JsonOption = False) -> None:
    """List the installations."""
    show_list("/v1/installations", ["id", "integration_id", "status", "accepted_events", "accepted_fields"], as_json)


@commands.command("show")
def show(id: Id, as_json: JsonOption = False) -> None:
    """Show an installation, with the types and fields that it accepts."""
    with connect() as api:
        show_one(api.get(f"/v1/installations/{id}"), as_json)


@commands.command("accept")
def accept(
    id: Id, types: Types, fields: FieldsOption = None, yes: YesOption = False, as_json: JsonOption = False
) -> None:
    """Accept more event types. This resumes no subscription."""
    _change_consent(id, types, read_fields(fields), [], yes, as_json)


@commands.command("fields")
def change_fields(
    id: Id,
    fields: Annotated[list[str] | None, typer.Argument(metavar=FORM, help=HELP)] = None,
    whole: Annotated[
        list[str] | None, typer.Option(metavar="KIND|TYPE", help="Drop its list, and so accept every field.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Replace the list of accepted fields of a kind or type. The other lists stay.

    It asks before it accepts a field that was not listed. Narrowing applies at once, also to waiting deliveries.
    """
    if not (fields or whole):
        raise CommandError("Say what to accept, as in contact=first_name,last_name or --whole contact.")
    _change_consent(id, [], read_fields(fields), whole or [], yes, as_json)


@commands.command("withdraw")
def withdraw(id: Id, types: Types, as_json: JsonOption = False) -> None:
    """Withdraw event types. Their subscriptions pause, and their waiting deliveries fail."""

    def edit(old: dict[str, Any]) -> dict[str, Any]:
        if unknown := [type for type in types if type not in old["accepted_events"]]:
            raise CommandError(f"{id} does not accept {', '.join(unknown)}, so nothing was withdrawn.")
        kept = [type for type in old["accepted_events"] if type not in types]
        if not kept:
            output.note(f"That leaves {id} with no event type, so nothing can be sent to it.")
        return {"accepted_events": kept}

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
    show_list(f"/v1/installations/{id}/history", ["created_at", "action", "subject_name", "actor_name"], as_json)


@commands.command("uninstall")
def uninstall(id: Id, yes: YesOption = False) -> None:
    """Remove an installation and its subscriptions. Disconnect its connections first."""
    delete_if_agreed(f"/v1/installations/{id}", f"Uninstall {id} and remove its subscriptions?", yes)
    output.say(f"Uninstalled {id}.")


def _change_consent(
    id: str, types: list[str], fields: AcceptedFields, whole: list[str], yes: bool, as_json: bool
) -> None:
    """The API replaces all the lists at once, and takes one that is left out for consent to every field."""
    if both := [name for name in whole if name in fields]:
        raise CommandError(f"Give {both[0]} a list of fields or --whole, not both.")
    path = f"/v1/installations/{id}"
    with connect() as api:
        before = api.get(path)
        old = before["accepted_fields"]
        if unknown := [name for name in whole if name not in old]:
            raise CommandError(f"{id} has no list of fields for {', '.join(unknown)}, so nothing was changed.")
        new = {name: listed for name, listed in (old | fields).items() if name not in whole}
        new_types = [type for type in types if type not in before["accepted_events"]]
        confirm_widening(id, added_fields(old, new) + unlimited_types(api, new_types, new), yes)
        # With the version, it cannot undo what someone else changed while the question waited.
        changes = {"accepted_events": before["accepted_events"] + types, "accepted_fields": new}
        show_one(api.patch(path, changes | {"version": before["version"]}), as_json)
        if still_whole := unlimited_types(api, before["accepted_events"], new if fields else {}):
            output.note(f"It still receives {', '.join(still_whole)}.")
