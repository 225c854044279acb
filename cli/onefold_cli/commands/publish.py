"""`onefold publish`."""

from pathlib import Path
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.event_files import publish_events, read_events
from onefold_cli.json_input import json_object
from onefold_cli.options import JsonOption


def publish(
    type: Annotated[str | None, typer.Argument(metavar="TYPE")] = None,
    subject: Annotated[str | None, typer.Argument(metavar="SUBJECT", help="The id of what it is about.")] = None,
    data: Annotated[str | None, typer.Argument(metavar="JSON", help="Its data.")] = None,
    key: Annotated[
        str | None, typer.Option("--key", metavar="TEXT", help="Repeating it with this type makes no second event.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Lines of {type, subject, data, key}. - is standard input."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Publish one of your own events, or a JSON Lines file of them."""
    if file and type is None and key is None:
        _publish_file(file, as_json)
        return
    if file or data is None:
        raise CommandError("Give either TYPE SUBJECT JSON and perhaps --key, or only --from FILE.")
    event = {"type": type, "subject": subject, "data": json_object(data, "The data"), "key": key}
    with connect() as api:
        published = api.post("/v1/events", event)
    if as_json:
        output.print_json(published)
    else:
        output.say(f"Published {published['id']}.")


def _publish_file(file: Path, as_json: bool) -> None:
    events = read_events(file)
    with connect() as api:
        publish_events(api, events)
    if as_json:
        output.print_json({"count": len(events)})
    else:
        output.say(f"Published {output.count(len(events), 'event')}.")
