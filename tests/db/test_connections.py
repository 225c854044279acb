from onefold.db import Database, Queries


def backend_of(database):
    with database.transaction() as connection:
        return Queries(connection).value("SELECT pg_backend_pid()")


def test_a_connection_is_reused_until_the_server_drops_it(runtime, sql):
    first = backend_of(runtime.database)
    assert backend_of(runtime.database) == first
    sql("SELECT pg_terminate_backend(%s, 10000)", first)
    assert backend_of(runtime.database) != first


def test_a_refused_login_is_tried_once_more_with_a_fresh_address(database_url):
    addresses = [f"{database_url} user=rotated_away", database_url]
    database = Database(lambda: addresses.pop(0))
    assert backend_of(database)
    assert addresses == []
    database.close()


def test_a_plan_made_for_a_small_table_is_not_kept_once_the_table_has_filled(database_url, sql):
    seconds = [0]
    database = Database(database_url, clock=lambda: seconds[0])

    def plan():
        with database.transaction() as connection:
            return str(connection.execute("EXPLAIN EXECUTE find").fetchall())

    sql("CREATE TABLE queue (seq int PRIMARY KEY); INSERT INTO queue VALUES (0); ANALYZE queue")
    with database.transaction() as connection:
        connection.execute("PREPARE find AS SELECT FROM queue WHERE seq = 7")
    assert "Seq Scan" in plan()
    sql("INSERT INTO queue SELECT generate_series(1, 20000)")
    assert "Seq Scan" in plan()
    seconds[0] += 2
    assert "Index" in plan()
    database.close()
