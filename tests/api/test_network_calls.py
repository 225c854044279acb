"""No request calls the network while it has a transaction open, which would hold locks for as long as that takes."""

import sys
import time

import pytest

from onefold.api.routes import all_endpoints
from onefold.console.routing import url
from onefold.deliveries.push import test_event
from onefold.errors import Conflict
from onefold.imports.jobs import service as imports
from onefold.imports.jobs.storage import part_name
from onefold.vault import Vault
from onefold.workspaces import idempotency
from tests.console.support import Console
from tests.support.races import in_background, wait_until
from tests.support.receivers import reply
from tests.support.samples import Samples
from tests.support.subscribers import Subscriber

KEY = {"Idempotency-Key": "first"}
OPEN_TRANSACTIONS = """SELECT query FROM pg_stat_activity
                       WHERE datname = current_database() AND application_name = 'onefold' AND xact_start IS NOT NULL"""


class Watch:
    """Notes each call to a receiver, the vault's key or an edge, and whether a transaction was open meanwhile."""

    def __init__(self, runtime, receiver, sql, monkeypatch):
        self.runtime, self.sql, self.calls = runtime, sql, []
        receiver.answer = self._watched("receiver", reply())
        for edge, method in (runtime.files, "put"), (runtime.files, "delete"), (runtime.workflows, "start"):
            monkeypatch.setattr(edge, method, self._watched(method, getattr(edge, method)))
        monkeypatch.setattr(runtime.nudges, "send", self._watched("nudge", runtime.nudges.send))

    def during(self, action, *arguments, **options):
        """The calls of one request, in a process that has not fetched the vault's key yet."""
        self.runtime.vault = Vault(self._watched("vault", lambda: "a key for tests"))
        self.calls = []
        assert action(*arguments, **options).status < 300
        return set(self.calls)

    def _watched(self, name, call):
        def watched(*arguments):
            self.calls.append((name, "inside" if self.sql(OPEN_TRANSACTIONS) else "outside"))
            return call(*arguments)

        return watched


@pytest.fixture
def watch(runtime, receiver, sql, monkeypatch):
    return Watch(runtime, receiver, sql, monkeypatch)


@pytest.mark.parametrize("headers", [{}, KEY], ids=["plain", "idempotent"])
def test_no_post_calls_the_network_inside_a_transaction(runtime, receiver, watch, headers):
    calls = set()
    for endpoint in all_endpoints():
        if endpoint.method == "POST":
            request = (samples := Samples(runtime, receiver)).request(endpoint)
            made = watch.during(samples.api.request, endpoint.method, request.target, request.body, headers)
            calls |= {(endpoint.name, *call) for call in made}
    assert {call for call in calls if call[2] == "inside"} == set()
    assert {call[1] for call in calls} >= {"receiver", "vault", "start", "nudge"}


def test_nor_does_the_console(api, runtime, receiver, watch):
    hook, console = Subscriber(api, receiver.url), Console(runtime, api.key)
    id, vault = hook.connection["id"], ("vault", "outside")
    assert watch.during(console.post, url("create_connection", hook.installation["id"]), url=receiver.url) == {vault}
    assert watch.during(console.post, url("rotate_secret", id)) == {vault}
    assert watch.during(console.post, url("send_test", id)) == {vault, ("receiver", "outside")}


def test_nor_does_an_edit_of_headers(api, receiver, watch):
    path, edit = f"/v1{Subscriber(api, receiver.url).connection_path}", {"headers": {"X-Key": "t0ken"}}
    assert watch.during(api.request, "PATCH", path, edit) == {("vault", "outside")}


def test_a_write_of_records_does_not_wait_for_the_vault(api, watch):
    assert watch.during(api.request, "POST", "/v1/contacts", {}) == {("nudge", "outside")}


@pytest.fixture
def send_test(api, receiver, transaction):
    """Sends a test event under one idempotency key, from any thread, as the API does."""
    id = Subscriber(api, receiver.url).connection["id"]

    def send():
        with transaction() as tx:
            return idempotency.once(
                tx, "/test", "first", b"", lambda: test_event.send_test_event(tx, id).model_dump_json()
            )

    return send


def test_a_repeat_that_overtakes_a_test_event_waits_for_its_answer(send_test, receiver, monkeypatch):
    pauses = []
    monkeypatch.setattr(idempotency, "sleep", lambda seconds: pauses.append(time.sleep(seconds)))
    receiver.hold()
    first = in_background(send_test)
    receiver.wait_for(1)
    repeat = in_background(send_test)
    wait_until(lambda: pauses)
    receiver.release()
    assert repeat.result() == (first.result().text, True)
    assert len(receiver.requests) == 1


def test_a_test_event_whose_process_died_is_sent_again_once_it_must_be_over(send_test, receiver, clock, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(test_event, "attempt", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            send_test()
    monkeypatch.setattr(idempotency, "MAX_PAUSES", 2)
    with pytest.raises(Conflict, match="still under way"):
        send_test()
    clock.advance(seconds=idempotency.ABANDONED_AFTER.total_seconds())
    assert [send_test().is_repeat for _ in range(2)] == [False, True]
    assert len(receiver.requests) == 1


def test_a_part_is_stored_outside_any_transaction(api, watch):
    id = api.post("/imports", {"filename": "people.csv", "size": 4})["id"]
    assert watch.during(api.request, "PUT", f"/v1/imports/{id}/parts/1", b"Name") == {("put", "outside")}


def test_while_a_part_is_stored_no_pass_starts_and_a_deletion_leaves_no_file(api, runtime, transaction, monkeypatch):
    id = api.post("/imports", {"filename": "people.csv", "size": 4})["id"]
    api.put(f"/imports/{id}/parts/1", b"Name")
    put = runtime.files.put

    def overtaken_put(name, content):
        with pytest.raises(Conflict, match="has not been uploaded"), transaction() as tx:
            imports.preview(tx, id)
        with transaction() as tx:
            imports.delete(tx, id)
        put(name, content)

    monkeypatch.setattr(runtime.files, "put", overtaken_put)
    api.put(f"/imports/{id}/parts/1", b"Mail", expect=404)
    with pytest.raises(FileNotFoundError):
        runtime.files.get(part_name(id, 1))
