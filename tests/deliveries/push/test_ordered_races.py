"""An ordered connection's worker, raced against the requests that end or requeue its deliveries.

A blocked delivery goes only when whatever ends the one before gives it its turn. If a race lost that, it would wait
for ever.
"""

import threading
from collections import defaultdict

import pytest

from onefold import audit, checks
from onefold.deliveries.push import results
from onefold.deliveries.queue import leases
from tests.support.races import in_background, wait_until
from tests.support.receivers import PATIENCE_SECONDS, reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_delivery_worker, run_routing

BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


class Gate:
    """Stops the first thread that returns from a function with `when` true of its arguments, in mid-transaction."""

    def __init__(self, monkeypatch, module, name, when=lambda *_: True):
        self.reached, self.opened = threading.Event(), threading.Event()
        function = getattr(module, name)

        def gated(*arguments, **options):
            result = function(*arguments, **options)
            if not self.reached.is_set() and when(*arguments):
                self.reached.set()
                assert self.opened.wait(PATIENCE_SECONDS)
            return result

        monkeypatch.setattr(module, name, gated)


class Scene:
    """Two contacts were created, updated and deleted. Each type has a subscription, and all six deliveries wait."""

    def __init__(self, api, receiver):
        self.api, self.since = api, api.runtime.clock().isoformat()
        self.hook = Subscriber(api, receiver.url, ordered=True)
        self.created = self.hook.path
        self.updated, self.deleted = (
            f"/subscriptions/{self.hook.subscribe(f'contact.{verb}')['id']}" for verb in ("updated", "deleted")
        )
        for contact in add_contacts(api, 2):
            api.patch(f"/contacts/{contact['id']}", {"job_title": "Buyer"})
            api.delete(f"/contacts/{contact['id']}")
        run_routing(api.runtime)

    def withdraw_the_first(self):
        self.hook.accept("contact.updated", "contact.deleted")

    def withdraw_the_next(self):
        self.hook.accept("contact.created", "contact.deleted")

    def catch_up_on_the_first(self):
        self.withdraw_the_first()
        self._catch_up(self.created)

    def catch_up_on_the_next(self):
        self.withdraw_the_next()
        self._catch_up(self.updated)

    def replay_the_first(self):
        self.api.post(f"{self.created}/replay", {"since": self.since})

    def replay_the_next(self):
        self.api.post(f"{self.updated}/replay", {"since": self.since})

    def _catch_up(self, path):
        self.hook.accept("contact.created", "contact.updated", "contact.deleted")
        self.api.patch(path, {"status": "active", "version": self.api.get(path)["version"]})
        self.api.post(f"{path}/catch-up")


REQUESTS = [name for name in vars(Scene) if not name.startswith("_")]
LAST_ACTIONS = {"withdraw": "installation.", "catch": "subscription.caught_up", "replay": "subscription.replayed"}


@pytest.fixture
def scene(api, receiver, clock):
    scene = Scene(api, receiver)
    clock.advance(seconds=1)
    return scene


def let_race(sql, gate, rival, far_enough=lambda: False):
    """Opens the gate once the rival has gone as far as it can."""
    wait_until(lambda: rival.done() or sql(BLOCKED) or far_enough())
    gate.opened.set()
    rival.result()


def assert_all_ends(scene, runtime, clock, receiver, request_name):
    """Only what the workers schedule for themselves runs, so a delivery that lost its turn stays behind."""
    while due := deliver(runtime):
        assert checks.run(runtime) == []
        clock.now = max(clock.now, due)
    ended = defaultdict(set)
    for delivery in scene.api.items("/deliveries"):
        ended[delivery["status"]].add(delivery["event_type"])
    withdrawn = {"withdraw_the_first": {"contact.created"}, "withdraw_the_next": {"contact.updated"}}
    assert ended.pop("failed", set()) <= withdrawn.get(request_name, set())
    assert (list(ended), checks.run(runtime)) == (["delivered"], [])
    assert [event["type"] for event in receiver.events].count("contact.deleted") == 2


@pytest.mark.parametrize("request_name", REQUESTS)
@pytest.mark.parametrize("step", ["recording", "releasing"])
def test_a_request_in_the_middle_of_a_heartbeat(scene, runtime, clock, sql, receiver, monkeypatch, request_name, step):
    """One contact's first delivery fails, so the worker ends with a retry and two blocked deliveries waiting."""
    receiver.answers = [reply(500)]
    module, name = {"recording": (results, "record"), "releasing": (leases, "release")}[step]
    gate = Gate(monkeypatch, module, name, when=lambda tx, some: some)
    working = in_background(run_delivery_worker, runtime)
    assert gate.reached.wait(PATIENCE_SECONDS)

    let_race(sql, gate, in_background(getattr(scene, request_name)))

    working.result()
    assert_all_ends(scene, runtime, clock, receiver, request_name)


@pytest.mark.parametrize("request_name", REQUESTS)
def test_a_heartbeat_in_the_middle_of_a_request(scene, runtime, clock, sql, receiver, monkeypatch, request_name):
    """The first deliveries are in flight while the request does its work, and are answered before it commits."""
    receiver.hold()
    working = in_background(run_delivery_worker, runtime)
    receiver.wait_for(2)
    last_action = LAST_ACTIONS[request_name.partition("_")[0]]
    gate = Gate(monkeypatch, audit, "record", when=lambda tx, action, *_: action.startswith(last_action))
    requesting = in_background(getattr(scene, request_name))
    assert gate.reached.wait(PATIENCE_SECONDS)

    receiver.release()
    # A worker that needs none of the request's locks still runs on, for as long as the queue is locked.
    let_race(sql, gate, working, lambda: sql("SELECT 1 FROM onefold.delivery_attempts OFFSET 1"))

    requesting.result()
    assert_all_ends(scene, runtime, clock, receiver, request_name)


def test_a_replay_locks_no_delivery_that_is_waiting_for_its_turn(scene, runtime, sql, monkeypatch):
    """A heartbeat gives these their turns in another order than a replay reads them, so the two could deadlock."""
    gate = Gate(monkeypatch, results, "record", when=lambda tx, some: some)
    working = in_background(run_delivery_worker, runtime)
    assert gate.reached.wait(PATIENCE_SECONDS)
    replaying = in_background(scene.replay_the_next)
    wait_until(lambda: replaying.done() or sql(BLOCKED))
    was_blocked = not replaying.done()
    gate.opened.set()
    working.result()
    assert not was_blocked
