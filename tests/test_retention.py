"""What expires of merges and imports, and that every guarantee holds without it."""

import psycopg
import pytest

from onefold import checks, workers
from onefold.merges import retention
from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from tests.console.support import Console
from tests.imports.support import Importer, counts
from tests.support.kinds import Adopted, Contacts
from tests.support.merges import approve, execute, group, member, merge, path_of, plan, submit, tables_holding
from tests.support.races import blocked_connections, in_background, wait_until, wait_until_blocked
from tests.support.subscribers import Subscriber, deliver, run_routing


@pytest.fixture
def wait(runtime, clock):
    def wait(days):
        run_routing(runtime)
        clock.advance(days=days, seconds=1)
        assert workers.reconcile(runtime) == []

    return wait


def plan_ids(api):
    return {each["id"] for each in api.items("/merge-plans")}


def count(sql, table):
    return sql(f"SELECT count(*) FROM onefold.{table}")[0]["count"]


@pytest.mark.parametrize("kind", [Contacts, Adopted])
def test_a_merge_outlives_its_plan_and_its_failed_attempts(api, runtime, sql, wait, kind):
    records = kind(api, sql)
    survivor, absorbed = records.new(first_name="Ada"), records.new(first_name="Augusta")
    made = plan(api, survivor, absorbed)
    records.edit(absorbed, job_title="Analyst")
    failed = execute(api, made)
    wait(days=20)
    merged = execute(api, api.post(f"/merge-plans/{made['id']}/refresh", {}))
    wait(days=29)
    assert plan_ids(api) == {made["id"]}
    merged = api.get(f"/merges/{merged['id']}")

    wait(days=1)

    assert (plan_ids(api), count(sql, "merge_participants"), count(sql, "merge_jobs")) == (set(), 0, 1)
    assert (failed["status"], api.items("/merges")) == ("failed", [merged])
    submit(api, made, expect=404)
    assert api.get(path_of(absorbed))["id"] == survivor["id"]
    assert checks.run(runtime) == []
    console = Console(runtime, api.key)
    for page in "", "/merges", f"/merges/{merged['id']}":
        assert "Ada" in console.get(f"/console{page}").text

    sql(f"CREATE TABLE visits (visitor {records.key_type}); INSERT INTO visits VALUES ('{absorbed['id']}')")
    sql("SELECT onefold.register_column('visits', 'visitor', %s)", records.kind)
    assert sql("SELECT visitor::text FROM visits") == [{"visitor": survivor["id"]}]

    sql("DELETE FROM visits")
    if kind is Adopted:
        records.delete(survivor)
    api.post(f"{path_of(survivor)}/erase")
    assert tables_holding(sql, "Augusta") == set()
    assert "Ada" not in console.get("/console/merges").text


def test_an_open_plan_stays_for_as_long_as_it_could_be_executed(api, sql, wait, monkeypatch):
    monkeypatch.setattr(retention, "PLANS_AT_ONCE", 2)
    draft, approved, discarded, overtaken = (plan(api, api.contact(), api.contact()) for _ in range(4))
    approve(api, approved)
    api.post(f"/merge-plans/{discarded['id']}/discard")
    wait(days=20)
    merge(api, overtaken["absorbed_ids"][0], overtaken["survivor_id"])
    wait(days=20)
    assert (discarded["id"] in plan_ids(api), overtaken["id"] in plan_ids(api)) == (False, True)
    wait(days=20)
    assert (plan_ids(api), count(sql, "merge_participants")) == ({draft["id"], approved["id"]}, 4)
    assert execute(api, approved)["status"] == "succeeded"


def test_a_batch_keeps_its_totals_and_what_is_left_of_it(api, runtime, wait, monkeypatch):
    monkeypatch.setattr(retention, "PLANS_AT_ONCE", 2)
    groups = [[api.contact(job_title=title) for title in "ABC"] for _ in range(4)]
    api.post(f"{path_of(groups[0][0])}/holds", {"reason": "In dispute"})
    batch = api.post("/merge-batches", {"groups": [group(*each) for each in groups]})
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    local_worker.work(runtime, Deadline(600))
    totals = api.get(f"/merge-batches/{batch['id']}")["totals"]
    wait(days=30)
    assert (totals["succeeded"], totals["left"], len(plan_ids(api))) == (3, 1, 1)
    assert api.get(f"/merge-batches/{batch['id']}")["totals"] == totals


def test_an_absorbed_record_can_still_be_recreated(api, wait):
    absorbed = api.contact(first_name="Augusta", emails=["augusta@example.com"])
    survivor = merge(api, api.contact(first_name="Ada"), absorbed)
    wait(days=30)
    shown = api.post("/recreations/plan", {"absorbed_id": absorbed["id"]})
    api.post("/recreations", {"absorbed_id": absorbed["id"], "fingerprint": shown["fingerprint"]})
    (found,) = api.items("/contacts", email="augusta@example.com")
    assert (plan_ids(api), found["first_name"], found["id"] == survivor["id"]) == (set(), "Augusta", False)


def test_erasure_still_finds_a_role_in_the_snapshot_of_merged_organizations(api, sql, wait):
    firms = api.organization(name="Fjordlys"), api.organization(name="Fjordlys AS")
    contact = member(api, (firms[0], "Advisor"), (firms[1], "Xylographer"))
    plan(api, *firms[::-1])
    merge(api, *firms)
    wait(days=30)
    assert (tables_holding(sql, "Xylographer"), count(sql, "merge_mentions")) == ({"audit"}, 1)
    api.post(f"{path_of(contact)}/erase")
    assert tables_holding(sql, "Xylographer") == set()


@pytest.mark.parametrize(
    ("first", "statement"),
    [
        ("retention", "BEFORE DELETE ON onefold.merge_plans"),
        ("retention", "AFTER DELETE ON onefold.merge_plans"),
        ("retention", "AFTER DELETE ON onefold.deliveries"),
        ("retention", "AFTER DELETE ON onefold.events"),
        ("erasure", "AFTER UPDATE ON onefold.events"),
        ("erasure", "AFTER DELETE ON onefold.merge_mentions"),
        ("erasure", "AFTER UPDATE ON onefold.delivery_attempts"),
    ],
)
def test_retention_and_an_erasure_that_meet_both_finish_and_leave_nothing(
    api, runtime, receiver, sql, database_url, clock, wait, first, statement
):
    Subscriber(api, receiver.url)
    firms = api.organization(name="Fjordlys"), api.organization(name="Fjordlys AS")
    contact = member(api, (firms[0], "Advisor"), (firms[1], "Xylographer"))
    api.post(f"/merge-plans/{plan(api, *firms[::-1])['id']}/discard")
    merge(api, *firms)
    merge(api, contact, api.contact(first_name="Augusta"))
    deliver(runtime)
    sql("UPDATE onefold.delivery_attempts SET response = body FROM onefold.events WHERE seq = event_seq")  # An echo.
    assert tables_holding(sql, "Augusta") >= {"audit", "delivery_attempts", "events", "merge_plans"}
    clock.advance(days=31)
    sql(f"""CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
            CREATE TRIGGER pause {statement} EXECUTE FUNCTION pause()""")
    work = {"retention": lambda: workers.reconcile(runtime), "erasure": lambda: api.post(f"{path_of(contact)}/erase")}
    second = next(name for name in work if name != first)

    with psycopg.connect(database_url) as holder:
        holder.execute("SELECT pg_advisory_xact_lock(1)")
        running = {first: in_background(work[first])}
        wait_until_blocked(sql)
        running[second] = in_background(work[second])
        wait_until(lambda: running[second].done() or blocked_connections(sql) > 1)

    assert running["retention"].result() == []
    running["erasure"].result()
    assert (tables_holding(sql, "Augusta"), tables_holding(sql, "Xylographer")) == (set(), set())
    wait(days=1)
    assert (plan_ids(api), count(sql, "merge_participants"), checks.run(runtime)) == (set(), 0, [])


def test_erasure_still_keeps_out_an_email_that_only_a_snapshot_has(api, sql, wait):
    survivor = merge(api, api.contact(emails=["old@example.com"]), api.contact())
    sql("UPDATE onefold.contacts SET emails = '{}'")  # As release 0.1 edited it, with no values in the audit log.
    wait(days=30)
    api.post(f"{path_of(survivor)}/erase")
    assert Importer(api).run("Name,Email\nAda,old@example.com\nEve,eve@example.com\n") == counts(created=1, rejected=1)


def test_a_file_is_recognised_after_its_import_has_expired(api, wait):
    file = "Name,Phone\nAda Lovelace,+4722334455\n"
    Importer(api).run(file)
    api.patch(path_of(api.items("/contacts")[0]), {"last_name": "King"})
    wait(days=29)
    assert len(api.items("/imports")) == 1
    wait(days=1)
    assert api.items("/imports") == []
    assert Importer(api).run(file) == counts(unchanged=1)


def test_tallies_go_once_no_chart_shows_them(api, runtime, receiver, sql, wait):
    Subscriber(api, receiver.url)
    api.contact()
    deliver(runtime)
    wait(days=0.95)
    assert count(sql, "delivery_tallies") == 1
    wait(days=0.1)
    assert count(sql, "delivery_tallies") == 0
