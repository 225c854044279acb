"""The conditions that many statements share."""

from typing import Literal


def any_of(parameter: str, type: Literal["text", "bigint"] = "text") -> str:
    """Matches the members of a `Json(values)` parameter.

    Postgres plans `ANY(array)` afresh for each short array, which takes longer than running the statement. It cannot
    see the length of this one, so it keeps one plan. JSON is also much quicker to send than an array.
    """
    return f"ANY(ARRAY(SELECT json_array_elements_text(%({parameter})s)::{type}))"


def in_workspace(table: str = "") -> str:
    """The tenant check: true for the rows of the transaction's workspace. `table` is needed only in a join."""
    return f"{table}.workspace_id = %(workspace)s" if table else "workspace_id = %(workspace)s"


def without_index(condition: str) -> str:
    """The same condition, written so that Postgres cannot choose an index for it, and uses another condition's.

    While a new workspace fills, the statistics still say that it is empty. Reading all of it through the workspace's
    index would then look cheaper than looking up a few rows.
    """
    return f"({condition}) IS TRUE"
