"""The sources that a workspace's external ids have come from, so that an id can be searched for without its source."""

from collections.abc import Collection

from onefold.db.conditions import in_workspace
from onefold.runtime import Tx

MAX_SOURCES_TRIED = 1000


def remember(tx: Tx, sources: Collection[str]) -> None:
    if sources:
        tx.run(
            f"""INSERT INTO onefold.id_sources (workspace_id, source)
                SELECT %(workspace)s, given FROM unnest(%(sources)s::text[]) given
                WHERE NOT EXISTS (SELECT FROM onefold.id_sources WHERE {in_workspace()} AND source = given)""",
            sources=list(sources),
        )


def known(tx: Tx) -> list[str]:
    select = f"SELECT DISTINCT source FROM onefold.id_sources WHERE {in_workspace()} ORDER BY source LIMIT %(limit)s"
    return tx.column(select, limit=MAX_SOURCES_TRIED)
