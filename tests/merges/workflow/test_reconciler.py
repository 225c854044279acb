import pytest

from onefold.merges.execution import executor
from onefold.merges.workflow import local_worker, reconciler
from onefold.runtime import Deadline
from tests.support.kinds import for_either_kind
from tests.support.merges import plan, steps, submit

pytestmark = for_either_kind


@pytest.fixture
def queued(api, pair):
    return submit(api, plan(api, *pair))


@pytest.mark.parametrize(
    ("workflow", "seconds", "status", "workflow_after"),
    [
        (None, 29, "queued", None),
        (None, 30, "queued", "running"),
        (None, 21 * 60, "failed", None),
        ("running", 21 * 60 - 1, "queued", "running"),
        ("running", 21 * 60, "failed", "running"),
        ("ended", 30, "failed", "ended"),
    ],
)
def test_an_overdue_attempt_is_started_left_or_closed_by_its_workflows_state(
    api, runtime, clock, queued, workflow, seconds, status, workflow_after
):
    runtime.workflows.statuses = {queued["id"]: workflow} if workflow else {}
    clock.advance(seconds=seconds)
    reconciler.sweep(runtime)

    after = api.get(f"/merges/{queued['id']}")
    assert (after["status"], runtime.workflows.statuses.get(queued["id"])) == (status, workflow_after)
    assert api.get(f"/merge-plans/{queued['plan_id']}")["status"] == ("draft" if status == "failed" else "executing")
    assert bool(after["job"]["reported_at"]) == (status == "failed")


def test_the_job_of_a_merge_that_committed_but_never_reported_is_completed(api, runtime, clock, queued):
    executor.merge_and_commit(runtime, [queued["id"]], Deadline(60))
    assert api.get(f"/merges/{queued['id']}")["job"]["reported_at"] is None
    runtime.workflows.statuses[queued["id"]] = "ended"
    clock.advance(hours=1)
    reconciler.sweep(runtime)

    after = api.get(f"/merges/{queued['id']}")
    assert (after["status"], steps(after)) == ("succeeded", ["succeeded"] * 4)
    assert after["job"]["reported_at"]


def test_on_one_machine_the_worker_runs_what_is_queued_to_the_same_ends(api, runtime, clock, pair, queued):
    overlapping = submit(api, plan(api, *pair))
    assert local_worker.work(runtime, Deadline(60)) == clock() + local_worker.LOOK_AGAIN
    assert api.get(f"/merges/{queued['id']}")["status"] == "succeeded"
    assert api.get(f"/merges/{overlapping['id']}")["failure"]["code"] == "participant_missing"


def test_on_one_machine_an_error_that_escapes_goes_to_the_failure_task(api, runtime, queued, monkeypatch):
    monkeypatch.setattr(executor, "merge_and_commit", lambda *_: 1 / 0)
    local_worker.work(runtime, Deadline(60))
    assert api.get(f"/merges/{queued['id']}")["failure"]["code"] == "internal"
