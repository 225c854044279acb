"""Embedded Postgres: a real server that runs for as long as a `with` block, and is started again if it dies."""

import logging
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from onefold_cli.errors import CommandError
from onefold_cli.host.cluster import SOCKET, SUPERUSER, Cluster
from onefold_cli.host.locks import locked

log = logging.getLogger(__name__)

MAX_SOCKET_PATH = 103
SETTINGS = {
    # No port is open. The only way in is a socket inside the database's own private folder.
    "listen_addresses": "",
    "unix_socket_directories": ".",
    "max_connections": "200",
    "timezone": "UTC",
    "search_path": "public",  # The role is named like our schema, so by default a user's own tables would land in it.
    # Onefold runs short statements on a busy queue: JIT costs more than it saves, and vacuum must run often.
    "jit": "off",
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    "random_page_cost": "1.1",
    "max_wal_size": "2GB",
    # Nothing can replicate from here, so the log need not stay in memory. A large write is flushed as it is made.
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "wal_writer_delay": "10ms",
    "autovacuum_naptime": "15s",
    "autovacuum_vacuum_cost_limit": "2000",
    # A killed client's statement would otherwise keep its locks until it ended.
    "client_connection_check_interval": "2s",
    # Errors, their details and their statements quote people's data. Onefold's own log has each error's SQLSTATE.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


@contextmanager
def embedded_postgres(directory: Path, settings: Mapping[str, str] | None = None) -> Iterator[str]:
    """Runs Postgres on the data in `directory`, making it if need be, and yields a superuser's connection string."""
    directory = directory.resolve()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(directory, wait=1, refusal=f"Another Onefold is using {directory}."):
        cluster = Cluster(directory / "postgres", SETTINGS | dict(settings or {}))
        cluster.prepare()
        with _Supervisor(cluster), _short_path(cluster.folder) as host:
            yield f"postgresql://{SUPERUSER}@/postgres?host={quote(bytes(host))}&port=5432"


@contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    """The folder, or a link to it where libpq could not use its path: one too long for a socket, or with a comma."""
    if len(os.fsencode(folder / SOCKET)) <= MAX_SOCKET_PATH and "," not in str(folder):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="onefold-", dir="/tmp") as private:  # TMPDIR itself may be long.
        link = Path(private, "postgres")
        link.symlink_to(folder)
        yield link


class _Supervisor:
    """A thread that is Postgres's parent: it starts the server, restarts it when it dies, and stops it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._started: Future[None] = Future()
        self._stopping = threading.Event()
        self._server: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._supervise, name="postgres", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()
        self._started.result()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        while self._thread.is_alive():  # The signal is repeated, in case a restart is under way.
            if self._server:
                self._server.send_signal(signal.SIGINT)
            self._thread.join(0.5)

    def _supervise(self) -> None:
        try:
            self._server = self._cluster.start()
        except Exception as error:
            self._started.set_exception(error)
            return
        self._started.set_result(None)
        while True:
            self._server.wait()
            if self._stopping.wait(1):
                return
            log.warning("Postgres stopped; starting it again. Its log is %s.", self._cluster.log)
            with suppress(CommandError, OSError):
                self._server = self._cluster.start()
