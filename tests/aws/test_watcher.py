"""The function that finds events from SQL, through moto's SQS."""

import json

import pytest

from onefold.aws import handlers, watcher
from onefold.publishing import outbox_watch
from tests.support.own_events import INVOICE_PAID, register, subscribe_to_invoices
from tests.support.races import in_background, wait_until

NUDGE = {"Records": [{"messageId": "first"}]}
LOCKS = """SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
ASKED_FOR_THE_LOCK = """SELECT pid FROM pg_stat_activity
                        WHERE datname = current_database() AND starts_with(query, 'SELECT pg_try_advisory_lock(')"""


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(outbox_watch, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(watcher, "HANDOVER_SECONDS", 0.1)


def end_the_need(sql, watching):
    sql("DELETE FROM onefold.event_types")
    watching.result()


def missing_watchers(cloud, capsys):
    cloud.invoke("reconcile", {})
    return json.loads(capsys.readouterr().out)["MissingWatcher"]


def test_nothing_runs_in_a_stack_with_no_events_from_sql(cloud, api, capsys):
    api.contact(first_name="Ada")
    assert missing_watchers(cloud, capsys) == [0]
    assert cloud.invoke("watch", NUDGE) == {"batchItemFailures": []}
    assert cloud.nudges("watch") == (0, 0)


def test_the_first_type_starts_it_and_no_nudge_on_an_events_way_is_delayed(cloud, api, receiver, sql, monkeypatch):
    monkeypatch.setattr("onefold.aws.nudges.GAP_SECONDS", 900)
    subscribe_to_invoices(api, receiver.url)
    workspace_id = api.get("/workspace")["id"]
    watching = in_background(cloud.wake, "watch")
    for total in 1, 2:
        sql(f"""SELECT onefold.publish('{workspace_id}', '{INVOICE_PAID}', 'inv-1', '{{"total": {total}}}')""")
        cloud.wake("route")
        cloud.wake("deliver")
        assert receiver.events[-1]["data"] == {"total": total}
    end_the_need(sql, watching)
    assert cloud.nudges("watch") == (0, 0)


def test_the_next_run_is_ready_before_this_one_ends_and_then_takes_over(cloud, api, sql, monkeypatch):
    monkeypatch.setattr(watcher, "HANDOVER_SECONDS", 3600)
    register(api)
    first = in_background(cloud.invoke, "watch", cloud.take_nudges("watch"), 3600)
    second = in_background(cloud.invoke, "watch", cloud.take_nudges("watch"), 9000)
    wait_until(lambda: len(sql(ASKED_FOR_THE_LOCK)) == 2)
    [holder] = sql(LOCKS)

    sql(f"SELECT pg_terminate_backend({holder['pid']})")
    wait_until(lambda: sql(LOCKS) not in ([], [holder]))
    end_the_need(sql, first)
    second.result()


def test_a_run_ends_by_its_deadline_and_leaves_one_nudge_and_no_lock(cloud, api, sql):
    register(api)
    cloud.wake("watch", seconds=handlers.MARGIN_SECONDS + 0.2)
    assert cloud.nudges("watch") == (1, 0)
    wait_until(lambda: not sql(LOCKS))


def test_the_reconciler_restarts_a_broken_chain_and_nothing_starts_a_second(cloud, api, sql, capsys):
    register(api)
    cloud.take_nudges("watch")
    assert missing_watchers(cloud, capsys) == [1]

    watching = in_background(cloud.wake, "watch")
    wait_until(lambda: sql(LOCKS))
    assert missing_watchers(cloud, capsys) == [0]
    cloud.invoke("watch", NUDGE)
    assert cloud.nudges("watch") == (0, 0)
    end_the_need(sql, watching)
