"""The dispatcher with the real API on its threads. Its loop runs in the background, as a worker's would."""

import asyncio
import json
import threading
from contextlib import closing
from functools import partial

import psycopg
import pytest

from onefold.app import handle
from onefold.logs import log
from onefold.workspaces.service import create_workspace
from onefold_cli.host import dispatcher as dispatching
from onefold_cli.host.calls import CallDatabase, CallRuntime
from onefold_cli.host.dispatcher import Dispatcher
from tests.support.api import gateway_event
from tests.support.races import wait_until, wait_until_blocked

WAITING = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


class Worker:
    def __init__(self, loop, handler, **options):
        async def make():
            return Dispatcher(handler, **options)

        self.loop = loop
        self.dispatcher = asyncio.run_coroutine_threadsafe(make(), loop).result()

    def send(self, api, method, path, body=None):
        """The future of the reply's status."""

        async def status():
            event = gateway_event(method, f"/v1{path}", body, {"Authorization": f"Bearer {api.key}"})
            return (await self.dispatcher.submit(event))["statusCode"]

        return asyncio.run_coroutine_threadsafe(status(), self.loop)

    def ask(self, question):
        async def answer():
            return question(self.dispatcher)

        return asyncio.run_coroutine_threadsafe(answer(), self.loop).result()


@pytest.fixture
def served(runtime, database_url):
    with closing(CallDatabase(database_url)) as database:
        yield CallRuntime(**vars(runtime) | {"database": database})


@pytest.fixture
def start(served):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    workers = []

    def start(handler=partial(handle, served), threads=4, **options):  # noqa: B008
        workers.append(Worker(loop, handler, threads=threads, **options))
        return workers[-1]

    yield start
    try:
        wait_until(lambda: not any(each.ask(lambda it: it._running or it._shares.total()) for each in workers))
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@pytest.fixture
def locked(database_url, start):
    """`locked(api)` makes a contact and returns its path. Edits wait for it until `locked.release()`."""
    with psycopg.connect(database_url) as holder:

        def locked(api):
            id = api.post("/contacts", {"first_name": "Before"})["id"]
            holder.execute("SELECT FROM onefold.contacts WHERE id = %s FOR UPDATE", [id])
            return f"/contacts/{id}"

        locked.release = holder.rollback
        yield locked


def test_a_workspace_that_waits_on_locks_leaves_threads_to_others_with_however_many_keys(
    api, stranger, start, locked, sql
):
    keys = [api.with_key(api.post("/keys", {"role": "editor"})["key"]) for _ in range(10)]
    worker, path = start(threads=4), locked(api)
    edits = [worker.send(key, "PATCH", path, {"job_title": f"Edit {n}"}) for n, key in enumerate(keys)]
    wait_until_blocked(sql, 2)
    assert worker.send(stranger, "POST", "/contacts", {"first_name": "Free"}).result(30) == 201
    assert len(sql(WAITING)) == 2
    locked.release()
    assert [edit.result(30) for edit in edits] == [200] * 10
    assert api.get(path)["version"] == 11  # Those that started over were carried out once.


def test_a_second_waiting_workspace_still_leaves_a_thread_to_a_third(api, stranger, runtime, start, locked, sql):
    worker, third = start(threads=4), api.with_key(create_workspace(runtime, "Third").key)
    for each, blocked in (api, 2), (stranger, 3):
        path = locked(each)
        for _ in range(5):
            worker.send(each, "PATCH", path, {"job_title": "Waits"})
        wait_until_blocked(sql, blocked)
    assert worker.send(third, "GET", "/contacts").result(30) == 200
    locked.release()
    wait_until(lambda: not worker.ask(Dispatcher.is_busy))


def test_requests_that_overrun_on_a_lock_or_in_the_queue_change_nothing(api, start, locked):
    worker, path = start(threads=2, timeout=0.5), locked(api)
    edits = [worker.send(api, "PATCH", path, {"first_name": "After"}) for _ in range(3)]
    assert [edit.result(30) for edit in edits] == [504] * 3
    wait_until(lambda: not worker.ask(lambda it: it._running))  # While the lock is still held.
    locked.release()
    assert api.patch(path, {"job_title": "Later"})["first_name"] == "Before"


@pytest.mark.parametrize("in_transaction", [True, False])
def test_a_request_that_overruns_while_it_computes_cannot_commit(
    api, workspace, served, start, monkeypatch, in_transaction
):
    monkeypatch.setattr(dispatching, "STUCK_SECONDS", 0)
    go_on = threading.Event()

    def slow(_):
        in_transaction or go_on.wait()
        with served.transaction(workspace.id, "key_test") as tx:
            tx.run("UPDATE onefold.workspaces SET name = 'Changed'")
            go_on.wait()
        return {"statusCode": 200}

    worker = start(slow, timeout=0.3)
    try:
        assert worker.send(api, "GET", "/").result(30) == 504
        wait_until(partial(worker.ask, Dispatcher.has_stuck_thread))
    finally:
        go_on.set()
    wait_until(lambda: not worker.ask(Dispatcher.has_stuck_thread))
    assert api.get("/workspace")["name"] == "Test"


def test_a_request_is_carried_out_though_its_client_has_left(api, start, locked, sql):
    worker, path = start(), locked(api)
    edit = worker.send(api, "PATCH", path, {"first_name": "After"})
    wait_until_blocked(sql)
    edit.cancel()
    locked.release()
    wait_until(lambda: api.get(path)["first_name"] == "After")


def test_requests_that_run_side_by_side_each_log_their_own_id(api, served, start, monkeypatch):
    both_begun, pairs = threading.Barrier(2), []

    def answer(runtime, event, request_id):
        both_begun.wait(30)
        record = log._logger.makeRecord("onefold", 30, "", 0, "A line", (), None)
        pairs.append((request_id, json.loads(log.registered_formatter.format(record))["correlation_id"]))
        return {"statusCode": 200, "headers": {}}

    monkeypatch.setattr("onefold.api.app.answer", answer)
    worker = start()
    assert [each.result(30) for each in [worker.send(api, "GET", "/") for _ in range(2)]] == [200, 200]
    assert [logged for _, logged in pairs] == [own for own, _ in pairs]
