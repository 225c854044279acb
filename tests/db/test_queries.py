import psycopg
import pytest
from psycopg.types.json import Json


def test_statements_written_behind_keep_their_order_and_their_values_and_a_read_sees_them(transaction):
    with transaction() as tx, tx.writing_behind():
        tx.run("CREATE TEMPORARY TABLE said (n serial, words json) ON COMMIT DROP")
        tx.run("SELECT pg_sleep(0.05)")
        words = []
        for word in "one", "two":
            words.append(word)
            tx.run("INSERT INTO said (words) VALUES (%(words)s)", words=Json(words))
        assert tx.column("SELECT words FROM said ORDER BY n") == [["one"], ["one", "two"]]


def test_a_read_behind_spends_its_wait_on_other_work(transaction, sql):
    def letting_go():
        yield
        sql("SELECT pg_advisory_unlock(1)")

    sql("SELECT pg_advisory_lock(1)")
    with transaction() as tx, tx.writing_behind(meanwhile=letting_go()):
        tx.run("SET LOCAL lock_timeout = '5s'")
        assert tx.value("SELECT 7, pg_advisory_xact_lock(1)") == 7


def test_a_statement_that_fails_behind_fails_the_transaction(transaction, api):
    def write():
        with transaction() as tx, tx.writing_behind():
            tx.run("UPDATE onefold.workspaces SET name = 'Changed'")
            tx.run("SELECT 1 / 0")
            tx.run("SELECT 1")

    with pytest.raises(psycopg.errors.DivisionByZero):
        write()
    assert api.get("/workspace")["name"] == "Test"
