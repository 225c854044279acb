"""The SQL of docs/adopting.md, run as it is written."""

import re
from pathlib import Path

from tests.support.tables import merge_rows

PAGE = Path(__file__).parents[3] / "docs" / "adopting.md"


def test_the_how_to_runs_as_written(api, sql):
    tables, adopt, snapshot, register, resolve = re.findall(r"```sql\n(.*?)```", PAGE.read_text(), re.S)
    sql(tables + adopt + register)
    sql(
        """INSERT INTO customer VALUES (12, 1, 'Ada', NULL, 'free', 'a'), (57, 1, 'Ada', 'ada@example.com', 'pro', 'b');
           INSERT INTO comment VALUES (1, 'Customer', 57), (2, 'Post', 57);
           INSERT INTO campaign VALUES (1, '{57, 3, 12}')"""
    )
    result = merge_rows(api, 12, 57)["result"]
    assert result == {"id": "12", "name": "Ada", "contact": "ada@example.com", "plan": "free"}
    assert [row["commentable_id"] for row in sql("SELECT * FROM comment ORDER BY id")] == [12, 57]
    assert sql("SELECT customer_ids FROM campaign") == [{"customer_ids": [12, 3]}]
    assert {row["id"]: row["password_hash"] for row in sql(snapshot)} == {"12": "a", "57": "b"}
    assert sql(resolve) == [{"resolve": "12"}]
