from threading import Event

import pytest

from onefold.duplicates import saved_model, worker
from onefold.duplicates.worker import sweep
from onefold.edges import Topic
from onefold.runtime import Deadline
from tests.support.races import at_once, in_background


def work(runtime, seconds=900):
    return worker.work(runtime, Deadline(seconds))


def state(api, scan):
    return api.get(f"/duplicate-scans/{scan['id']}")


@pytest.fixture
def paused(runtime, monkeypatch):
    """Runs a worker up to the moment when its groups are written but not committed. Returns a function to go on."""

    def start():
        reached, go_on, replace = Event(), Event(), saved_model.replace

        def wait_then_replace(*arguments):
            monkeypatch.setattr(saved_model, "replace", replace)
            reached.set()
            go_on.wait(60)
            replace(*arguments)

        monkeypatch.setattr(saved_model, "replace", wait_then_replace)
        future = in_background(work, runtime)
        assert reached.wait(60)
        return lambda: (go_on.set(), future.result())

    return start


def test_a_scan_is_queued_then_run_and_changes_no_record(api, runtime, copies):
    copies(2)
    before = api.items("/contacts")
    scan = api.post("/duplicate-scans", expect=202)
    assert (scan["status"], scan["kind"], runtime.nudges.sent[-1]) == ("queued", "contact", Topic.SCAN)
    assert work(runtime) is None
    assert state(api, scan).items() >= {"status": "succeeded", "progress": 1, "records": 2, "groups": 1}.items()
    assert api.items("/contacts") == before


def test_an_empty_workspace_scans(scan):
    assert scan() == scan("organization") == []


def test_requests_share_a_scan_that_waits_but_not_one_that_has_read_the_records(api, runtime, copies, paused):
    first, same = api.post("/duplicate-scans"), api.post("/duplicate-scans")
    go_on = paused()
    copies(2)
    second = api.post("/duplicate-scans")
    assert first["id"] == same["id"] != second["id"]
    assert state(api, first)["status"] == "running"
    assert 0 < state(api, first)["progress"] < 1
    assert work(runtime) > runtime.clock()
    assert state(api, second)["status"] == "queued"
    go_on()
    assert [scan["groups"] for scan in api.items("/duplicate-scans")] == [1, 0]


def test_a_scan_whose_worker_is_lost_leaves_the_old_groups_and_is_run_again(api, runtime, sql, scan, copies, paused):
    copies(2)
    old = scan()
    copies(2, "Tomas", "Eriksen")
    lost = api.post("/duplicate-scans")
    go_on = paused()
    sql(
        """SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
           WHERE datname = current_database() AND state = 'idle in transaction'"""
    )
    assert api.items("/duplicates") == old

    runtime.nudges.sent.clear()
    sweep(runtime)
    assert runtime.nudges.sent == [Topic.SCAN]
    work(runtime)
    found = api.items("/duplicates")
    go_on()
    assert (len(found), state(api, lost)["status"]) == (2, "succeeded")
    assert api.items("/duplicates") == found


def test_workers_that_race_run_a_scan_once(api, runtime, sql, copies):
    copies(2)
    api.post("/duplicate-scans")
    at_once(*[lambda: work(runtime)] * 4)
    assert sql("SELECT status, attempts FROM onefold.duplicate_scans") == [{"status": "succeeded", "attempts": 1}]


def test_a_scan_that_keeps_breaking_fails_and_holds_up_no_other(api, stranger, runtime, sql, workspace, copies):
    copies(2)
    sql(f"ALTER TABLE onefold.duplicate_groups ADD CHECK (workspace_id <> '{workspace.id}')")
    broken, sound = api.post("/duplicate-scans"), stranger.post("/duplicate-scans")
    work(runtime)
    assert state(stranger, sound)["status"] == "succeeded"
    while work(runtime):
        pass
    assert state(api, broken)["status"] == "failed"
    assert "cut short 3 times" in state(api, broken)["failure"]


def test_a_worker_short_of_time_leaves_the_next_scan_to_another(api, runtime):
    api.post("/duplicate-scans")
    later = api.post("/duplicate-scans", {"kind": "organization"})
    assert work(runtime, seconds=60) == runtime.clock()
    assert state(api, later)["status"] == "queued"


def test_old_scans_are_forgotten_and_their_groups_are_not(api, runtime, clock, scan, copies):
    copies(2)
    groups = scan()
    runtime.nudges.sent.clear()
    clock.advance(days=31)
    sweep(runtime)
    assert (api.items("/duplicate-scans"), api.items("/duplicates"), runtime.nudges.sent) == ([], groups, [])


def test_a_date_or_email_that_was_kept_as_typed_counts(api, scan):
    api.contact(last_name="Halvorsen", birth_date="1980-02-28", emails=["ingrid@example.org"])
    api.contact(
        last_name="Halvorsen", custom={"birth_date_as_typed": "1980-02-38", "emails_as_typed": "ingrid@exampleorg"}
    )
    api.contact(last_name="Berg", custom={"birth_date_as_typed": 7, "emails_as_typed": [{"a": 1}]})
    [group] = scan()
    assert group["reasons"] == ["Same last name", "Emails a typo apart", "Birth dates a typo apart"]
