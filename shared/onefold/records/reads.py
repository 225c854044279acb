"""Finds records. An absorbed id leads to its survivor wherever a person or a program may still be holding one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

from psycopg.types.json import Json
from pydantic import Field

from onefold.db.conditions import in_workspace, without_index
from onefold.errors import Invalid, found
from onefold.models import RecordId
from onefold.paging import Page, PageQuery, page
from onefold.records import indexing, searching, sorting
from onefold.records.kinds import KINDS, RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

FEW_MATCHES = 5000
RECORDS_TRIED_IN_ORDER = 10_000

T = TypeVar("T")

_MEMBERSHIPS = """(
    SELECT coalesce(json_agg(json_build_object('id', organization_id, 'role', role) ORDER BY organization_id), '[]')
    FROM onefold.memberships WHERE contact_id = r.id
) AS organizations"""

SELECT = {
    name: f"""SELECT r.id, r.version,
                     {", ".join(_MEMBERSHIPS if field == "organizations" else f"r.{field}" for field in kind.fields)},
                     r.created_at, r.updated_at
              FROM onefold.{kind.plural} r"""
    for name, kind in KINDS.items()
}
"""For each kind, the start of a query whose rows are whole records. The table is `r`."""


class RecordQuery(PageQuery):
    q: str | None = Field(
        None, max_length=200, description="The start of words in a name, email or domain; a phone number; or an id"
    )
    sort: sorting.Sort = Field("created", description="A minus reverses the order")
    total: bool = Field(False, description="Also count the records on all pages")
    source: str | None = Field(None, description="With `external_id`")
    external_id: str | None = None


class ContactQuery(RecordQuery):
    email: str | None = None
    organization_id: RecordId | None = None


class OrganizationQuery(RecordQuery):
    domain: str | None = None
    parent_id: RecordId | None = None


class RecordPage(Page[T], Generic[T]):
    total: int | None = Field(None, description="If it was asked for")


def get(tx: Tx, kind: RecordKind, id: str) -> Record:
    row = tx.row(f"{SELECT[kind.name]} WHERE {in_workspace('r')} AND r.id = onefold.resolve(%(id)s)", id=id)
    return found(row, kind.name, id)


def load(tx: Tx, kind: RecordKind, ids: Iterable[str]) -> dict[str, Record]:
    """The records with exactly these ids. An absorbed or unknown id is left out."""
    rows = tx.rows(
        f"{SELECT[kind.name]} WHERE r.id = ANY(%(ids)s) AND {without_index(in_workspace('r'))} ORDER BY r.id",
        ids=list(ids),
    )
    return {row["id"]: row for row in rows}


def live_ids(tx: Tx, kind: RecordKind, ids: Iterable[str], lock: str = "") -> list[str]:
    """Those of the ids that a record has. An absorbed or unknown id is left out."""
    return tx.column(
        f"""SELECT id FROM onefold.{kind.plural} r WHERE id = ANY(%(ids)s) AND {without_index(in_workspace("r"))}
            ORDER BY id {lock}""",
        ids=list(ids),
    )


def ids_by_term(tx: Tx, kind: RecordKind, terms: Iterable[str], at_most: int = 2) -> dict[str, list[str]]:
    """For each of the `indexing` terms that some record has, the ids of the oldest records that have it."""
    by_key = indexing.terms_by_key(tx.workspace_id, kind, terms)
    rows = tx.rows(
        """SELECT wanted.key, oldest.record_id FROM json_array_elements_text(%(keys)s) AS wanted (key), LATERAL (
               SELECT record_id FROM onefold.lookups WHERE key = wanted.key::uuid ORDER BY record_id LIMIT %(at_most)s
           ) oldest""",
        keys=Json(sorted(by_key)),  # Lookups in the index's own order read fewer pages.
        at_most=at_most,
    )
    ids: dict[str, list[str]] = {}
    for row in rows:
        holders = ids.setdefault(by_key[row["key"]], [])
        if row["record_id"] not in holders:  # A term may have two keys.
            holders.append(row["record_id"])
    return ids


def list_records(tx: Tx, kind: RecordKind, query: RecordQuery) -> RecordPage[Record]:
    where, order = _where(tx, kind, query), sorting.order(kind, query.sort, query)
    # With stale statistics, sorting the whole workspace would look cheaper than reading a page of it in order.
    with _without_sorting(tx) if where.must_read_in_order else nullcontext():
        rows = tx.rows(
            f"""SELECT found.key AS sort_key, record.* FROM (
                    SELECT r.id, {order.key or "NULL"} AS key FROM onefold.{kind.plural} r
                    WHERE {where.sql} AND {order.after_cursor} ORDER BY {order.order_by} LIMIT %(limit)s
                ) found, LATERAL ({SELECT[kind.name]} WHERE r.id = found.id LIMIT 1) record""",
            limit=query.limit + 1,
            **where.parameters,
            **order.parameters,
        )
    keys = {row["id"]: row.pop("sort_key") for row in rows}
    records = page(rows, query, dict, key=lambda row: sorting.cursor_at(row["id"], keys[row["id"]]))
    total = count(tx, kind, query) if query.total else None
    return RecordPage[Any](data=records.data, next_cursor=records.next_cursor, total=total)


def count(tx: Tx, kind: RecordKind, query: RecordQuery, at_most: int | None = None) -> int:
    """Of the records on all the query's pages. The cost grows with the answer."""
    where = _where(tx, kind, query, in_order=False)
    records = f"SELECT FROM onefold.{kind.plural} r WHERE {where.sql} LIMIT %(at_most)s"
    return int(tx.value(f"SELECT count(*) FROM ({records}) some_records", at_most=at_most, **where.parameters))


def some_matches(tx: Tx, kind: RecordKind, text: str) -> list[str]:
    """The ids of the records that a search finds. With more than `FEW_MATCHES` of them, there may be others."""
    return _matches(tx, kind, searching.search_query(tx, text)) + searching.with_id(tx, kind, text, FEW_MATCHES + 1)


class _Where(NamedTuple):
    sql: str
    parameters: dict[str, Any]
    must_read_in_order: bool = False
    """Whether the planner must be told that reading an index in the list's order soon fills a page."""


@contextmanager
def _without_sorting(tx: Tx) -> Iterator[None]:
    with tx.connection.transaction():  # The API lists records outside any.
        tx.run("SET LOCAL enable_sort = off")
        yield
        tx.run("SET LOCAL enable_sort TO DEFAULT")


def _where(tx: Tx, kind: RecordKind, query: RecordQuery, *, in_order: bool = True) -> _Where:
    given = query.model_dump(exclude_none=True, exclude={"limit", "cursor", "sort", "total"})
    conditions = []
    for name, term in _terms(given).items():
        given[name] = list(indexing.terms_by_key(tx.workspace_id, kind, [term]))
        conditions.append(f"r.id IN (SELECT record_id FROM onefold.lookups WHERE key = ANY(%({name})s::uuid[]))")
    if "organization_id" in given:
        members = (
            "SELECT contact_id FROM onefold.memberships WHERE organization_id = onefold.resolve(%(organization_id)s)"
        )
        conditions.append(f"r.id IN ({members})")
    if "parent_id" in given:
        conditions.append("r.parent_id = onefold.resolve(%(parent_id)s)")
    if query.q and query.q.strip():
        tsquery = searching.search_query(tx, query.q)
        matches, with_id = _matches(tx, kind, tsquery), searching.with_id(tx, kind, query.q, FEW_MATCHES + 1)
        if len(with_id) > FEW_MATCHES and searching.starts_an_id(kind, query.q):
            given["start"] = query.q.strip()
            conditions.append("r.id >= %(start)s AND r.id < %(start)s || '~'")
        elif len(matches) <= FEW_MATCHES:
            given["matches"] = matches + with_id
            conditions.append("r.id = ANY(%(matches)s)")
        else:
            given |= {"q": tsquery, "matches": with_id}
            is_match = "(r.search @@ %(q)s::tsquery OR r.id = ANY(%(matches)s))"
            # The planner cannot make this choice, because it does not know how common a prefix is. In the order of
            # names the matches lie together, so reading in that order might not reach them for long.
            ordered = in_order and not conditions
            if ordered and (not query.sort.endswith("name") or _fills_a_page_soon(tx, kind, query, is_match, given)):
                return _Where(f"{sorting.in_workspace_by(query.sort)} AND {without_index(is_match)}", given, True)
            conditions.append(without_index(is_match) if conditions else is_match)
    if conditions:  # Each has an index that finds far fewer rows than the workspace's does.
        return _Where(" AND ".join([without_index(in_workspace("r")), *conditions]), given)
    return _Where(sorting.in_workspace_by(query.sort if in_order else "created"), given, query.sort != "created")


def _fills_a_page_soon(tx: Tx, kind: RecordKind, query: RecordQuery, is_match: str, given: dict[str, Any]) -> bool:
    """Whether the next records in the list's order hold a page of matches, which saves sorting all the others."""
    order = sorting.order(kind, query.sort, query)
    with _without_sorting(tx):
        return bool(
            tx.value(
                f"""SELECT true FROM (
                        SELECT id, search FROM onefold.{kind.plural} r
                        WHERE {sorting.in_workspace_by(query.sort)} AND {order.after_cursor}
                        ORDER BY {order.order_by} LIMIT {RECORDS_TRIED_IN_ORDER}
                    ) r WHERE {is_match} OFFSET %(limit)s LIMIT 1""",
                limit=query.limit,
                **given,
                **order.parameters,
            )
        )


def _terms(given: dict[str, str]) -> dict[str, str]:
    terms = {}
    if "email" in given:
        terms["email"] = indexing.email_term(given["email"])
    if "domain" in given:
        terms["domain"] = indexing.domain_term(given["domain"])
    if "external_id" in given or "source" in given:
        if missing := {"external_id", "source"} - given.keys():
            raise Invalid(missing.pop(), "is needed too: `source` and `external_id` go together")
        terms["external_id"] = indexing.external_id_term(given["source"], given["external_id"])
    return terms


def _matches(tx: Tx, kind: RecordKind, tsquery: str) -> list[str]:
    """MATERIALIZED makes Postgres use the search index here, where it might otherwise read the whole workspace."""
    if not tsquery:
        return []
    return tx.column(
        f"""WITH matches AS MATERIALIZED (
                SELECT id, workspace_id FROM onefold.{kind.plural} WHERE search @@ %(q)s::tsquery
            )
            SELECT id FROM matches WHERE {in_workspace()} LIMIT %(limit)s""",
        q=tsquery,
        limit=FEW_MATCHES + 1,
    )
