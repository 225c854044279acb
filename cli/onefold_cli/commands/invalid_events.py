"""`onefold invalid-events`: events from SQL that broke their schema."""

from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.listings import Id, group, path_segment, show_list, show_one
from onefold_cli.options import JsonOption, LimitOption, YesOption

commands = group("Inspect and dismiss events that broke their schema.")


@commands.command("list")
def list_invalid_events(limit: LimitOption = 50, as_json: JsonOption = False) -> None:
    """List the invalid events, oldest first."""
    show_list("/v1/attention", ["id", "since", "message"], as_json, limit=limit, kind="invalid_event")


@commands.command("show")
def show(id: Id, as_json: JsonOption = False) -> None:
    """Show an invalid event, and what is wrong with it."""
    with connect() as api:
        show_one(api.get(f"/v1/invalid-events/{id}"), as_json)


@commands.command("dismiss")
def dismiss(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...")] = None,
    type: Annotated[str | None, typer.Option("--type", metavar="TYPE", help="All those of this type.")] = None,
    yes: YesOption = False,
) -> None:
    """Delete invalid events. To have one delivered, publish it again, corrected."""
    if bool(ids) == bool(type):
        raise CommandError("Say what to dismiss: some ids, or --type TYPE.")
    if not yes:
        which = f"every invalid {type} event" if type else output.count(len(ids or ()), "invalid event")
        output.confirm(f"Delete {which}? This cannot be undone.")
    with connect() as api:
        for id in ids or ():
            api.delete(f"/v1/invalid-events/{path_segment(id)}")
            output.say(f"Dismissed {id}.")
        if type:
            count = api.post("/v1/invalid-events/dismiss", {"type": type})["count"]
            output.say(f"Dismissed {output.count(count, 'event')}.")
