"""One delivery's way through its states."""

from datetime import datetime, timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks import WebhookVerificationError

from onefold.deliveries.push import worker
from onefold.runtime import Deadline
from onefold.settings import Settings
from onefold.vault import Vault
from tests.support.answers import HOSTILE_ANSWERS
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_delivery_worker, run_routing


def attempts_of(api, delivery):
    return api.items(f"/deliveries/{delivery['id']}/attempts")


def wait_of(delivery, clock):
    return (datetime.fromisoformat(delivery["next_attempt_at"]) - clock()).total_seconds()


def test_a_change_arrives_signed_and_its_acknowledgement_is_saved(api, runtime, receiver, hook):
    receiver.answer = reply(202, b"queued")
    contact = api.contact(first_name="Åse", custom={"big": 2**70})

    assert deliver(runtime) is None

    (request,), (delivery,) = receiver.requests, hook.deliveries()
    event = request.verify(hook.connection["secret"])
    assert (list(event), event["type"], event["data"]) == (["type", "timestamp", "data"], "contact.created", contact)
    assert (delivery["id"], delivery["status"], delivery["attempts"]) == (request.id, "delivered", 1)
    assert api.get(f"/deliveries/{request.id}")["event"] == event
    (attempt,) = attempts_of(api, delivery)
    assert (attempt["number"], attempt["status"], attempt["error"], attempt["response"]) == (1, 202, None, "queued")


def test_repeated_routing_and_dispatch_make_one_delivery_and_one_attempt(api, runtime, sql, receiver, hook):
    api.contact(first_name="Ada")
    for _ in range(3):
        deliver(runtime)
        sql("INSERT INTO onefold.outbox SELECT seq FROM onefold.events")
        sql("UPDATE onefold.lines SET due_at = '2000-01-01'")
        sql("UPDATE onefold.leases SET sent_through = '{}'")
    assert (hook.statuses(), len(receiver.requests)) == (["delivered"], 1)


def test_six_attempts_follow_the_schedule_with_the_same_id_and_bytes(api, runtime, clock, receiver, hook):
    receiver.answer = reply(503, b"down")
    api.contact(first_name="Ada")

    for number, wait in enumerate([60, 300, 1800, 7200, 21600], start=1):
        due = deliver(runtime)
        (delivery,) = hook.deliveries()
        assert (delivery["status"], delivery["attempts"], delivery["error"]) == ("retrying", number, "http_status")
        assert wait <= wait_of(delivery, clock) <= wait * 1.1
        assert due == datetime.fromisoformat(delivery["next_attempt_at"])
        clock.now = due - timedelta(milliseconds=1)
        deliver(runtime)
        assert len(receiver.requests) == number
        clock.now = due

    assert deliver(runtime) is None
    (delivery,) = hook.deliveries()
    assert (delivery["status"], delivery["attempts"], delivery["next_attempt_at"]) == ("dead", 6, None)
    assert [(each["number"], each["response"]) for each in attempts_of(api, delivery)] == [
        (n, "down") for n in range(1, 7)
    ]
    assert [request.headers["onefold-attempt"] for request in receiver.requests] == list("123456")
    assert len({(request.id, request.body) for request in receiver.requests}) == 1
    assert all(request.verify(hook.connection["secret"]) for request in receiver.requests)
    assert hook.subscription["consecutive_dead"] == 1


def test_the_schedule_is_a_setting(api, runtime, receiver, hook):
    runtime.settings = Settings(egress_allow="127.0.0.0/8", retry_waits="0,0")
    receiver.answer = reply(500)
    api.contact(first_name="Ada")
    while due := deliver(runtime):
        runtime.clock.now = due
    assert (hook.statuses(), len(receiver.requests)) == (["dead"], 3)


@pytest.mark.parametrize(
    ("header", "shortest", "longest"),
    [
        ("600", 600, 600),
        ("date", 900, 900),
        ("5", 60, 66),
        ("-600", 60, 66),
        ("soon", 60, 66),
        ("9" * 400, 21600, 21600),
    ],
    ids=["seconds", "a date", "sooner than the schedule", "negative", "junk", "huge"],
)
def test_a_later_retry_after_wins(api, runtime, clock, receiver, hook, header, shortest, longest):
    header = format_datetime(clock() + timedelta(seconds=900), usegmt=True) if header == "date" else header
    receiver.answer = reply(429, retry_after=header)
    api.contact(first_name="Ada")
    deliver(runtime)
    (delivery,) = hook.deliveries()
    assert shortest <= wait_of(delivery, clock) <= longest


def test_a_retrying_delivery_is_delivered_when_the_receiver_recovers(api, runtime, clock, receiver, hook):
    receiver.answers = [reply(500)]
    api.contact(first_name="Ada")
    clock.now = deliver(runtime)
    deliver(runtime)
    (delivery,) = hook.deliveries()
    assert [delivery[name] for name in ("status", "attempts", "error", "next_attempt_at")] == [
        "delivered",
        2,
        None,
        None,
    ]


@pytest.mark.parametrize("earlier", [[], [reply(500)]], ids=["pending", "retrying"])
def test_410_is_permanent(api, runtime, clock, receiver, hook, earlier):
    receiver.answers = [*earlier, reply(410)]
    api.contact(first_name="Ada")
    while due := deliver(runtime):
        clock.now = due
    assert (hook.statuses(), len(receiver.requests)) == (["dead"], len(earlier) + 1)


def test_an_address_that_the_guard_now_refuses_is_permanent(api, runtime, receiver, hook):
    runtime.settings = Settings()
    api.contact(first_name="Ada")
    deliver(runtime)
    assert [(each["status"], each["error"]) for each in hook.deliveries()] == [("dead", "address_refused")]
    assert receiver.requests == []


def test_one_event_for_two_failing_receivers_is_retried_for_both(api, runtime, clock, receiver, hook):
    with Receiver() as other:
        second = Subscriber(api, other.url)
        receiver.answers, other.answers = [reply(500)], [reply(500)]
        api.contact(first_name="Ada")
        deliver(runtime)
        clock.advance(minutes=2)
        deliver(runtime)
    assert hook.statuses() == second.statuses() == ["delivered"]
    assert (len(receiver.requests), len(other.requests)) == (2, 2)
    assert receiver.requests[0].id != other.requests[0].id


def test_no_answer_that_starts_with_200_hurts_its_batch_or_is_sent_twice(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=len(HOSTILE_ANSWERS))
    receiver.answers = [answer for answer, _ in HOSTILE_ANSWERS.values()]
    add_contacts(api, len(HOSTILE_ANSWERS))
    assert deliver(runtime) is None
    assert {(each["status"], each["attempts"]) for each in hook.deliveries()} == {("delivered", 1)}
    assert len(receiver.requests) == len(HOSTILE_ANSWERS)


def test_a_secret_that_cannot_be_opened_fails_only_its_own_connection(api, runtime, receiver, hook):
    runtime.vault = Vault(lambda: "another key")
    healthy = Subscriber(api, receiver.url)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert [(each["status"], each["error"]) for each in hook.deliveries()] == [("retrying", "internal")]
    assert (healthy.statuses(), len(receiver.requests)) == (["delivered"], 1)


def test_each_secret_signs_for_24_hours_after_it_is_rotated_out(api, runtime, clock, receiver, hook):
    secrets = [hook.connection["secret"]]

    def rotate(**body):
        secrets.append(api.post(f"{hook.connection_path}/rotate-secret", body)["secret"])

    def verifying():
        api.contact(first_name="Ada")
        deliver(runtime)
        return [verifies(secret) for secret in secrets]

    def verifies(secret):
        try:
            return bool(receiver.requests[-1].verify(secret))
        except WebhookVerificationError:
            return False

    rotate()
    clock.advance(hours=23, minutes=59)
    assert verifying() == [True, True]
    clock.advance(minutes=1)
    assert verifying() == [False, True]
    rotate()
    assert verifying() == [False, True, True]
    clock.advance(hours=1)
    rotate()
    assert verifying() == [False, True, True, True]
    clock.advance(hours=23)
    assert verifying() == [False, False, True, True]
    rotate(revoke_previous=True)
    assert verifying() == [False, False, False, False, True]


def test_a_new_url_gets_the_backlog(api, runtime, clock, receiver, hook):
    receiver.answer = reply(500)
    api.contact(first_name="Ada")
    deliver(runtime)
    api.contact(first_name="Bo")
    run_routing(runtime)
    with Receiver() as moved:
        api.patch(hook.connection_path, {"url": moved.url})
        clock.advance(minutes=2)
        deliver(runtime)
    assert (hook.statuses(), len(moved.requests)) == (["delivered"] * 2, 2)


def test_a_worker_near_its_deadline_starts_nothing_and_says_that_work_is_due(api, runtime, clock, receiver, hook):
    api.contact(first_name="Ada")
    run_routing(runtime)
    assert worker.work(runtime, Deadline(15)) == clock()
    assert receiver.requests == []
    run_delivery_worker(runtime)
    assert hook.statuses() == ["delivered"]


def test_a_backlog_is_sent_once_each_and_in_order_when_one_request_is_open_at_a_time(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    hook.subscribe("contact.deleted")
    expected = []
    for contact in add_contacts(api, 60):
        expected.append(("contact.created", contact["id"]))
    api.delete(f"/contacts/{expected[0][1]}")
    expected += [("contact.deleted", expected[0][1]), ("contact.created", api.contact(first_name="Last")["id"])]
    deliver(runtime)
    assert [(event["type"], event["data"]["id"]) for event in receiver.events] == expected
