"""The application leaves a migration open. Each test's connections give up after a while, so that a wait fails it."""

from contextlib import contextmanager

import psycopg
import pytest

from onefold import workers
from onefold.db import Database
from onefold.duplicates import worker as scan_worker
from onefold.runtime import Deadline
from tests.support.merges import execute, merge, plan
from tests.support.tables import adopt, merge_rows, plan_rows

SHOP = """
    CREATE TABLE customer (id serial PRIMARY KEY, email text, gone boolean DEFAULT false) PARTITION BY HASH (id);
    CREATE TABLE customer_0 PARTITION OF customer FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE orders (id serial, customer_id int REFERENCES customer, UNIQUE (customer_id, id))
        PARTITION BY HASH (id);
    CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO customer SELECT FROM generate_series(1, 2);
    INSERT INTO orders (customer_id) VALUES (2)
"""


@pytest.fixture
def migration(runtime, database_url):
    runtime.database.close()
    runtime.database = Database(database_url, statement_timeout_seconds=20)

    @contextmanager
    def left_open(statement):
        with psycopg.connect(database_url) as application:
            application.execute(statement)
            yield

    return left_open


def message(table):
    return f"The table public.{table} is locked, perhaps by a migration. Try again once that has ended."


def assert_names(problem, table):
    assert problem.items() >= {"code": "table_locked", "table": f"public.{table}", "detail": message(table)}.items()


def assert_failed(merge, table):
    assert merge["failure"] == {"code": "lock_timeout", "step": "verify", "reason": message(table)}


def test_plans_merges_and_deletions_of_contacts_name_the_table(api, sql, migration):
    sql("CREATE TABLE deals (id serial, who text REFERENCES onefold.contacts, UNIQUE (who, id))")
    a, b = api.contact(), api.contact()
    made = plan(api, a, b)
    with migration("ALTER TABLE deals ADD note text"):
        assert_names(plan(api, a, b, expect=409), "deals")
        assert_names(api.delete(f"/contacts/{a['id']}", expect=409), "deals")
        assert_failed(execute(api, made), "deals")
        api.patch(f"/contacts/{api.contact()['id']}", {"first_name": "Ada"})
        merge(api, api.organization(), api.organization())
    assert execute(api, made)["status"] == "succeeded"


@pytest.mark.parametrize("table", ["customer", "orders"])
def test_adopted_rows_plans_and_merges_name_it_and_nobody_else_waits(api, stranger, sql, runtime, migration, table):
    sql(SHOP)
    adopt(api, "customer", mark="gone", events=True)
    made = plan_rows(api, 1, 2)
    sql("CREATE TABLE visits (customer_id int REFERENCES customer)")  # The sweep has a trigger to add.
    with migration(f"ALTER TABLE {table} ADD note text"):
        assert_names(plan_rows(api, 1, 2, expect=409), table)
        runtime.database.close()  # A new connection has yet to read the table's definition.
        assert_names(plan_rows(api, 1, 2, expect=409), table)
        assert_failed(execute(api, made), table)
        assert workers.reconcile(runtime) == []
        assert [each["kind"] for each in api.items("/tables")] == ["customer"]
        merge(stranger, stranger.contact(), stranger.contact())

        row = api.get("/tables/customer/rows/1", expect=409 if table == "customer" else 200)
        assert row.get("table", "public.customer") == "public.customer"
    merge_rows(api, 1, 2)


def test_a_migration_that_stops_only_writers_stops_no_plan(api, sql, migration):
    sql(SHOP)
    adopt(api, "customer")
    with migration("CREATE INDEX ON orders (id)"):
        assert_failed(execute(api, plan_rows(api, 1, 2)), "orders")


def test_a_scan_names_the_view_whose_table_is_locked(api, sql, runtime, migration):
    sql(f"{SHOP}; CREATE TABLE logins (id int, email text); CREATE VIEW people AS SELECT * FROM logins")
    adopt(api, "customer", match_view="people")
    scan = api.post("/duplicate-scans", {"kind": "customer"}, expect=202)
    with migration("ALTER TABLE logins ADD note text"):
        scan_worker.work(runtime, Deadline(900))
    assert api.get(f"/duplicate-scans/{scan['id']}")["failure"] == message("people")
