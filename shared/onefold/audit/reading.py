"""Lists and searches the audit log, newest first.

Each filter has an index that gives its entries in order. A search follows one of them and tests the other filters, for
at most `MAX_ENTRIES_TESTED` entries a page. So no page costs more as the log grows.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from onefold.audit import actors
from onefold.audit.models import AuditEntry
from onefold.db.conditions import in_workspace, without_index
from onefold.errors import found
from onefold.ids import first_id_at
from onefold.paging import Page, PageQuery, page
from onefold.runtime import Tx

MAX_ENTRIES_TESTED = 10_000

# Such an entry was written while an adopted table showed a column that it now hides.
_IS_HIDDEN = """EXISTS (SELECT FROM onefold.adopted_tables t
                        WHERE t.hidden_until >= a.id AND starts_with(a.subject_id, t.kind || ':'))"""

_WITHOUT_SNAPSHOT = "(details::jsonb - 'participants' - 'dropped_rows' - 'source_dates')::json"

_SELECT = f"""SELECT a.id, action, subject_id, actor, {actors.name_of("a.actor")} AS actor_name, created_at,
                     CASE WHEN {_IS_HIDDEN} THEN {_WITHOUT_SNAPSHOT} ELSE details END AS details,
                     CASE WHEN NOT {_IS_HIDDEN} THEN changes END AS changes
              FROM onefold.audit a"""

_COLUMNS = "a.id, action, subject_id, actor, actor_name, details, changes, created_at"
_IN_RANGE = "id >= %(first)s AND id < %(before)s ORDER BY id DESC LIMIT %(reach)s"


@dataclass
class Filters:
    """An entry must meet all that are given. The first of them is the one whose index is followed."""

    subject_ids: list[str] | None = None
    fields: list[str] | None = None
    action: str | None = None
    actors: list[str] | None = None


def _for_each(parameter: str, condition: str, table: str = "audit") -> str:
    """Postgres 15 cannot read `= ANY` in the index's order, so each value gets a scan of its own."""
    return f"""SELECT DISTINCT id FROM unnest(%({parameter})s::text[]) AS wanted, LATERAL (
                   SELECT id FROM onefold.{table} WHERE {condition} AND {_IN_RANGE}
               ) entry ORDER BY id DESC LIMIT %(reach)s"""


# For each filter, the ids of its newest entries. With no filter, those of the whole log.
_IDS_BY = {
    "subject_ids": _for_each("subject_ids", f"subject_id = wanted AND {without_index(in_workspace())}"),
    "fields": _for_each("fields", f"{in_workspace()} AND field = wanted", "audit_fields"),
    "action": f"SELECT id FROM onefold.audit WHERE {in_workspace()} AND action = %(action)s AND {_IN_RANGE}",
    "actors": _for_each("actors", "workspace_id || actor = %(workspace)s || wanted"),
    "": f"SELECT id FROM onefold.audit WHERE {in_workspace()} AND {_IN_RANGE}",
}

# The same filters as conditions on one entry, for when another filter's index is followed.
_TESTS = {
    "fields": f"""(SELECT true FROM onefold.audit_fields f
                   WHERE {in_workspace()} AND field = ANY(%(fields)s) AND f.id = a.id LIMIT 1)""",
    "action": "action = %(action)s",
    "actors": "actor = ANY(%(actors)s)",
}


def _at(id: str) -> str:
    """Only the primary key gives this order. For `id =`, stale statistics may have all of another index read."""
    return f"{in_workspace()} AND a.id <= {id} ORDER BY a.id DESC LIMIT 1"


def _in_order(columns: str, select: str, condition: str = "true") -> str:
    """SQL for a page of the entries in the parameter `ids`, in their order there."""
    return f"""SELECT {columns} FROM unnest(%(ids)s::text[]) WITH ORDINALITY AS wanted (id, position),
                   LATERAL ({select} WHERE {_at("wanted.id")}) a
               WHERE {condition} ORDER BY position LIMIT %(limit)s"""


def get_entry(tx: Tx, id: str) -> AuditEntry:
    row = tx.row(f"SELECT {_COLUMNS} FROM ({_SELECT} WHERE {_at('%(id)s')}) a WHERE id = %(id)s", id=id)
    return AuditEntry.model_validate(found(row, "audit entry", id))


def entries_about(tx: Tx, subject_ids: list[str], query: PageQuery) -> Page[AuditEntry]:
    return search(tx, Filters(subject_ids), query)


def latest(tx: Tx, subject_id: str, action: str) -> AuditEntry | None:
    row = tx.row(
        f"""{_SELECT} WHERE subject_id = %(id)s AND {without_index(f"{in_workspace()} AND action = %(action)s")}
            ORDER BY id DESC LIMIT 1""",
        id=subject_id,
        action=action,
    )
    return AuditEntry.model_validate(row) if row else None


def search(
    tx: Tx, filters: Filters, query: PageQuery, since: datetime | None = None, until: datetime | None = None
) -> Page[AuditEntry]:
    """The times are those in the entries' ids, so they need no index of their own. Both are included."""
    leading, *others = [name for name, value in vars(filters).items() if value is not None] or [""]
    parameters = vars(filters) | query.newest_first
    parameters["first"] = first_id_at("audit", since) if since else ""
    if until:
        parameters["before"] = min(parameters["before"], first_id_at("audit", until, timedelta(milliseconds=1)))
    reach = MAX_ENTRIES_TESTED if others else parameters["limit"]
    ids = tx.column(_IDS_BY[leading], reach=reach, **parameters)
    tests = " AND ".join(_TESTS[name] for name in others)
    # The tests read only what they need, since most entries may fail them.
    passing = _in_order("a.id", "SELECT id, action, actor FROM onefold.audit a", tests)
    shown = tx.column(passing, ids=ids, **parameters) if others else ids
    rows = tx.rows(_in_order(_COLUMNS, _SELECT), ids=shown, **parameters)
    entries = page(rows, query, AuditEntry.model_validate)
    if others and len(ids) == reach and not entries.next_cursor:
        entries.next_cursor = ids[-1]
    return entries


def kept_names(tx: Tx, subject_ids: list[str]) -> dict[str, str]:
    """The last name that the log kept for each of these subjects, if it kept any."""
    rows = tx.rows(
        f"""SELECT subject, kept_name FROM unnest(%(ids)s::text[]) AS subject, LATERAL (
                SELECT kept_name FROM onefold.audit a
                WHERE subject_id = subject AND {without_index(in_workspace())} AND kept_name IS NOT NULL
                  AND NOT {_IS_HIDDEN}
                ORDER BY id DESC LIMIT 1
            ) entry""",
        ids=subject_ids,
    )
    return {row["subject"]: row["kept_name"] for row in rows}


def subjects_once_named(tx: Tx, tsquery: str, limit: int) -> list[str]:
    """MATERIALIZED makes Postgres use the index of words, where it might otherwise read the whole workspace."""
    return tx.column(
        f"""WITH a AS MATERIALIZED (
                SELECT id, workspace_id, subject_id FROM onefold.audit WHERE kept_words @@ %(q)s::tsquery
            )
            SELECT subject_id FROM a WHERE {in_workspace()} AND NOT {_IS_HIDDEN} LIMIT %(limit)s""",
        q=tsquery,
        limit=limit,
    )
