"""Helpers for the commands that list, show, edit and delete the API's objects."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Annotated, Any
from urllib.parse import quote

import typer

from onefold.client.transport import PAGE_SIZE
from onefold.jsontext import readable_json
from onefold_cli import output
from onefold_cli.client import connect

STYLES = (
    dict.fromkeys(("active", "enabled", "connected", "delivered"), "green")
    | dict.fromkeys(("paused", "suspended", "retrying"), "yellow")
    | dict.fromkeys(("paused_by_failures", "dead", "failed"), "red")
)


def path_segment(id: str) -> str:
    """An id goes into a path, where a stray slash or question mark would name something else."""
    return quote(id, safe="", errors="surrogateescape")


Id = Annotated[str, typer.Argument(metavar="ID", parser=path_segment)]


def group(help: str) -> typer.Typer:
    return typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)


def delete_if_agreed(path: str, question: str, yes: bool) -> None:
    if not yes:
        output.confirm(question)
    with connect() as api:
        api.delete(path)


def edit_and_show(path: str, edit: Callable[[dict[str, Any]], dict[str, Any]], as_json: bool) -> None:
    """`edit` turns the object into the changes. They quote the version read, so they cannot undo someone else's."""
    with connect() as api:
        before = api.get(path)
        show_one(api.patch(path, edit(before) | {"version": before["version"]}), as_json)


def show_list(
    path: str, fields: Iterable[str], as_json: bool, *, limit: int | None = None, **query: object
) -> list[Any]:
    """Prints the list at this path as a table of some of its fields, or whole as JSON. Returns what it showed."""
    with connect() as api:
        wanted = limit and limit + 1  # One more shows that the list goes on.
        items = list(islice(api.items(path, limit=min(wanted or PAGE_SIZE, PAGE_SIZE), **query), wanted))
    if as_json:
        output.print_json(items[:limit])
    elif items:
        show_table(items[:limit], fields)
    else:
        output.note("There are none.")
    if limit and len(items) > limit:
        output.note((f"These are the first {limit:,}. Raise --limit for more.", "dim"))
    return items[:limit]


def show_table(items: Iterable[Mapping[str, Any]], fields: Iterable[str]) -> None:
    names = list(fields)
    output.table([_heading(name) for name in names], ([_cell(name, item[name]) for name in names] for item in items))


def show_one(item: Mapping[str, Any], as_json: bool = False) -> None:
    """Prints each field that has a value on a line of its own."""
    if as_json:
        output.print_json(item)
        return
    given = {name: value for name, value in item.items() if value not in (None, "", [], {})}
    width = max(map(len, given))
    for name, value in given.items():
        output.say((f"{_heading(name):{width}}  ", "bold"), _cell(name, value))


def _heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _cell(name: str, value: Any) -> output.Part:
    if value is None:
        return ""
    if name.endswith("_at") or name == "since":
        return f"{value[:10]} {value[11:19]}Z"
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, dict | bool):
        return readable_json(value)
    return str(value), STYLES.get(value, "") if name == "status" else ""
