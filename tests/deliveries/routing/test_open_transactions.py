"""A change happens when it commits, whatever is done to a subscription while its transaction is open."""

import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from onefold import checks
from onefold.db import Database
from onefold.deliveries.replay import backfills, estimates, windows
from onefold.deliveries.routing import matching
from onefold.deliveries.sweep import sweep
from onefold.integrations import subscriptions
from onefold.records import locks, writes
from onefold.records.kinds import CONTACT
from onefold_cli.host.binaries import find_binaries
from onefold_cli.host.postgres import embedded_postgres
from tests.support.api import Api
from tests.support.races import in_background, wait_until_blocked
from tests.support.receivers import reply
from tests.support.subscribers import PAUSES, Subscriber, deliver, run_routing, write_contact


def accept_and_resume(subscriber):
    subscriber.accept("contact.created")
    subscriber.set_status("active")


STOPS = PAUSES | {"withdrawn": (lambda each: each.accept(), accept_and_resume)}
stops = pytest.mark.parametrize(("stop", "start"), STOPS.values(), ids=STOPS)


@pytest.fixture(autouse=True)
def _sound_afterwards(runtime):
    yield
    assert checks.run(runtime) == []


def pulled(puller):
    return [event["data"]["first_name"] for event in puller.pull()["data"]]


def backfill(subscriber, since, **more):
    return subscriber.api.post(f"{subscriber.path}/backfill", {"since": since.isoformat(), **more})["count"]


def test_subscribing_and_taking_a_snapshot_misses_no_change_that_was_open_meanwhile(api, runtime, transaction):
    with transaction() as tx:
        write_contact(tx, first_name="open")
        api.contact(first_name="committed")
        puller = Subscriber(api)
        api.post(f"{puller.path}/backfill", {"snapshot": True})
    run_routing(runtime)
    assert pulled(puller) == ["committed", "open"]


@stops
def test_a_change_that_commits_after_a_resume_is_delivered(api, runtime, transaction, puller, stop, start):
    with transaction() as tx:
        write_contact(tx, first_name="written before the stop")
        stop(puller)
        write_contact(tx, first_name="written while stopped")
        api.contact(first_name="committed while stopped")
        start(puller)
    run_routing(runtime)
    assert pulled(puller) == ["written before the stop", "written while stopped"]


@stops
@pytest.mark.parametrize("routed", [True, False], ids=["routed", "not routed yet"])
@pytest.mark.parametrize("published", [True, False], ids=["event written", "transaction only begun"])
def test_a_change_that_commits_during_a_pause_is_in_the_backfill_of_that_pause(
    api, runtime, clock, transaction, puller, stop, start, routed, published
):
    api.contact(first_name="before the window")
    clock.advance(minutes=1)
    with transaction() as tx:
        if published:
            write_contact(tx, first_name="open")
        clock.advance(hours=1)
        stop(puller)
        clock.advance(seconds=1)
        stopped_by = clock()
        if not published:
            write_contact(tx, first_name="open")
    clock.advance(hours=1)
    start(puller)
    if routed:
        run_routing(runtime)
        assert len(puller.deliveries()) == 1

    assert backfill(puller, stopped_by) == 1
    run_routing(runtime)
    assert (pulled(puller)[-1 if routed else 0], len(puller.deliveries())) == ("open", 2)


def test_a_change_that_is_open_during_one_backfill_is_in_the_next_window(api, runtime, clock, transaction, puller):
    puller.set_status("paused")
    began = clock()
    with transaction() as tx:
        write_contact(tx, first_name="open")
        clock.advance(hours=1)
        assert backfill(puller, began) == 0
    run_routing(runtime)
    assert backfill(puller, clock()) == 1


def test_a_window_holds_a_long_transaction_that_commits_in_it(api, runtime, clock, transaction, monkeypatch):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 2)
    with transaction() as tx:
        for name in "abc":
            write_contact(tx, first_name=name)
        api.contact(first_name="before the window")
        clock.advance(hours=1)
        sweep(runtime)
        since = clock()
    for name in "de":
        api.contact(first_name=name)
    run_routing(runtime)
    clock.advance(hours=1)
    puller = Subscriber(api)

    with transaction() as tx:
        assert estimates.of_backfill(tx, puller.id, backfills.Backfill(since=since)).deliveries == 5
    assert backfill(puller, clock()) == 0
    assert (backfill(puller, since), pulled(puller)) == (5, list("abcde"))
    puller.acknowledge(puller.pull()["cursor"])
    assert api.post(f"{puller.path}/replay", {"since": since.isoformat()})["count"] == 5


def test_a_pause_by_failures_leaves_an_open_change_to_the_backfill(
    api, runtime, clock, transaction, receiver, hook, monkeypatch
):
    monkeypatch.setattr(subscriptions, "DEAD_IN_A_ROW", 1)
    receiver.answer = reply(410)
    api.contact(first_name="dead")
    with transaction() as tx:
        write_contact(tx, first_name="open")
        clock.advance(hours=1)
        deliver(runtime)
    run_routing(runtime)
    assert (hook.statuses(), backfill(hook, clock())) == (["dead"], 1)


def test_sweeps_keep_the_watermarks_that_unrouted_changes_need_and_no_others(api, sql, runtime, transaction):
    puller = Subscriber(api)
    puller.set_status("paused")
    with transaction() as during, transaction() as after:
        write_contact(during, first_name="commits after the second pause")
        with transaction() as tx:
            write_contact(tx, first_name="commits between the pauses")
            puller.set_status("active")
            sweep(runtime)
        write_contact(after, first_name="also commits after it")
        puller.set_status("paused")
    for _ in range(2):
        sweep(runtime)
    puller.set_status("active")
    run_routing(runtime)
    sweep(runtime)
    assert pulled(puller) == ["commits between the pauses"]
    assert len(sql("SELECT seq FROM onefold.watermarks")) == 1


def test_an_event_that_was_set_aside_keeps_its_time(api, runtime, puller, monkeypatch):
    api.contact(first_name="Ada")
    with monkeypatch.context() as broken:
        broken.setattr(matching, "make_deliveries", None)
        run_routing(runtime)
    puller.set_status("paused")
    later = Subscriber(api)
    sweep(runtime)
    assert api.post("/unroutable-events/retry") == {"count": 1}
    run_routing(runtime)
    assert (puller.statuses(), later.statuses()) == (["pending"], [])


def test_the_order_of_commits_survives_a_restore_into_another_cluster(api, runtime, transaction, database_url):
    with transaction() as tx:
        write_contact(tx, first_name="open")
        api.contact(first_name="committed")
        puller = Subscriber(api)
    programs = find_binaries().folder
    dump = subprocess.check_output([programs / "pg_dump", "--no-owner", database_url])

    with TemporaryDirectory() as folder, embedded_postgres(Path(folder), {"fsync": "off"}) as url:
        subprocess.run([programs / "psql", "-v", "ON_ERROR_STOP=1", url], input=dump, check=True, capture_output=True)
        restored = replace(runtime, database=Database(url))
        puller.api = Api(restored, api.key)
        puller.api.contact(first_name="after the restore")
        run_routing(restored)
        assert pulled(puller) == ["open", "after the restore"]
        restored.database.close()


def test_the_check_finds_a_late_change_that_lacks_its_delivery(api, sql, runtime, transaction):
    with transaction() as tx:
        write_contact(tx, first_name="open")
        Subscriber(api)
    run_routing(runtime)
    sql("DELETE FROM onefold.deliveries")
    assert [finding.name for finding in checks.run(runtime)] == ["a routed event lacks a delivery"]
    sql("DELETE FROM onefold.events")


def test_a_late_change_expires_like_any_other(api, sql, runtime, clock, transaction):
    with transaction() as tx:
        write_contact(tx, first_name="open")
        sweep(runtime)
    run_routing(runtime)
    assert len(sql("SELECT seq FROM onefold.late_events")) == 1
    clock.advance(days=31)
    sweep(runtime)
    assert sql("SELECT seq FROM onefold.events UNION ALL SELECT seq FROM onefold.late_events") == []


def test_a_snapshot_that_waited_for_a_record_sends_all_of_its_new_state(api, sql, transaction):
    contact, organization = api.contact(first_name="Ada"), api.organization(name="Acme")
    puller = Subscriber(api)
    links = [{"id": organization["id"], "role": None}]
    with transaction() as tx:
        locks.lock(tx, CONTACT, [contact["id"]], "UPDATE")  # As a merge does.
        writes.edit(tx, CONTACT, [writes.Edit(contact["id"], {"organizations": links})])
        snapshot = in_background(api.post, f"{puller.path}/backfill", {"snapshot": True})
        wait_until_blocked(sql)
    snapshot.result()
    assert [(each["data"]["version"], each["data"]["organizations"]) for each in puller.pull()["data"]] == [(2, links)]


def test_a_snapshot_queues_no_old_version_after_a_newer_one(api, sql, transaction):
    contact = api.contact(first_name="old")
    puller = Subscriber(api, event_type="contact.updated")
    with transaction() as tx:
        tx.run("SELECT FROM onefold.lines FOR NO KEY UPDATE")  # As a router does, which may be queueing the edit.
        snapshot = in_background(api.post, f"{puller.path}/backfill", {"snapshot": True})
        wait_until_blocked(sql)
        api.patch(f"/contacts/{contact['id']}", {"first_name": "new"})
    snapshot.result()
    assert pulled(puller) == ["new"]
