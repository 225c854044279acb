"""`onefold backup` and `onefold restore`."""

import os
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.local import choose_folder, join_or_claim, open_database
from onefold_cli.options import DataOption

FileArgument = Annotated[Path, typer.Argument(metavar="FILE")]


def backup(
    file: FileArgument,
    whole: Annotated[
        bool | None,
        typer.Option(
            "--whole/--only-onefold",
            help="The whole database, or Onefold's part alone. By default, the part if the role may not read the rest.",
            show_default=False,
        ),
    ] = None,
    data: DataOption = None,
) -> None:
    """Save the database and its secret key in one zip file.

    The server may keep running. Guard the file as you would the database.
    """
    from onefold_cli.host import backups
    from onefold_cli.host.database import explained

    if file.exists():
        raise CommandError(f"{file} already exists, and a backup overwrites nothing.")
    if not file.parent.is_dir():
        raise CommandError(f"There is no folder {file.parent}.")
    folder = choose_folder(data)
    if os.environ.get("ONEFOLD_DATABASE_URL") and not folder.secret_key.exists():
        raise CommandError(f"{folder.path} has no key to the database's secrets. Name the server's folder with --data.")
    with open_database(folder) as url, explained(url), output.progress("Backing up"):
        is_whole = backups.back_up(folder, url, file, whole)
    output.say(f"Backed up {folder.path} to {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if not is_whole:
        output.say("It holds Onefold's part of the database alone. Back up your own tables as well.")


def restore(
    file: FileArgument,
    relink: Annotated[
        bool, typer.Option("--relink", help="After restoring Onefold's part: put back the links that were left out.")
    ] = False,
    data: DataOption = None,
) -> None:
    """Load a backup into a new data folder, or another Postgres.

    With ONEFOLD_DATABASE_URL set, the database goes there, and the data folder gets the key to its secrets. Nothing is
    overwritten.
    """
    from onefold_cli.host import backups
    from onefold_cli.host.database import explained
    from onefold_cli.host.postgres import embedded_postgres

    folder, elsewhere = DataFolder(data), os.environ.get("ONEFOLD_DATABASE_URL")
    with ExitStack() as stack:
        if stack.enter_context(join_or_claim(folder)):
            raise CommandError(f"A server is running on {folder.path}. Stop it, or restore into a new folder.")
        saved = stack.enter_context(backups.unpacked(file, folder))
        url = elsewhere or stack.enter_context(embedded_postgres(folder.path))
        with explained(url), output.progress("Restoring"):
            unlinked = (backups.relink if relink else backups.restore)(saved, folder, url)
    place = f"{'the database at ONEFOLD_DATABASE_URL and ' if elsewhere else ''}{folder.path}"
    output.say(f"{'Relinked' if relink else 'Restored'} {file} into {place}.")
    again = f"onefold restore {shlex.quote(str(file))} --relink"
    if unlinked.absent:
        output.say("These were left out, because their tables or roles are not there:")
        for what in unlinked.absent:
            output.say(f"  {what}")
        output.say(f"If you add those, run this before Onefold serves again: {again}")
    if unlinked.failed:
        for failure in unlinked.failed:
            output.note(f"Could not put back {failure}")
        raise CommandError(
            "Do not start Onefold yet: its merges could leave your rows behind. "
            f"Remove the causes, and run this as a role with the rights of both Onefold and the tables' owner: {again}"
        )
