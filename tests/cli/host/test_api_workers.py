"""gunicorn's workers, with their limits made small."""

import os
import signal
import socket
from functools import partial
from http.client import HTTPConnection

import pytest

from onefold_cli.host import http_server
from tests.cli.host.handlers import runtime_with_limits
from tests.e2e.processes import descendants, eventually, living


@pytest.fixture
def serving(database_url):
    with http_server.bind("127.0.0.1", 0) as listener:
        address = listener.getsockname()
        yield (
            address,
            lambda **limits: http_server.serving(listener, partial(runtime_with_limits, database_url, limits)),
        )


def test_a_socket_that_never_sends_a_whole_request_is_closed(serving):
    address, start = serving
    with start(idle_seconds=1), socket.create_connection(address, 30) as silent:
        silent.sendall(b"GET /hea")
        assert silent.recv(1) == b""


def test_workers_that_have_grown_large_are_replaced_and_no_new_connection_fails(serving, tmp_path):
    address, start = serving
    seen = set()

    def some_have_ended():
        client = HTTPConnection(*address, timeout=30)
        client.request("GET", "/health")
        assert client.getresponse().status == 200
        client.close()
        seen.update(descendants(os.getpid()) - before)
        return len(seen - living().keys()) > 1

    before = descendants(os.getpid())
    with start(kept_bytes=0, counters=tmp_path):
        eventually(some_have_ended)
    assert not (tmp_path / "faults").exists()


def test_a_worker_that_dies_is_counted_as_a_fault(serving, tmp_path):
    _, start = serving
    before = descendants(os.getpid())

    def workers():
        new = descendants(os.getpid()) - before
        return [pid for pid, parent in living().items() if pid in new and parent in new and os.getsid(pid) == parent]

    with start(counters=tmp_path):
        os.kill(eventually(workers)[0], signal.SIGKILL)
        eventually((tmp_path / "faults").exists)
    assert (tmp_path / "faults").stat().st_size == 1
