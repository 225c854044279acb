import asyncio
import json

import pytest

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


def test_a_body_that_is_cut_short_never_reaches_the_api():
    messages = [{"type": "http.request", "body": b"First Name\nAd", "more_body": True}, {"type": "http.disconnect"}]
    sent = []

    async def receive():
        return messages.pop(0)

    async def send(message):
        sent.append(message)

    asyncio.run(Gateway(pytest.fail)({"type": "http"}, receive, send))
    assert json.loads(sent[1]["body"])["status"] == 408
