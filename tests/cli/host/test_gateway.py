import asyncio
import json

import pytest

from onefold import counters
from onefold.web.payloads import body_of
from onefold_cli.host import gateway as gateways
from onefold_cli.host.gateway import Gateway, event_of, invoke_within_limits


@pytest.mark.parametrize(("body", "status"), [("x" * 6_000_000, 200), ('"' * 3_200_000, 502)], ids=["plain", "quotes"])
def test_a_reply_is_carried_only_if_lambda_would_carry_it(body, status):
    reply = invoke_within_limits(lambda _: {"statusCode": 200, "headers": {}, "body": body}, {})
    assert (reply["statusCode"], reply["body"] == body) == (status, status == 200)


def test_an_event_has_the_request_as_api_gateway_would_give_it():
    lines = [(b"cookie", b"a=1; b=2"), (b"cookie", b"c=3"), (b"accept", b"x"), (b"accept", b"y")]
    lines.append((b"x-forwarded-proto", b"https"))
    event = event_of("GET", "/v1/%72ows/a%2fb/ø".encode(), b"n=1&n=2&blank=", lines, b"")
    assert event["rawPath"] == "/v1/rows/a%2Fb/%C3%B8"
    assert event["queryStringParameters"] == {"n": "1,2", "blank": ""}
    assert event["cookies"] == ["a=1", "b=2", "c=3"]
    assert event["headers"] == {"accept": "x,y", "x-forwarded-proto": "http"}


class Client:
    """One request, whose body the test sends a piece at a time."""

    def __init__(self, gateway, *headers):
        self.messages, self.sent = asyncio.Queue(), []
        scope = {"type": "http", "method": "POST", "raw_path": b"/", "query_string": b"", "headers": headers}
        self.task = asyncio.create_task(gateway(scope, self.messages.get, self._note))

    async def _note(self, message):
        self.sent.append(message)

    async def send(self, body, more=True):
        self.messages.put_nowait({"type": "http.request", "body": body, "more_body": more})
        await asyncio.sleep(0)

    async def answer(self):
        await self.task
        return self.sent[0]["status"], self.sent[1]["body"]


async def echo(event):
    return {"statusCode": 200, "headers": {}} | event


def test_a_body_that_is_cut_short_never_reaches_the_api():
    async def scenario():
        client = Client(Gateway(pytest.fail))
        await client.send(b"First Name\nAd")
        client.messages.put_nowait({"type": "http.disconnect"})
        return await client.answer()

    assert json.loads(asyncio.run(scenario())[1])["status"] == 408


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_body_over_the_limit_is_refused_before_the_rest_comes(is_declared):
    async def scenario():
        size = 5 * 2**20 + 1
        client = Client(Gateway(pytest.fail), *[(b"content-length", b"%d" % size)] * is_declared)
        await client.send(b"" if is_declared else b" " * size)
        return client.sent[0]["status"]

    assert asyncio.run(scenario()) == 413


def test_partial_bodies_share_a_limit_and_the_one_silent_for_longest_gives_way(monkeypatch):
    monkeypatch.setattr(gateways, "MAX_PARTIAL_BYTES", 10)

    async def scenario():
        gateway = Gateway(echo)
        steady, stalled, late = Client(gateway), Client(gateway), Client(gateway)
        for client, piece in (steady, b"aa"), (stalled, b"bbbb"), (steady, b"aa"), (late, b"cccc"):
            await client.send(piece)
        for client in stalled, steady, late:
            await client.send(b".", more=False)
        afterwards = Client(gateway)
        await afterwards.send(b"d" * 10)
        await afterwards.send(b".", more=False)
        return [await client.answer() for client in (stalled, steady, late, afterwards)]

    stalled, *others = asyncio.run(scenario())
    assert stalled[0] == 503
    assert others == [(200, b"aaaa."), (200, b"cccc."), (200, b"dddddddddd.")]


def test_each_5xx_is_counted_once_whether_the_api_or_the_gateway_made_it(monkeypatch, tmp_path):
    monkeypatch.setattr(counters, "_folder", tmp_path)
    monkeypatch.setattr(gateways, "MAX_PARTIAL_BYTES", 3)

    async def status_in_body(event):
        return gateways.problem(int(body_of(event)), "", "")

    async def status_of(body):
        client = Client(Gateway(status_in_body))
        await client.send(body)
        await client.send(b"", more=False)
        return (await client.answer())[0]

    assert [asyncio.run(status_of(body)) for body in (b"422", b"500", b"504", b"too much")] == [422, 500, 504, 503]
    assert counters.read(counters.Counter.API_ERRORS) == 3
