"""The synthesized definition, run by moto's Step Functions on the real handlers."""

import json
import threading
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from onefold.aws.runtime import lambda_runtime
from onefold.aws_clients import client
from onefold.merges.batches import parallelism
from onefold.merges.execution import executor
from tests.support.pauses import POINTS
from tests.support.races import wait_until_blocked

PERSONAL = "ada@example.com"


@pytest.fixture
def plan(api):
    survivor, absorbed = api.contact(first_name="Ada"), api.contact(last_name="Lovelace")
    return api.post("/merge-plans", {"survivor_id": survivor["id"], "absorbed_ids": [absorbed["id"]]})


def submit(api, plan):
    return api.post(f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]}, expect=202)["id"]


def result(api, merge_id):
    """The merge's status and failure code, and its plan's status."""
    merge = api.get(f"/merges/{merge_id}")
    return merge["status"], (merge["failure"] or {}).get("code"), api.get(f"/merge-plans/{merge['plan_id']}")["status"]


def reconcile_in_a_minute(cloud):
    lambda_runtime().clock = lambda: datetime.now(UTC) + timedelta(minutes=1)
    assert cloud.invoke("reconcile", {}) == {"failed": []}


def fail_once(monkeypatch, error):
    real = executor.run_attempt

    def failing(*_):
        monkeypatch.setattr(executor, "run_attempt", real)
        raise error

    monkeypatch.setattr(executor, "run_attempt", failing)


def test_a_merge_succeeds(cloud, api, plan):
    merge_id = submit(api, plan)
    execution = cloud.ended(merge_id)
    assert (execution["status"], json.loads(execution["output"])) == ("SUCCEEDED", {"outcome": "succeeded"})
    assert result(api, merge_id) == ("succeeded", None, "executed")
    assert cloud.invoked == ["execute_merge"]


def test_a_refusal_is_not_retried(cloud, api, plan, sql):
    def edit_first(name, event):
        sql("UPDATE onefold.contacts SET job_title = 'Countess', version = version + 1")
        return cloud.invoke(name, event)

    cloud.stand_ins["execute_merge"] = edit_first
    merge_id = submit(api, plan)
    execution = cloud.ended(merge_id)
    assert (execution["status"], json.loads(execution["output"])) == ("SUCCEEDED", {"outcome": "refused"})
    assert result(api, merge_id) == ("failed", "stale", "draft")
    assert cloud.invoked == ["execute_merge"]


def test_a_transient_error_is_retried(cloud, api, plan, monkeypatch):
    fail_once(monkeypatch, psycopg.errors.AdminShutdown())
    merge_id = submit(api, plan)
    assert cloud.ended(merge_id)["status"] == "SUCCEEDED"
    assert result(api, merge_id) == ("succeeded", None, "executed")
    assert cloud.invoked == ["execute_merge", "execute_merge"]


def test_any_other_error_goes_to_the_failure_task_and_is_quoted_nowhere(cloud, api, plan, monkeypatch, logged):
    fail_once(monkeypatch, ValueError(PERSONAL))
    merge_id = submit(api, plan)
    execution = cloud.ended(merge_id)
    assert execution["status"] == "FAILED"
    assert result(api, merge_id) == ("failed", "internal", "draft")
    assert cloud.invoked == ["execute_merge", "fail_merge"]
    written = str([client("stepfunctions").get_execution_history(executionArn=execution["executionArn"]), logged()])
    assert "ValueError" in written
    assert PERSONAL not in written


def test_the_reconciler_starts_a_merge_whose_start_was_lost(cloud, api, plan, monkeypatch):
    def unreachable(**_):
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(client("stepfunctions"), "start_execution", unreachable)
        merge_id = submit(api, plan)
    assert lambda_runtime().workflows.status(merge_id) == "missing"

    reconcile_in_a_minute(cloud)
    assert cloud.ended(merge_id)["status"] == "SUCCEEDED"
    assert result(api, merge_id) == ("succeeded", None, "executed")


def test_the_reconciler_closes_a_merge_whose_workflow_timed_out(cloud, api, plan):
    hasty = cloud.template.workflow | {"TimeoutSeconds": 1}
    client("stepfunctions").update_state_machine(stateMachineArn=cloud.machine, definition=json.dumps(hasty))
    released = threading.Event()
    cloud.stand_ins["execute_merge"] = lambda *_: released.wait(60)
    merge_id = submit(api, plan)
    assert cloud.ended(merge_id)["status"] == "TIMED_OUT"
    assert result(api, merge_id) == ("queued", None, "executing")  # A workflow's own timeout skips the failure task.

    reconcile_in_a_minute(cloud)
    assert result(api, merge_id) == ("failed", "internal", "draft")
    assert cloud.invoke("execute_merge", {"name": merge_id}) == {"outcome": "refused"}  # The task that comes late.
    released.set()


def test_the_reconciler_measures_a_running_workflow_and_leaves_it_alone(cloud, api, plan, capsys):
    released = threading.Event()
    cloud.stand_ins["execute_merge"] = lambda name, event: released.wait(60) and cloud.invoke(name, event)
    merge_id = submit(api, plan)
    reconcile_in_a_minute(cloud)
    assert json.loads(capsys.readouterr().out)["OldestUnfinishedMergeSeconds"][0] >= 60
    released.set()
    assert cloud.ended(merge_id)["status"] == "SUCCEEDED"
    assert result(api, merge_id) == ("succeeded", None, "executed")


def test_a_name_that_is_already_taken_counts_as_started(cloud):
    cloud.stand_ins["execute_merge"] = lambda *_: {}
    # AWS refuses any repeat of an ended execution. moto refuses only one with other input.
    client("stepfunctions").start_execution(stateMachineArn=cloud.machine, name="merge_1", input="{}")
    cloud.ended("merge_1")
    lambda_runtime().workflows.start("merge_1")
    assert (lambda_runtime().workflows.status("merge_1"), cloud.invoked) == ("ended", ["execute_merge"])


def test_a_batch_that_runs_out_of_time_carries_on_in_another_execution(cloud, api):
    pairs = [(api.contact(first_name=name)["id"], api.contact(last_name=name)["id"]) for name in ("A", "B")]
    batch = api.post("/merge-batches", {"groups": [{"survivor_id": a, "absorbed_ids": [b]} for a, b in pairs]})
    cloud.stand_ins["execute_merge"] = lambda name, event: cloud.invoke(name, event, seconds=200)  # Time for one merge.
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    outcomes = [json.loads(cloud.ended(f"{batch['id']}-{run}")["output"])["outcome"] for run in (1, 2)]
    assert outcomes == ["more", "succeeded"]
    assert api.get(f"/merge-batches/{batch['id']}")["totals"]["succeeded"] == 2


def test_one_invocation_merges_a_batch_side_by_side_and_then_gives_its_connections_back(cloud, api, sql, monkeypatch):
    monkeypatch.setattr(parallelism, "PLANS_WORTH_A_THREAD", 1)
    groups = [{"survivor_id": api.contact()["id"], "absorbed_ids": [api.contact()["id"]]} for _ in range(3)]
    batch = api.post("/merge-batches", {"groups": groups})
    sql(f"{POINTS['recording']}; SELECT pg_advisory_lock(1)")
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    wait_until_blocked(sql, 3)
    sql("SELECT pg_advisory_unlock(1)")
    assert json.loads(cloud.ended(f"{batch['id']}-1")["output"]) == {"outcome": "succeeded"}
    assert (cloud.invoked, len(lambda_runtime().database._idle)) == (["execute_merge"], 1)
    assert api.get(f"/merge-batches/{batch['id']}")["totals"]["succeeded"] == 3
