"""Finds records. An absorbed id leads to its survivor wherever a person or a program may still be holding one."""

from collections.abc import Iterable

from psycopg.types.json import Json
from pydantic import Field

from onefold.db.conditions import in_workspace, without_index
from onefold.errors import Invalid, found
from onefold.models import RecordId
from onefold.paging import Page, PageQuery, oldest_first
from onefold.records import indexing
from onefold.records.kinds import KINDS, RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx

FEW_MATCHES = 5000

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
    q: str | None = Field(None, max_length=200, description="The start of words in a name, email, domain or phone")
    source: str | None = Field(None, description="With `external_id`")
    external_id: str | None = None


class ContactQuery(RecordQuery):
    email: str | None = None
    organization_id: RecordId | None = None


class OrganizationQuery(RecordQuery):
    domain: str | None = None
    parent_id: RecordId | None = None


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


def list_records(tx: Tx, kind: RecordKind, query: RecordQuery) -> Page[Record]:
    conditions, parameters = _conditions(tx, kind, query)
    # Each filter has an index that finds far fewer rows than the workspace's does.
    scope = without_index(in_workspace("r")) if conditions else in_workspace("r")
    select = f"{SELECT[kind.name]} WHERE {' AND '.join([scope, *conditions])}"
    return oldest_first(tx, select, query, dict, by="r.id", **parameters)


def _conditions(tx: Tx, kind: RecordKind, query: RecordQuery) -> tuple[list[str], dict[str, object]]:
    given = query.model_dump(exclude_none=True, exclude={"limit", "cursor"})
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
        given["q"] = indexing.search_query(query.q)
        given["matches"] = _few_matches(tx, kind, given["q"]) if given["q"] else []
        in_order = f"{in_workspace('r')} AND {without_index('r.search @@ %(q)s::tsquery')}"
        conditions.append(in_order if given["matches"] is None else "r.id = ANY(%(matches)s)")
    return conditions, given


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


def _few_matches(tx: Tx, kind: RecordKind, tsquery: str) -> list[str] | None:
    """The ids that match, or None if there are so many that reading the table in order soon fills a page.

    The planner cannot make this choice, because it does not know how common a prefix is. MATERIALIZED makes it
    use the search index here, where it might otherwise read the whole workspace.
    """
    ids = tx.column(
        f"""WITH matches AS MATERIALIZED (
                SELECT id, workspace_id FROM onefold.{kind.plural} WHERE search @@ %(q)s::tsquery
            )
            SELECT id FROM matches WHERE {in_workspace()} LIMIT %(limit)s""",
        q=tsquery,
        limit=FEW_MATCHES + 1,
    )
    return ids if len(ids) <= FEW_MATCHES else None
