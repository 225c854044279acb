"""SQL for "one of these" and "one of this workspace's", written for the plans that the busiest statements need."""

from typing import Literal


def any_of(parameter: str, type: Literal["text", "bigint"] = "text") -> str:
    """Matches the members of a `Json(values)` parameter.

    Postgres plans `ANY(array)` afresh for each short array, which takes longer than running the statement. It cannot
    see the length of this one, so it keeps one plan. JSON is also much quicker to send than an array.
    """
    return f"ANY(ARRAY(SELECT json_array_elements_text(%({parameter})s)::{type}))"


def ours(table: str) -> str:
    """The workspace check for a query that finds rows by id, written so that the workspace's index cannot serve it.

    While a new workspace fills, its statistics still say that it is empty, and that index would look the cheaper.
    """
    return f"{table}.workspace_id || '' = %(workspace)s"
