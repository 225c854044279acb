"""One workspace's backlog, locks and slow receivers hold up no other workspace's deliveries."""

import random
import threading
from decimal import Decimal
from types import SimpleNamespace

import pytest

from onefold.deliveries import pull
from onefold.deliveries.push import handover, shares, worker
from onefold.deliveries.routing import router
from onefold.integrations import flow
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json
from tests.support.races import in_background, wait_until
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, add_contacts, run_delivery_worker, run_routing


@pytest.mark.parametrize("held", ["an acknowledgement", "a change of consent"])
def test_a_transaction_left_open_holds_up_only_its_own_workspace(api, stranger, runtime, transaction, puller, held):
    bystander = Subscriber(stranger)
    api.contact(first_name="Ada")
    with transaction() as tx:
        if held == "an acknowledgement":
            pull.acknowledge(tx, SimpleNamespace(connection_id=None), puller.connection["id"], 0)
        else:
            flow.hold_routing(tx)
        routing = in_background(run_routing, runtime)
        for count in 1, 2:
            stranger.contact(first_name="Bo")
            wait_until(lambda count=count: len(bystander.deliveries()) == count)
        assert puller.deliveries() == []
    routing.result()
    assert (puller.statuses(), api.items("/attention")) == (["pending"], [])


def test_a_change_waits_for_one_batch_of_another_workspaces_backlog(api, stranger, runtime, monkeypatch, puller):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", 25)
    bystander, batches, route_events = Subscriber(stranger), [], router.route_events

    def write_during_the_first_batch(tx, events):
        if not batches:
            stranger.contact(first_name="Bo")
        batches.append(len(events))
        return route_events(tx, events)

    monkeypatch.setattr(router, "route_events", write_during_the_first_batch)
    add_contacts(api, 75)
    run_routing(runtime)
    assert (batches, bystander.statuses()) == ([25, 1, 25, 25], ["pending"])


def test_two_routers_work_on_two_workspaces_at_once_and_keep_each_ones_order(api, stranger, runtime, monkeypatch):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", 25)
    pullers, inside, route_events = [Subscriber(api), Subscriber(stranger)], set(), router.route_events

    def wait_for_the_other(tx, events):
        inside.add(events[0]["workspace_id"])
        wait_until(lambda: len(inside) == 2)
        return route_events(tx, events)

    monkeypatch.setattr(router, "route_events", wait_for_the_other)
    ids = [[contact["id"] for contact in add_contacts(each, 60)] for each in (api, stranger)]
    for routing in [in_background(run_routing, runtime) for _ in range(2)]:
        routing.result()
    assert [[event["data"]["id"] for event in each.pull()["data"]] for each in pullers] == ids


def test_workspaces_with_few_events_share_a_batch(api, stranger, runtime, monkeypatch, puller):
    bystander, batches, route_events = Subscriber(stranger), [], router.route_events
    monkeypatch.setattr(router, "route_events", lambda tx, events: batches.append(1) or route_events(tx, events))
    add_contacts(api, 3), add_contacts(stranger, 2)
    run_routing(runtime)
    assert (len(batches), len(puller.deliveries()), len(bystander.deliveries())) == (1, 3, 2)


@pytest.fixture
def hanging(api, runtime, monkeypatch):
    """A running worker with room for ten leases, and twelve connections with a backlog to a receiver that hangs."""
    monkeypatch.setattr(worker, "MAX_LEASES", 10)
    with Receiver() as stalled:
        stalled.hold()
        hooks = [Subscriber(api, stalled.url, max_in_flight=1) for _ in range(12)]
        add_contacts(api, 2)
        run_routing(runtime)
        sending = in_background(run_delivery_worker, runtime)
        stalled.wait_for(8)
        yield stalled
        stalled.release()
        sending.result()
    assert [hook.statuses() for hook in hooks] == [["delivered"] * 2] * 12


def test_more_hanging_connections_than_leases_leave_room_for_another_workspace(stranger, runtime, receiver, hanging):
    bystander = Subscriber(stranger, receiver.url)
    stranger.contact(first_name="Bo")
    run_routing(runtime)
    wait_until(lambda: bystander.statuses() == ["delivered"])
    assert len(hanging.requests) == 8


def test_a_rate_limited_backlog_gives_its_lease_to_one_that_waits(api, runtime, clock, receiver, monkeypatch):
    monkeypatch.setattr(worker, "MAX_LEASES", 1)
    monkeypatch.setattr(shares, "TURN_SECONDS", 0)
    with Receiver() as limited:
        slow = Subscriber(api, limited.url, rate_limit=5)
        add_contacts(api, 100)
        run_routing(runtime)
        sending = in_background(run_delivery_worker, runtime)
        limited.wait_for(1)
        waiting = Subscriber(api, receiver.url, event_type="organization.created")
        api.organization(name="Acme")
        run_routing(runtime)
        clock.advance(seconds=2)
        wait_until(lambda: waiting.statuses() == ["delivered"])
        assert len(limited.requests) < 100
        slow.set_status("paused")
        sending.result()


@pytest.fixture
def backlogs(api, runtime, receiver, monkeypatch):
    """Two connections whose backlogs outlast their first claims, and workers that always find themselves overloaded."""
    monkeypatch.setattr(handover, "FULL_LOAD", 0)
    monkeypatch.setattr(handover, "MEASURING_SECONDS", 0)
    hooks = [Subscriber(api, receiver.url, max_in_flight=1) for _ in range(2)]
    add_contacts(api, 100)
    run_routing(runtime)
    yield
    assert [hook.statuses() for hook in hooks] == [["delivered"] * 100] * 2
    assert len({request.id for request in receiver.requests}) == len(receiver.requests) == 200


def test_an_overloaded_worker_hands_half_of_its_backlogs_to_another(runtime, receiver, sql, monkeypatch, backlogs):
    def holders():
        return {row["token"] for row in sql("SELECT token FROM onefold.leases WHERE token IS NOT NULL")}

    def answer_one_at_a_time(handler):
        permits.acquire(timeout=30)
        reply()(handler)

    def count_leases_after_an_answer():
        permits.release()
        return len(sql("SELECT token FROM onefold.leases WHERE token IS NOT NULL"))

    monkeypatch.setattr(handover, "OFFER_SECONDS", 60)
    permits, receiver.answer = threading.Semaphore(0), answer_one_at_a_time
    first = in_background(run_delivery_worker, runtime)
    receiver.wait_for(2)
    wait_until(lambda: count_leases_after_an_answer() == 1)
    second = in_background(run_delivery_worker, runtime)
    wait_until(lambda: len(holders()) == 2)
    permits.release(200)
    first.result(), second.result()


def test_an_overloaded_worker_takes_back_what_no_other_comes_for(runtime, monkeypatch, backlogs):
    monkeypatch.setattr(handover, "OFFER_SECONDS", 0.02)
    monkeypatch.setattr(handover, "SECONDS_BETWEEN_OFFERS", 0.05)
    assert run_delivery_worker(runtime) is None


def test_a_share_is_even_among_workspaces_and_then_among_their_connections():
    assert shares.divide(120, {"a1": "a", "a2": "a", "a3": "a", "b1": "b"}) == {"a1": 20, "a2": 20, "a3": 20, "b1": 60}


def test_a_list_of_values_means_the_same_as_testing_each():
    dice = random.Random(1)
    values = from_json('["1", "a", "", 0, 1, 2, 1.0, 2.50, 2.5, true, false]')
    assert isinstance(values[6], Decimal)
    for _ in range(2000):
        wanted = dice.sample(values, dice.randint(1, 3))
        event = {"data": {"x": dice.choice([*values, None, [1], {"a": 1}])}}
        each = read_filter({"any": [{"field": "x", "op": "eq", "value": value} for value in wanted]})
        assert read_filter({"field": "x", "op": "in", "value": wanted})(event).truth is each(event).truth
