"""Kinds of record and their ids, as commands take and print them. An adopted table's may hold any character."""

import re
import shlex
from typing import Any

from typer.core import TyperCommand

from onefold_cli import output

BUILT_IN = ("contact", "organization")


def plural(kind: str) -> str:
    """A table's name may be a plural already, or no English at all."""
    return f"{kind}s" if kind in BUILT_IN else f"rows of {kind}"


def count_records(number: int, kind: str) -> str:
    """`2 contacts`, `2 rows of customers`."""
    return output.count(number, kind if kind in BUILT_IN else f"row of {kind}", plural(kind))


def kind_option(kind: str) -> str:
    """For a command that the user is to paste into a shell."""
    return "" if kind == "contact" else f" --kind {shlex.quote(kind)}"


class CommandWithIds(TyperCommand):
    """Takes a negative number for an id, and not for an option. Any other unknown option is still refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self.make_parser(ctx).parse_args([re.sub(r"^-(?=[0-9]+$)", "", word) for word in args])
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)
