"""A hidden value reaches no reply, event, log or error, and no table of Onefold's but the owner's `dropped_rows`."""

import pytest

from onefold.duplicates.worker import work
from onefold.logs import log
from onefold.runtime import Deadline
from tests.support import api as api_support
from tests.support.merges import execute, run_task, tables_holding
from tests.support.subscribers import Subscriber, deliver, install
from tests.support.tables import adopt, merge_rows, plan_rows

SECRET = "hunter2"
HASH = "(SELECT password_hash FROM customer WHERE id = 1)"


@pytest.fixture(autouse=True)
def nothing_leaks(api, sql, monkeypatch, caplog):
    """After each test, looks for the secret in every reply that it got, in the log, and in Onefold's tables."""
    sql(f"""CREATE TABLE customer (id int PRIMARY KEY, tenant text, last_name text, email text, password_hash text,
                                   token text UNIQUE, settings jsonb, deleted_at timestamptz, UNIQUE (tenant, id));
            CREATE TABLE orders (customer_id int REFERENCES customer);
            INSERT INTO customer VALUES
                (1, '{SECRET}a', 'Lovelace', 'ada@example.com', '{SECRET}b', NULL, NULL),
                (2, '{SECRET}a', 'Lovelace', 'ada@example.com', '{SECRET}c', '{SECRET}d', '{{"{SECRET}e": 1}}'),
                (3, '{SECRET}f', 'Lovelace', 'ada@example.com', NULL, '{SECRET}g', NULL);
            INSERT INTO orders VALUES (2)""")
    replies, text_of = [], api_support.text_of
    monkeypatch.setattr(api_support, "text_of", lambda reply: replies.append(text_of(reply)) or replies[-1])
    replies.append(adopt(api, "customer", within="tenant", events=True).model_dump_json())
    yield
    for path in "/merge-plans", "/merges", "/audit", "/tables", "/tables/customer/rows/2/history", "/attention":
        api.get(path)
    logged = [log.registered_formatter.format(each) for when in ("setup", "call") for each in caplog.get_records(when)]
    assert [text for text in (*replies, *logged) if SECRET in text] == []
    assert tables_holding(sql, SECRET) <= {"dropped_rows"}


def test_a_scan_a_merge_and_their_events(api, sql, runtime, receiver):
    types = [f"customer.{verb}" for verb in ("created", "updated", "deleted", "merged")]
    subscriber = Subscriber(api, receiver.url, types[0], installation=install(api, types))
    for type in types[1:]:
        subscriber.subscribe(type)
    api.post("/duplicate-scans", {"kind": "customer"})
    work(runtime, Deadline(900))
    assert len(api.items("/duplicates", kind="customer")) == 1
    api.put("/survivorship-rules", {"customer": {"password_hash": "longest"}})

    merge_rows(api, 1, 2, choices={"password_hash": 2})
    sql(f"UPDATE customer SET last_name = 'King', password_hash = '{SECRET}h'")
    api.post(f"{subscriber.path}/backfill", {"snapshot": True})
    deliver(runtime)

    assert len(api.items("/deliveries")) >= 5
    assert tables_holding(sql, SECRET) == {"dropped_rows"}


def test_rows_of_two_tenants(api):
    assert [blocker["code"] for blocker in plan_rows(api, 1, 3)["blockers"]] == ["different_tenants"]


def test_a_unique_value_that_a_marked_row_would_keep(api):
    adopt(api, "customer", mark="deleted_at")
    assert [blocker["code"] for blocker in plan_rows(api, 1, 2)["blockers"]] == ["unique_collision"]


@pytest.mark.parametrize("rule", ["id > 1 OR token IS NULL", "CASE id WHEN 1 THEN token::int > 0 END"])
def test_a_constraints_message(api, sql, rule):
    sql(f"ALTER TABLE customer ADD CHECK ({rule})")
    assert execute(api, plan_rows(api, 1, 2))["status"] == "failed"


FAULTS = [
    f"RAISE 'Not %', {HASH}",
    f"RAISE unique_violation USING MESSAGE = {HASH}",
    f"RAISE lock_not_available USING MESSAGE = {HASH}",
    f"RAISE undefined_table USING MESSAGE = {HASH}",
    f"ASSERT false, {HASH}",
    f"PERFORM {HASH}::int",
    f"EXECUTE 'SELECT ' || {HASH}",
]


@pytest.mark.parametrize(
    "trigger",
    [
        "TRIGGER fault BEFORE UPDATE ON orders",
        "TRIGGER fault BEFORE DELETE ON customer",
        "CONSTRAINT TRIGGER fault AFTER UPDATE ON customer INITIALLY DEFERRED",
    ],
)
def test_a_triggers_error_in_a_merge_or_a_batch(api, sql, runtime, trigger):
    for fault in FAULTS:
        sql(f"""DROP FUNCTION IF EXISTS fault CASCADE;
                CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {fault}; END $$;
                CREATE {trigger} FOR EACH ROW EXECUTE FUNCTION fault()""")
        assert execute(api, plan_rows(api, 1, 2))["status"] == "failed"
        batch = api.post(
            "/merge-batches", {"kind": "customer", "groups": [{"survivor_id": "1", "absorbed_ids": ["2"]}]}
        )
        api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
        run_task(runtime, list(runtime.workflows.statuses)[-1])
        assert api.get(f"/merge-batches/{batch['id']}")["totals"]["failed"] == 1


@pytest.mark.parametrize("fault", FAULTS)
def test_a_registered_checks_error(api, sql, fault):
    earlier = plan_rows(api, 1, 2)
    sql(f"""CREATE FUNCTION fault(text, text, text[]) RETURNS text LANGUAGE plpgsql AS $$ BEGIN {fault}; END $$;
            SELECT onefold.register_check('fault')""")
    assert execute(api, earlier)["status"] == "failed"
    api.request("POST", f"/v1/merge-plans/{earlier['id']}/refresh")


@pytest.mark.parametrize("has_policy", [False, True])
@pytest.mark.parametrize("key", ["PRIMARY KEY", "UNIQUE"])
@pytest.mark.parametrize("columns", ["token", "tenant, id"])
def test_the_key_of_a_dropped_row_that_copies_a_hidden_column(api, sql, columns, key, has_policy):
    sql(f"""UPDATE customer SET token = '{SECRET}i' WHERE id = 1;
            CREATE TABLE devices AS SELECT {columns} FROM customer;
            ALTER TABLE devices ADD {key} ({columns}), ADD FOREIGN KEY ({columns}) REFERENCES customer ({columns})""")
    if has_policy:
        sql("SELECT onefold.register_policy('devices', 'survivor')")
    assert merge_rows(api, 1, 2)["moves"][0]["collapsed"] == 1


@pytest.mark.parametrize("has_policy", [False, True])
def test_the_key_of_a_dropped_row_that_holds_the_tenant_with_no_foreign_key_for_it(api, sql, has_policy):
    sql("""CREATE TABLE devices AS SELECT tenant, id AS customer_id FROM customer;
           ALTER TABLE devices ADD PRIMARY KEY (tenant, customer_id),
               ADD FOREIGN KEY (customer_id) REFERENCES customer""")
    if has_policy:
        sql("SELECT onefold.register_policy('devices', 'survivor')")
    assert merge_rows(api, 1, 2)["moves"][0]["collapsed_examples"] == [{"customer_id": "2"}]


def test_rows_that_point_at_a_hidden_unique_column(api, sql):
    sql("""CREATE TABLE devices (token text REFERENCES customer (token));
           INSERT INTO devices SELECT token FROM customer""")
    assert plan_rows(api, 1, 2, choices={"token": 1})["blockers"] != []
    assert merge_rows(api, 1, 2)["moves"][0]["moved"] == 1
