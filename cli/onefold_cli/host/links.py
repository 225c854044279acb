"""The links between Onefold's schema and the rest of an application's database, which a dump of the schema lacks.

They are grants to other roles, the rows of ours that name a table, and the triggers and foreign keys on the
application's tables. A backup of Onefold's part keeps each as a statement. It works on any release's schema, since a
backup comes before the upgrade.
"""

from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import errors

Connection = psycopg.Connection[Any]

# Our tables with a `regclass` column. Loading one's rows from a dump would fail for each table that is not there.
NAMING_TABLES = ("onefold.adopted_tables", "onefold.registered_columns", "onefold.collision_policies")
LOCK_TIMEOUT = "2s"  # The application's writes queue behind a statement that waits for its table.


@dataclass(frozen=True)
class Link:
    what: str
    statement: str
    is_there: str = "SELECT WHERE false"
    """A query that has a row if the statement is not needed."""


@dataclass
class Unlinked:
    absent: list[str] = field(default_factory=list)
    """The links whose table or role is not in the database."""
    failed: list[str] = field(default_factory=list)


_GRANTS = """
    WITH granted (object, acl, owner, rank) AS (
        SELECT 'ON SCHEMA onefold', nspacl, nspowner, 1 FROM pg_namespace WHERE nspname = 'onefold'
        UNION ALL SELECT 'ON FUNCTION ' || oid::regprocedure, proacl, proowner, 2 FROM pg_proc
        WHERE pronamespace = 'onefold'::regnamespace
        UNION ALL SELECT format('ON %s %s', CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, oid::regclass),
                         relacl, relowner, 3
        FROM pg_class WHERE relnamespace = 'onefold'::regnamespace
        UNION ALL SELECT format('(%I) ON TABLE %s', attname, c.oid::regclass), attacl, relowner, 4
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace = 'onefold'::regnamespace AND NOT attisdropped
    )
    SELECT 'the grants to ' || role, string_agg(format(
        'GRANT %s %s TO %s%s', privilege_type, object, role, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    ), '; ' ORDER BY rank)
    FROM granted, aclexplode(acl), coalesce(nullif(grantee::regrole::text, '-'), 'PUBLIC') AS role
    WHERE grantee <> owner GROUP BY role ORDER BY role"""

# They are for the tables that migrations will make, so they go to whichever role owns the schema after the restore.
_DEFAULT_PRIVILEGES = """
    SELECT 'the default privileges of ' || role, format('DO %L', format(
        'BEGIN EXECUTE format(%L, (SELECT nspowner::regrole FROM pg_namespace WHERE nspname = ''onefold''), %L); END',
        string_agg(format(
            'ALTER DEFAULT PRIVILEGES FOR ROLE %%1$s IN SCHEMA onefold GRANT %s ON %s TO %%2$s%s', privilege_type,
            CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS'
                               ELSE 'TYPES' END,
            CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
        ), '; ' ORDER BY defaclobjtype, privilege_type), role))
    FROM pg_default_acl JOIN pg_namespace n ON (n.oid, nspowner) = (defaclnamespace, defaclrole),
         aclexplode(defaclacl), coalesce(nullif(grantee::regrole::text, '-'), 'PUBLIC') AS role
    WHERE nspname = 'onefold' GROUP BY role ORDER BY role"""

_REVOKES = """
    SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc
    WHERE pronamespace = 'onefold'::regnamespace AND NOT has_function_privilege('public', oid, 'EXECUTE')"""

_ADOPTIONS = """
    SELECT 'the adoption of ' || table_id, format(
        'UPDATE onefold.adopted_tables SET table_id = %L WHERE kind = %L AND table_id IS NULL', table_id, kind)
    FROM onefold.adopted_tables WHERE EXISTS (SELECT FROM pg_class WHERE oid = table_id)"""

_TRIGGERS = """
    SELECT format('the trigger %I on %s', tgname, tgrelid::regclass), pg_get_triggerdef(t.oid),
           format('SELECT FROM pg_trigger WHERE tgrelid = %L::regclass AND tgname = %L', tgrelid::regclass, tgname)
    FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid JOIN pg_class c ON c.oid = tgrelid
    WHERE pronamespace = 'onefold'::regnamespace AND relnamespace <> pronamespace AND tgparentid = 0 ORDER BY 1"""

# Checking the rows apart from adding the key lets the application write meanwhile. A partitioned table cannot do that.
_FOREIGN_KEYS = """
    SELECT format(what, conname, conrelid::regclass), format('ALTER TABLE %s ', conrelid::regclass) || action,
           format('SELECT FROM pg_constraint WHERE conrelid = %L::regclass AND conname = %L AND %s',
                  conrelid::regclass, conname, condition)
    FROM pg_constraint k JOIN pg_class own ON own.oid = conrelid JOIN pg_class target ON target.oid = confrelid,
    LATERAL (VALUES
        (1, 'the foreign key %I of %s', 'true', format(
            'ADD CONSTRAINT %I %s %s', conname, pg_get_constraintdef(k.oid),
            CASE WHEN convalidated AND own.relkind = 'r' THEN 'NOT VALID' END)),
        (2, 'the validation of %I of %s', 'convalidated', format('VALIDATE CONSTRAINT %I', conname))
    ) AS step (number, what, condition, action)
    WHERE target.relnamespace = 'onefold'::regnamespace AND own.relnamespace <> target.relnamespace
      AND conparentid = 0 AND (number = 1 OR convalidated)
    ORDER BY number, 1"""


def read(connection: Connection) -> tuple[list[str], list[Link]]:
    """The statements that complete the dump, in the transaction that loads it, and then the links."""
    connection.execute("SET LOCAL search_path = pg_catalog")  # Every name then comes with its schema.
    completion = [statement for (statement,) in connection.execute(_REVOKES)]
    links = [Link(*row) for query in (_GRANTS, _DEFAULT_PRIVILEGES) for row in connection.execute(query)]
    adopted, *registrations = NAMING_TABLES
    if connection.execute("SELECT WHERE to_regclass(%s) IS NOT NULL", [adopted]).rowcount:
        without_table = _insert(adopted, """to_jsonb(t) || '{"table_id": null}'""")
        completion += [statement for (statement,) in connection.execute(f"SELECT {without_table} FROM {adopted} t")]
        with_events = f"{adopted} WHERE events AND unadopted_at IS NULL"
        completion.append(f"SELECT onefold.note_gap(number, 'restored') FROM {with_events}")
        links += [Link(*row) for row in connection.execute(_ADOPTIONS)]
    for table in registrations:
        rows = f"FROM {table} t WHERE EXISTS (SELECT FROM pg_class WHERE oid = table_id)"
        query = f"SELECT 'what is registered for ' || table_id, {_insert(table, 'to_jsonb(t)')} {rows}"
        links += [Link(*row) for row in connection.execute(query)]
    return completion, links + [Link(*row) for query in (_TRIGGERS, _FOREIGN_KEYS) for row in connection.execute(query)]


def put_back(connection: Connection, links: list[Link]) -> Unlinked:
    """Each in a transaction of its own. Repeating this is harmless."""
    connection.execute(f"SET lock_timeout = '{LOCK_TIMEOUT}'")
    unlinked = Unlinked()
    for link in links:
        try:
            if not connection.execute(link.is_there).rowcount:
                connection.execute(link.statement)
        except psycopg.Error as error:
            if connection.closed:
                raise
            is_unknown_role = isinstance(error, errors.UndefinedObject) and "GRANT " in link.statement
            if is_unknown_role or isinstance(error, errors.UndefinedTable | errors.InvalidSchemaName):
                unlinked.absent.append(link.what)
            else:
                unlinked.failed.append(f"{link.what}: {error.diag.message_primary}")
    return unlinked


def _insert(table: str, row: str) -> str:
    """SQL for the statement that inserts a row. It names the columns, since by then a migration may have added more."""
    columns = "(SELECT string_agg(quote_ident(name), ', ') FROM jsonb_object_keys(to_jsonb(t)) name)"
    return f"""format('INSERT INTO {table} (%1$s) OVERRIDING SYSTEM VALUE
        SELECT %1$s FROM jsonb_populate_record(NULL::{table}, %2$L) ON CONFLICT DO NOTHING', {columns}, {row})"""
