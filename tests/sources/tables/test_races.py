"""Merges of an adopted table against the application's own writes, on real threads and connections."""

import psycopg
import pytest
from psycopg.errors import ForeignKeyViolation

from onefold import checks
from onefold.sources.tables import upkeep
from tests.support.merges import run_task, submit
from tests.support.pauses import POINTS, Pause
from tests.support.races import in_background, wait_until, wait_until_blocked
from tests.support.tables import adopt, plan_rows

for_either_removal = pytest.mark.parametrize("mark", [None, "deleted_at"])

REFERENCES = {
    "foreign key": "REFERENCES customer ON DELETE CASCADE",
    "deferred": "REFERENCES customer INITIALLY DEFERRED",
    "registered": "",
}


@pytest.fixture
def mark():
    return None


@pytest.fixture
def reference():
    return "foreign key"


@pytest.fixture(autouse=True)
def shop(api, sql, mark, reference):
    sql(f"""CREATE TABLE customer (id int PRIMARY KEY, first_name text, email text, points int, deleted_at timestamptz);
            CREATE TABLE orders (id int PRIMARY KEY, customer_id int {REFERENCES[reference]}, total int);
            INSERT INTO customer VALUES (1, 'Ada', NULL, 0), (2, 'Augusta', 'ada@example.com', 0), (3, 'Bo', NULL, 0);
            INSERT INTO orders VALUES (10, 1, 0), (20, 2, 0), (30, 3, 0)""")
    adopt(api, "customer", mark=mark)
    if reference == "registered":
        sql("SELECT onefold.register_column('orders', 'customer_id', 'customer')")


@pytest.fixture
def application(database_url):
    """The application's connection. What it writes stays uncommitted until the test says."""
    with psycopg.connect(database_url) as connection:
        yield connection


@pytest.fixture
def race(api, sql, runtime, application):
    """Makes a statement wait on a merge of 2 into 1. Gives the merge's failure code, and the statement's future."""

    def commit(statement):
        with application.transaction():
            return application.execute(statement).rowcount

    def run(statement, point="recording"):
        pause, id = Pause(sql, runtime, point), queue(api)
        with pause.during(id) as merging:
            writing = in_background(commit, statement)
            wait_until_blocked(sql, 2)
        merging.result(), writing.exception()
        return failure_code(api, id), writing

    return run


def queue(api, survivor=1, absorbed=2):
    return submit(api, plan_rows(api, survivor, absorbed))["id"]


def failure_code(api, id):
    merge = api.get(f"/merges/{id}")
    return None if merge["status"] == "succeeded" else merge["failure"]["code"]


def owners(sql, table="orders"):
    return {row["id"]: row["customer_id"] for row in sql(f"SELECT id, customer_id FROM {table}")}


def points(sql):
    return {row["id"]: row["points"] for row in sql("SELECT id, points FROM customer WHERE deleted_at IS NULL")}


@for_either_removal
@pytest.mark.parametrize("point", POINTS)
def test_the_merge_gives_way_to_an_update_of_the_absorbed_row(sql, race, point):
    code, writing = race("UPDATE customer SET points = 5 WHERE id = 2", point)
    assert (code, writing.result(), points(sql)) == ("stale", 1, {1: 0, 2: 5, 3: 0})
    assert owners(sql) == {10: 1, 20: 2, 30: 3}


@for_either_removal
def test_the_merge_gives_way_to_a_deletion_of_the_absorbed_row(sql, race):
    code, writing = race("DELETE FROM customer WHERE id = 2")
    assert (code, writing.result(), points(sql), owners(sql)) == ("stale", 1, {1: 0, 3: 0}, {10: 1, 30: 3})


@for_either_removal
def test_an_update_of_the_survivor_builds_on_the_result(api, sql, race):
    code, writing = race("UPDATE customer SET points = points + 5 WHERE id = 1")
    assert (code, writing.result(), points(sql)) == (None, 1, {1: 5, 3: 0})
    assert api.get("/tables/customer/rows/1")["email"] == "ada@example.com"


@for_either_removal
def test_a_deletion_of_the_survivor_comes_after_the_whole_merge(sql, race):
    code, writing = race("DELETE FROM customer WHERE id = 1")
    assert (code, writing.result(), points(sql), owners(sql)) == (None, 1, {3: 0}, {30: 3})


def test_an_update_of_a_row_that_moves_is_kept(sql, race):
    code, writing = race("UPDATE orders SET total = 5 WHERE id = 20")
    assert (code, writing.result()) == (None, 1)
    assert sql("SELECT customer_id, total FROM orders WHERE id = 20") == [{"customer_id": 1, "total": 5}]


def test_the_merge_gives_way_to_an_update_of_a_row_that_it_would_drop(sql, race):
    sql("ALTER TABLE orders ADD UNIQUE (customer_id); SELECT onefold.register_policy('orders', 'survivor')")
    code, writing = race("UPDATE orders SET total = 5 WHERE id = 20")
    assert (code, writing.result(), owners(sql)) == ("stale", 1, {10: 1, 20: 2, 30: 3})


@for_either_removal
@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize(
    "write", ["INSERT INTO orders VALUES (40, 2)", "UPDATE orders SET customer_id = 2 WHERE id = 30"]
)
def test_a_row_that_comes_to_point_at_the_absorbed_one_follows_it_or_is_refused(
    sql, runtime, race, mark, reference, write
):
    code, writing = race(write)
    follows = bool(mark or reference == "registered")
    assert writing.result() == 1 if follows else isinstance(writing.exception(), ForeignKeyViolation)
    assert (code, list(owners(sql).values()).count(1)) == (None, 2 + follows)
    assert checks.run(runtime) == []


@for_either_removal
@pytest.mark.parametrize("reference", REFERENCES)
def test_an_insert_that_is_under_way_is_never_left_on_the_absorbed_row(api, sql, runtime, application, mark, reference):
    id = queue(api)
    application.execute("INSERT INTO orders VALUES (40, 2)")
    merging = in_background(run_task, runtime, id)
    if reference == "deferred" and not mark:  # Nothing shows the insert yet, so it fares as after any deletion.
        assert merging.result() == "succeeded"
        with pytest.raises(ForeignKeyViolation):
            application.commit()
    else:
        wait_until_blocked(sql)
        application.commit()
        assert (merging.result(), failure_code(api, id), owners(sql)[40]) == ("refused", "stale", 2)


@pytest.mark.parametrize("mark", ["deleted_at"])
def test_rows_of_a_new_table_that_reach_a_marked_row_before_it_has_its_trigger_are_brought_to_the_survivor(
    api, sql, runtime, application
):
    sql("CREATE TABLE visits (id int, customer_id int REFERENCES customer INITIALLY DEFERRED)")
    id = queue(api)
    application.execute("INSERT INTO visits VALUES (1, 2)")
    assert run_task(runtime, id) == "succeeded"
    application.commit()
    upkeep.sweep(runtime)
    assert (owners(sql, "visits"), checks.run(runtime)) == ({1: 1}, [])


@pytest.mark.parametrize("key", [1, 2])
def test_a_merge_that_waits_for_one_row_lets_go_of_the_other(api, sql, runtime, application, key):
    id = queue(api)
    application.execute("SELECT FROM customer WHERE id = %s FOR UPDATE", [key])
    merging = in_background(run_task, runtime, id)
    wait_until_blocked(sql)
    application.execute("SELECT FROM customer WHERE id = %s FOR UPDATE", [3 - key])
    assert not merging.done()
    application.commit()
    assert merging.result() == "succeeded"


DEADLOCKS = {
    "rows": ("UPDATE orders SET total = 5 WHERE id = 20", "UPDATE customer SET points = 5 WHERE id = 1"),
    "tables": ("ALTER TABLE orders ADD note text", "ALTER TABLE customer ADD note text"),
    "a backfill": ("UPDATE customer SET points = 5", "ALTER TABLE customer ALTER points SET NOT NULL"),
}


@pytest.mark.parametrize(("first", "second"), DEADLOCKS.values(), ids=DEADLOCKS)
def test_in_a_deadlock_that_the_application_closes_the_merge_gives_up(api, sql, runtime, application, first, second):
    id = queue(api)
    application.execute(first)
    merging = in_background(run_task, runtime, id)
    wait_until_blocked(sql)
    application.execute(second)
    application.commit()
    assert (merging.result(), failure_code(api, id)) == ("refused", "lock_timeout")


def test_in_a_deadlock_that_the_merge_closes_it_gives_up_too(api, sql, runtime, application):
    """Postgres looks for a deadlock once, a second into each wait, and fails whoever looked."""
    first, second = DEADLOCKS["rows"]
    pause, id = Pause(sql, runtime, "accepting"), queue(api)
    application.execute(first)
    with pause.during(id) as merging:
        writing = in_background(application.execute, second)
        wait_until(
            lambda: sql("SELECT 1 FROM pg_locks WHERE locktype <> 'advisory' AND waitstart < now() - '0.4s'::interval")
        )
    writing.result()
    application.commit()
    assert (merging.result(), failure_code(api, id)) == ("refused", "lock_timeout")
