"""The attempt's state machine: each transition with its guard met and denied, and each way to fail."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import psycopg
import pytest

from onefold.db import Database
from onefold.edges import Topic
from onefold.merges.execution import attempts, success
from onefold.merges.execution.success import record_success
from onefold.merges.models import Failure
from onefold.merges.workflow import tasks
from tests.support.kinds import for_either_kind
from tests.support.merges import approve, execute, merge, path_of, plan, run_task, steps, submit
from tests.support.races import wait_until

STATUSES = "queued", "running", "succeeded", "failed"
HAS_LOCKED_RECORDS = """SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database
                        WHERE locktype = 'advisory' AND datname = current_database()"""


def plan_status(api, made):
    return api.get(f"/merge-plans/{made['id']}")["status"]


@for_either_kind
def test_submitting_commits_the_attempt_and_its_job_and_then_starts_the_workflow(api, sql, runtime, pair):
    seen_by_the_start = []
    runtime.workflows.start = lambda name: seen_by_the_start.extend(
        sql("SELECT id, status FROM onefold.merges JOIN onefold.merge_jobs ON merge_id = id WHERE id = %s", name)
    )
    made = plan(api, *pair)
    queued = submit(api, made)

    assert (queued["plan_id"], queued["status"], steps(queued)) == (made["id"], "queued", ["queued"] * 4)
    assert [step["name"] for step in queued["job"]["steps"]] == ["verify", "accept", "apply", "record"]
    assert seen_by_the_start == [{"id": queued["id"], "status": "queued"}]
    assert plan_status(api, made) == "executing"


@for_either_kind
def test_a_submission_stands_when_its_workflow_cannot_be_started(api, runtime, pair):
    runtime.workflows.start = lambda name: 1 / 0
    assert api.get(f"/merges/{submit(api, plan(api, *pair))['id']}")["status"] == "queued"


@for_either_kind
def test_success_finishes_the_plan_and_the_job_and_nudges_routing(api, runtime, pair):
    made = plan(api, *pair)
    id = submit(api, made)["id"]
    runtime.nudges.sent.clear()

    assert run_task(runtime, id) == "succeeded"

    finished = api.get(f"/merges/{id}")
    assert (finished["status"], finished["failure"], steps(finished)) == ("succeeded", None, ["succeeded"] * 4)
    assert finished["outcome"].items() >= {"survivor_id": pair[0]["id"], "absorbed_ids": [pair[1]["id"]]}.items()
    assert finished["job"]["reported_at"]
    assert (plan_status(api, made), runtime.nudges.sent) == ("executed", [Topic.ROUTE])


@for_either_kind
def test_submitting_again_returns_the_same_attempt_and_starts_nothing(api, runtime, pair):
    made = plan(api, *pair)
    first = submit(api, made)
    runtime.workflows.statuses.clear()
    assert submit(api, made) == first
    run_task(runtime, first["id"])
    assert submit(api, made).items() >= {"id": first["id"], "status": "succeeded"}.items()
    assert (len(api.items("/merges")), runtime.workflows.statuses) == (1, {})


def on_update(table, action):
    return lambda sql, **_: sql(
        f"""CREATE FUNCTION interfere() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action}; RETURN NEW; END $$;
            CREATE TRIGGER interfere BEFORE INSERT OR UPDATE ON {table}
            FOR EACH ROW EXECUTE FUNCTION interfere()"""
    )


def hang_up_while_recording(sql, monkeypatch, **_):
    """The replies to earlier steps are awaited first, or they could be lost with the connection."""
    on_update("onefold.events", "PERFORM pg_terminate_backend(pg_backend_pid())")(sql)
    monkeypatch.setattr(success, "record_success", lambda tx, *rest: tx.value("SELECT 1") and record_success(tx, *rest))


def refusing_function(sql, **_):
    sql("""CREATE FUNCTION never(text, text, text[]) RETURNS text RETURN 'An invoice is open.';
           SELECT onefold.register_check('never')""")


def constraint_against_the_result(sql, records, **_):
    sql(f"ALTER TABLE {records.table} ADD CONSTRAINT no_analyst CHECK ((first_name, job_title) <> ('Ada', 'Analyst'))")


def faulty_trigger_on_related_rows(sql, records, **_):
    on_update(records.related_table, "PERFORM 1 / 0")(sql)


def slow_statement(sql, monkeypatch, **_):
    on_update("onefold.aliases", "PERFORM pg_sleep(60)")(sql)
    monkeypatch.setattr("onefold.merges.execution.steps.STATEMENT_LIMIT", timedelta(seconds=2))


FAILURES = {
    "deleted": (lambda records, b, **_: records.delete(b), "participant_missing", 0, "deleted"),
    "absorbed": (lambda api, records, b, **_: merge(api, records.new(), b), "participant_missing", 0, "merged into"),
    "held": (lambda api, b, **_: api.post(f"{path_of(b)}/holds", {"reason": "Dispute"}), "blocked", 0, "Dispute"),
    "edited": (lambda records, b, **_: records.edit(b, first_name="Gusta"), "stale", 0, "{id}"),
    "new task": (lambda records, b, **_: records.add_related(b), "stale", 0, "tasks"),
    "survivor's task": (lambda records, a, **_: records.add_related(a), "stale", 0, "tasks"),
    "new rule": (
        lambda api, records, **_: api.put("/survivorship-rules", {records.kind: {"first_name": "longest"}}),
        "stale",
        0,
        "rules",
    ),
    "refused": (refusing_function, "application_refused", 1, "An invoice is open."),
    "invalid": (constraint_against_the_result, "survivor_invalid", 2, "no_analyst"),
    "error while moving": (faulty_trigger_on_related_rows, "internal", 2, "DivisionByZero"),
    "error while recording": (on_update("onefold.events", "PERFORM 1 / 0"), "internal", 3, "DivisionByZero"),
    "connection lost": (hang_up_while_recording, "internal", 3, "unexpectedly"),
    "slow": (slow_statement, "statement_timeout", 3, "too long"),
}


@pytest.mark.parametrize(("interfere", "code", "step", "words"), FAILURES.values(), ids=FAILURES)
@for_either_kind
def test_a_failure_changes_nothing_names_its_step_and_reopens_the_plan(
    api, records, sql, runtime, pair, everything, monkeypatch, interfere, code, step, words
):
    records.add_related(pair[1])
    made = approve(api, plan(api, *pair))
    id = submit(api, made)["id"]
    interfere(api=api, sql=sql, records=records, a=pair[0], b=pair[1], monkeypatch=monkeypatch)
    before = everything()
    runtime.nudges.sent.clear()

    assert run_task(runtime, id) == "refused"

    failed = api.get(f"/merges/{id}")
    assert (failed["status"], failed["failure"]["code"], failed["outcome"]) == ("failed", code, None)
    assert words.format(id=pair[1]["id"]) in failed["failure"]["reason"]
    assert steps(failed) == ["succeeded"] * step + ["failed"] + ["queued"] * (3 - step)
    assert failed["job"]["reported_at"]
    assert (everything(), runtime.nudges.sent, plan_status(api, made)) == (before, [], "approved")
    assert [entry["details"]["code"] for entry in api.items("/audit", subject_id=id, action="merge.failed")] == [code]


def test_a_survivor_that_does_not_validate_fails_the_merge(api, sql, pair):
    sql("UPDATE onefold.contacts SET birth_date = 'last spring' WHERE id = %s", pair[1]["id"])
    assert execute(api, plan(api, *pair))["failure"]["code"] == "survivor_invalid"


def run_out_of_time(runtime, id, seconds):
    """Retries as the workflow does, since Postgres may hang up before it has answered anything."""
    return wait_until(partial(run_task, runtime, id, seconds), despite=tasks.TransientError)


@for_either_kind
def test_a_merge_that_reaches_its_deadline_fails_in_time(api, runtime, pair):
    id = submit(api, plan(api, *pair))["id"]
    assert run_out_of_time(runtime, id, seconds=0) == "refused"
    assert api.get(f"/merges/{id}")["failure"]["code"] == "statement_timeout"


@pytest.mark.parametrize("slow", ["writes", "check", "process"])
@for_either_kind
def test_from_postgres_17_the_database_itself_ends_a_merge_at_its_deadline(
    api, records, sql, runtime, pair, monkeypatch, slow
):
    """An older one can end only a statement, so there the frozen process leaves one running."""
    keeps_deadlines = sql("SELECT 1 FROM pg_settings WHERE name = 'transaction_timeout'")
    id = submit(api, plan(api, *pair))["id"]
    unlocked = partial(sql, f"SELECT 1 FROM {records.table} FOR UPDATE NOWAIT")

    def freeze_before_the_commit(tx, *arguments):
        record_success(tx, *arguments)
        if not keeps_deadlines:
            tx.run("SELECT pg_sleep(60)")
        wait_until(unlocked, despite=psycopg.errors.LockNotAvailable)

    match slow:
        case "writes":
            on_update("onefold.aliases", "PERFORM pg_sleep(60)")(sql)
        case "check":
            sql("""CREATE FUNCTION slow(text, text, text[]) RETURNS text RETURN pg_sleep(60)::text;
                   SELECT onefold.register_check('slow')""")
        case "process":
            monkeypatch.setattr(success, "record_success", freeze_before_the_commit)

    assert run_out_of_time(runtime, id, seconds=0.5) == "refused"
    assert (api.get(f"/merges/{id}")["failure"]["code"], len(unlocked())) == ("statement_timeout", 2)


@for_either_kind
def test_a_draft_that_fails_is_a_draft_again_and_trying_again_makes_a_new_merge(api, records, pair):
    made = plan(api, *pair)
    records.edit(pair[0], last_name="King")
    first = execute(api, made)
    assert api.get(f"/merge-plans/{made['id']}").items() >= {"status": "draft", "approved_by": None}.items()

    second = execute(api, api.post(f"/merge-plans/{made['id']}/refresh"))
    assert api.items("/merges", plan_id=made["id"]) == [second, first]
    assert api.items("/merges", status="succeeded") == [second]
    assert api.items("/merges", status="failed") == [first]


@pytest.mark.parametrize("status", ["queued", "running"])
@for_either_kind
def test_the_failure_task_fails_an_unfinished_attempt_and_the_merge_task_then_does_nothing(
    api, sql, runtime, pair, everything, status
):
    made = plan(api, *pair)
    id = submit(api, made)["id"]
    sql("UPDATE onefold.merges SET status = %s", status)
    assert [each["id"] for each in api.items("/merges", status=status)] == [id]
    before = everything()

    tasks.fail(runtime, id)

    failed = api.get(f"/merges/{id}")
    assert (failed["failure"]["code"], steps(failed)) == ("internal", ["failed", "queued", "queued", "queued"])
    assert plan_status(api, made) == "draft"
    assert run_task(runtime, id) == "refused"
    assert (api.get(f"/merges/{id}")["failure"], everything()) == (failed["failure"], before)


@pytest.mark.parametrize("ending", ["succeeded", "failed"])
@for_either_kind
def test_running_or_failing_a_finished_attempt_again_changes_nothing(
    api, records, runtime, clock, pair, everything, ending
):
    made = plan(api, *pair)
    if ending == "failed":
        records.edit(pair[0], last_name="King")
    finished = execute(api, made)
    before = everything(), api.items("/audit"), plan_status(api, made)
    clock.advance(minutes=1)

    run_task(runtime, finished["id"])
    tasks.fail(runtime, finished["id"])
    with runtime.transaction() as tx:
        assert not attempts.fail_if_unfinished(tx, finished["id"], Failure(code="internal", reason="", step="apply"))

    assert finished["status"] == ending
    assert api.get(f"/merges/{finished['id']}") == finished
    assert (everything(), api.items("/audit"), plan_status(api, made)) == before


@for_either_kind
def test_a_late_failure_does_not_reopen_a_plan_that_a_newer_attempt_has(api, runtime, pair):
    made = plan(api, *pair)
    first = submit(api, made)["id"]
    tasks.fail(runtime, first)
    second = submit(api, made)["id"]
    tasks.fail(runtime, first)
    assert api.get(f"/merge-plans/{made['id']}").items() >= {"status": "executing", "merge_id": second}.items()


@for_either_kind
def test_a_merge_whose_commit_went_through_but_whose_reply_was_lost_stays_succeeded(
    api, sql, runtime, database_proxy, pair, monkeypatch
):
    made = plan(api, *pair)
    id = submit(api, made)["id"]
    fail, tried_to_fail = attempts.fail_if_unfinished, []
    monkeypatch.setattr(attempts, "fail_if_unfinished", lambda *given: tried_to_fail.append(fail(*given)))
    database_proxy.at_commit = lambda: "after" if not tried_to_fail and sql(HAS_LOCKED_RECORDS) else None

    assert run_task(replace(runtime, database=Database(database_proxy.url)), id) == "succeeded"
    assert tried_to_fail == [False]  # The executor saw an error, and found the attempt ended.
    assert (steps(api.get(f"/merges/{id}")), plan_status(api, made)) == (["succeeded"] * 4, "executed")


@for_either_kind
def test_an_error_that_cannot_be_recorded_is_transient_and_the_retry_succeeds(api, sql, runtime, pair):
    id = submit(api, plan(api, *pair))["id"]
    on_update("onefold.merges", "PERFORM pg_terminate_backend(pg_backend_pid())")(sql)
    with pytest.raises(tasks.TransientError):
        run_task(runtime, id)
    waiting = api.get(f"/merges/{id}")
    assert (waiting["status"], steps(waiting)) == ("queued", ["running", "queued", "queued", "queued"])

    sql("DROP FUNCTION interfere CASCADE")
    assert run_task(runtime, id) == "succeeded"


@pytest.mark.parametrize("start", STATUSES)
@pytest.mark.parametrize("end", STATUSES)
def test_the_database_itself_allows_only_the_machines_transitions(api, sql, pair, start, end):
    def move_to(status):
        sql(
            """UPDATE onefold.merges SET status = s, outcome = CASE s WHEN 'succeeded' THEN '{}'::json END,
                   failure = CASE s WHEN 'failed' THEN '{}'::json END,
                   finished_at = CASE WHEN s IN ('succeeded', 'failed') THEN now() END
               FROM (SELECT %s::text) new (s)""",
            status,
        )

    submit(api, plan(api, *pair))
    for status in {"queued": [], "running": ["running"]}.get(start, ["running", start]):
        move_to(status)
    allowed = {("queued", "running"), ("queued", "failed"), ("running", "succeeded"), ("running", "failed")}
    if start == end or (start, end) in allowed:
        move_to(end)
        assert sql("SELECT status FROM onefold.merges") == [{"status": end}]
    else:
        with pytest.raises(psycopg.errors.CheckViolation, match=f"cannot go from {start} to {end}"):
            move_to(end)
