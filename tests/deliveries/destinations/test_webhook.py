import asyncio
import socket
import ssl
from ipaddress import ip_address, ip_network

import pytest
import trustme

from onefold.deliveries.destinations import pinned_clients, webhook
from onefold.deliveries.destinations.adapter import MAX_RESPONSE_BYTES
from onefold.deliveries.destinations.destination import attempt
from onefold.deliveries.models import Message
from onefold.integrations.signing import new_secret
from tests.support.answers import HOSTILE_ANSWERS, OK, forever
from tests.support.limits import no_files_left
from tests.support.receivers import Receiver, raw, reply

LOOPBACK = [ip_network("127.0.0.0/8")]
SECRET = new_secret()
MESSAGE = Message("dlv_1", '{"type": "contact.created", "data": {"name": "Åse"}}'.encode(), 1)


@pytest.fixture(autouse=True)
def _forget_lookups():
    pinned_clients._lookup.cache_clear()


def send(url, allowed=LOOPBACK, adapter=None):
    adapter = adapter or webhook.Webhook(url, [SECRET], allowed)
    (outcome,) = asyncio.run(adapter.send([MESSAGE]))
    return outcome


async def send_with_no_files(url):
    with no_files_left():
        (outcome,) = await attempt(webhook.Webhook(url, [SECRET], LOOPBACK), [MESSAGE])
    return outcome


def test_the_exact_bytes_are_posted_and_signed():
    with Receiver(reply(200, b"thanks")) as receiver:
        outcome = send(receiver.url)
    (request,) = receiver.requests
    assert (outcome.error, outcome.status, outcome.response) == (None, 200, "thanks")
    assert (request.id, request.body) == ("dlv_1", MESSAGE.body)
    assert request.headers["content-type"] == "application/json"
    assert request.verify(SECRET)["data"] == {"name": "Åse"}


def test_an_answer_stays_within_its_size_when_a_short_value_is_hidden_in_it():
    with Receiver(reply(200, b"1 " * MAX_RESPONSE_BYTES)) as receiver:
        outcome = send(None, adapter=webhook.Webhook(receiver.url, [SECRET], LOOPBACK, {"X-Version": "1"}))
    assert outcome.response == ("[hidden] " * MAX_RESPONSE_BYTES)[:MAX_RESPONSE_BYTES]


def test_a_socket_is_used_again():
    ports = []
    with Receiver(lambda handler: (ports.append(handler.client_address), reply(200, b"ok")(handler))) as receiver:
        for _ in range(20):
            send(receiver.url)
    assert len(set(ports)) < 20


def test_a_percent_encoded_url_is_sent_unchanged():
    rest = "/a%2Fb%20c?sig=a%2Bb%3D%3d&path=%2Ftriggers%2Fmanual&q=x+y%26z&empty=&flag"
    with Receiver() as receiver:
        send(receiver.url + rest)
    assert receiver.requests[0].path == "/hook" + rest


@pytest.mark.parametrize(
    ("status", "error", "permanent"),
    [(200, None, False), (204, None, False), (299, None, False), (410, "http_status", True)]
    + [(status, "http_status", False) for status in (304, 400, 401, 404, 429, 500, 503)],
)
def test_only_2xx_acknowledges_and_only_410_is_permanent(status, error, permanent):
    with Receiver(reply(status)) as receiver:
        outcome = send(receiver.url)
    assert (outcome.status, outcome.error, outcome.permanent) == (status, error, permanent)


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_a_retryable_failure_and_is_not_followed(status):
    with Receiver() as second, Receiver(reply(status, location=second.url)) as first:
        outcome = send(first.url)
    assert (outcome.status, outcome.error, outcome.permanent) == (status, "http_status", False)
    assert second.requests == []


@pytest.mark.parametrize(("answer", "kept"), HOSTILE_ANSWERS.values(), ids=HOSTILE_ANSWERS)
def test_a_2xx_is_acknowledged_whatever_follows_it(answer, kept):
    with Receiver(answer) as receiver:
        outcome = send(receiver.url)
    assert (outcome.error, outcome.status, len(receiver.requests)) == (None, 200, 1)
    assert len(outcome.response.encode()) <= MAX_RESPONSE_BYTES
    assert "\0" not in outcome.response
    assert kept in (None, outcome.response)


def test_a_retry_after_that_is_not_text_is_ignored():
    with Receiver(raw(b"HTTP/1.1 429 Slow\r\nretry-after: \xff\r\ncontent-length: 0\r\n\r\n")) as receiver:
        outcome = send(receiver.url)
    assert (outcome.status, outcome.retry_after) == (429, None)


@pytest.mark.parametrize("answer", [raw(), raw(b"not HTTP at all\r\n\r\n")], ids=["hang-up", "junk"])
def test_no_answer_is_a_retryable_failure(answer):
    with Receiver(answer) as receiver:
        outcome = send(receiver.url + "?token=private")
    assert (outcome.error, outcome.status, outcome.permanent) == ("connection", None, False)
    assert "private" not in outcome.response


def test_a_receiver_that_never_answers_times_out(monkeypatch):
    monkeypatch.setattr(webhook, "ATTEMPT_SECONDS", 0.1)
    with Receiver() as receiver:
        receiver.hold()
        outcome = send(receiver.url)
    assert (outcome.error, outcome.permanent) == ("timeout", False)


def test_a_2xx_whose_body_runs_into_the_deadline_is_acknowledged(monkeypatch):
    monkeypatch.setattr(webhook, "ATTEMPT_SECONDS", 2)
    monkeypatch.setattr(webhook, "BODY_SECONDS", 60)
    with Receiver(raw(OK + b"\r\n", then=forever(b"z", 0.1))) as receiver:
        assert send(receiver.url).error is None


def test_an_untrusted_certificate_is_a_retryable_failure():
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    with Receiver(tls=tls) as receiver:
        outcome = send(receiver.url)
    assert (outcome.error, outcome.permanent, receiver.requests) == ("tls", False, [])


def test_a_name_that_does_not_resolve_is_a_retryable_failure(monkeypatch):
    def look_up(host):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(pinned_clients, "look_up", look_up)
    outcome = send("https://hooks.test/")
    assert (outcome.error, outcome.permanent) == ("dns", False)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "hooks.test"])
def test_loopback_is_refused_for_good_unless_it_is_allowed(host, monkeypatch):
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: [ip_address("127.0.0.1")])
    with Receiver() as receiver:
        outcome = send(f"http://{host}:{receiver.port}/", allowed=[])
    assert (outcome.error, outcome.permanent, receiver.requests) == ("address_refused", True, [])


def test_a_name_is_dialled_at_the_checked_address_and_checked_again_at_the_next_lookup(monkeypatch):
    answers = [[ip_address("127.0.0.1")], [ip_address("127.0.0.2")]]
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: answers.pop(0))
    monkeypatch.setattr(pinned_clients, "LOOKUP_SECONDS", 1e-9)
    with Receiver() as receiver:
        adapter = webhook.Webhook(f"http://hooks.test:{receiver.port}/", [SECRET], [ip_network("127.0.0.1/32")])
        errors = [send(None, adapter=adapter).error for _ in range(2)]
    assert errors == [None, "address_refused"]
    assert [request.headers["host"] for request in receiver.requests] == [f"hooks.test:{receiver.port}"]


def test_a_host_is_tried_at_its_next_address_when_one_is_down(monkeypatch):
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: [ip_address("127.0.0.2"), ip_address("127.0.0.1")])
    with Receiver() as receiver:
        outcome = send(f"http://hooks.test:{receiver.port}/")
    assert (outcome.error, len(receiver.requests)) == (None, 1)


def test_a_request_that_arrived_is_not_sent_to_the_next_address_in_the_same_attempt(monkeypatch):
    addresses = [ip_address("127.0.0.1"), ip_address("::ffff:127.0.0.1")]
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: addresses)
    with Receiver(raw(b"")) as receiver:
        outcome = send(f"http://hooks.test:{receiver.port}/")
    assert (outcome.error, len(receiver.requests)) == ("connection", 1)


def test_a_client_is_built_only_for_an_address_that_is_dialled(monkeypatch):
    pinned_clients.client_for.cache_clear()
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: [ip_address(f"127.0.0.{n}") for n in range(1, 9)])
    with Receiver() as receiver:
        assert send(f"http://hooks.test:{receiver.port}/").error is None
    assert pinned_clients.client_for.cache_info().currsize == 1


@pytest.mark.parametrize("order", [("127.0.0.1", "127.0.0.2"), ("127.0.0.2", "127.0.0.1")])
def test_one_address_that_is_down_does_not_hide_anothers_bad_certificate(monkeypatch, order):
    monkeypatch.setattr(pinned_clients, "look_up", lambda host: [ip_address(each) for each in order])
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("hooks.test").configure_cert(tls)
    with Receiver(tls=tls) as receiver:
        outcome = send(f"https://hooks.test:{receiver.port}/")
    assert (outcome.error, "certificate" in outcome.response, "refused" in outcome.response) == ("tls", True, True)


@pytest.mark.parametrize("is_client_built", [False, True])
def test_running_out_of_files_is_our_own_fault(is_client_built):
    pinned_clients.client_for.cache_clear()
    with Receiver() as first, Receiver() as receiver:
        send(first.url)
        if not is_client_built:
            pinned_clients.client_for.cache_clear()
        outcome = asyncio.run(send_with_no_files(receiver.url))
        assert (outcome.error, send(receiver.url).error) == ("internal", None)


def test_a_lookup_that_fails_for_want_of_files_is_our_own_fault(monkeypatch):
    def getaddrinfo(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")  # As glibc reports it.

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert asyncio.run(send_with_no_files("https://hooks.test/")).error == "internal"


def test_a_proxy_in_the_environment_is_not_used(monkeypatch):
    pinned_clients.client_for.cache_clear()
    with Receiver() as proxy, Receiver() as receiver:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", "")
        send(receiver.url)
    assert (len(receiver.requests), proxy.requests) == (1, [])
