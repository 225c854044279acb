import random
from datetime import UTC, datetime

import pytest

from onefold.db.queries import ROWS_WORTH_A_COPY
from onefold.merges.execution.pipeline import pipelined

AWKWARD = ["a", " ", "\\", '"', "'", "\t", "\n", "\r", "\\N", "\\.", "NULL", "{", "}", ",", "é", "𝄞", "\x01", "\u2028"]


def awkward_rows():
    choose = random.Random(1)

    def text():
        return "".join(choose.choices(AWKWARD, k=choose.randrange(4)))

    for number in range(3 * ROWS_WORTH_A_COPY):
        row = {
            "number": number,
            "word": choose.choice([text(), None]),
            "words": choose.choice([[text() for _ in range(choose.randrange(3))], None]),
            "numbers": [choose.randrange(-(2**63), 2**63) for _ in range(choose.randrange(3))],
            "anything": choose.choice([None, text(), [text()], {text(): 1.5}, [], False]),
            "flag": number % 2 == 0,
            "moment": datetime(2026, 1, 2, microsecond=number, tzinfo=UTC),
        }
        yield dict(choose.sample(list(row.items()), len(row)))


@pytest.mark.parametrize("way", ["at once", "in a pipeline", "one by one"])
def test_inserted_rows_read_back_the_same_however_they_are_sent(runtime, way):
    rows = list(awkward_rows())
    with pipelined(runtime) if way == "in a pipeline" else runtime.transaction() as tx:
        tx.run(
            """CREATE TABLE onefold.awkward (
                   number int, word text, words text[], numbers bigint[], anything json, flag bool, moment timestamptz
               )"""
        )
        for group in [[row] for row in rows] if way == "one by one" else [rows]:
            tx.insert("awkward", group)
        assert tx.rows("SELECT * FROM onefold.awkward ORDER BY number") == rows
        nulls = sum(row["anything"] is None for row in rows)
        assert tx.value("SELECT count(*) FROM onefold.awkward WHERE anything IS NULL") == nulls
        tx.run("DROP TABLE onefold.awkward")
