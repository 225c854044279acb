"""Leases, caps, rate limits and fairness, with workers running on real threads."""

import threading
from datetime import timedelta

import pytest

from onefold.deliveries import sweep
from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.push import connection_sender, worker
from onefold.deliveries.push.heartbeat import run_heartbeat
from onefold.deliveries.push.results import Result, next_status
from onefold.deliveries.queue import leases
from onefold.edges import Topic
from tests.support.races import at_once, in_background, wait_until
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_delivery_worker, run_routing


def claim_and_vanish(runtime):
    """What a worker leaves behind when it dies, or freezes, after a heartbeat."""
    (assignment,) = run_heartbeat(runtime, "vanished", [], leases.Room(free=1, held={}))
    return assignment


def answer_late(runtime, assignment, outcome):
    assignment.progress.results = [
        Result(claim, outcome, 1, runtime.clock(), 0, *next_status(runtime, claim, outcome, jitter=1))
        for claim in assignment.claims
    ]
    return run_heartbeat(runtime, "vanished", [assignment.progress], leases.Room(free=0, held={}))


def test_a_crashed_workers_deliveries_come_back_when_its_lease_expires(api, runtime, clock, receiver, hook):
    api.contact(first_name="Ada")
    run_routing(runtime)
    assignment = claim_and_vanish(runtime)
    (claim,) = assignment.claims
    with runtime.transaction() as tx:
        token = tx.value(
            "SELECT token FROM onefold.leases WHERE connection_id = %(id)s", id=assignment.connection["id"]
        )
    assert (claim.attempt, token) == (1, "vanished")

    assert run_delivery_worker(runtime) == clock() + leases.LEASE
    assert receiver.requests == []
    clock.now += leases.LEASE
    run_delivery_worker(runtime)
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()] == [("delivered", 1)]


@pytest.mark.parametrize("retried", [False, True], ids=["after another's attempt", "after a retry reset the count"])
def test_an_answer_under_a_lost_lease_changes_nothing(api, runtime, clock, receiver, hook, retried):
    receiver.answer = reply(500)
    api.contact(first_name="Ada")
    run_routing(runtime)
    assignment = claim_and_vanish(runtime)
    clock.now += leases.LEASE
    run_delivery_worker(runtime)
    path = f"/deliveries/{assignment.claims[0].id}"
    if retried:
        api.post(f"{path}/retry")
    before = api.get(path), api.items(f"{path}/attempts")

    assert answer_late(runtime, assignment, Outcome(status=200)) == []
    assert (api.get(path), api.items(f"{path}/attempts")) == before


def test_a_worker_that_lost_a_lease_and_wins_it_again_does_not_send_what_it_held(
    api, runtime, clock, receiver, monkeypatch
):
    tokens, assignments, frozen, thawed = [], [], threading.Event(), threading.Event()

    def freeze_the_first_worker(runtime, token, *rest):
        tokens.append(token)
        if token == tokens[0] and receiver.requests and not frozen.is_set():
            assignments[-1].read_at -= leases.LEASE.total_seconds()  # As long passes for it as for the clock.
            frozen.set()
            thawed.wait()
        new = run_heartbeat(runtime, token, *rest)
        assignments.extend(new)
        return new

    monkeypatch.setattr(worker, "run_heartbeat", freeze_the_first_worker)
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    receiver.answers = [lambda handler: (thawed.wait(), reply(200)(handler))]
    add_contacts(api, 3)
    sending = in_background(deliver, runtime)
    frozen.wait()
    clock.now += leases.LEASE
    run_delivery_worker(runtime)
    api.contact(first_name="New")
    run_routing(runtime)
    thawed.set()
    sending.result()

    assert [event["data"]["first_name"] for event in receiver.events] == ["N0", "N0", "N1", "N2", "New"]
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()] == [("delivered", 1)] * 4


def test_the_answer_to_a_request_from_before_a_retry_does_not_decide_the_new_round(api, runtime, clock, receiver, hook):
    receiver.answers = [reply(500), reply(410), reply(200)]
    api.contact(first_name="Ada")
    clock.now = deliver(runtime)
    receiver.hold()
    sending = in_background(run_delivery_worker, runtime)
    api.post(f"/deliveries/{receiver.wait_for(2)[1].id}/retry")
    receiver.release()
    sending.result()

    (delivery,) = hook.deliveries()
    assert (delivery["status"], delivery["attempts"], hook.subscription["consecutive_dead"]) == ("delivered", 1, 0)
    kept = api.items(f"/deliveries/{delivery['id']}/attempts")
    assert [(each["number"], each["status"]) for each in kept] == [(1, 500), (2, 410), (1, 200)]


def test_several_workers_keep_one_cap_and_send_each_delivery_once(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=3)
    add_contacts(api, 120)
    run_routing(runtime)
    receiver.hold()
    workers = [in_background(run_delivery_worker, runtime) for _ in range(4)]
    receiver.wait_for(3)
    wait_until(lambda: sum(sending.done() for sending in workers) == 3)
    assert [each["attempts"] for each in hook.deliveries()] == [0] * 120
    receiver.release()
    for sending in workers:
        sending.result()
    assert receiver.most_open == 3
    assert sorted(request.id for request in receiver.requests) == [each["id"] for each in hook.deliveries()]


def test_routers_and_workers_racing_with_writers_lose_and_repeat_nothing(api, runtime, receiver):
    hooks = [Subscriber(api, receiver.url) for _ in range(3)]
    finished = threading.Event()

    def keep_delivering():
        while not finished.wait(0.002):
            deliver(runtime)

    workers = [in_background(keep_delivering) for _ in range(3)]
    try:
        for _ in range(25):
            add_contacts(api, 3)
        wait_until(lambda: all(hook.statuses() == ["delivered"] * 75 for hook in hooks))
    finally:
        finished.set()
    for sending in workers:
        sending.result()
    assert len({request.id for request in receiver.requests}) == len(receiver.requests) == 225


def test_a_stalled_receiver_with_1000_waiting_does_not_hold_up_a_healthy_one(api, runtime, receiver):
    with Receiver() as stalled:
        stalled.hold()
        slow = Subscriber(api, stalled.url)
        add_contacts(api, 1000)
        run_routing(runtime)
        sending = in_background(run_delivery_worker, runtime)
        stalled.wait_for(16)

        healthy = Subscriber(api, receiver.url)
        for count in 1, 2, 3:
            api.contact(first_name="Ada")
            run_routing(runtime)
            wait_until(lambda count=count: healthy.statuses() == ["delivered"] * count)
        assert len(stalled.requests) == 16

        slow.set_status("paused")
        stalled.release()
        sending.result()


def test_a_slow_request_does_not_hold_up_the_next_one_to_the_same_connection(api, runtime, receiver, hook):
    receiver.hold()
    api.contact(first_name="Ada")
    sending = in_background(deliver, runtime)
    receiver.wait_for(1)
    api.contact(first_name="Bo")
    run_routing(runtime)
    receiver.wait_for(2)
    receiver.release()
    sending.result()
    assert hook.statuses() == ["delivered"] * 2


def test_retries_and_first_attempts_take_turns(api, runtime, clock, receiver):
    Subscriber(api, receiver.url, max_in_flight=1)
    receiver.answers = [reply(500)] * 40
    old = {contact["id"] for contact in add_contacts(api, 40)}
    deliver(runtime)
    clock.advance(minutes=2)
    add_contacts(api, 10)
    deliver(runtime)
    is_retry = [event["data"]["id"] in old for event in receiver.events[40:]]
    assert (len(is_retry), is_retry[0]) == (50, False)
    assert is_retry[:30].count(False) == 10
    assert any(is_retry[:4])


def test_slow_retries_leave_half_of_the_cap_to_first_attempts(api, runtime, clock, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=4)
    receiver.answer = reply(500)
    old = {contact["id"] for contact in add_contacts(api, 12)}
    deliver(runtime)
    clock.advance(minutes=2)
    add_contacts(api, 8)
    receiver.hold()
    sending = in_background(deliver, runtime)
    opened = receiver.wait_for(16)[12:]
    receiver.release()
    sending.result()
    assert sum(request.event["data"]["id"] in old for request in opened) == 2
    assert [each["attempts"] for each in hook.deliveries()] == [2] * 12 + [1] * 8


def test_a_rate_limit_holds_across_workers_and_spends_no_attempt(api, runtime, clock, receiver):
    hook = Subscriber(api, receiver.url, rate_limit=0.1)
    add_contacts(api, 3)
    run_routing(runtime)
    for sent in 1, 2:
        at_once(*[lambda: run_delivery_worker(runtime)] * 3)
        due = run_delivery_worker(runtime)
        assert len(receiver.requests) == sent
        assert timedelta(seconds=1) < due - clock() <= timedelta(seconds=10)
        clock.now = due
    run_delivery_worker(runtime)
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()] == [("delivered", 1)] * 3


def test_a_high_rate_limit_is_kept_within_one_turn(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, rate_limit=500)
    add_contacts(api, 60)
    assert deliver(runtime) is None
    assert (hook.statuses(), len(receiver.requests)) == (["delivered"] * 60, 60)


def test_nothing_is_sent_on_a_stale_consent(api, runtime, receiver, hook, monkeypatch):
    sent_before = []

    def slow_heartbeat(*arguments):
        assignments = run_heartbeat(*arguments)
        sent_before.append(len(receiver.requests))
        for assignment in assignments if len(sent_before) <= 3 else ():
            assignment.read_at -= connection_sender.CONSENT_SECONDS
        return assignments

    monkeypatch.setattr(worker, "run_heartbeat", slow_heartbeat)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert (sent_before[:4], hook.statuses()) == ([0] * 4, ["delivered"])


def test_more_connections_than_a_worker_may_lease_are_all_served(api, runtime, receiver, monkeypatch):
    monkeypatch.setattr(worker, "MAX_LEASES", 2)
    hooks = [Subscriber(api, receiver.url) for _ in range(5)]
    api.contact(first_name="Ada")
    run_routing(runtime)
    runtime.nudges.sent.clear()
    receiver.hold()
    sending = in_background(run_delivery_worker, runtime)
    wait_until(lambda: Topic.DELIVER in runtime.nudges.sent)
    receiver.release()
    assert sending.result() is None
    assert [hook.statuses() for hook in hooks] == [["delivered"]] * 5


def test_a_worker_out_of_time_records_what_it_sent_and_hands_back_the_rest(
    api, runtime, clock, receiver, next_heartbeat
):
    class Countdown:
        seconds = 60

        def remaining(self):
            return self.seconds

    hook = Subscriber(api, receiver.url, max_in_flight=2)
    add_contacts(api, 6)
    run_routing(runtime)
    receiver.hold()
    deadline = Countdown()
    sending = in_background(worker.work, runtime, deadline)
    receiver.wait_for(2)
    deadline.seconds = 16
    next_heartbeat()
    receiver.release()

    assert sending.result() == clock()
    assert hook.statuses() == ["delivered"] * 2 + ["pending"] * 4
    run_delivery_worker(runtime)
    assert (hook.statuses(), len(receiver.requests)) == (["delivered"] * 6, 6)


def test_the_sweep_nudges_for_lost_nudges_due_retries_and_expired_leases(api, runtime, clock, receiver, hook):
    def swept():
        runtime.nudges.sent.clear()
        sweep.sweep(runtime)
        return runtime.nudges.sent

    deliver(runtime)
    assert swept() == []
    api.contact(first_name="Ada")
    clock.advance(seconds=7)
    assert (swept(), sweep.waiting(runtime)) == ([Topic.ROUTE], {"route": 7, "deliver": 0})
    run_routing(runtime)
    clock.advance(seconds=9)
    assert (swept(), sweep.waiting(runtime)) == ([Topic.DELIVER], {"route": 0, "deliver": 9})

    claim_and_vanish(runtime)
    assert swept() == []
    clock.now += leases.LEASE
    assert swept() == [Topic.DELIVER]

    receiver.answer = reply(500)
    due = run_delivery_worker(runtime)
    assert swept() == []
    clock.now = due
    assert swept() == [Topic.DELIVER]


@pytest.mark.parametrize("retried", [False, True], ids=["first attempts", "retries"])
def test_what_a_worker_holds_stays_within_its_cap_on_bytes(api, runtime, clock, receiver, monkeypatch, retried):
    cap, held = 400_000, []

    def measure(*arguments):
        assignments = run_heartbeat(*arguments)
        claims = [claim for assignment in assignments for claim in (*assignment.progress.held, *assignment.claims)]
        held.append(sum({claim.id: len(claim.body) for claim in claims}.values()))
        return assignments

    hooks = [Subscriber(api, receiver.url) for _ in range(4)]
    add_contacts(api, 20, custom={"text": "x" * 20_000})
    if retried:
        receiver.answers = [reply(500)] * 80
        deliver(runtime)
        clock.advance(minutes=2)
    monkeypatch.setattr("onefold.deliveries.push.heartbeat.MAX_CLAIMED_BYTES", cap)
    monkeypatch.setattr(worker, "run_heartbeat", measure)
    assert deliver(runtime) is None
    assert cap / 4 < max(held) <= cap + 4 * 21_000  # The delivery that reaches a connection's share may cross it.
    assert [hook.statuses() for hook in hooks] == [["delivered"] * 20] * 4
    assert len(receiver.requests) == 80 * (1 + retried)


def test_an_event_that_is_larger_than_a_connections_share_is_still_sent(api, runtime, receiver, hook, monkeypatch):
    monkeypatch.setattr("onefold.deliveries.push.heartbeat.MAX_CLAIMED_BYTES", 100)
    add_contacts(api, 3)
    assert (deliver(runtime), hook.statuses(), receiver.most_open) == (None, ["delivered"] * 3, 1)
