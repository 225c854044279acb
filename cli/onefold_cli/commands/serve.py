"""`onefold serve` and `onefold console`."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.host.folder import Address, DataFolder
from onefold_cli.host.local import LOOPBACK, choose_folder, hosted, join_or_claim
from onefold_cli.options import DataOption

DEFAULT_PORT = 8420


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = DEFAULT_PORT,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = LOOPBACK,
    data: DataOption = None,
) -> None:
    """Run the API, the console and the workers on this machine.

    The server runs its own Postgres in the data folder, unless ONEFOLD_DATABASE_URL names another. To reach it from
    elsewhere, put a proxy with TLS in front, and set ONEFOLD_PUBLIC_URL to the proxy's address.
    """
    folder = DataFolder(data)
    with join_or_claim(folder) as other:
        if other:
            raise CommandError(f"Another Onefold is already serving {folder.path}, at {other.url}.")
        with hosted(folder, port, host) as address:
            stay_up(folder, address)


def console(data: DataOption = None) -> None:
    """Print a one-time sign-in link for the local console."""
    folder = choose_folder(data)
    if not (address := folder.address()):
        raise CommandError(f"No server is running on {folder.path}. Start one with `onefold serve`.")
    output.say(_sign_in_link(folder, address, os.environ.get("ONEFOLD_KEY", "").strip() or address.key))


def stay_up(folder: DataFolder, address: Address) -> None:
    """Says where the server is, and returns when the user stops it."""
    link = _sign_in_link(folder, address, address.key)
    url = address.public_url or address.url
    with folder.listed(), suppress(KeyboardInterrupt):
        output.say(("Onefold is ready at ", "bold"), (address.url, "bold cyan"))
        output.say("  Console    ", (link, "cyan"))
        output.say(("             The link works once; `onefold console` prints another.", "dim"))
        output.say(f"  API        {url}/v1, described at {url}/openapi.json")
        output.say(f"  Admin key  {folder.admin_key}")
        output.say(f"  Data       {folder.path}")
        output.say(("Other onefold commands now use this server. Ctrl-C stops it.", "dim"))
        while True:
            signal.pause()


def _sign_in_link(folder: DataFolder, address: Address, key: str) -> str:
    from onefold.workspaces.sessions import sign_in_link
    from onefold_cli.host.database import migrated_runtime
    from onefold_cli.host.edges import read_settings

    with migrated_runtime(folder, read_settings(), address.database_url) as runtime:
        return sign_in_link(runtime, address.public_url or address.url, key)
