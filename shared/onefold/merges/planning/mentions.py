"""The contacts that a plan's dropped rows name, such as the members of two organizations that merge.

They are not participants, so they have a table of their own, by which an erasure finds the plan and its snapshot.
"""

import re

from psycopg.types.json import Json

from onefold.db import Row
from onefold.ids import ID_SUFFIX
from onefold.merges.planning.planner import Planned
from onefold.records.kinds import CONTACT
from onefold.runtime import Tx

_CONTACT_ID = re.compile(f"{CONTACT.id_prefix}_{ID_SUFFIX}")


def contacts_in(row: Row) -> set[str]:
    return {value for value in row.values() if isinstance(value, str) and _CONTACT_ID.fullmatch(value)}


def found_in(planned: Planned) -> set[str]:
    rows = (row for _, survey in planned.surveys for row in survey.dropped.values())
    return {id for row in rows for id in contacts_in(row)}.difference(planned.group.ids)


def save(tx: Tx, by_plan: dict[str, set[str]]) -> None:
    if rows := [{"subject_id": id, "plan_id": plan_id} for plan_id, ids in by_plan.items() for id in ids]:
        tx.run(
            """INSERT INTO onefold.merge_mentions (subject_id, plan_id)
               SELECT subject_id, plan_id FROM json_to_recordset(%(rows)s) AS new (subject_id text, plan_id text)
               ON CONFLICT DO NOTHING""",
            rows=Json(rows),
        )


def forget(tx: Tx, contact_ids: list[str]) -> list[str]:
    """Returns the ids of the plans that mentioned any of the contacts."""
    statement = "DELETE FROM onefold.merge_mentions WHERE subject_id = ANY(%(ids)s) RETURNING plan_id"
    return sorted(set(tx.column(statement, ids=contact_ids)))
