import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from onefold.client import ApiError, Onefold, OnefoldError, UnreachableError
from onefold_cli.client import connect
from onefold_cli.errors import CommandError


@pytest.fixture
def server():
    """Gives the answers in `server.answers`, in order, and keeps the requests in `server.seen`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers["Authorization"]))
            status, body = server.answers.pop(0)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.api = [], Onefold(f"http://127.0.0.1:{server.server_port}/", "secret", retries=0)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_list_is_followed_to_its_last_page(server):
    server.answers = [(200, {"data": [1, 2**70], "next_cursor": "a&b"}), (200, {"data": [3], "next_cursor": None})]
    assert list(server.api.items("/v1/things", q="x,y", status=None)) == [1, 2**70, 3]
    assert server.seen[1] == ("/v1/things?limit=1000&q=x%2Cy&cursor=a%26b", "Bearer secret")


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (409, {"code": "stale", "detail": "It changed."}, "It changed."),
        (422, {"detail": "Invalid.", "errors": [{"field": "url", "message": "is odd"}]}, "Invalid. (url: is odd)"),
        (502, b"<h1>Bad gateway</h1>", "The server answered with status 502."),
        (302, b"", "The server answered with status 302."),
    ],
)
def test_a_refusal_becomes_one_line(server, status, body, message):
    server.answers = [(status, body)]
    with pytest.raises(ApiError) as refusal:
        server.api.get("/v1/things")
    assert (refusal.value.status, str(refusal.value)) == (status, message)


def test_waiting_sits_out_an_outage_but_not_a_refusal(server):
    server.answers = [(200, {"done": False}), (503, b""), (200, {"done": True}), (404, {"detail": "Gone."})]
    assert server.api.wait("/v1/job", until=lambda job: job["done"]) == {"done": True}
    with pytest.raises(ApiError, match="Gone"):
        server.api.wait("/v1/job", until=lambda job: job["done"])


def test_another_kind_of_server_is_named_as_such(server):
    server.answers = [(200, b"<html>")]
    with pytest.raises(OnefoldError, match="Is it a Onefold server"):
        server.api.get("/v1/things")


def test_a_server_that_is_down_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=f"no answer from {host}: Connection refused"):
            Onefold(f"http://{host}", "secret", retries=0).get("/v1/things")


@pytest.mark.parametrize(
    ("url", "key", "message"),
    [
        ("localhost:8420", "secret", "must start with"),
        ("http://[localhost", "secret", "must start with"),
        ("http://localhost:8420", "", "ONEFOLD_KEY must hold"),
        ("http://localhost:8420", "sec\nret…", "ONEFOLD_KEY holds"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, url, key, message):
    monkeypatch.setenv("ONEFOLD_URL", url)
    monkeypatch.setenv("ONEFOLD_KEY", key)
    with pytest.raises(CommandError, match=message), connect():
        pass
