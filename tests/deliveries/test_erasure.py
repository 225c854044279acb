"""An erasure against a worker that has already read the person's events."""

import threading
from ipaddress import ip_address

import pytest

from onefold.deliveries.destinations import pinned_clients
from onefold.deliveries.push import worker
from tests.support.races import in_background
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, deliver

NAME = "Zebulon"


def erase(api, contact):
    api.post(f"/contacts/{contact['id']}/erase")


def assert_came_blank(request, subscriber):
    assert request.verify(subscriber.connection["secret"])["data"]["erased"]
    assert NAME.encode() not in request.body


def test_a_delivery_that_a_worker_holds_goes_out_blank(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=1, rate_limit=50)
    api.contact(first_name="Ada")
    contact = api.contact(first_name=NAME)
    receiver.hold()
    sending = in_background(deliver, runtime)
    receiver.wait_for(1)
    erase(api, contact)
    receiver.release()
    sending.result()
    assert_came_blank(receiver.requests[1], hook)
    assert hook.statuses() == ["delivered"] * 2


def test_a_worker_that_stalls_after_reading_sends_nothing_of_it(api, runtime, receiver, hook, monkeypatch):
    run_heartbeat, stalled, erased = worker.run_heartbeat, threading.Event(), threading.Event()

    def stall(*arguments):
        assignments = run_heartbeat(*arguments)
        stalled.set()
        erased.wait(60)
        return assignments

    monkeypatch.setattr(worker, "run_heartbeat", stall)
    contact = api.contact(first_name=NAME)
    sending = in_background(deliver, runtime)
    stalled.wait(60)
    erase(api, contact)
    erased.set()
    sending.result()
    (request,) = receiver.requests
    assert_came_blank(request, hook)


@pytest.mark.parametrize("is_paused_too", [False, True])
def test_a_request_that_waited_for_dns_during_a_stalled_heartbeat_goes_out_blank(
    api, runtime, receiver, monkeypatch, is_paused_too
):
    pinned_clients._lookup.cache_clear()
    run_heartbeat = worker.run_heartbeat
    looking, stalled, erased, may_continue = (threading.Event() for _ in range(4))

    def look_up(host):
        looking.set()
        erased.wait(60)
        return [ip_address("127.0.0.1")]

    def stall(*arguments):
        if looking.is_set():
            stalled.set()
            may_continue.wait(60)
        return run_heartbeat(*arguments)

    monkeypatch.setattr(pinned_clients, "look_up", look_up)
    monkeypatch.setattr(worker, "run_heartbeat", stall)
    hook = Subscriber(api, f"http://slow-to-resolve.test:{receiver.port}/")
    contact = api.contact(first_name=NAME)
    sending = in_background(deliver, runtime)
    stalled.wait(60)
    erase(api, contact)
    if is_paused_too:
        hook.set_status("paused")
    erased.set()
    threading.Timer(0.3, may_continue.set).start()  # Time enough to send the old body, if nothing prevented it.
    sending.result()
    if is_paused_too:
        assert receiver.requests == []
        hook.set_status("active")
        runtime.clock.advance(minutes=1)
        deliver(runtime)
    assert [each["attempts"] for each in hook.deliveries()] == [1]
    (request,) = receiver.requests
    assert_came_blank(request, hook)


def test_an_answer_that_comes_after_the_erasure_is_not_kept(api, runtime, receiver, hook):
    receiver.answer = reply(200, f"Stored {NAME}".encode())
    contact = api.contact(first_name=NAME)
    receiver.hold()
    sending = in_background(deliver, runtime)
    (request,) = receiver.wait_for(1)
    erase(api, contact)
    receiver.release()
    sending.result()
    assert [(each["status"], each["response"]) for each in api.items(f"/deliveries/{request.id}/attempts")] == [
        (200, "")
    ]


def test_an_answer_that_the_worker_had_yet_to_record_is_not_kept(api, runtime, receiver, hook, monkeypatch):
    run_heartbeat, answered, erased = worker.run_heartbeat, threading.Event(), threading.Event()

    def stall(runtime, token, progress, room):
        if any(each.results for each in progress):
            answered.set()
            erased.wait(60)
        return run_heartbeat(runtime, token, progress, room)

    monkeypatch.setattr(worker, "run_heartbeat", stall)
    receiver.answer = reply(200, f"Stored {NAME}".encode())
    contact = api.contact(first_name=NAME)
    sending = in_background(deliver, runtime)
    answered.wait(60)
    erase(api, contact)
    erased.set()
    sending.result()
    assert [each["response"] for each in api.items(f"/deliveries/{receiver.requests[0].id}/attempts")] == [""]


def test_an_erasure_waits_with_no_transaction_open_and_only_if_a_delivery_waits(
    api, runtime, sql, receiver, hook, monkeypatch
):
    open_while_waiting = []
    busy = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
    monkeypatch.setattr("onefold.deliveries.queue.rereads.sleep", lambda _: open_while_waiting.append(sql(busy)))
    delivered = api.contact(first_name="Ada")
    deliver(runtime)
    receiver.answer = reply(500)
    waiting = api.contact(first_name=NAME)
    deliver(runtime)
    erase(api, delivered)
    assert open_while_waiting == []
    erase(api, waiting)
    assert open_while_waiting == [[]]
