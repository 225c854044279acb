"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

KindChoice = Literal["contact", "organization"]
KindOption = Annotated[KindChoice, typer.Option("--kind", help="The kind of record.")]
AnyKindOption = Annotated[
    str | None, typer.Option("--kind", metavar="KIND", help="contact, organization, or an adopted table.")
]
FileKindOption = Annotated[
    KindChoice | None, typer.Option("--kind", help="Contacts, unless the columns say otherwise.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
LimitOption = Annotated[int, typer.Option("--limit", min=1, help="The most to show.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
StatusOption = Annotated[str | None, typer.Option("--status", metavar="STATUS", help="Only those with this status.")]
DataOption = Annotated[
    Path | None,
    typer.Option(
        "--data",
        metavar="DIR",
        file_okay=False,
        help="The data folder. By default ONEFOLD_DATA, or else ~/.local/share/onefold/data.",
    ),
]
