"""The rows of an adopted table that were written since a scan, and the rows that share a value with them.

The table has no index or log of ours, so Postgres reads all of it for each question. Only the answers leave it.
"""

from collections import Counter, defaultdict

from onefold.db.identifiers import quoted
from onefold.runtime import Tx
from onefold.sources.base import MOST_SHARING, Checkpoint, written_since
from onefold.sources.tables.definition import Definition
from onefold.sources.tables.rows import Rows

#: How many of the rows that share the rarest values with a row are compared with it.
COMPARED = 40

_NAMES = ("first_name", "last_name", "full_name", "name")
_WORDS = """string_to_array(translate(lower({}), '{{}}[]",;', '       '), ' ')"""
#: For each field, SQL that turns a column's text into the values to look for.
_KEYS = {
    **dict.fromkeys((*_NAMES, "emails"), _WORDS),
    "domains": "ARRAY[substring(lower({}) FROM '(?:www[.])?([a-z0-9-]+)[.]')]",
    "phones": "ARRAY[right(regexp_replace({}, '[^0-9]', '', 'g'), 7)]",
    "birth_date": "ARRAY[left({}, 10)]",
    "postal_code": "ARRAY[lower({})]",
    "street": "ARRAY[lower(left({}, 8))]",
}


def changed_since(tx: Tx, rows: Rows, checkpoint: Checkpoint, limit: int) -> list[str] | None:
    """None if the table was adopted anew, or if a view supplies the fields, since any table may then change them."""
    table = rows.table
    if table.match_view or table.problem or table.lost_column:
        return None
    with tx.runtime.transaction(autocommit=True) as reading:
        adoption = f"SELECT {written_since('a')} FROM onefold.adopted_tables a WHERE kind = %(kind)s"
        if reading.value(adoption, kind=table.kind, horizon=checkpoint.horizon):
            return None
        return reading.column(
            f"""SELECT {table.key}::text FROM {table.table} t
                WHERE {written_since("t")} AND {table.key} IS NOT NULL LIMIT %(limit)s""",
            horizon=checkpoint.horizon,
            limit=limit,
        )


def similar(tx: Tx, rows: Rows, ids: list[str]) -> dict[str, set[str]]:
    """For each of these rows, those of its tenant that share the most, and the rarest, values with it."""
    table = rows.table
    tenant = table.columns[table.within_column].as_text if table.within_column else "''"
    held = f"""SELECT {table.key}::text AS id, coalesce({tenant}, '') COLLATE "C" || ' ' || held.key AS key
               FROM {table.table} t, unnest({_keys(table)}) AS held (key)
               WHERE {table.is_live} AND length(held.key) > 1"""
    with tx.runtime.transaction(autocommit=True) as reading:
        wanted = reading.rows(f"{held} AND {table.target.has_key_in('ids')}", ids=rows.keys_among(ids))
        # Looking a key up in a jsonb object is a binary search, whatever the planner makes of the table.
        sharing = reading.rows(
            f"""SELECT key, count(*), to_json((array_agg(id))[:{MOST_SHARING}]) AS ids FROM ({held} OFFSET 0) every_row
                WHERE (SELECT %(keys)s::jsonb) ? key GROUP BY key""",
            keys={row["key"]: 0 for row in wanted},
        )
    by_key = {row["key"]: row for row in sharing}
    rarity: dict[str, Counter[str]] = defaultdict(Counter)
    for row in wanted:
        if same := by_key.get(row["key"]):
            rarity[row["id"]].update(dict.fromkeys(same["ids"], 1 + 10_000 // same["count"]))
    return {id: {other for other, _ in others.most_common(COMPARED)} for id, others in rarity.items()}


def _keys(table: Definition) -> str:
    """SQL for an array of a row's values. The whole name is one too, for a name whose every word is common."""
    texts = [(f'(t.{quoted(column)}::text COLLATE "default")', field) for column, field in table.mapped.items()]
    names = ", ".join(["''", *(text for text, field in texts if field in _NAMES)])
    keys = [_KEYS[field].format(text) for text, field in texts if field in _KEYS]
    return " || ".join([f"ARRAY[lower(concat({names}))]", *keys])
