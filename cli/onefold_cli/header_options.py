"""The option `--header`, whose value can be typed unseen or piped in, so that it stays out of the shell's history."""

import sys
from collections.abc import Sequence
from getpass import getpass
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.errors import CommandError

HeaderOption = Annotated[
    list[str] | None,
    typer.Option(
        "--header",
        metavar="NAME[:VALUE]",
        help="A header for the webhook's requests. Repeat it for several. "
        "For a secret, give only the name: its value is then asked for, or read from a line of standard input.",
    ),
]


def read_headers(options: Sequence[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for option in options:
        name, colon, value = option.partition(":")
        if name in headers:
            raise CommandError(f"The header {name} is given twice.")
        headers[name] = (value if colon else _ask_for_value(name)).strip()
    return headers


def _ask_for_value(name: str) -> str:
    try:
        value = getpass(output.printable(f"Value of {name}: ")) if sys.stdin.isatty() else input()
    except EOFError:
        value = ""
    if not value:
        raise CommandError(f"No value was given for the header {name}.")
    return value
