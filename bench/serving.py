"""Reads a second over HTTP, beside a bare uvicorn endpoint with the same SQL, with memory and connections.

wrk reads one contact by its id. The two servers take turns, with as many workers each, on the same Postgres. Memory
counts once what processes share (PSS), and leaves out Postgres. It needs Linux and wrk.
"""

import argparse
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch
from urllib.request import urlopen

from harness import Server, python_peer, serving, spread
from processes import cpu_seconds, family, total_megabytes, without_postgres

from onefold.db import Queries
from onefold.settings import Settings
from onefold_cli.host.api_workers import IDLE_DATABASE_SECONDS, WORKERS
from onefold_cli.host.edges import build_runtime
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.functions import allow_many_sockets
from tests.support.api import Api

CONTACT = {"first_name": "Ada", "last_name": "Lovelace", "emails": ["ada@example.com"], "address": {"city": "London"}}
SILENT_SOCKETS = 5000
SENT_BEFORE_SILENCE = {
    "nothing": b"",
    "half a request": b"GET /hea",
    "half a body": b"POST /v1/contacts HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{",
}


@dataclass
class Contender:
    name: str
    pid: int
    port: int

    def processes(self) -> list[int]:
        return without_postgres(family(self.pid))


@dataclass
class Run:
    rate: float
    cpu_microseconds: float
    postgres_microseconds: float
    slowest_percent: str

    @property
    def all_microseconds(self) -> float:
        return self.cpu_microseconds + self.postgres_microseconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench serving", description=__doc__)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 16, 256])
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("This needs wrk: apt-get install wrk")
    allow_many_sockets()
    with serving() as server, ExitStack() as stack:
        address = DataFolder(server.data).address()
        runtime = build_runtime(DataFolder(server.data), Settings(), server.database_url)
        with closing(runtime.database):
            api = Api(runtime, address.key)
            path = f"/contacts/{api.post('/contacts/batch', {'data': [CONTACT] * 1000})['data'][500]['id']}"
            statements = statements_of(api, path)
        server.settle()
        ours = Contender("onefold", server.process.pid, int(server.url.rpartition(":")[2]))
        both = ours, stack.enter_context(bare_endpoint(server, statements))

        def load(contender: Contender, clients: int, seconds: int = options.seconds) -> Run:
            return wrk(server, contender, f"/v1{path}", address.key, clients, seconds)

        print(f"{WORKERS} workers each. At rest, with its background workers, onefold: {holdings(server, ours)}")
        for contender in both:
            load(contender, 16, seconds=1)
        for clients in options.clients:
            rounds = [[load(each, clients) for each in both] for _ in range(options.repeats)]
            ratio = statistics.median(onefold.rate / bare.rate for onefold, bare in rounds)
            by_cpu = statistics.median(bare.all_microseconds / onefold.all_microseconds for onefold, bare in rounds)
            print(f"{clients} clients: {ratio:.2f}x the reads a second, {by_cpu:.2f}x the reads for each second of CPU")
            for contender, runs in zip(both, zip(*rounds, strict=True), strict=True):
                cpu = statistics.median(run.cpu_microseconds for run in runs)
                postgres = statistics.median(run.postgres_microseconds for run in runs)
                print(
                    f"  {contender.name:8}{spread([run.rate for run in runs]):28}{cpu:5.0f} us of CPU a read "
                    f"and {postgres:.0f} in Postgres, 99% within {runs[-1].slowest_percent}, "
                    f"{holdings(server, contender)}"
                )
        time.sleep(IDLE_DATABASE_SECONDS + 2)
        for contender in both:
            print(f"{IDLE_DATABASE_SECONDS + 2} s later, {contender.name}: {holdings(server, contender)}")
        for what, sent in SENT_BEFORE_SILENCE.items():
            with ExitStack() as sockets:
                for _ in range(SILENT_SOCKETS):
                    sockets.enter_context(socket.create_connection(("127.0.0.1", ours.port))).sendall(sent)
                started = time.monotonic()
                urlopen(f"{server.url}/health").close()  # It comes after the sockets that are still to be taken in.
                figures = f"first answer after {time.monotonic() - started:.2f} s, then "
                figures += f"{load(ours, 16).rate:,.0f}/s, {holdings(server, ours)}"
            print(f"Beside {SILENT_SOCKETS:,} sockets that sent {what}, 16 clients: {figures}")


def statements_of(api: Api, path: str) -> list[str]:
    """What Onefold itself runs for the read, so that the peer's SQL cannot fall behind."""
    with patch.object(Queries, "_execute", autospec=True, side_effect=Queries._execute) as execute:
        api.get(path)
    return [call.args[1] for call in execute.call_args_list]


@contextmanager
def bare_endpoint(server: Server, statements: list[str]) -> Iterator[Contender]:
    python = python_peer("uvicorn", "uvicorn", "httptools", "uvloop", "psycopg[binary,pool]")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [python, "-m", "uvicorn", "bare_endpoint:app", "--port", str(port), "--workers", str(WORKERS)]
    command += ["--no-access-log", "--app-dir", Path(__file__).with_name("peers")]
    settings = {"DATABASE_URL": server.database_url, "STATEMENTS": json.dumps(statements)}
    with subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.PIPE, text=True) as process:
        try:
            for _ in range(WORKERS):
                next(line for line in process.stderr if "startup complete" in line)
            yield Contender("bare", process.pid, port)
        finally:
            process.terminate()
            process.communicate()


def wrk(server: Server, contender: Contender, path: str, key: str, clients: int, seconds: int) -> Run:
    options = "--threads=1", f"--connections={clients}", f"--duration={seconds}", "--timeout=30", "--latency"
    target = "--header", f"Authorization: Bearer {key}", f"http://127.0.0.1:{contender.port}{path}"

    def spent() -> tuple[float, float]:
        hosted = set(family(server.process.pid))
        return cpu_seconds(contender.processes()), cpu_seconds(hosted - set(without_postgres(hosted)))

    before = spent()
    report = subprocess.check_output(["wrk", *options, *target], text=True)
    own, postgres = (now - then for now, then in zip(spent(), before, strict=True))
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"The run is void: {contender.name} did not answer every request.\n{report}")
    reads, rate = re.search(r"(\d+) requests in", report)[1], re.search(r"Requests/sec:\s+([\d.]+)", report)[1]
    slowest_percent = re.search(r"(?m)^\s+99%\s+(\S+)", report)[1]
    return Run(float(rate), own / int(reads) * 1e6, postgres / int(reads) * 1e6, slowest_percent)


def holdings(server: Server, contender: Contender) -> str:
    sessions = server.watcher.execute("SELECT FROM pg_stat_activity WHERE application_name = %s", [contender.name])
    return f"{total_megabytes(contender.processes())} MB, {sessions.rowcount} database connections"


if __name__ == "__main__":
    main()
