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


def test_the_connections_of_a_burst_are_closed_once_idle_but_for_the_last_one_used(database_url):
    seconds = [0]
    database = Database(database_url, clock=lambda: seconds[0])
    with database.transaction() as last, database.transaction() as second, database.transaction() as third:
        pass
    for seconds[0], closed in (5, [False, False, False]), (6, [False, True, True]):
        database.close_idle(5)
        assert [each.closed for each in (last, second, third)] == closed
    database.close()
