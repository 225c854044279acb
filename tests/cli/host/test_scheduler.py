import threading
import time
from queue import Queue

import pytest

from onefold.deliveries.push.worker import WIND_DOWN_SECONDS
from onefold.edges import Topic
from onefold.publishing import outbox_watch
from onefold.runtime import Deadline
from onefold_cli.host import scheduler
from tests.support.races import in_background, wait_until, wait_until_blocked
from tests.support.subscribers import Subscriber, install
from tests.support.tables import adopt

PATIENCE = 30


class HeldFunction:
    """Each turn lasts until the test ends it."""

    def __init__(self):
        self.turns = Queue()
        self.deadlines = []

    def invoke(self, turn):
        self.deadlines.append(time.time() + turn[1])
        end = threading.Event()
        self.turns.put(end)
        end.wait(PATIENCE * 2)

    def close(self, grace):
        pass


@pytest.fixture
def job():
    job = scheduler.Schedule(HeldFunction(), Topic.MERGE)
    for phase in 0, 0.5:
        threading.Thread(target=job.run, args=(phase,), daemon=True).start()
    yield job
    job.stop()


def test_a_second_worker_passes_one_that_is_held_up(job):
    first = job.function.turns.get(timeout=PATIENCE)
    job.wake()
    job.function.turns.get(timeout=PATIENCE).set()
    first.set()


def test_two_workers_never_wind_down_together(job):
    first = job.function.turns.get(timeout=PATIENCE)
    job.wake()
    job.function.turns.get(timeout=PATIENCE).set()
    first.set()
    one, other = job.function.deadlines
    assert abs(one - other) > WIND_DOWN_SECONDS


@pytest.fixture
def long_head_start(monkeypatch):
    monkeypatch.setattr(scheduler, "HEAD_START_SECONDS", 3600)


def test_a_nudge_during_the_head_start_is_answered_when_the_turn_ends(long_head_start, job):
    first = job.function.turns.get(timeout=PATIENCE)
    job.wake()
    first.set()
    job.function.turns.get(timeout=PATIENCE).set()


def subscribe_to_a_table(api):
    return Subscriber(api, event_type="customer.created", installation=install(api, ["customer.created"]))


@pytest.fixture
def customers(api, sql):
    sql("CREATE TABLE customer (id serial PRIMARY KEY, email text)")
    adopt(api, "customer", events=True)


def test_the_outbox_is_watched_only_while_a_table_makes_events_and_each_wakes_routing_once(api, sql, customers):
    wakes = []
    watch = outbox_watch.OutboxWatch(api.runtime, lambda: wakes.append(True), shortest_pause=0)
    assert not watch.run(Deadline(PATIENCE))

    subscribe_to_a_table(api)
    assert api.runtime.nudges.sent[-1] == Topic.WATCH
    assert (watch.is_needed(), watch.look()) == (True, False)
    sql("INSERT INTO customer DEFAULT VALUES")
    assert (watch.look(), watch.look(), len(wakes)) == (True, False, 1)

    sql("SELECT onefold.unadopt('customer')")
    assert not watch.run(Deadline(PATIENCE))


def test_after_a_notification_the_watch_looks_again_and_again_for_those_who_sent_none(api, sql, customers, monkeypatch):
    monkeypatch.setattr(outbox_watch, "POLL_SECONDS", 3600)
    subscribe_to_a_table(api)
    looks, look = Queue(), outbox_watch.OutboxWatch.look
    monkeypatch.setattr(outbox_watch.OutboxWatch, "look", lambda watch: looks.put(True) or look(watch))
    watcher = scheduler.Watcher(api.runtime, lambda: None)
    watcher.wake()
    running = in_background(watcher.run)
    looks.get(timeout=PATIENCE)

    watcher.wake()
    for _ in range(4):
        looks.get(timeout=PATIENCE)
    watcher.stop()
    running.result()


def test_a_watch_that_crashes_is_a_fault_and_starts_again(api, customers, monkeypatch):
    subscribe_to_a_table(api)
    faults = Queue()
    monkeypatch.setattr(scheduler, "RETRY_SECONDS", 0)
    monkeypatch.setattr(scheduler, "log_fault", lambda _, error, topic: faults.put(type(error)))
    monkeypatch.setattr(outbox_watch.OutboxWatch, "look", lambda _: 1 / 0)
    watcher = scheduler.Watcher(api.runtime, lambda: None)
    watcher.wake()
    running = in_background(watcher.run)
    try:
        assert [faults.get(timeout=PATIENCE) for _ in range(2)] == [ZeroDivisionError] * 2
    finally:
        watcher.stop()
        running.result()


def lose_the_connection(tx, sql):
    tx.run("LOCK onefold.outbox")
    waiting = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    wait_until(lambda: sql(f"SELECT pg_terminate_backend(pid) {waiting}"))


def drop_the_switch_that_is_being_read(tx, sql):
    tx.run("SELECT onefold.unadopt('customer')")
    wait_until_blocked(sql)
    tx.run("SELECT onefold.adopt('customer', events => true)")


@pytest.mark.parametrize("mishap", [lose_the_connection, drop_the_switch_that_is_being_read])
def test_one_nudge_keeps_the_watch_going(api, sql, customers, monkeypatch, mishap):
    monkeypatch.setattr(outbox_watch, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(outbox_watch, "RETRY_SECONDS", 0)
    subscribe_to_a_table(api)
    wakes = Queue()
    watch = scheduler.Watcher(api.runtime, lambda: wakes.put(True))
    thread = threading.Thread(target=watch.run, daemon=True)
    thread.start()
    watch.wake()
    with api.runtime.transaction() as tx:
        mishap(tx, sql)
    for _ in range(2):
        sql("INSERT INTO customer DEFAULT VALUES")
        wakes.get(timeout=PATIENCE)
    watch.stop()
    thread.join()
