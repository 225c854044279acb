"""`onefold erase`."""

from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.kinds import BUILT_IN
from onefold_cli.listings import path_segment
from onefold_cli.options import YesOption


def erase(
    id: Annotated[str, typer.Argument(metavar="ID")],
    kind: Annotated[str, typer.Option("--kind", metavar="KIND", help="contact, or an adopted table.")] = "contact",
    yes: YesOption = False,
) -> None:
    """Delete a contact, and remove its personal data from history, plans, events and import files.

    For a row of an adopted table it removes the same, but deleting the row is the application's job.
    """
    if kind == "organization":
        raise CommandError("Only a contact, or a row of an adopted table, can be erased.")
    records = "/v1/contacts" if kind in BUILT_IN else f"/v1/tables/{path_segment(kind)}/rows"
    with connect() as api:
        if not yes:
            output.confirm(f"Erase {kind} {id} and every record that it absorbed? This cannot be undone.")
        erased = api.post(f"{records}/{path_segment(id)}/erase")["erased_ids"]
    output.say(f"Erased {', '.join(erased)}.")
    if kind not in BUILT_IN:
        output.note("Onefold's copies are gone. Deleting the row itself is the application's job.")
