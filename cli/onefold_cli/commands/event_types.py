"""`onefold event-types`: the catalog, and the application's own types in it."""

from pathlib import Path
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.json_input import json_object, name_of, read_text
from onefold_cli.listings import delete_if_agreed, group, path_segment, show_list, show_one
from onefold_cli.options import JsonOption, YesOption

Type = Annotated[str, typer.Argument(metavar="TYPE")]

commands = group("List event types, and register your own.")


@commands.command("list")
def list_types(as_json: JsonOption = False) -> None:
    """List the event types. Your own have no kind. With --json, each has its JSON Schema."""
    show_list("/v1/event-types", ["type", "kind", "description"], as_json)


@commands.command("show")
def show(type: Type, as_json: JsonOption = False) -> None:
    """Show an event type, with the JSON Schema of its data."""
    with connect() as api:
        found = api.get(f"/v1/event-types/{path_segment(type)}")
    if not as_json:
        show_one(found | {"schema": None})
        output.say()
    output.print_json(found if as_json else found["schema"])


@commands.command("register")
def register(
    type: Type,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The JSON Schema of its data. - is standard input.")],
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="What the event means.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Register a type of your own. Registering it again can add optional fields."""
    body = {"type": type, "schema": json_object(read_text(file), name_of(file))}
    with connect() as api:
        registered = api.post("/v1/event-types", body if description is None else body | {"description": description})
    if as_json:
        output.print_json(registered)
    else:
        output.say(f"Registered {type}.")


@commands.command("remove")
def remove(type: Type, yes: YesOption = False) -> None:
    """Remove a type of your own that no manifest declares, and that has no events."""
    delete_if_agreed(f"/v1/event-types/{path_segment(type)}", f"Remove the event type {type}?", yes)
    output.say(f"Removed {type}.")
