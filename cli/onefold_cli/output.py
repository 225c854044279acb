"""What commands print. Results go to standard output; progress, questions and errors go to standard error.

Every value is shown as plain text, since a name or a response body may hold markup or terminal escapes.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING

import typer

from onefold.jsontext import readable_json
from onefold_cli.errors import CommandError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Part = str | tuple[str, str]
"""Text, or text and its rich style: `("merged", "green")`."""

# Control characters, line separators, marks that reorder text, and lone surrogates.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNLIMITED_WIDTH = 10_000


def say(*parts: Part) -> None:
    """Prints one line of the result."""
    _console(stderr=False).print(_text(*parts), soft_wrap=True)


def note(*parts: Part) -> None:
    """Prints one line that is no part of the result."""
    _console(stderr=True).print(_text(*parts), soft_wrap=True)


def print_json(document: object, indent: int = 2) -> None:
    """All in ASCII, so that no character of it can steer a terminal."""
    text = readable_json(document, indent)
    print(re.sub(r"[^\0-~]+", lambda found: json.dumps(found[0])[1:-1], text), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[Part]], *, stderr: bool = False, indent: int = 0) -> None:
    """Prints aligned columns. A cell too wide for the terminal wraps, and is never cut short."""
    from rich.padding import Padding
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading in headings:
        grid.add_column(_text(heading), overflow="fold")
    for row in rows:
        grid.add_row(*(_text(cell) for cell in row))
    console = _console(stderr=stderr)
    with console.capture() as drawn:
        console.print(Padding.indent(grid, indent))
    console.file.writelines(f"{line.rstrip()}\n" for line in drawn.get().splitlines())  # rich pads every line.
    console.file.flush()


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 merge`, `1,200 merges`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


@contextmanager
def progress(label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Shows a bar on a terminal while the block runs. Yields `update(done, total)`; a total of None is unknown."""
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = _console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    hidden = not console.is_terminal
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False, disable=hidden
    ) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def confirm(question: str) -> None:
    """Returns only if the user says yes."""
    try:
        with redirect_stdout(sys.stderr):  # Even with `err`, typer writes the prompt's last space to standard output.
            agreed = typer.confirm(printable(question), err=True)
    except typer.Abort:
        print(file=sys.stderr)
        raise CommandError("There was no answer, so nothing was done. Pass --yes to go ahead unasked.") from None
    if not agreed:
        raise CommandError("Nothing was done.")


def printable(text: str) -> str:
    """Spells out, as in `\\x1b`, each character that a terminal would obey rather than show."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _text(*parts: Part) -> "Text":
    from rich.text import Text

    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((printable(text), style) for text, style in styled))


@cache
def _console(*, stderr: bool) -> "Console":
    from rich.console import Console

    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # In a pipe or a file, a row stays on one line.
        console.width = UNLIMITED_WIDTH
    return console
