"""Webhook receivers on loopback, each in a process of its own and counting what it gets."""

import asyncio
import multiprocessing
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import trustme
import uvloop

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events { worker_connections 4096; }
http {
    access_log off; keepalive_requests 100000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:PORT; TLS location / { return 204; } location = /status { stub_status; } }
}
"""
CONTENT_LENGTH = re.compile(rb"(?i)content-length: *(\d+)")
SCHEDULED = re.compile(rb"scheduled=([\d.]+)")


class Nginx:
    """Answers at once, and costs the machine next to nothing."""

    def __init__(self, url: str, urls: list[str]) -> None:
        self.urls = urls
        self._status = f"{url}/status"
        self._counted = 0

    def received(self) -> int:
        """How many webhooks came since the last call."""
        with build_opener(ProxyHandler({})).open(self._status) as page:
            before, self._counted = self._counted, int(page.read().splitlines()[2].split()[2])
        return self._counted - before - 1  # It counts this request too.


@contextmanager
def nginx(count: int, authority: trustme.CA | None = None) -> Iterator[Nginx]:
    """With an authority to sign its certificate, each receiver is on HTTPS at a loopback address of its own."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        sys.exit("This benchmark sends to nginx, which is not on PATH. Install it, as by `apt install nginx-light`.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, hosts = f"http://127.0.0.1:{port}", [f"127.0.1.{number + 1}" for number in range(count)]
    with tempfile.TemporaryDirectory(prefix="onefold-nginx-") as folder:
        tls, urls = "", [f"{url}/{number}" for number in range(count)]
        if authority:
            authority.issue_cert(*hosts).private_key_and_cert_chain_pem.write_to_path(Path(folder, "server.pem"))
            tls = "".join(f"listen {host}:{port} ssl; " for host in hosts)
            tls += "ssl_certificate server.pem; ssl_certificate_key server.pem;"
            urls = [f"https://{host}:{port}/" for host in hosts]
        Path(folder, "nginx.conf").write_text(NGINX_CONF.replace("PORT", str(port)).replace("TLS", tls))
        with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                while not Path(folder, "nginx.pid").exists() and process.poll() is None:
                    time.sleep(0.01)
                yield Nginx(url, urls)
            finally:
                process.terminate()


@dataclass
class Timed:
    """Receivers that take their time. They note how late each body with `scheduled=TIME` in it arrived."""

    urls: list[str]
    pipe: Connection

    def lateness(self) -> list[float]:
        """For each webhook that came since the last call, in seconds."""
        self.pipe.send(None)
        return self.pipe.recv()

    def received(self) -> int:
        return len(self.lateness())


@contextmanager
def timed(count: int, seconds: float) -> Iterator[Timed]:
    processes = multiprocessing.get_context("spawn")
    pipe, far_end = processes.Pipe()
    process = processes.Process(target=_run, args=(far_end, count, seconds), daemon=True)
    process.start()
    try:
        yield Timed(pipe.recv(), pipe)
    finally:
        process.terminate()


def _run(pipe: Connection, count: int, seconds: float) -> None:
    async def serve() -> None:
        loop, lateness = asyncio.get_running_loop(), []
        servers = [await loop.create_server(lambda: _Answerer(seconds, lateness), "127.0.0.1", 0) for _ in range(count)]
        pipe.send([f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/" for server in servers])
        while True:
            await asyncio.to_thread(pipe.recv)
            pipe.send(lateness)
            lateness.clear()

    with suppress(EOFError):
        uvloop.run(serve())


class _Answerer(asyncio.Protocol):
    """Just enough HTTP for one POST at a time. A web framework would take a core from the sender."""

    def __init__(self, seconds: float, lateness: list[float]) -> None:
        self._seconds = seconds
        self._lateness = lateness
        self._request = b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._request += data
        head, ended, body = self._request.partition(b"\r\n\r\n")
        if ended and len(body) >= int(CONTENT_LENGTH.search(head)[1]):
            self._request = b""
            self._lateness.append(time.time() - float(SCHEDULED.search(body)[1]))
            asyncio.get_running_loop().call_later(self._seconds, self._answer)

    def _answer(self) -> None:
        if not self._transport.is_closing():
            self._transport.write(b"HTTP/1.1 204 No Content\r\n\r\n")
