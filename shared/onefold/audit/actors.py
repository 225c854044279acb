"""The names of those who act: keys, which keep theirs once they are revoked, and Onefold itself."""

from onefold.db.conditions import in_workspace
from onefold.runtime import SYSTEM, Tx

_KEY_NAME = "coalesce(k.name, initcap(k.role) || ' key …' || right(k.id, 4))"
_ACTORS = f"""(SELECT k.id, {_KEY_NAME} AS name FROM onefold.api_keys k WHERE {in_workspace("k")}
               UNION ALL VALUES ('{SYSTEM}', 'Onefold')) actors"""


def name_of(column: str) -> str:
    """SQL for the name of the actor whose id is in this column."""
    return f'(SELECT actors.name FROM {_ACTORS} WHERE actors.id = {column} COLLATE "C")'


def names(tx: Tx, ids: list[str]) -> dict[str, str]:
    return {
        row["id"]: row["name"] for row in tx.rows(f"SELECT id, name FROM {_ACTORS} WHERE id = ANY(%(ids)s)", ids=ids)
    }


def matching(tx: Tx, text: str, limit: int) -> list[str]:
    """The ids of the actors that have this id, or this text in their name."""
    return tx.column(
        f"""SELECT id FROM {_ACTORS}
            WHERE id = %(text)s OR strpos(onefold.folded(name), onefold.folded(%(text)s)) > 0 LIMIT %(limit)s""",
        text=text,
        limit=limit,
    )
