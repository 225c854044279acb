"""A batch with several threads. Merges are held just before their commit, to see how many are under way."""

from contextlib import contextmanager

import psycopg
import pytest

from onefold.merges.batches import batch_runs, parallelism
from onefold.merges.execution import executor
from onefold.merges.workflow import reconciler, tasks
from tests.merges.batches.test_batches import create, latest_run, start, state
from tests.support.kinds import for_either_kind
from tests.support.merges import run_task
from tests.support.pauses import POINTS
from tests.support.races import in_background, wait_until_blocked

THREADS = 3


@pytest.fixture(autouse=True)
def _three_threads_for_any_batch(monkeypatch):
    monkeypatch.setattr(parallelism, "PLANS_WORTH_A_THREAD", 1)
    monkeypatch.setattr(parallelism, "MAX_THREADS", THREADS)


def started_batch(api, new, pairs=8):
    groups = [(new(), new()) for _ in range(pairs)]
    return start(api, create(api, groups)), groups


@contextmanager
def three_under_way(sql, runtime):
    sql(POINTS["recording"])
    sql("SELECT pg_advisory_lock(1)")
    running = in_background(run_task, runtime, latest_run(runtime))
    try:
        wait_until_blocked(sql, THREADS)
        yield running
    finally:
        sql("SELECT pg_advisory_unlock(1)")


@for_either_kind
def test_each_plan_gets_one_attempt_and_a_failure_stops_no_other(api, records, sql, runtime, clock):
    batch, pairs = started_batch(api, records.new)
    records.edit(pairs[5][1], last_name="King")
    with three_under_way(sql, runtime) as running:
        assert len(api.items("/merges", status="queued")) == THREADS
        clock.advance(hours=1)
        runtime.workflows.statuses.clear()
        with runtime.transaction() as tx:
            tx.run("UPDATE onefold.merge_batches SET run_started_at = %(now)s")
        reconciler.sweep(runtime)  # It neither fails nor waits for any of them.
    assert running.result() == "succeeded"

    assert state(api, batch) == ("finished", 0, 7, 1, 1)
    merges = api.items("/merges")
    assert len({each["plan_id"] for each in merges}) == len(merges) == 8
    assert all(each["job"]["reported_at"] for each in merges)
    assert [each["failure"]["code"] for each in merges if each["failure"]] == ["stale"]
    assert len(runtime.database._idle) == 1


def test_cancelling_lets_only_the_merges_under_way_end(api, sql, runtime):
    batch, _ = started_batch(api, api.contact)
    with three_under_way(sql, runtime) as running:
        api.post(f"/merge-batches/{batch['id']}/cancel")
    assert running.result() == "succeeded"
    assert state(api, batch) == ("cancelled", 0, THREADS, 0, 8 - THREADS)


def test_an_error_in_any_thread_reaches_the_workflow_and_its_retry_carries_on(api, runtime, monkeypatch):
    batch, _ = started_batch(api, api.contact)

    def lose_the_database(*_):
        raise psycopg.OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(batch_runs._Run, "join_in", lose_the_database)
        with pytest.raises(tasks.TransientError):
            run_task(runtime, latest_run(runtime))
    assert run_task(runtime, latest_run(runtime)) == "succeeded"
    assert (state(api, batch), len(api.items("/merges"))) == (("finished", 0, 8, 0, 0), 8)


def test_a_thread_resumes_an_attempt_that_it_queued_and_never_claimed(api, runtime, monkeypatch):
    batch, _ = started_batch(api, api.contact)
    run_steps, lost = executor.run_steps, []

    def lose_the_first(tx, merge_id, deadline):
        lost.append(merge_id)
        return None if lost[0] is merge_id and lost.count(merge_id) == 1 else run_steps(tx, merge_id, deadline)

    monkeypatch.setattr(executor, "run_steps", lose_the_first)
    run_task(runtime, latest_run(runtime))
    assert state(api, batch) == ("finished", 0, 8, 0, 0)


TRIGGER = """CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
             CREATE TRIGGER noted AFTER UPDATE ON {} EXECUTE FUNCTION noted()"""
PROFILES = """CREATE TABLE profiles (customer_id int PRIMARY KEY REFERENCES customer);
              CREATE TABLE messages (sender int REFERENCES profiles ON UPDATE CASCADE,
                                     recipient int REFERENCES profiles ON UPDATE CASCADE)"""
ORDER_LINES = """CREATE TABLE sales (id int PRIMARY KEY, customer_id int REFERENCES customer);
                 CREATE TABLE sale_lines (sale_id int REFERENCES sales ON UPDATE CASCADE)"""


@pytest.mark.parametrize("records", ["adopted"], indirect=True)
def test_groups_that_could_depend_on_each_other_get_one_thread(api, records, sql, runtime):
    batch, _ = started_batch(api, records.new, THREADS)

    def threads(batch):
        with parallelism.threads_for(runtime, batch["id"]) as number:
            return number

    sql(ORDER_LINES)  # This cascades from a column that no merge changes.
    for change, undo in [
        ("ALTER TABLE tasks ADD payer int REFERENCES customer", "ALTER TABLE tasks DROP payer"),
        ("ALTER TABLE customer ADD parent int REFERENCES customer", "ALTER TABLE customer DROP parent"),
        (
            "CREATE TABLE lists (ids int[]); SELECT onefold.register_column('lists', 'ids', 'customer')",
            "DROP TABLE lists",
        ),
        (PROFILES, "DROP TABLE messages, profiles"),
        (TRIGGER.format("tasks"), "DROP FUNCTION noted CASCADE"),
        (TRIGGER.format("customer"), "DROP FUNCTION noted CASCADE"),
        (POINTS["accepting"], "DELETE FROM onefold.merge_checks"),
    ]:
        assert threads(batch) == THREADS
        sql(change)
        assert threads(batch) == 1, change
        sql(undo)
    assert threads(started_batch(api, api.organization, THREADS)[0]) == 1


def test_only_so_many_batches_have_threads_and_one_of_a_workspace(api, stranger, runtime, monkeypatch):
    first, second, theirs = (started_batch(each, each.contact, THREADS)[0]["id"] for each in (api, api, stranger))
    with parallelism.threads_for(runtime, first):
        with parallelism.threads_for(runtime, second) as own, parallelism.threads_for(runtime, theirs) as other:
            assert (own, other) == (1, THREADS)
        monkeypatch.setattr(parallelism, "BATCHES_WITH_THREADS", 1)
        with parallelism.threads_for(runtime, theirs) as other:
            assert other == 1
