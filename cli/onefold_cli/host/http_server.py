"""The server's side of HTTP: it holds the port, and keeps gunicorn running on it. `api_workers` is gunicorn's side."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address
from multiprocessing.connection import Connection, wait

import gunicorn  # noqa: F401 (a broken installation must fail here, not again and again in the background)

from onefold.logs import log
from onefold.runtime import Runtime
from onefold_cli.errors import CommandError
from onefold_cli.host.functions import FORKS
from onefold_cli.host.gateway import BACKLOG, GRACE_SECONDS

RETRY_SECONDS = 0.5
LOOPBACK_OF_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bind(host: str, port: int) -> socket.socket:
    """Claims the port, but refuses connections until `serving` opens it. Port 0 is any free one."""
    if not host.strip():  # To a socket it means every address, and it is more likely a variable that was not set.
        raise CommandError("--host needs an address, such as 127.0.0.1.")
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:  # The second is for a name that no host could have.
        listener.close()
        cause = getattr(error, "strerror", error)
        raise CommandError(f"Port {port} cannot be used on {host}: {cause}. Change --port or --host.") from None
    if not ip_address(listener.getsockname()[0]).is_loopback:
        log.warning("The server takes plain HTTP from other machines. Let only a proxy with TLS reach it", host=host)
    return listener


def local_url(host: str, port: int) -> str:
    """Where a command on this machine finds a server that listens there."""
    host = LOOPBACK_OF_ANY.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(listener: socket.socket, make_runtime: Callable[..., Runtime]) -> Iterator[None]:
    """Serves in the background. While gunicorn starts, or is replaced, new connections wait in the port's backlog."""
    listener.listen(BACKLOG)
    stopped, stop = FORKS.Pipe(duplex=False)
    keeper = threading.Thread(target=_keep_running, args=(listener, make_runtime, stopped), daemon=True)
    keeper.start()
    try:
        yield
    finally:
        listener.close()
        stop.close()
        keeper.join()


def _keep_running(listener: socket.socket, make_runtime: Callable[..., Runtime], stopped: Connection) -> None:
    while not stopped.poll():
        process = FORKS.Process(target=_run_gunicorn, args=(listener, make_runtime))
        # It cannot start if the process that it is forked from has just been killed.
        with suppress(OSError, EOFError), closing(process):
            process.start()
            if stopped in wait([stopped, process.sentinel]):
                process.terminate()
                process.join(GRACE_SECONDS + 1)
                process.kill()
            process.join()
        if not stopped.poll(RETRY_SECONDS):
            log.error("The HTTP server's process ended, and will be replaced")
    stopped.close()


def _run_gunicorn(listener: socket.socket, make_runtime: Callable[..., Runtime]) -> None:
    from onefold_cli.host.api_workers import Gunicorn  # The server's own process has no use for the API's imports.

    Gunicorn(listener, make_runtime).run()
