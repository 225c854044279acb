import sys
from functools import partial

import pytest

from onefold.edges import Topic
from onefold.merges.batches import batch_runs
from onefold.merges.execution import success
from onefold.merges.workflow import local_worker, reconciler, tasks
from onefold.runtime import Deadline
from tests.support.kinds import for_either_kind
from tests.support.merges import group, merge, path_of, read, run_task
from tests.support.races import at_once


@pytest.fixture
def pairs(api, records):
    """Four pairs, in which the survivor gains a job title. Contacts are all in one organization."""
    shared = {"organizations": [{"id": api.organization(name="Fjordlys")["id"]}]} if records.kind == "contact" else {}
    return [
        (records.new(first_name="Ada", **shared), records.new(first_name="Augusta", job_title="Analyst", **shared))
        for _ in range(4)
    ]


@pytest.fixture
def batch(api, pairs):
    return create(api, pairs)


def create(api, groups, expect=201):
    bodies = [group(*each) for each in groups]
    return api.post("/merge-batches", {"kind": bodies[0].get("kind"), "groups": bodies}, expect=expect)


def start(api, batch, expect=202):
    return api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]}, expect=expect)


def latest_run(runtime):
    return list(runtime.workflows.statuses)[-1]


def state(api, batch):
    now = api.get(f"/merge-batches/{batch['id']}")
    return now["status"], *(now["totals"][name] for name in ("waiting", "succeeded", "failed", "left"))


@for_either_kind
def test_one_approval_and_one_workflow_execute_every_plan_as_its_own_attempt(api, records, runtime, pairs, monkeypatch):
    monkeypatch.setattr(batch_runs, "SECONDS_BETWEEN_REPORTS", 600)
    records.add_related(pairs[0][1])
    batch = create(api, pairs[:2])
    batch = api.post(f"/merge-batches/{batch['id']}/groups", {"groups": [group(*each) for each in pairs[2:]]})
    assert batch["totals"].items() >= {"plans": 4, "absorbed": 4, "conflicts": 4, "moved_rows": 1, "blocked": 0}.items()
    approver = api.post("/keys", {"role": "editor"})

    assert start(api.with_key(approver["key"]), batch) == start(api, batch)
    assert state(api, batch) == ("running", 4, 0, 0, 0)
    (run,) = runtime.workflows.statuses
    runtime.nudges.sent.clear()
    assert run_task(runtime, run) == "succeeded"

    assert state(api, batch) == ("finished", 0, 4, 0, 0)
    merges = api.items("/merges")
    assert {(each["status"], each["executed_by"]) for each in merges} == {("succeeded", approver["id"])}
    assert sum(bool(each["job"]["reported_at"]) for each in merges) == len(records.ids()) == 4
    assert runtime.nudges.sent == [Topic.ROUTE]


@for_either_kind
def test_each_merge_of_a_batch_commits_durably_and_runs_under_the_limits(api, records, sql, runtime, batch):
    sql("""ALTER TABLE onefold.aliases ADD settings text DEFAULT concat_ws(' ', current_setting('synchronous_commit'),
               current_setting('lock_timeout'), current_setting('statement_timeout'))""")
    with runtime.transaction() as tx:
        tx.run("SET synchronous_commit = on")  # Whatever the tests' Postgres has. The batch reuses this connection.
    start(api, batch)
    run_task(runtime, latest_run(runtime))
    lock_wait = "5s" if records.kind == "contact" else "800ms"  # Shorter than Postgres takes to look for a deadlock.
    assert sql("SELECT settings FROM onefold.aliases") == [{"settings": f"on {lock_wait} 5min"}] * 4


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(
    ("timing", "code", "step"),
    [("NOT DEFERRABLE", "survivor_invalid", "apply"), ("INITIALLY DEFERRED", "internal", "record")],
)
@for_either_kind
def test_an_error_that_arrives_late_fails_only_its_own_merge(
    api, records, sql, runtime, batch, pairs, position, timing, code, step
):
    survivor, absorbed = (record["id"] for record in pairs[position])
    sql(f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'Not this one'; END $$;
            CREATE CONSTRAINT TRIGGER refuse AFTER UPDATE ON {records.table} {timing}
            FOR EACH ROW WHEN (NEW.id = '{survivor}') EXECUTE FUNCTION refuse()""")
    start(api, batch)
    assert run_task(runtime, latest_run(runtime)) == "succeeded"

    assert state(api, batch) == ("finished", 0, 3, 1, 1)
    (failed,) = api.items("/merges", status="failed")
    assert failed["failure"].items() >= {"code": code, "step": step}.items()
    assert api.get(f"/merge-plans/{failed['plan_id']}")["survivor_id"] == survivor
    assert (read(api, pairs[position][1])["id"], len(api.items("/merges"))) == (absorbed, 4)


def test_a_batch_holds_one_kind_and_disjoint_groups(api, batch, pairs):
    a, b, c = (api.contact() for _ in range(3))
    assert b["id"] in create(api, [(a, b), (c, b)], expect=422)["detail"]
    create(api, [(a, b), (api.organization(), api.organization())], expect=422)
    api.post(f"/merge-batches/{batch['id']}/groups", {"groups": [group(a, pairs[0][1])]}, expect=422)
    assert ([each["id"] for each in api.items("/merge-batches")], len(api.items("/merge-plans"))) == ([batch["id"]], 4)


@for_either_kind
def test_the_records_of_a_discarded_plan_can_be_grouped_anew(api, runtime, batch, pairs):
    api.post(f"/merge-plans/{api.items('/merge-plans', batch_id=batch['id'])[0]['id']}/discard")
    start(api, api.post(f"/merge-batches/{batch['id']}/groups", {"groups": [group(*reversed(pairs[3]))]}))
    run_task(runtime, latest_run(runtime))
    assert (state(api, batch), read(api, pairs[3][0])["id"]) == (("finished", 0, 4, 0, 0), pairs[3][1]["id"])


@for_either_kind
def test_the_approval_is_refused_once_any_plan_has_changed(api, records, runtime, batch, pairs):
    records.edit(pairs[3][0], last_name="King")
    api.post(f"/merge-plans/{api.items('/merge-plans', batch_id=batch['id'])[0]['id']}/refresh")
    assert start(api, batch, expect=409)["code"] == "fingerprint_mismatch"
    assert (state(api, batch), runtime.workflows.statuses) == (("draft", 0, 0, 0, 4), {})


@for_either_kind
def test_a_plan_that_is_refreshed_or_discarded_after_the_approval_is_not_executed(api, runtime, batch):
    start(api, batch)
    refreshed, discarded, *_ = api.items("/merge-plans", batch_id=batch["id"])
    fingerprint = api.post(f"/merge-plans/{refreshed['id']}/refresh")["fingerprint"]
    api.post(f"/merge-plans/{refreshed['id']}/approve", {"fingerprint": fingerprint})
    api.post(f"/merge-plans/{discarded['id']}/discard")
    run_task(runtime, latest_run(runtime))
    assert state(api, batch) == ("finished", 0, 2, 0, 1)


@for_either_kind
def test_a_failure_or_a_blocker_stops_no_other_and_what_is_left_can_be_replanned(api, records, runtime, pairs):
    hold = api.post(f"{path_of(pairs[0][0])}/holds", {"reason": "Dispute"})
    batch = create(api, pairs)
    records.edit(pairs[1][1], last_name="King")
    merge(api, records.new(), pairs[2][1])
    assert start(api, batch)["totals"]["blocked"] == 1
    run_task(runtime, latest_run(runtime))
    assert state(api, batch) == ("finished", 0, 1, 2, 3)

    api.delete(f"{path_of(pairs[0][0])}/holds/{hold['id']}")
    replanned = api.post(f"/merge-batches/{batch['id']}/replan")
    assert state(api, batch) == ("draft", 0, 1, 0, 2)
    start(api, batch, expect=409)
    start(api, replanned)
    run_task(runtime, latest_run(runtime))
    assert state(api, batch) == ("finished", 0, 3, 0, 0)
    assert read(api, pairs[1][0])["last_name"] == "King"


def test_a_blocked_plan_absorbs_nothing_and_the_totals_say_how_many_records_went(api, runtime, pairs):
    api.post(f"{path_of(pairs[0][0])}/holds", {"reason": "Dispute"})
    batch = create(api, [pairs[0], (*pairs[1], *pairs[2])])
    assert batch["totals"].items() >= {"absorbed": 3, "removed": 0, "conflicts": 1, "blocked": 1}.items()
    start(api, batch)
    run_task(runtime, latest_run(runtime))
    assert api.get(f"/merge-batches/{batch['id']}")["totals"].items() >= {"absorbed": 3, "removed": 3}.items()


@pytest.mark.parametrize(("gone", "survivor", "title"), [(0, 1, "Title 2"), (2, 0, "Title 0"), (3, 0, "Title 2")])
@for_either_kind
def test_replanning_keeps_the_rest_of_a_group_that_has_lost_a_record(api, records, runtime, gone, survivor, title):
    four = [records.new(job_title=f"Title {number}") for number in range(4)]
    batch = api.post("/merge-batches", {"groups": [group(*four, choices={"job_title": four[2]})]})
    merge(api, outsider := records.new(), four[gone])
    start(api, api.post(f"/merge-batches/{batch['id']}/replan"))
    run_task(runtime, latest_run(runtime))
    assert set(records.ids()) == {four[survivor]["id"], outsider["id"]}
    assert read(api, four[survivor])["job_title"] == title


@for_either_kind
def test_a_plan_of_a_draft_can_be_given_another_survivor(api, runtime, batch, pairs):
    path = f"/merge-plans/{api.items('/merge-plans', batch_id=batch['id'])[0]['id']}/refresh"
    api.post(path, {"survivor_id": pairs[0][0]["id"]}, expect=422)
    api.post(path, {"survivor_id": pairs[3][1]["id"]})
    start(api, batch, expect=409)
    start(api, api.get(f"/merge-batches/{batch['id']}"))
    run_task(runtime, latest_run(runtime))
    assert read(api, pairs[3][0])["id"] == pairs[3][1]["id"]


def test_a_merge_that_changes_anothers_participant_makes_only_that_one_stale(api, runtime):
    parents = [api.organization(name=name) for name in "PQ"]
    children = [api.organization(name="Branch", parent_id=parents[1]["id"]) for _ in range(2)]
    neighbours = [api.organization(name=name) for name in "XY"]
    api.contact(organizations=[{"id": parents[1]["id"]}, {"id": neighbours[1]["id"]}])
    batch = create(api, [parents, children, neighbours])
    start(api, batch)
    run_task(runtime, latest_run(runtime))
    assert [each["failure"] and each["failure"]["code"] for each in api.items("/merges")] == [None, "stale", None]


@for_either_kind
def test_a_run_that_is_out_of_time_hands_over_to_the_next(api, runtime, batch):
    start(api, batch)
    first = latest_run(runtime)
    assert run_task(runtime, first, seconds=60) == "more"
    assert (state(api, batch), latest_run(runtime) != first) == (("running", 3, 1, 0, 0), True)

    assert run_task(runtime, first) == "succeeded"  # A late repeat of the old run takes nothing more.
    assert state(api, batch) == ("running", 3, 1, 0, 0)
    assert run_task(runtime, latest_run(runtime)) == "succeeded"
    assert state(api, batch) == ("finished", 0, 4, 0, 0)


@for_either_kind
def test_cancelling_takes_effect_between_merges(api, runtime, batch, monkeypatch):
    record_success = success.record_success

    def cancel_and_go_on(*arguments):
        api.post(f"/merge-batches/{batch['id']}/cancel")
        record_success(*arguments)

    monkeypatch.setattr(success, "record_success", cancel_and_go_on)
    start(api, batch)
    assert run_task(runtime, latest_run(runtime)) == "succeeded"
    assert state(api, batch) == ("cancelled", 0, 1, 0, 3)
    assert len(api.items("/merge-plans", status="draft")) == 3
    assert start(api, batch, expect=409)["code"] == "batch_cancelled"


@pytest.mark.parametrize("action", ["groups", "replan"])
@for_either_kind
def test_a_running_batch_cannot_be_changed(api, records, batch, action):
    start(api, batch)
    body = {"groups": [group(records.new(), records.new())]} if action == "groups" else None
    assert api.post(f"/merge-batches/{batch['id']}/{action}", body, expect=409)["code"] == "batch_running"


@pytest.fixture
def crashed(api, runtime, batch, monkeypatch):
    """The run died with its first attempt queued."""
    start(api, batch)
    with monkeypatch.context() as dying:
        dying.setattr(success, "record_success", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            run_task(runtime, latest_run(runtime))
    return latest_run(runtime)


@for_either_kind
def test_after_a_crash_the_retried_task_carries_on(api, runtime, batch, crashed):
    run_task(runtime, crashed)
    assert (state(api, batch), len(api.items("/merges"))) == (("finished", 0, 4, 0, 0), 4)


@for_either_kind
def test_after_a_crash_on_one_machine_the_workers_carry_on(api, runtime, batch, crashed):
    at_once(*[partial(local_worker.work, runtime, Deadline(60))] * 2)
    assert (state(api, batch), len(api.items("/merges"))) == (("finished", 0, 4, 0, 0), 4)


@pytest.mark.parametrize("failure_task_ran", [True, False])
@for_either_kind
def test_after_its_workflow_has_failed_the_reconciler_starts_another(
    api, runtime, clock, batch, crashed, failure_task_ran
):
    if failure_task_ran:
        tasks.fail(runtime, crashed)
    runtime.workflows.statuses[crashed] = "ended"
    clock.advance(minutes=1)
    at_once(*[partial(reconciler.sweep, runtime)] * 2)

    assert len(runtime.workflows.statuses) == 2
    run_task(runtime, latest_run(runtime))
    assert state(api, batch) == ("finished", 0, 3, 1, 1)
