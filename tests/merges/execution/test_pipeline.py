import random

import psycopg
import pytest

from onefold.db.queries import ROWS_WORTH_A_COPY
from onefold.merges.execution.failures import Stage
from onefold.merges.execution.pipeline import StageFailed
from tests.support.merges import pipelined_transaction

SAVE = "INSERT INTO onefold.numbers VALUES (60 / %(n)s)"


@pytest.fixture
def saved(sql):
    sql("CREATE TABLE onefold.numbers (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    return lambda: [row["n"] for row in sql("SELECT n FROM onefold.numbers ORDER BY n")]


def test_replies_can_be_read_late_and_in_any_order_and_nothing_shows_before_the_commit(runtime, saved):
    with pipelined_transaction(runtime) as tx:
        before = tx.rows_later("SELECT n FROM onefold.numbers")
        tx.run(SAVE, n=1)
        after = tx.rows_later("SELECT n FROM onefold.numbers")
        assert (after(), before(), saved()) == ([{"n": 60}], [], [])
    assert saved() == [60]


def test_a_query_that_is_sent_again_leaves_the_earlier_replies_as_they_were(runtime):
    echo = "SELECT %(n)s::int AS n"
    with pipelined_transaction(runtime) as tx:
        first = tx.rows_later(echo, n=1)
        assert tx.value(echo, n=2) == 2
        later = [tx.rows_later(echo, n=n) for n in (3, 4, 5)]
        assert [reply()[0]["n"] for reply in (*later, first)] == [3, 4, 5, 1]


def test_an_error_anywhere_undoes_everything_and_names_its_own_stage(runtime, saved):
    choose = random.Random(1)

    def work(failing):
        with pipelined_transaction(runtime) as tx:
            for stage in range(12):
                tx.begin_stage("merge_1", Stage(stage))
                tx.run(SAVE, n=stage - failing)
                match choose.randrange(8):
                    case 0:
                        assert tx.value("SELECT %(stage)s::int", stage=stage) == stage
                    case 1:
                        tx.insert("numbers", [{"n": None}] * ROWS_WORTH_A_COPY)
                    case 2:
                        with tx.savepoint():
                            tx.ping()
                    case 3 if stage >= failing:
                        raise ValueError("This came second")

    for _ in range(100):  # On one connection, which prepares the statements that it sees often.
        failing = choose.randrange(12)
        with pytest.raises(StageFailed) as failed:
            work(failing)
        assert (type(failed.value.error), failed.value.stage.step) == (psycopg.errors.DivisionByZero, failing)
    assert saved() == []


def test_a_value_that_cannot_be_sent_is_not_blamed_on_an_earlier_stage(runtime, saved):
    def work():
        with pipelined_transaction(runtime) as tx:
            tx.run(SAVE, n=1)
            tx.begin_stage("merge_1", Stage("later"))
            tx.run("SELECT %(text)s::text", text="\0")

    with pytest.raises(StageFailed) as failed:
        work()
    assert (type(failed.value.error), failed.value.stage.step, saved()) == (psycopg.DataError, "later", [])


def test_large_statements_and_large_replies_do_not_wait_for_each_other(runtime):
    text = "x" * 2_000_000
    with pipelined_transaction(runtime) as tx:
        replies = [tx.rows_later("SELECT %(text)s::text AS text", text=text) for _ in range(3)]
        assert [reply() == [{"text": text}] for reply in replies] == [True] * 3


def test_a_block_that_raises_commits_nothing(runtime, saved):
    def work():
        with pipelined_transaction(runtime) as tx:
            tx.run(SAVE, n=1)
            raise ValueError("Changed our mind")

    with pytest.raises(ValueError, match="mind"):
        work()
    assert saved() == []


def test_a_refused_commit_raises_and_nudges_nobody(runtime, saved):
    def work():
        with pipelined_transaction(runtime) as tx:
            tx.insert("numbers", [{"n": 1}, {"n": 1}])
            tx.nudge("route")

    with pytest.raises(psycopg.errors.UniqueViolation):
        work()
    assert (saved(), runtime.nudges.sent) == ([], [])


def test_a_savepoint_undoes_only_its_own_block(runtime, saved):
    with pipelined_transaction(runtime) as tx:
        tx.run(SAVE, n=1)
        with pytest.raises(psycopg.errors.DivisionByZero), tx.savepoint():
            tx.run(SAVE, n=0)
        tx.run(SAVE, n=2)
    assert saved() == [30, 60]


def test_a_conditional_update_says_whether_it_applied(runtime, saved):
    with pipelined_transaction(runtime) as tx:
        assert tx.run(SAVE, n=1) is None
        assert tx.count("UPDATE onefold.numbers SET n = 1 WHERE false") == 0
        assert tx.count("UPDATE onefold.numbers SET n = 1") == 1


@pytest.mark.parametrize("count", [1, ROWS_WORTH_A_COPY])
def test_rows_can_be_inserted_between_other_statements(runtime, saved, count):
    with pipelined_transaction(runtime) as tx:
        tx.run(SAVE, n=-1)
        tx.insert("numbers", [{"n": n} for n in range(count)])
        tx.run("UPDATE onefold.numbers SET n = n + 1")
    assert saved() == [-59, *range(1, count + 1)]
