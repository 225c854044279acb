"""`onefold demo`."""

import tempfile
from contextlib import ExitStack
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect_to
from onefold_cli.commands.serve import stay_up
from onefold_cli.errors import CommandError
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.local import hosted
from onefold_cli.options import FileKindOption

MADE_UP_PEOPLE = Path(__file__).with_name("people.csv")


def demo(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default, a few made-up people.")] = None,
    kind: FileKindOption = None,
    table: Annotated[bool, typer.Option("--table", help="Adopt a made-up shop's own table instead.")] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the server running afterwards, until Ctrl-C.")] = False,
) -> None:
    """See the whole job on a throwaway database.

    Imports a file or adopts a table, merges its duplicates, and receives each merge at a signed webhook. It touches
    none of your data, whatever server or database the settings name.
    """
    from onefold_cli.demo.chores import leave_chores
    from onefold_cli.demo.receiver import receiving
    from onefold_cli.demo.table_tour import give_table_tour
    from onefold_cli.demo.tour import give_tour
    from onefold_cli.host.database import migrated_runtime
    from onefold_cli.host.edges import read_settings

    if table and (file or kind):
        raise CommandError("--table makes its own shop, and takes no file and no --kind.")
    file = file or MADE_UP_PEOPLE
    if not file.is_fifo():  # Opening a pipe twice would lose what is in it.
        file.open("rb").close()  # An unreadable file is refused before anything starts.
    with ExitStack() as stack:
        folder = DataFolder(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onefold-demo-"))))
        receiver = stack.enter_context(receiving())
        address = stack.enter_context(hosted(folder, database_url=None, egress_allow=(ip_network("127.0.0.1/32"),)))
        api = stack.enter_context(connect_to(address.url, address.key))
        if table:
            with migrated_runtime(folder, read_settings(), address.database_url) as runtime:
                give_table_tour(api, runtime, receiver, file)
        else:
            give_tour(api, receiver, file, kind)
        if keep and not table and file == MADE_UP_PEOPLE:  # Made-up people are never mixed in with the user's own.
            leave_chores(api, stack.enter_context(receiving()))
        if keep:
            output.say()
            stay_up(folder, address)
