"""The events that an adopted table's merges make, and those of the application's own writes."""

from datetime import timedelta

import psycopg
import pytest

from onefold.deliveries import retention
from onefold.runtime import Deadline
from onefold.sources.tables import adopted, upkeep
from tests.support.events import events
from tests.support.subscribers import Subscriber, install, run_routing
from tests.support.tables import adopt, merge_rows, subscribe


@pytest.fixture
def customers(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, version int, secret text);
           INSERT INTO customer VALUES (1, NULL, 7, 'x'), (2, 'ada@example.com', 8, 'y')""")
    adopt(api, "customer", events=True, show=["version"])


def test_writes_make_events_only_while_there_is_a_subscription(api, sql, customers):
    sql("UPDATE customer SET email = 'unheard@example.com' WHERE id = 1")
    subscription = subscribe(api)
    sql("INSERT INTO customer VALUES (3, 'bo@example.com')")
    sql("UPDATE customer SET secret = 'z'")
    sql("UPDATE customer SET email = NULL WHERE id = 1")
    sql("DELETE FROM customer WHERE id = 3")
    merge_rows(api, 1, 2)

    made = events(sql)
    assert [(each["type"], each["data"]["id"]) for each in made] == [
        ("customer.created", "3"), ("customer.updated", "1"), ("customer.deleted", "3"),
        ("customer.merged", "1"), ("customer.deleted", "2"), ("customer.updated", "1"),
    ]  # fmt: skip
    version = made[1]["data"]["version"]
    assert made[1]["data"] == {"id": "1", "version": version, "email": None, "version_": 7, "changed_fields": ["email"]}
    assert version < made[-1]["data"]["version"] == api.get("/tables/customer/rows/1")["version"]
    assert api.post(f"/subscriptions/{subscription['id']}/backfill", {"snapshot": True})["count"] == 1


def summary(sql, after=0):
    return [
        (each["type"].partition(".")[2], each["data"]["id"], each["data"].get("email")) for each in events(sql, after)
    ]


def snapshot(api, subscription, **options):
    return api.post(f"/subscriptions/{subscription['id']}/backfill", {"snapshot": True}, **options)


def test_a_rollback_makes_none_and_the_last_subscription_takes_the_events_with_it(api, sql, runtime, customers):
    subscription = subscribe(api)
    sql("BEGIN; DELETE FROM customer; ROLLBACK")
    api.delete(f"/subscriptions/{subscription['id']}")
    upkeep.sweep(runtime)
    sql("GRANT ALL ON customer TO pg_monitor; SET LOCAL ROLE pg_monitor; DELETE FROM customer")
    assert events(sql) == []


def test_the_application_needs_no_right_on_anything_of_onefolds(api, sql, customers):
    subscribe(api)
    sql("REVOKE ALL ON ALL SEQUENCES IN SCHEMA onefold FROM PUBLIC")
    sql("GRANT ALL ON customer TO pg_monitor; SET LOCAL ROLE pg_monitor; DELETE FROM customer WHERE id = 1")
    assert summary(sql) == [("deleted", "1", None)]


def test_a_filter_sees_the_visible_columns_alone(api, sql, runtime, customers):
    subscription = subscribe(api)
    path, wanted = f"/subscriptions/{subscription['id']}", {"op": "eq", "value": 9}
    api.patch(path, {"version": 1, "filter": wanted | {"field": "secret"}}, expect=422)
    api.patch(path, {"version": 1, "filter": wanted | {"field": "version_"}})
    sql("UPDATE customer SET version = version + 1")
    run_routing(runtime)
    assert {each["record_id"]: each["status"] for each in api.items("/deliveries")} == {
        "customer:1": "skipped_filter",
        "customer:2": "pending",
    }


def test_a_filter_that_can_never_be_true_of_a_column_is_refused(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, vip bool, scores int[], paid numeric(8, 2),
                                  born date, seen timestamp, updated_at timestamptz, extra jsonb, notes jsonb[])""")
    adopt(api, "customer", show=["vip", "scores", "paid", "born", "seen", "updated_at", "extra", "notes"])
    path, noon = f"/subscriptions/{subscribe(api)['id']}", "2027-03-01T12:00:00Z"

    def where(field, op, value):
        return {"field": field, "op": op, "value": value}

    def during(field):
        return {"during": {"zone": "UTC", "field": field}}

    for wrong, right in [
        (where("id", "eq", 1), where("id", "eq", "1")),
        (where("vip", "eq", "true"), where("vip", "eq", True)),
        (where("scores", "eq", 1), where("scores", "contains", 1)),
        (where("scores", "contains", "1"), where("extra", "contains", "1")),
        (where("paid", "gt", "9.5"), where("paid", "gt", 9.5)),
        (where("paid", "eq", "none"), where("paid", "eq", "NaN")),
        (where("notes.by", "eq", "Ada"), where("notes.by", "contains", "Ada")),
        (where("seen", "gt", noon), where("seen", "gt", noon.removesuffix("Z"))),
        (during("born"), during("updated_at")),
        ({"changed": "id"}, {"changed": "updated_at"}),
    ]:
        version = api.get(path)["version"]
        api.patch(path, {"version": version, "filter": wrong}, expect=422)
        api.patch(path, {"version": version, "filter": right})


def test_a_new_key_a_mark_and_its_removal_are_deletions_and_creations(api, sql, customers):
    sql("ALTER TABLE customer ADD deleted_at timestamp")
    adopt(api, "customer")
    subscribe(api)
    sql("UPDATE customer SET id = 5 WHERE id = 1")
    sql("UPDATE customer SET deleted_at = now() WHERE id = 5")
    sql("UPDATE customer SET email = 'unheard@example.com' WHERE id = 5")
    sql("UPDATE customer SET deleted_at = NULL, email = NULL WHERE id = 5")
    assert [each[:2] for each in summary(sql)] == [
        ("deleted", "1"),
        ("created", "5"),
        ("deleted", "5"),
        ("created", "5"),
    ]


def test_the_last_event_has_the_row_as_the_applications_own_trigger_left_it(api, sql, customers):
    subscribe(api)
    sql("""CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN UPDATE customer SET email = lower(email) WHERE email <> lower(email); RETURN NULL; END $$;
           CREATE TRIGGER tidy AFTER UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION tidy()""")
    sql("UPDATE customer SET email = 'BO@example.com' WHERE id = 1")
    assert summary(sql)[-1] == ("updated", "1", "bo@example.com")


def test_events_go_on_without_a_dropped_column_and_attention_says_when_they_cannot(api, sql, customers):
    subscribe(api)
    sql("ALTER TABLE customer DROP version; ALTER TABLE customer RENAME TO clients")
    sql("UPDATE clients SET email = 'bo@example.com' WHERE id = 1")
    assert summary(sql) == [("updated", "1", "bo@example.com")]
    sql("ALTER TABLE clients RENAME id TO number")
    sql("DELETE FROM clients WHERE number = 1")
    sql("TRUNCATE clients")
    gaps = api.items("/attention")
    assert sorted("truncated" in gap["message"] for gap in gaps) == [False, True]
    api.delete(f"/table-gaps/{gaps[0]['id']}")
    assert api.items("/attention") == gaps[1:]


def test_a_write_to_one_partition_makes_one_event_until_that_is_detached(api, sql, runtime):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text) PARTITION BY RANGE (id);
           CREATE TABLE low PARTITION OF customer FOR VALUES FROM (0) TO (10)""")
    adopt(api, "customer", events=True)
    subscribe(api)
    sql("CREATE TABLE high PARTITION OF customer FOR VALUES FROM (10) TO (20)")
    upkeep.sweep(runtime)
    for statement in "INSERT INTO customer VALUES (1)", "INSERT INTO low VALUES (2)", "INSERT INTO high VALUES (11)":
        sql(statement)
    sql("ALTER TABLE customer DETACH PARTITION high; INSERT INTO high VALUES (12)")
    assert [id for _, id, _ in summary(sql)] == ["1", "2", "11"]


def test_a_merge_announces_once_each_row_that_pointed_at_an_absorbed_one(api, sql, customers):
    sql("ALTER TABLE customer ADD parent int REFERENCES customer; INSERT INTO customer (id, parent) VALUES (3, 2)")
    adopt(api, "customer", show=["parent"])
    subscribe(api)
    merge_rows(api, 1, 2)
    [child] = [each["data"] for each in events(sql) if each["data"]["id"] == "3"]
    assert (child["parent"], child["changed_fields"], "merge_id" in child) == (1, ["parent"], True)


def test_a_snapshot_is_refused_while_a_write_from_before_the_subscription_is_open(
    api, database_url, customers, monkeypatch
):
    monkeypatch.setattr(adopted, "MAX_PAUSES", 1)
    with psycopg.connect(database_url) as application:
        application.execute("INSERT INTO customer VALUES (3)")
        subscription = subscribe(api)
        assert snapshot(api, subscription, expect=409)["code"] == "under_way"
    assert snapshot(api, subscription)["count"] == 3


def test_a_write_that_commits_after_a_snapshot_has_the_higher_version(api, sql, database_url, customers):
    with psycopg.connect(database_url) as application:
        application.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM customer")
        subscription = subscribe(api)
        application.execute("UPDATE customer SET email = 'late@example.com' WHERE id = 1")
        assert snapshot(api, subscription)["count"] == 2
    about_it = [each["data"] for each in events(sql) if each["data"]["id"] == "1"]
    assert [each["email"] for each in sorted(about_it, key=lambda each: each["version"])] == [None, "late@example.com"]
    assert api.get("/tables/customer/rows/1")["version"] == max(each["version"] for each in about_it)


def test_a_write_that_commits_after_later_ones_were_routed_is_in_the_next_snapshot(
    api, sql, runtime, database_url, customers
):
    subscribe(api)
    with psycopg.connect(database_url) as application:
        application.execute("INSERT INTO customer VALUES (3, 'late@example.com')")
        sql("INSERT INTO customer VALUES (4, 'early@example.com')")
        run_routing(runtime)
    newcomer = Subscriber(api, event_type="customer.created", installation=install(api, ["customer.created"]))
    newcomer.api.post(f"{newcomer.path}/backfill", {"snapshot": True})
    run_routing(runtime)
    pulled = [(each["data"]["id"], each["data"]["email"]) for each in newcomer.pull()["data"]]
    assert sorted(pulled)[2:] == [("3", "late@example.com"), ("4", "early@example.com")]


def test_a_rows_version_outlives_its_events(api, sql, runtime, clock, customers):
    merge_rows(api, 1, 2)
    run_routing(runtime)
    row = api.get("/tables/customer/rows/1")
    clock.now += timedelta(days=400)
    retention.remove_expired(runtime, Deadline(60))
    assert (events(sql), api.get("/tables/customer/rows/1")) == ([], row)
