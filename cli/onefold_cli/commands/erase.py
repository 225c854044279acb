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
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="An adopted table. By default, contact.")
    ] = None,
    subject: Annotated[bool, typer.Option("--subject", help="The id is a subject of your own events.")] = False,
    yes: YesOption = False,
) -> None:
    """Delete a contact, and remove its personal data from history, plans, events and import files.

    For a row of an adopted table it removes the same, but deleting the row is the application's job.
    With --subject it blanks only your own events.
    """
    if subject and kind:
        raise CommandError("Give --subject or --kind, not both. Erasing a record also blanks your events about it.")
    if subject:
        _erase_subject(id, yes)
    else:
        _erase_record(id, "contact" if kind is None else kind, yes)


def _erase_subject(subject: str, yes: bool) -> None:
    with connect() as api:
        if not yes:
            output.confirm(f"Erase the data of your events about {subject}? This cannot be undone.")
        count = api.post("/v1/events/erase", {"subject": subject})["count"]
    output.say(f"Erased the data of {output.count(count, 'event')}.")


def _erase_record(id: str, kind: str, yes: bool) -> None:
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
