"""A connection waits as a whole when its destination asks it to, and when Onefold itself cannot send."""

from datetime import datetime, timedelta

import pytest

from onefold import checks
from onefold.console.routing import url
from onefold.deliveries.destinations.webhook import Webhook
from onefold.vault import Vault
from tests.console.support import Console
from tests.support.races import at_once, in_background
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_delivery_worker

FOR_AN_HOUR = reply(429, retry_after=3600)


@pytest.fixture
def serial(api, receiver):
    """A subscriber that has one request open at a time."""
    return Subscriber(api, receiver.url, max_in_flight=1)


def backoff_of(subscriber):
    return subscriber.api.get(subscriber.connection_path)["backoff"]


def attempts_of(subscriber):
    return [delivery["attempts"] for delivery in subscriber.deliveries()]


def deliver_all(runtime):
    while due := deliver(runtime):
        runtime.clock.now = due


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_holds_back_the_whole_connection_for_every_worker(api, runtime, clock, receiver, hook, status):
    receiver.answer = reply(status, retry_after=3600)
    add_contacts(api, 200)
    until = deliver(runtime)
    asked = len(receiver.requests)
    assert (until, asked <= 16) == (clock() + timedelta(hours=1), True)
    backoff = backoff_of(hook)
    assert (backoff["reason"], datetime.fromisoformat(backoff["until"])) == ("throttled", until)
    assert api.items("/connections")[0]["backoff"] == backoff

    receiver.answer = reply(200)
    clock.now = until - timedelta(seconds=1)
    api.contact(first_name="Meanwhile")
    at_once(*[lambda: deliver(runtime)] * 3)
    assert (deliver(runtime), len(receiver.requests), sum(attempts_of(hook))) == (until, asked, asked)
    assert checks.run(runtime) == []

    clock.now = until
    assert deliver(runtime) is None
    assert (hook.statuses(), len(receiver.requests), backoff_of(hook)) == (["delivered"] * 201, 201 + asked, None)


def test_retrying_a_delivery_ends_the_backoff(api, runtime, receiver, serial):
    receiver.answers = [FOR_AN_HOUR]
    add_contacts(api, 2)
    deliver(runtime)
    api.post(f"/deliveries/{serial.deliveries()[0]['id']}/retry")
    deliver(runtime)
    assert (serial.statuses(), backoff_of(serial)) == (["delivered"] * 2, None)


def test_other_connections_go_on_and_a_bare_503_holds_back_nothing(api, runtime, receiver, serial):
    receiver.answer = FOR_AN_HOUR
    with Receiver(reply(503)) as down:
        other = Subscriber(api, down.url, max_in_flight=1)
        add_contacts(api, 5)
        deliver(runtime)
    assert (attempts_of(serial), attempts_of(other), backoff_of(other)) == ([1, 0, 0, 0, 0], [1] * 5, None)


def test_without_retry_after_the_wait_grows_until_a_request_gets_through(api, runtime, clock, receiver, serial):
    receiver.answers = [reply(429)] * 4 + [reply(200), reply(429)]
    add_contacts(api, 10)
    waits = []
    for _ in range(5):
        due = deliver(runtime)
        waits.append((due - clock()).total_seconds())
        clock.now = due
    assert (waits, len(receiver.requests)) == ([1, 2, 4, 8, 1], 6)


def test_a_late_answer_neither_shortens_nor_ends_the_wait(api, runtime, clock, receiver, next_heartbeat):
    def late(answer):
        return lambda handler: (next_heartbeat(), next_heartbeat(), answer(handler))

    hook = Subscriber(api, receiver.url, max_in_flight=3)
    receiver.answers = [late(reply(200)), late(reply(429, retry_after=5)), FOR_AN_HOUR]
    add_contacts(api, 9)
    assert deliver(runtime) == clock() + timedelta(hours=1)
    assert sum(attempts_of(hook)) == 3


def test_a_new_url_is_not_held_back_by_what_the_old_one_said(api, runtime, receiver, serial):
    receiver.answer = FOR_AN_HOUR
    add_contacts(api, 3)
    deliver(runtime)
    with Receiver() as moved:
        assert api.patch(serial.connection_path, {"url": moved.url})["backoff"] is None
        run_delivery_worker(runtime)
    assert serial.statuses() == ["retrying", "delivered", "delivered"]


def test_a_new_url_is_not_held_back_by_a_late_answer_from_the_old_one(api, runtime, receiver, serial):
    receiver.answer = FOR_AN_HOUR
    receiver.hold()
    add_contacts(api, 3)
    worker = in_background(deliver, runtime)
    receiver.wait_for(1)
    with Receiver() as moved:
        api.patch(serial.connection_path, {"url": moved.url})
        receiver.release()
        worker.result()
    assert serial.statuses() == ["retrying", "delivered", "delivered"]


def test_an_operator_can_end_the_wait(api, runtime, receiver, serial):
    receiver.answers = [FOR_AN_HOUR]
    add_contacts(api, 3)
    deliver(runtime)
    for _ in range(2):
        assert api.with_role("operator").post(f"{serial.connection_path}/retry")["backoff"] is None
    run_delivery_worker(runtime)
    assert serial.statuses() == ["retrying", "delivered", "delivered"]
    assert len(api.items("/audit", action="connection.retried")) == 1


def test_the_console_shows_the_wait_and_ends_it(api, runtime, receiver, serial):
    receiver.answers = [FOR_AN_HOUR]
    add_contacts(api, 2)
    deliver(runtime)
    console, id = Console(runtime, api.key), serial.connection["id"]
    page = console.get(url("show_connection", id))
    assert "asked Onefold to slow down" in page.text
    assert "slow down" not in console.submit(page, url("retry_connection", id)).text
    run_delivery_worker(runtime)
    assert serial.statuses() == ["retrying", "delivered"]


def test_consent_that_is_lost_meanwhile_still_fails_what_waits(api, runtime, receiver, serial):
    receiver.answer = FOR_AN_HOUR
    add_contacts(api, 3)
    deliver(runtime)
    api.delete(serial.connection_path)
    deliver(runtime)
    assert (serial.statuses(), backoff_of(serial)) == (["failed"] * 3, None)


def test_a_vault_key_that_cannot_be_fetched_spends_no_attempt_and_is_announced(api, runtime, clock, receiver, hook):
    fetches, working = [], runtime.vault

    def fetch_key():
        fetches.append(clock())
        raise ConnectionError("a private detail")

    runtime.vault = Vault(fetch_key)
    add_contacts(api, 50)
    end = clock() + timedelta(minutes=20)
    while (due := deliver(runtime)) < end:
        clock.now = due
    assert len(fetches) == len(set(fetches)) < 30
    assert (attempts_of(hook), hook.deliveries()[0]["error"]) == ([0] * 50, "internal")
    assert (backoff_of(hook)["reason"], backoff_of(hook)["detail"]) == (
        "internal",
        "Onefold could not send: ConnectionError",
    )
    assert [(each["kind"], each["subject_id"]) for each in api.items("/notices")] == [
        ("connection.cannot_send", hook.connection["id"])
    ]
    assert checks.run(runtime) == []

    runtime.vault = working
    deliver_all(runtime)
    assert (hook.statuses(), attempts_of(hook), len(receiver.requests)) == (["delivered"] * 50, [1] * 50, 50)
    assert len(api.items(f"/deliveries/{hook.deliveries()[0]['id']}/attempts")) == 1


def test_our_own_fault_does_not_kill_a_delivery_on_its_last_attempt(api, runtime, clock, receiver, hook):
    receiver.answers = [reply(500)] * 5
    api.contact(first_name="Ada")
    for _ in range(5):
        clock.now = deliver(runtime)
    working, runtime.vault = runtime.vault, Vault(lambda: "another key")
    clock.now = deliver(runtime)
    runtime.vault = working
    deliver_all(runtime)
    assert (hook.statuses(), attempts_of(hook)) == (["delivered"], [6])


def test_a_delivery_that_always_meets_a_fault_does_not_block_the_queue(api, runtime, clock, serial, monkeypatch):
    send = Webhook.send

    async def fail_for_the_first(self, messages, *rest):
        assert b'"N0"' not in messages[0].body
        return await send(self, messages, *rest)

    monkeypatch.setattr(Webhook, "send", fail_for_the_first)
    add_contacts(api, 5)
    for _ in range(4):
        clock.now = deliver(runtime)
    assert (serial.statuses(), attempts_of(serial)) == (["retrying"] + ["delivered"] * 4, [0, 1, 1, 1, 1])
