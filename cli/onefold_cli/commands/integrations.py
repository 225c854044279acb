"""`onefold integrations`: the manifests, and setting up a whole integration in one step."""

from contextlib import ExitStack
from typing import Annotated, Any

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.commands.connections import (
    BatchOption,
    BusOption,
    ConnectionKindOption,
    OrderedOption,
    RoleOption,
    UrlOption,
    settings_of,
    show_connection,
)
from onefold_cli.errors import CommandError
from onefold_cli.field_options import FieldsOption, confirm_widening, read_fields, unlimited_types
from onefold_cli.header_options import HeaderOption
from onefold_cli.listings import Id, edit_and_show, group, show_list, show_one, show_table
from onefold_cli.options import JsonOption, YesOption
from onefold_cli.subscribing import EventsOption, FilterOption, read_filter, set_up

Name = Annotated[str, typer.Argument(metavar="NAME")]


commands = group("Add, list and edit integrations.")


@commands.command("add")
def add(
    name: Name,
    events: EventsOption,
    kind: ConnectionKindOption = "webhook",
    url: UrlOption = None,
    bus: BusOption = None,
    role: RoleOption = None,
    headers: HeaderOption = None,
    ordered: OrderedOption = None,
    batch_size: BatchOption = None,
    filter: FilterOption = None,
    fields: FieldsOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Register, install, connect and subscribe an integration, all in one step."""
    destination = {"kind": kind, **settings_of(url, bus, role, headers, ordered, batch_size)}
    accepted = read_fields(fields)
    with connect() as api, ExitStack() as undo:
        confirm_widening(name, unlimited_types(api, events, accepted), yes)
        connection, subscriptions = set_up(api, undo, name, events, destination, read_filter(filter), accepted)
        undo.pop_all()
    if as_json:
        output.print_json({"connection": connection, "subscriptions": subscriptions})
        return
    show_table(subscriptions, ["id", "event_type", "status"])
    output.say()
    show_connection(connection, as_json=False)


@commands.command("create")
def create_integration(name: Name, events: EventsOption, as_json: JsonOption = False) -> None:
    """Register a manifest: the event types that an integration can take."""
    with connect() as api:
        show_one(api.post("/v1/integrations", {"name": name, "events": events}), as_json)


@commands.command("list")
def list_integrations(as_json: JsonOption = False) -> None:
    """List the integrations."""
    show_list("/v1/integrations", ["id", "name", "events"], as_json)


@commands.command("show")
def show(id: Id, as_json: JsonOption = False) -> None:
    """Show an integration, with the event types that it can take."""
    with connect() as api:
        show_one(api.get(f"/v1/integrations/{id}"), as_json)


@commands.command("edit")
def edit(
    id: Id,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Its new name.")] = None,
    added: Annotated[
        list[str] | None, typer.Option("--add", metavar="TYPE", help="A type that it can now take.")
    ] = None,
    dropped: Annotated[
        list[str] | None, typer.Option("--drop", metavar="TYPE", help="A type to withdraw from every installation.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Rename an integration, or change its event types. Adding one grants nothing until it is accepted."""
    if name is None and not added and not dropped:
        raise CommandError("Say what to change: --name NAME, --add TYPE or --drop TYPE.")

    def changes(old: dict[str, Any]) -> dict[str, Any]:
        if unknown := [type for type in dropped or () if type not in old["events"]]:
            raise CommandError(f"{old['name']} does not take {', '.join(unknown)}, so nothing was changed.")
        if dropped and not yes:
            output.confirm(f"Withdraw {', '.join(dropped)} from {old['name']}, and fail those waiting deliveries?")
        events = [type for type in [*old["events"], *(added or ())] if type not in (dropped or ())]
        return {"name": old["name"] if name is None else name, "events": events}

    edit_and_show(f"/v1/integrations/{id}", changes, as_json)
    if added:
        output.note(f"To grant what you added: onefold installations accept INSTALLATION {' '.join(added)}")


@commands.command("types")
def types(as_json: JsonOption = False) -> None:
    """List the event types. With --json, each has its JSON Schema."""
    show_list("/v1/event-types", ["type", "description"], as_json)
