"""`onefold adopt` and `onefold unadopt`. They go to the database itself, since no API key may do either."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onefold.errors import NotFound
from onefold_cli import output
from onefold_cli.adoption_view import show_adoption
from onefold_cli.errors import CommandError
from onefold_cli.field_options import split_names
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.local import choose_folder, open_database
from onefold_cli.key_workspace import in_keys_workspace
from onefold_cli.kinds import kind_option
from onefold_cli.options import DataOption, JsonOption, KindChoice, YesOption

if TYPE_CHECKING:
    from onefold.adoption import Adoption, Options
    from onefold.runtime import Runtime, Tx


def adopt(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="It may have its schema before it.")],
    name: Annotated[str | None, typer.Option(metavar="KIND", help="The kind's name. By default, the table's.")] = None,
    matched_as: Annotated[
        KindChoice | None, typer.Option("--as", help="What its rows are. By default, the columns tell.")
    ] = None,
    key: Annotated[str | None, typer.Option(metavar="COLUMN", help="By default, the primary key.")] = None,
    mapped: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="COLUMN=FIELD", help="Match by this column, or `ignore` it. Repeat for several."),
    ] = None,
    match_view: Annotated[str | None, typer.Option(metavar="VIEW", help="Match by this view's columns.")] = None,
    shown: Annotated[
        list[str] | None,
        typer.Option("--show", metavar="COLUMN|all", help="Make it visible. Repeat, or use commas, for several."),
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="COLUMN|none", help="Never merge rows that differ in this column.")
    ] = None,
    mark: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Set this in an absorbed row, instead of deleting it.")
    ] = None,
    events: Annotated[bool, typer.Option("--events", help="Make events of the application's own writes.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what was found, and change nothing.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data: DataOption = None,
) -> None:
    """Make one of your own tables a kind of record, where it stands.

    It shows what it found, and asks. It rewrites no row and adds no column. Name the database in ONEFOLD_DATABASE_URL.
    """
    from onefold import adoption
    from onefold.edges import Topic
    from onefold.models import parse
    from onefold_cli.host.database import migrated_runtime, rehearsal
    from onefold_cli.host.edges import read_settings
    from onefold_cli.host.first_workspace import ensure_workspace

    columns = [name for each in shown or () for name in split_names(each, "--show")]
    given = {"table": table, "name": name, "as": matched_as, "key": key, "match_view": match_view, "within": within}
    given_too = {"map": _mapping(mapped or []), "show": columns, "mark": mark, "events": events}
    folder, settings = _choose_folder(data), read_settings()
    with open_database(folder) as url:
        with rehearsal(folder, settings, url) as runtime:
            options = parse(adoption.Options, given | given_too)
            ensure_workspace(runtime, None)
            found = _preview(runtime, options)
        show_adoption(found, stderr=as_json)
        if not dry_run:
            if not yes:
                output.confirm(f"Adopt {found.table}?")
            with migrated_runtime(folder, settings, url) as runtime:
                ensure_workspace(runtime, folder)
                found = _adopt_as_shown(runtime, options, found)
                runtime.nudge(Topic.ROUTE)  # A running server may now have to watch for the table's events.
    if as_json:
        output.print_json(found.model_dump())
    elif dry_run:
        output.note("This was a dry run, and nothing was changed.")
    else:
        output.say(("Adopted", "bold green"), f" {found.table} as {found.kind}.")
        setting = f"ONEFOLD_DATA={shlex.quote(str(folder.path))} " if data else ""
        output.note(f"To find its duplicates: {setting}onefold duplicates{kind_option(found.kind)}")


def unadopt(
    kind: Annotated[str, typer.Argument(metavar="KIND")], yes: YesOption = False, data: DataOption = None
) -> None:
    """Give up an adopted table, and remove the triggers that Onefold added for it. Its rows stay as they are."""
    from onefold import adoption
    from onefold_cli.host.database import migrated_runtime, rehearsal
    from onefold_cli.host.edges import read_settings

    folder, settings = _choose_folder(data), read_settings()
    with open_database(folder) as url:
        with rehearsal(folder, settings, url) as runtime, runtime.transaction() as tx:
            _require_adopted(tx, kind)
        if not yes:
            output.confirm(f"Unadopt {kind}? Its events stop, and the columns registered for it are forgotten.")
        with migrated_runtime(folder, settings, url) as runtime, runtime.transaction() as tx:
            adoption.unadopt(tx, kind)
    output.say(f"Unadopted {kind}.")


def _choose_folder(data: Path | None) -> DataFolder:
    folder = choose_folder(data)
    if not (os.environ.get("ONEFOLD_DATABASE_URL") or folder.has_database() or folder.address()):
        raise CommandError("Set ONEFOLD_DATABASE_URL to the database that has your table.")
    return folder


def _mapping(pairs: list[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise CommandError(f"--map takes COLUMN=FIELD, not {wrong[0]}.")
    return dict(pair.rsplit("=", 1) for pair in pairs)


def _preview(runtime: "Runtime", options: "Options") -> "Adoption":
    from onefold import adoption

    with runtime.transaction() as tx:
        return adoption.adopt(in_keys_workspace(tx), options.model_copy(update={"dry_run": True}))


def _adopt_as_shown(runtime: "Runtime", options: "Options", shown: "Adoption") -> "Adoption":
    """A column that was added while the question waited must not become visible unseen."""
    from onefold import adoption

    with runtime.transaction() as tx:
        adopted = adoption.adopt(in_keys_workspace(tx), options)
        if adopted.model_dump(exclude={"workspace_id"}) != shown.model_dump(exclude={"workspace_id"}):
            raise CommandError("The table has changed since it was shown, so it was not adopted. Run this again.")
    return adopted


def _require_adopted(tx: "Tx", kind: str) -> None:
    from onefold.models import refuse_unstorable

    refuse_unstorable({"kind": kind})
    if not in_keys_workspace(tx).value(
        """SELECT true FROM onefold.adopted_tables
           WHERE kind = %(kind)s AND unadopted_at IS NULL AND %(workspace)s IN (workspace_id, '')""",
        kind=kind,
    ):
        raise NotFound("adopted table", kind)
