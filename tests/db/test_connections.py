from onefold.db import Database, Queries
from onefold.db.senders import Sender


def backend_of(database):
    with database.transaction() as connection:
        return Queries(Sender(connection)).value("SELECT pg_backend_pid()")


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
