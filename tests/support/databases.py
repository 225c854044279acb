"""Lends each test a clean database. Emptying a used one is much quicker than making another."""

from contextlib import contextmanager
from itertools import count

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from onefold.adoption import upgrade
from onefold.db import Database

# Changes when anything is created, dropped or altered: catalog rows then have newer transaction ids.
SCHEMA_STAMP = """
    SELECT count(*), max(xmin::text::bigint) FROM (
        SELECT xmin FROM pg_class UNION ALL SELECT xmin FROM pg_proc UNION ALL SELECT xmin FROM pg_constraint
        UNION ALL SELECT xmin FROM pg_trigger UNION ALL SELECT xmin FROM pg_namespace
        UNION ALL SELECT xmin FROM pg_db_role_setting
    ) catalog
"""
TABLES = (
    "SELECT tablename FROM pg_tables WHERE schemaname = 'onefold' AND tablename NOT IN ('migrations', 'known_names')"
)


class Databases:
    def __init__(self, server_url):
        self.server_url = server_url
        self._numbers = count()
        self._clean = []
        database = Database(self.create("template0", name="migrated"))
        upgrade(database)
        database.close()

    def create(self, template="migrated", name=None):
        name = name or f"test_{next(self._numbers)}"
        with psycopg.connect(self.server_url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return make_conninfo(self.server_url, dbname=name)

    @contextmanager
    def borrowed(self):
        url = self._clean.pop() if self._clean else self.create()
        with psycopg.connect(url, autocommit=True) as connection:
            stamp = connection.execute(SCHEMA_STAMP).fetchone()
            yield url
            connection.execute(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
            if connection.execute(SCHEMA_STAMP).fetchone() == stamp:
                deletes = (f"DELETE FROM onefold.{table}" for (table,) in connection.execute(TABLES))
                connection.execute(f"SET session_replication_role = replica; {'; '.join(deletes)}")
                self._clean.append(url)
        if url not in self._clean:
            self._drop(url)

    def _drop(self, url):
        """Files are quick to remove until the system has written them to the disk."""
        with psycopg.connect(self.server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {conninfo_to_dict(url)['dbname']} WITH (FORCE)")
