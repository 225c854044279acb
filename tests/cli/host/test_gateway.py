from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from onefold_cli.host import gateway


class Api:
    def __init__(self, body="ok"):
        self.body = body

    def invoke(self, event):
        return {"statusCode": 200, "headers": {}, "body": self.body}

    def close(self, grace):
        pass


def test_idle_connections_never_keep_a_new_client_out(monkeypatch):
    monkeypatch.setattr(gateway, "MAX_OPEN_CONNECTIONS", 10)
    monkeypatch.setattr(gateway, "MAX_KEPT_CONNECTIONS", 5)
    kept = []
    with gateway.bind(0) as listener, gateway.gateway(listener, Api()), ExitStack() as clients:
        for _ in range(30):
            client = clients.enter_context(closing(HTTPConnection(*listener.getsockname(), timeout=30)))
            client.request("GET", "/")
            answer = client.getresponse()
            assert answer.read() == b"ok"
            kept.append(not answer.will_close)
    assert kept == [True] * 5 + [False] * 25


@pytest.mark.parametrize(("body", "status"), [("x" * 6_000_000, 200), ('"' * 3_200_000, 502)], ids=["plain", "quotes"])
def test_a_reply_is_carried_only_if_lambda_would_carry_it(body, status):
    with (
        gateway.bind(0) as listener,
        gateway.gateway(listener, Api(body)),
        closing(HTTPConnection(*listener.getsockname(), timeout=30)) as client,
    ):
        client.request("GET", "/")
        answer = client.getresponse()
        assert (answer.status, answer.read() == body.encode()) == (status, status == 200)
