"""How a command gets at the data on this machine: through the server that is running, or else by hosting it itself.

A command that hosts holds the folder's `owner` lock. Commands that join its server share the `guests` lock.
Heavy modules are imported only once they are needed, since joining a running server needs none.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.host import functions
from onefold_cli.host.folder import Address, DataFolder, listed_folders
from onefold_cli.host.locks import InUseError, locked

if TYPE_CHECKING:
    from onefold.runtime import Runtime

LOOPBACK = "127.0.0.1"
MAX_WAIT_SECONDS = 120


def choose_folder(path: Path | None) -> DataFolder:
    """The folder that was named, else that of this user's one running server, else the default."""
    folder = DataFolder(path)
    if path or os.environ.get("ONEFOLD_DATA") or folder.address():
        return folder
    running = [other for other in listed_folders() if (address := other.address()) and _uses_our_database(address)]
    if len(running) > 1:
        names = ", ".join(str(other.path) for other in running)
        raise CommandError(f"Several servers are running. Set ONEFOLD_DATA to the folder of one: {names}")
    if running:
        output.note((f"Using the server that is running on {running[0].path}.", "dim"))
    return running[0] if running else folder


@contextmanager
def join_or_claim(folder: DataFolder) -> Iterator[Address | None]:
    """Yields the address of the folder's server or, with none running, locks the folder and yields None."""
    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while time.monotonic() < deadline:
        with ExitStack() as stack:
            with locked(folder.lock_file("guests"), wait=MAX_WAIT_SECONDS, shared=True):
                if address := folder.address():
                    yield address
                    return
            try:
                stack.enter_context(locked(folder.lock_file("owner"), wait=0.05))
            except InUseError:
                continue
            yield None
            return
    raise CommandError(f"Another Onefold is using {folder.path}.")


@contextmanager
def local_server() -> Iterator[Address]:
    """For a client command. With no server running, the command is the server until it ends."""
    folder = choose_folder(None)
    with join_or_claim(folder) as address:
        if address and not _uses_our_database(address):
            raise CommandError(f"The server on {folder.path} uses another database than ONEFOLD_DATABASE_URL names.")
        if address:
            yield address
            return
        output.note((f"No server is running, so this command starts one on {folder.path} until it ends.", "dim"))
        with ExitStack() as last, hosted(folder) as address:
            yield address
            _wait_for_other_commands(folder, last)


@contextmanager
def hosted(folder: DataFolder, port: int = 0, host: str = LOOPBACK, **overrides: object) -> Iterator[Address]:
    """Runs a server on a folder that the caller has claimed, with the environment's settings but for `overrides`."""
    os.environ.setdefault("POWERTOOLS_LOG_LEVEL", "WARNING")  # A line for each batch would flood the terminal.
    functions.preload()  # First, so that the children's imports and those below run side by side.
    from onefold_cli.host.edges import read_settings
    from onefold_cli.host.server import running_server

    with running_server(folder, read_settings().model_copy(update=overrides), host, port) as address:
        yield address


@contextmanager
def open_runtime(path: Path | None, *, create: bool = False) -> Iterator["Runtime"]:
    """For a command that needs the database itself. It works beside a running server, or without one."""
    from onefold_cli.host.database import migrated_runtime
    from onefold_cli.host.edges import read_settings

    folder, settings = choose_folder(path), read_settings()
    with open_database(folder, create=create) as url, migrated_runtime(folder, settings, url) as runtime:
        yield runtime


@contextmanager
def open_database(folder: DataFolder, *, create: bool = False) -> Iterator[str]:
    from onefold_cli.host.postgres import embedded_postgres

    if url := os.environ.get("ONEFOLD_DATABASE_URL"):
        yield url
        return
    folder.refuse_if_database_is_elsewhere()
    if not (create or folder.has_database() or folder.address()):
        raise CommandError(f"There is no database in {folder.path}. Name the data folder with --data.")
    with join_or_claim(folder) as address, ExitStack() as stack:
        yield address.database_url if address else stack.enter_context(embedded_postgres(folder.path))


def _uses_our_database(address: Address) -> bool:
    return os.environ.get("ONEFOLD_DATABASE_URL", "") in ("", address.database_url)


def _wait_for_other_commands(folder: DataFolder, stack: ExitStack) -> None:
    """Waits for the commands that joined this one's server, then holds their lock so that no more can join."""
    guests = folder.lock_file("guests")
    with suppress(InUseError):
        stack.enter_context(locked(guests, wait=0.5))
        return
    output.note(("Done. Waiting for the other commands that are using this server; Ctrl-C stops it.", "dim"))
    stack.enter_context(locked(guests, wait=math.inf))
