import socket

import pytest

from onefold_cli.errors import CommandError
from onefold_cli.host import http_server


@pytest.mark.parametrize(
    ("host", "url"),
    [("0.0.0.0", "http://127.0.0.1:80"), ("::", "http://[::1]:80"), ("127.0.0.2", "http://127.0.0.2:80")],
)
def test_commands_reach_a_server_that_listens_everywhere_through_loopback(host, url):
    assert http_server.local_url(host, 80) == url


def test_a_blank_host_is_not_taken_for_every_address(monkeypatch):
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("It opened a socket."))
    with pytest.raises(CommandError, match="--host needs an address"):
        http_server.bind("", 0)
