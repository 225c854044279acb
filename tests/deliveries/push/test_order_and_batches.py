"""Connections that are `ordered`, that take batches, or both."""

import json
import random
from collections import defaultdict

import pytest

from onefold import checks
from onefold.deliveries.push import worker
from onefold.deliveries.queue import claims, turns
from tests.support.own_events import publish, publish_each, subscribe_to_invoices
from tests.support.races import in_background
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, deliver, run_delivery_worker, run_routing


def entries_of(request):
    return request.event["data"] if request.event["type"] == "onefold.batch" else [request.event]


def totals(receiver):
    """Of each request, the totals that it held."""
    return [[each["data"]["total"] for each in entries_of(request)] for request in receiver.requests]


def answer_by(receiver, status_for):
    """Answers each request with the status for its entries."""
    take = receiver._take
    receiver._take = lambda request: take(request) and reply(status_for(entries_of(request)), b"an echo")


def refuse(receiver, total, status=500):
    answer_by(receiver, lambda entries: status if any(each["data"]["total"] == total for each in entries) else 200)


def deliver_to_the_end(runtime, clock):
    while due := deliver(runtime):
        assert checks.run(runtime) == []
        clock.now = max(clock.now, due)


def test_a_batch_is_one_signed_request_in_which_each_delivery_has_its_own_id(api, runtime, receiver):
    hook = subscribe_to_invoices(api, receiver.url, batch_size=100)
    publish_each(api, [f"inv-{n}" for n in range(100)])
    deliver(runtime)
    publish(api)
    deliver(runtime)
    api.post(f"{hook.connection_path}/test")

    full, single, test = (request.verify(hook.connection["secret"]) for request in receiver.requests)
    assert list(full) == ["type", "timestamp", "data"]
    assert {each["type"] for each in (full, single, test)} == {"onefold.batch"}
    assert list(full["data"][0]) == ["id", "type", "timestamp", "subject", "data"]
    deliveries = hook.deliveries()
    assert [each["id"] for each in full["data"] + single["data"]] == [each["id"] for each in deliveries]
    assert {(each["status"], each["attempts"]) for each in deliveries} == {("delivered", 1)}


def test_a_batch_holds_a_megabyte_at_most(api, runtime, receiver):
    subscribe_to_invoices(api, receiver.url, batch_size=100, max_in_flight=1)
    for total in range(12):
        publish(api, total=total, note="å" * 50_000)
    deliver(runtime)
    assert [len(each) for each in totals(receiver)] == [9, 3]
    assert len(receiver.requests[0].body) <= 1_000_000


@pytest.mark.parametrize("status", [400, 410, 500, 503])
def test_one_bad_delivery_in_a_batch_of_100_ends_dead_alone(api, runtime, clock, receiver, status):
    hook = subscribe_to_invoices(api, receiver.url, batch_size=100)
    refuse(receiver, 37, status)
    publish_each(api, [f"inv-{n}" for n in range(100)])

    deliver_to_the_end(runtime, clock)

    assert len(totals(receiver)[0]) == 100
    assert hook.statuses() == ["delivered"] * 37 + ["dead"] + ["delivered"] * 62
    attempts = api.items(f"/deliveries/{hook.deliveries()[37]['id']}/attempts")
    assert (attempts[0]["status"], attempts[0]["response"], attempts[-1]["response"]) == (status, "", "an echo")


def test_a_throttled_batch_comes_back_whole(api, runtime, clock, receiver):
    subscribe_to_invoices(api, receiver.url, batch_size=10)
    receiver.answers = [reply(429)]
    publish_each(api, "abcdefghij")
    deliver_to_the_end(runtime, clock)
    assert [sorted(each) for each in totals(receiver)] == [list(range(10))] * 2


def test_only_a_webhook_takes_batches(api, puller):
    assert api.patch(puller.connection_path, {"batch_size": 2}, expect=422)["errors"][0]["field"] == "batch_size"


def test_a_failure_holds_back_its_subject_alone_until_it_has_ended(api, runtime, clock, receiver):
    hook = subscribe_to_invoices(api, receiver.url, ordered=True)
    refuse(receiver, 0)
    publish_each(api, "aabb")

    deliver(runtime)
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()] == [
        ("retrying", 1),
        ("pending", 0),
        ("delivered", 1),
        ("delivered", 1),
    ]
    api.post(f"/deliveries/{hook.deliveries()[0]['id']}/retry")
    deliver_to_the_end(runtime, clock)

    assert totals(receiver)[-7:] == [[0]] * 6 + [[1]]
    assert hook.statuses() == ["dead", "delivered", "delivered", "delivered"]


def test_a_long_blocked_backlog_does_not_hold_up_other_subjects(api, runtime, receiver, monkeypatch):
    heartbeats, run_heartbeat = [], worker.run_heartbeat
    monkeypatch.setattr(worker, "run_heartbeat", lambda *arguments: heartbeats.append(1) or run_heartbeat(*arguments))
    monkeypatch.setattr(claims, "BLOCKED_AT_ONCE", 400)
    subscribe_to_invoices(api, receiver.url, ordered=True)
    refuse(receiver, 0)
    publish_each(api, "a" * 999 + "b")
    deliver(runtime)
    assert (totals(receiver), checks.run(runtime)) == ([[0], [999]], [])
    assert len(heartbeats) < 12


def test_a_crash_repeats_only_the_last_delivery_of_a_subject(api, runtime, clock, receiver, monkeypatch):
    subscribe_to_invoices(api, receiver.url, ordered=True)
    publish_each(api, "aaa")
    run_heartbeat = worker.run_heartbeat

    def crash_before_recording_the_second(*arguments):
        if len(receiver.requests) == 2:
            raise MemoryError
        return run_heartbeat(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(worker, "run_heartbeat", crash_before_recording_the_second)
        with pytest.raises(MemoryError):
            deliver(runtime)
    deliver_to_the_end(runtime, clock)
    assert totals(receiver) == [[0], [1], [1], [2]]


@pytest.mark.parametrize("ending", ["resumed", "removed"])
def test_order_holds_across_a_connections_subscriptions(api, runtime, receiver, ending):
    hook = Subscriber(api, receiver.url, ordered=True)
    hook.subscribe("contact.updated")
    api.patch(f"/contacts/{api.contact(first_name='Ada')['id']}", {"first_name": "Åse"})
    run_routing(runtime)
    hook.set_status("paused")
    assert (deliver(runtime), receiver.requests, checks.run(runtime)) == (None, [], [])

    hook.set_status("active") if ending == "resumed" else api.delete(hook.path)
    deliver(runtime)

    assert [event["data"]["version"] for event in receiver.events] == ([1, 2] if ending == "resumed" else [2])


def test_ordering_applies_to_the_backlog_and_to_what_a_worker_holds(api, runtime, clock, receiver, next_heartbeat):
    hook = subscribe_to_invoices(api, receiver.url, max_in_flight=1)
    refuse(receiver, 0)
    publish_each(api, "aaab")
    run_routing(runtime)
    receiver.hold()
    sending = in_background(run_delivery_worker, runtime)
    receiver.wait_for(1)

    api.patch(hook.connection_path, {"ordered": True})
    next_heartbeat()
    receiver.release()
    sending.result()

    assert totals(receiver) == [[0], [3]]
    api.patch(hook.connection_path, {"ordered": False})
    deliver_to_the_end(runtime, clock)
    assert totals(receiver)[-3:] == [[0], [1], [2]]


def test_retries_from_before_a_connection_was_ordered_take_their_turns(api, runtime, clock, receiver, monkeypatch):
    hook = subscribe_to_invoices(api, receiver.url)
    receiver.answers = [reply(500)] * 8
    publish_each(api, "a" * 8)
    deliver(runtime)
    with monkeypatch.context() as patch:
        patch.setattr(turns, "MAX_BACKLOG", 7)
        assert api.patch(hook.connection_path, {"ordered": True}, expect=409)["code"] == "backlog_too_large"
    api.patch(hook.connection_path, {"ordered": True})
    deliver_to_the_end(runtime, clock)
    assert totals(receiver)[8:] == [[n] for n in range(8)]


@pytest.mark.parametrize(("seed", "batch_size"), [(1, 1), (2, 1), (3, 5), (4, 50)])
def test_each_subjects_order_holds_through_random_failures(api, runtime, clock, receiver, seed, batch_size):
    chance = random.Random(seed)
    hook = subscribe_to_invoices(api, receiver.url, ordered=True, batch_size=batch_size)
    answer_by(receiver, lambda _: chance.choice([200] * 6 + [500, 429]))
    publish_each(api, [chance.choice("abcdefghijkl") for _ in range(80)])

    deliver_to_the_end(runtime, clock)

    arrived = defaultdict(list)
    for request in receiver.requests:
        assert len({each["subject"] for each in entries_of(request)}) == len(entries_of(request))
        for each in entries_of(request):
            arrived[each["subject"]].append(each["data"]["total"])
    assert all(each == sorted(each) for each in arrived.values()), json.dumps(arrived)
    assert {total for each in arrived.values() for total in each} == set(range(80))
    assert set(hook.statuses()) <= {"delivered", "dead"}
