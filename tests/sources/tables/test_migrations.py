"""The application runs its migrations, and goes on writing, while its table is scanned and merged."""

from threading import Event

import psycopg
import pytest

from onefold.duplicates import subjects, worker
from onefold.runtime import Deadline
from onefold.sources.tables import upkeep
from tests.support.merges import execute, run_task, submit
from tests.support.pauses import Pause
from tests.support.races import in_background, wait_until, wait_until_blocked
from tests.support.subscribers import Subscriber, install
from tests.support.tables import adopt, merge_rows, plan_rows, wait_long_for_migrations

MIGRATIONS = {
    "ALTER TABLE customer ADD note text DEFAULT md5(random()::text)": "succeeded",
    "ALTER TABLE customer RENAME points TO score": "succeeded",
    "ALTER TABLE customer DROP points": "succeeded",
    "ALTER TABLE customer ALTER points TYPE json USING to_json(points)": "succeeded",
    "ALTER TABLE customer RENAME email TO mail": "blocked",
    "ALTER TABLE customer DROP email": "blocked",
    "ALTER TABLE customer ALTER email TYPE varchar(99)": "succeeded",
    "ALTER TABLE customer ALTER email TYPE text[] USING ARRAY[email]": "succeeded",
    "ALTER TABLE customer RENAME id TO number": "blocked",
    "ALTER TABLE customer DROP id CASCADE": "blocked",
    "ALTER TABLE customer ALTER id TYPE bigint": "succeeded",
    "ALTER TABLE orders DROP customer_id; ALTER TABLE customer ALTER id TYPE text": "blocked",
    "ALTER TABLE orders DROP customer_id; ALTER TABLE customer ALTER id TYPE numeric": "blocked",
    "ALTER TABLE customer RENAME deleted_at TO gone_at": "blocked",
    "ALTER TABLE customer DROP deleted_at": "blocked",
    "ALTER TABLE customer ALTER deleted_at TYPE boolean USING deleted_at IS NOT NULL": "succeeded",
    "ALTER TABLE customer ALTER deleted_at TYPE int USING NULL": "blocked",
    "ALTER TABLE customer RENAME TO clients": "succeeded",
    "CREATE SCHEMA archive; ALTER TABLE customer SET SCHEMA archive": "succeeded",
    "DROP TABLE customer CASCADE": "blocked",
    "CREATE TABLE visits (customer_id int REFERENCES customer)": "succeeded",
    "ALTER TABLE orders ADD seller_id int REFERENCES customer": "succeeded",
    "ALTER TABLE orders RENAME customer_id TO buyer_id": "succeeded",
    "ALTER TABLE orders ALTER customer_id TYPE bigint": "succeeded",
    "ALTER TABLE orders DROP customer_id": "succeeded",
    "ALTER TABLE orders RENAME TO purchases": "succeeded",
    "DROP TABLE orders": "succeeded",
    "ALTER TABLE comments RENAME about_id TO subject_id": "blocked",
    "ALTER TABLE comments DROP about_type": "blocked",
    "ALTER TABLE comments ALTER about_id TYPE text": "succeeded",
    "DROP TABLE comments": "succeeded",
}
"""Each with how a merge ends that is planned afterwards."""


@pytest.fixture(autouse=True)
def shop(api, sql):
    """With every trigger that Onefold can add: for events, for marked rows, and for a registered column."""
    sql("""CREATE TABLE customer (
               id serial PRIMARY KEY, last_name text, email text, points int, deleted_at timestamptz);
           ALTER SEQUENCE customer_id_seq RESTART 1000;
           CREATE TABLE orders (note text, customer_id int DEFAULT 2 REFERENCES customer ON DELETE CASCADE);
           CREATE TABLE comments (note text, about_type text DEFAULT 'Customer', about_id int DEFAULT 2);
           INSERT INTO customer SELECT n, 'Lovelace', n / 2 || '@example.com', n FROM generate_series(1, 200) n;
           INSERT INTO orders (customer_id) SELECT id FROM customer""")
    adopt(api, "customer", events=True, mark="deleted_at")
    sql("SELECT onefold.register_column('comments', 'about_id', 'customer', $$about_type = 'Customer'$$)")
    Subscriber(api, event_type="customer.updated", installation=install(api, ["customer.updated"]))


def write_to_every_table(sql):
    """Needs to know none of the names that the migrations change."""
    tables = sql("""SELECT attrelid::regclass::text AS name, min(attname::text) AS text FROM pg_attribute
                    JOIN pg_class ON oid = attrelid AND relkind = 'r' AND relnamespace <> 'onefold'::regnamespace
                    WHERE attname IN ('note', 'last_name') GROUP BY 1""")
    for name, column in (row.values() for row in tables):
        sql(f"INSERT INTO {name} DEFAULT VALUES")
        sql(f"INSERT INTO {name} ({column}) VALUES ('Added')")
        sql(f"UPDATE {name} SET {column} = 'Changed' WHERE {column} = 'Added'")
        sql(f"DELETE FROM {name} WHERE {column} = 'Changed'")


def try_to_merge(api, survivor, absorbed):
    reply = api.request(
        "POST", "/v1/merge-plans", {"kind": "customer", "survivor_id": str(survivor), "absorbed_ids": [str(absorbed)]}
    )
    if reply.status != 201:
        return reply.json["code"]
    if reply.json["blockers"]:
        return "blocked"
    merge = execute(api, reply.json)
    return merge["failure"]["code"] if merge["failure"] else "succeeded"


def scan(api, runtime):
    """A scan whose table changes under it starts over."""
    started = api.post("/duplicate-scans", {"kind": "customer"})
    for _ in range(worker.MAX_ATTEMPTS):
        worker.work(runtime, Deadline(900))
    return api.get(f"/duplicate-scans/{started['id']}")


@pytest.mark.parametrize(("migration", "ending"), MIGRATIONS.items())
def test_a_migration_waits_for_a_merge_and_then_no_write_fails(api, sql, runtime, database_url, migration, ending):
    for key in range(10, 24, 2):  # Often enough for both connections to prepare their statements.
        merge_rows(api, key, key + 1)
        write_to_every_table(sql)
    earlier = submit(api, plan_rows(api, 5, 6))["id"]
    pause, id = Pause(sql, runtime, "recording"), submit(api, plan_rows(api, 1, 2))["id"]
    with psycopg.connect(database_url, autocommit=True) as application:
        with pause.during(id) as merging:
            migrating = in_background(application.execute, migration)
            wait_until(lambda: migrating.done() or len(sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == 2)
        migrating.result()
    assert merging.result() == "succeeded"

    write_to_every_table(sql)
    upkeep.sweep(runtime)
    write_to_every_table(sql)
    run_task(runtime, earlier)
    failure = api.get(f"/merges/{earlier}")["failure"]
    assert not failure or failure["code"] in ("stale", "blocked"), failure
    assert try_to_merge(api, 3, 4) == ending


@pytest.mark.parametrize(
    ("migration", "failure"),
    [
        ("ALTER TABLE customer DROP points", None),
        ("ALTER TABLE customer ALTER id TYPE bigint", None),
        ("ALTER TABLE customer RENAME TO clients", None),
        ("ALTER TABLE customer DROP email", "The column email of public.customer was renamed or dropped"),
        ("DROP TABLE customer CASCADE", "has been dropped"),
    ],
)
def test_a_running_scan_holds_up_no_migration(api, sql, runtime, monkeypatch, migration, failure):
    pages, migrations = subjects.Reader.pages, [migration]

    def migrate_between_pages(*arguments):
        for page in pages(*arguments):
            sql("LOCK customer NOWAIT; " + migrations.pop() if migrations else "SELECT")
            yield page

    monkeypatch.setattr(subjects, "PAGE_ROWS", 50)
    monkeypatch.setattr(subjects.Reader, "pages", migrate_between_pages)
    finished = scan(api, runtime)
    assert not migrations
    assert failure in finished["failure"] if failure else finished["records"] == 200, finished


def test_nor_does_one_that_is_storing_its_groups(api, sql, runtime):
    sql("""CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
           CREATE TRIGGER pause AFTER UPDATE ON onefold.duplicate_scans
           FOR EACH ROW WHEN (NEW.status = 'succeeded') EXECUTE FUNCTION pause();
           SELECT pg_advisory_lock(1)""")
    scanning = in_background(scan, api, runtime)
    try:
        wait_until_blocked(sql)
        sql("LOCK customer, orders, comments NOWAIT; ALTER TABLE customer DROP points")
    finally:
        sql("SELECT pg_advisory_unlock(1)")
    assert scanning.result()["status"] == "succeeded"


def test_writes_migrations_scans_and_merges_all_at_once(api, sql, runtime, database_url):
    finished = Event()

    def repeat(*statements):
        with psycopg.connect(database_url, autocommit=True) as application:
            rounds = 0
            while not finished.wait(0.02):
                for statement in statements:
                    application.execute(statement.format(key=rounds % 60 + 1))
                rounds += 1
            return rounds

    ordering = in_background(
        repeat, "INSERT INTO orders VALUES ('New', {key}); INSERT INTO comments (about_id) VALUES ({key})"
    )
    editing = in_background(repeat, "UPDATE customer SET last_name = last_name || '.' WHERE id = {key}")
    migrating = in_background(
        repeat,
        "ALTER TABLE customer ADD extra int",
        "ALTER TABLE customer ALTER email TYPE varchar(99)",
        "CREATE TABLE visits (customer_id int REFERENCES customer)",
        "SELECT pg_sleep(0.2)",
        "ALTER TABLE customer DROP extra, ALTER email TYPE text",
        "DROP TABLE visits",
        "SELECT pg_sleep(0.2)",
    )
    try:
        scanning = in_background(scan, api, runtime)
        endings = [try_to_merge(api, key, key + 1) for key in range(1, 60, 2)]
        assert scanning.result()["status"] == "succeeded"
    finally:
        finished.set()

    editing.result(), migrating.result()
    assert set(endings) <= {"succeeded", "stale", "lock_timeout", "blocked"}, endings
    assert (
        len(sql("SELECT 1 FROM orders JOIN customer ON id = customer_id AND deleted_at IS NULL"))
        == 200 + ordering.result()
    )
    assert sql("SELECT 1 FROM comments JOIN customer ON id = about_id AND deleted_at IS NOT NULL") == []


@pytest.mark.parametrize(
    ("migration", "first_try"),
    [
        ("ALTER TABLE customer DROP points", "succeeded"),
        ("ALTER TABLE customer RENAME TO clients", "succeeded"),
        ("DROP TABLE orders", "succeeded"),
        ("ALTER TABLE orders RENAME customer_id TO buyer_id", "blocked"),
    ],
)
def test_a_plan_that_waited_for_a_short_migration_goes_on_or_can_be_asked_for_again(
    api, sql, database_url, migration, first_try
):
    wait_long_for_migrations(sql)
    with psycopg.connect(database_url) as application:
        application.execute(migration)
        planning = in_background(try_to_merge, api, 1, 2)
        wait_until_blocked(sql)
    assert planning.result() == first_try
    assert first_try == "succeeded" or try_to_merge(api, 1, 2) == "succeeded"
