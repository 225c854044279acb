"""Adopting one of the user's tables, and giving it up. This is for the database's owner, and no API key can.

The work is done by the SQL functions `onefold.adopt` and `onefold.unadopt`, so that a migration can do it too.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from psycopg import errors
from psycopg.types.json import Json
from pydantic import Field

from onefold import audit
from onefold.db import Database, Queries
from onefold.db.migrate import migrate
from onefold.errors import Conflict, NotFound, Refusal, found
from onefold.models import Input, Model
from onefold.paging import Page, PageQuery, page
from onefold.runtime import Tx
from onefold.sources.tables import finding


class Options(Input):
    table: str = Field(description="As in SQL, or spelled exactly with no quotes. It may have its schema before it")
    name: str | None = None
    matched_as: Literal["contact", "organization"] | None = Field(None, alias="as")
    key: str | None = None
    map: dict[str, str] = Field(default_factory=dict)
    match_view: str | None = None
    show: list[str] = Field(default_factory=list)
    within: str | None = None
    mark: str | None = None
    events: bool = False
    dry_run: bool = False


class TableReference(Model):
    table: str
    columns: list[str]
    only_where: str | None
    indexed: bool = Field(description="If not, each merge reads the whole of that table")


class TableColumn(Model):
    table: str
    column: str


class Adoption(Model):
    model_config = Model.model_config | {"serialize_by_alias": True}

    kind: str
    table: str | None = Field(description="Null if it has been dropped")
    workspace_id: str
    matched_as: Literal["contact", "organization"] = Field(alias="as")
    key: str
    match_view: str | None
    mapping: dict[str, str] = Field(description="For each column by which duplicates are found, its field")
    visible: list[str]
    hidden: list[str] = Field(description="These columns merge too, but their values are never shown")
    within: str | None = Field(description="Rows that differ in this column are never merged")
    deleted_when: str | None = Field(description="Rows in which this column is set are left out of scans and plans")
    mark: str | None = Field(description="A merge sets this column of an absorbed row, instead of deleting the row")
    events: bool = Field(description="Whether the application's own writes make events")
    references: list[TableReference]
    unregistered: list[TableColumn] = Field(
        description="Columns that are named like references but have no foreign key. They move only once registered"
    )


def upgrade(database: Database) -> list[str]:
    """Applies the pending migrations, and returns their names. Then `onefold.adopt` knows today's column names."""
    from onefold.imports.columns.patterns import name_patterns

    applied = migrate(database)
    with database.transaction() as connection:
        db, patterns = Queries(connection), list(name_patterns())
        db.run("SELECT pg_advisory_xact_lock(hashtextextended('onefold/migrate', 0))")
        if (
            db.rows("SELECT matched_as, field, rank, pattern, families FROM onefold.known_names ORDER BY rank")
            != patterns
        ):
            db.run("DELETE FROM onefold.known_names")
            db.insert("known_names", patterns)
    return applied


def adopt(tx: Tx, options: Options) -> Adoption:
    """For the transaction's workspace or, if it has none, the first."""
    arguments = options.model_dump() | {"map": Json(options.map), "table": _table(tx, options.table)}
    arguments["match_view"] = options.match_view and _table(tx, options.match_view)
    with _explained():
        adoption = Adoption.model_validate(
            tx.value(
                """SELECT onefold.adopt(
                       %(table)s::oid, %(name)s, %(matched_as)s, %(key)s, %(map)s::jsonb, %(match_view)s::oid, %(show)s,
                       %(within)s, %(mark)s, %(events)s, nullif(%(workspace)s, ''), %(dry_run)s)""",
                **arguments,
            )
        )
    if not options.dry_run:
        details = adoption.model_dump(include={"table", "visible", "within", "mark", "events"})
        audit.record(tx.for_workspace(adoption.workspace_id), "table.adopted", adoption.kind, **details)
    return adoption


def unadopt(tx: Tx, kind: str) -> None:
    with _explained():
        tx.run("SELECT onefold.unadopt(%(kind)s)", kind=kind)
    workspace_id = tx.value("SELECT workspace_id FROM onefold.adopted_tables WHERE kind = %(kind)s", kind=kind)
    audit.record(tx.for_workspace(workspace_id), "table.unadopted", kind)


def describe(tx: Tx, kind: str) -> Adoption:
    """It waits for no lock on the table, so it answers during the application's migrations too."""
    if kind not in finding.kinds(tx):
        raise NotFound("adopted table", kind)
    return Adoption.model_validate(tx.value("SELECT onefold.describe_adoption(%(kind)s)", kind=kind))


def list_tables(tx: Tx, query: PageQuery) -> Page[Adoption]:
    rows = [{"id": kind} for kind in finding.kinds(tx) if kind > (query.cursor or "")]
    return page(rows, query, lambda row: describe(tx, row["id"]))


def _table(tx: Tx, name: str) -> int:
    """A name such as Customer is first looked for exactly, since a shell takes the quotes off."""
    exact = """SELECT pg_class.oid FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
               WHERE relname = %(name)s AND pg_table_is_visible(pg_class.oid) OR nspname || '.' || relname = %(name)s"""
    oid = tx.value(exact, name=name)
    if oid is None:
        with suppress(errors.InvalidName, errors.SyntaxError, errors.FeatureNotSupported), tx.savepoint():
            oid = tx.value("SELECT to_regclass(%(name)s)::oid", name=name)
    return int(found(oid, "table or view called", name))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (errors.InvalidParameterValue, errors.InsufficientPrivilege) as error:
        raise Refusal(error.diag.message_primary or "") from None
    except errors.LockNotAvailable:
        detail = "A table is in use by a long transaction, and waiting for it would hold up the application."
        raise Conflict(f"{detail} Nothing was changed. Try again.") from None
