"""What release 0.1 stored about merges and edits, after the migration. That release wrote merges_of_0.1.json."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from onefold.db import Database
from onefold.db.migrate import migrate
from onefold.merges.planning.planner import digest
from tests.db.test_releases import load
from tests.support.api import Api
from tests.support.merges import execute, member, path_of, plan, submit, tables_holding

STORED = json.loads(Path(__file__).with_name("merges_of_0.1.json").read_text())
CONTACTS = STORED["contacts"]


@pytest.fixture
def database_url(databases):
    return databases.create("template0")


@pytest.fixture
def old_runtime(runtime, sql, tmp_path):
    """The table `pins`, from which the merge also dropped a row, is gone by now."""
    runtime = replace(runtime, database=Database(runtime.settings.database_url))
    load(runtime, STORED, tmp_path)
    sql("""CREATE TABLE logins (id int PRIMARY KEY, who text UNIQUE REFERENCES onefold.contacts, password text);
           CREATE TABLE views (visitor text);
           SELECT onefold.register_policy('logins', 'survivor');
           SELECT onefold.register_column('views', 'visitor', 'contact')""")
    for row in STORED["logins"]:
        sql("INSERT INTO logins VALUES (%s, %s, %s)", *row)
    yield runtime
    runtime.database.close()


@pytest.fixture
def api(old_runtime):
    migrate(old_runtime.database)
    return Api(old_runtime, STORED["key"])


def test_dropped_rows_move_out_of_plans_and_the_audit_log_and_leave_their_keys(api, sql):
    merge = api.get(f"/merges/{STORED['merge']}")
    absorbed = merge["outcome"]["absorbed_ids"][0]
    assert tables_holding(sql, "hunter") == {"dropped_rows"}
    assert sql("SELECT table_name, contents FROM onefold.dropped_rows WHERE merge_id = %s", merge["id"]) == [
        {"table_name": "public.logins", "contents": {"id": "1", "who": absorbed, "password": "hunter1"}},
        {"table_name": "public.pins", "contents": {"who": absorbed, "pin": "hunter-pin1"}},
    ]

    keys = [{"id": "1"}, {"who": absorbed}]
    executed = api.get(f"/merge-plans/{merge['plan_id']}")
    snapshot = api.get(f"/audit/{merge['outcome']['audit_id']}")["details"]
    assert [each["row"] for each in snapshot["dropped_rows"]] == keys
    assert [move["collapsed_examples"][0] for move in executed["moves"]] == keys
    for copy in executed, snapshot:
        assert json.dumps(copy["participants"][0]["custom"]) == json.dumps({"z": 1e30, "a": 2**70})


def test_fingerprints_of_hidden_values_are_gone_and_an_open_plan_needs_a_refresh(api, sql):
    for old in STORED["rows"]["merge_plans"]:
        covers_hidden_values = "public.logins" in old["basis"]
        assert (tables_holding(sql, old["fingerprint"]) == set()) == covers_hidden_values
        assert not covers_hidden_values or tables_holding(sql, old["basis"]["public.logins"]) == set()
    path = f"/merge-plans/{STORED['open_plan']}"
    assert execute(api, api.get(path))["failure"]["code"] == "stale"
    assert execute(api, api.post(f"{path}/refresh", {}))["status"] == "succeeded"


def test_newest_knows_when_the_stored_values_were_set(api):
    api.put("/survivorship-rules", {"contact": {"job_title": "newest", "custom.title": "newest"}})
    for name, title in {
        "touched": "CEO",
        "absorbed an old title": "CEO",
        "promoted": "Chair",
        "promoted long ago": "Chair",
        "absorbed a new title": "Chair",
    }.items():
        result = plan(api, CONTACTS[name], CONTACTS["chief"])["result"]
        assert (result["job_title"], result["custom"]["title"]) == (title, title), name


def test_erasure_finds_a_role_in_an_earlier_merge_of_organizations(api, sql):
    assert {"audit", "merge_plans"} <= tables_holding(sql, "Xylographer")
    api.post(f"{path_of(CONTACTS['member'])}/erase")
    assert tables_holding(sql, "Xylographer") == set()


def test_a_column_that_was_registered_earlier_still_follows_merges_and_can_be_dropped(api, sql):
    outcome = api.get(f"/merges/{STORED['merge']}")["outcome"]
    assert sql("INSERT INTO views VALUES (%s) RETURNING visitor", *outcome["absorbed_ids"]) == [
        {"visitor": outcome["survivor_id"]}
    ]
    sql("ALTER TABLE views DROP visitor")


def test_a_stored_plan_that_is_over_the_limit_is_listed_as_blocked(api, sql):
    sql(
        """UPDATE onefold.merge_plans SET preview = jsonb_set(preview::jsonb, '{participants,0,job_title}', %s)::json
           WHERE id = %s""",
        json.dumps("x" * 7_000_000),
        STORED["open_plan"],
    )
    listed = {each["id"]: each for each in api.items("/merge-plans")}
    assert len(listed) == len(STORED["rows"]["merge_plans"])
    assert len(json.dumps(listed)) < 100_000
    assert submit(api, listed[STORED["open_plan"]], expect=409)["blockers"][0]["code"] == "over_limit"


def test_a_plan_that_did_not_show_a_lost_role_needs_a_refresh(api, sql):
    firms = api.organization(), api.organization()
    member(api, *zip(firms, ("Advisor", "Billing"), strict=True))
    made = plan(api, *firms)
    (stored,) = sql("SELECT basis FROM onefold.merge_plans WHERE id = %s", made["id"])
    basis_in_0_1 = {name: stored["basis"][name] for name in (*(each["id"] for each in firms), "memberships", "result")}
    made["fingerprint"] = digest(basis_in_0_1)
    update = "UPDATE onefold.merge_plans SET basis = %s, fingerprint = %s WHERE id = %s"
    sql(update, json.dumps(basis_in_0_1), made["fingerprint"], made["id"])

    failure = execute(api, made)["failure"]
    assert failure["code"] == "stale"
    assert "roles" in failure["reason"]
    assert execute(api, api.post(f"/merge-plans/{made['id']}/refresh", {}))["status"] == "succeeded"


@pytest.mark.parametrize("policy", ["registered", "removed since", "never used"])
def test_saved_answers_that_may_hold_dropped_rows_are_blanked(old_runtime, sql, policy):
    sql("DELETE FROM onefold.saved_responses")
    sql(
        """INSERT INTO onefold.saved_responses
           SELECT workspace_id, 'a plan', 'hash', 'sealed', absorbed_ids || survivor_id, created_at
           FROM onefold.merge_plans WHERE id = %s
           UNION ALL SELECT 'ws_without_plans', 'a contact', 'hash', 'sealed', '{contact_new}', now()""",
        STORED["open_plan"],
    )
    if policy != "registered":
        sql("DELETE FROM onefold.collision_policies")
    if policy == "never used":
        sql("UPDATE onefold.merge_plans SET preview = jsonb_set(preview::jsonb, '{moves}', '[]')::json")
    migrate(old_runtime.database)
    kept = {row["request_key"] for row in sql("SELECT * FROM onefold.saved_responses WHERE sealed_body IS NOT NULL")}
    assert kept == ({"a plan", "a contact"} if policy == "never used" else {"a contact"})


def test_the_choices_that_an_earlier_erasure_left_are_removed(old_runtime, sql):
    choices = json.dumps({"custom.Xavier's allergy": CONTACTS["chief"]})
    sql("UPDATE onefold.merge_plans SET choices = %s, basis = '{}' WHERE id = %s", choices, STORED["open_plan"])
    sql(
        """UPDATE onefold.audit
           SET details = json_build_object('merge_id', %s::text, 'choices', %s::json, 'erased', true)
           WHERE action = 'merge.succeeded' AND details ->> 'merge_id' = %s""",
        *(STORED["merge"], choices, STORED["merge"]),
    )
    assert tables_holding(sql, "allergy") == {"merge_plans", "audit"}
    migrate(old_runtime.database)
    assert tables_holding(sql, "allergy") == set()


def test_an_executed_plan_that_is_over_the_limit_has_no_blocker(api, sql):
    (executed, *_) = sql(
        """UPDATE onefold.merge_plans SET preview = jsonb_set(preview::jsonb, '{participants,0,job_title}', %s)::json
           WHERE status = 'executed' RETURNING id""",
        json.dumps("x" * 7_000_000),
    )
    assert api.get(f"/merge-plans/{executed['id']}")["blockers"] == []


def test_a_record_that_was_absorbed_before_the_upgrade_can_be_recreated(api):
    absorbed = api.get(f"/merges/{STORED['merge']}")["outcome"]["absorbed_ids"][0]
    planned = api.post("/recreations/plan", {"absorbed_id": absorbed})
    made = api.post("/recreations", {"absorbed_id": absorbed, "fingerprint": planned["fingerprint"]})
    assert api.get(path_of(made))["emails"] == planned["record"]["emails"]
    assert any("logins" in each for each in planned["cannot_bring_back"])
