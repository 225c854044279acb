"""What the benchmarks share: a real server with default settings, its Postgres, and a place to install peers."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import psycopg
from processes import family, without_postgres
from psycopg.conninfo import conninfo_to_dict

from onefold.client import Onefold
from onefold_cli.host.binaries import find_binaries
from onefold_cli.host.folder import DataFolder

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "build" / "peers"
ONEFOLD = [sys.executable, "-m", "onefold_cli"]

_numbers = count()


@dataclass
class Server:
    process: subprocess.Popen
    data: Path
    url: str
    database_url: str

    def workspace(self) -> Onefold:
        """A client for a new, empty workspace."""
        made = subprocess.check_output([*ONEFOLD, "workspace", "create", "Bench", "--data", self.data, "--json"])
        return Onefold(self.url, json.loads(made)["key"], retries=0)

    def command(self, api: Onefold, *arguments: object) -> str:
        """Runs `onefold` as a user would, and returns what it printed."""
        settings = {"ONEFOLD_URL": api.url, "ONEFOLD_KEY": api.key}
        done = subprocess.run(
            [*ONEFOLD, *map(str, arguments)], env=os.environ | settings, capture_output=True, text=True
        )
        return done.stdout if done.returncode == 0 else sys.exit(done.stdout + done.stderr)

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(self.database_url, autocommit=True)

    @cached_property
    def watcher(self) -> psycopg.Connection:
        """A connection that stays open, for looking on during a run."""
        return self.connect()

    def require_durable_commits(self) -> None:
        for setting in "fsync", "synchronous_commit", "full_page_writes":
            if self.watcher.execute(f"SHOW {setting}").fetchone() != ("on",):
                sys.exit(f"The run is void: Postgres has {setting} off.")

    def database_for_peer(self) -> dict[str, str]:
        """The environment for a new database on the same Postgres."""
        name, address = f"peer_{next(_numbers)}", conninfo_to_dict(self.database_url)
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return os.environ | {"PGHOST": address["host"], "PGUSER": address["user"], "PGDATABASE": name}

    def settle(self) -> None:
        """Waits out what the set-up left to do, so that no run pays for another's writes."""
        with self.connect() as connection:
            while connection.execute("SELECT FROM onefold.outbox LIMIT 1").rowcount:
                time.sleep(0.05)
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")

    @contextmanager
    def routing_held(self) -> Iterator[None]:
        with self.connect() as connection:
            connection.execute("SELECT pg_advisory_lock(hashtextextended(id || '/routing', 0)) FROM onefold.workspaces")
            yield
            connection.execute("SELECT pg_advisory_unlock_all()")

    def seconds_of_merging(self, api: Onefold) -> float:
        """From the queueing of the workspace's first attempt to the report of its last."""
        (elapsed,) = self.watcher.execute(
            """SELECT max(reported_at) - min(created_at) FROM onefold.merges JOIN onefold.merge_jobs ON merge_id = id
               WHERE workspace_id = %s""",
            [api.get("/v1/workspace")["id"]],
        ).fetchone()
        return elapsed.total_seconds()

    def processes(self) -> list[int]:
        """The server, its workers and its Postgres."""
        return list(family(self.process.pid))

    def python_processes(self) -> list[int]:
        return without_postgres(self.processes())


@contextmanager
def serving(**settings: str) -> Iterator[Server]:
    """`onefold serve` on a throwaway folder."""
    with scratch_folder() as scratch, serving_from(scratch / "data", **settings) as server:
        yield server


@contextmanager
def serving_from(data: Path, **settings: str) -> Iterator[Server]:
    """Only the address guard is told about loopback."""
    settings |= {"ONEFOLD_EGRESS_ALLOW": "127.0.0.0/8", "POWERTOOLS_LOG_LEVEL": "WARNING"}
    command = [*ONEFOLD, "serve", "--port", "0", "--data", data]
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            address = DataFolder(data).address()
            server = Server(process, data, address.url, address.database_url)
            server.require_durable_commits()
            yield server
        finally:
            process.terminate()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="onefold-bench-") as folder:
        yield Path(folder)


def python_peer(name: str, *requirements: str) -> Path:
    """The interpreter of a venv of the peer's own, so that it never becomes a dependency of the product."""
    python, uv = PEERS / name / "bin" / "python", Path(sys.executable).with_name("uv")
    if not python.exists():
        subprocess.check_call([uv, "venv", "--quiet", "--python", sys.executable, PEERS / name])
    subprocess.check_call([uv, "pip", "install", "--quiet", "--python", python, *requirements])
    return python


def transactions_a_second(url: str, script: str, writers: int, duration: int) -> float:
    options = f"--client={writers}", f"--time={duration}", "--protocol=prepared", "--no-vacuum", "--file=-", url
    report = subprocess.check_output([find_binaries().folder / "pgbench", *options], input=script, text=True)
    return float(re.search(r"tps = ([\d.]+)", report)[1])


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def spread(rates: list[float]) -> str:
    return f"{statistics.median(rates):,.0f}/s ({min(rates):,.0f} to {max(rates):,.0f})"
