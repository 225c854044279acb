"""A batch reads only its own rows, however large the tables, and although their statistics say that they are empty."""

import psycopg
import pytest

from onefold.imports.jobs import turn
from onefold.imports.rows.batch_cache import Carryover, Pass
from tests.imports.support import counts
from tests.support.pages import pages_read

TABLES = "imported_rows", "absorbed_lookups", "import_scratch", "erased_identifiers"
OTHERS = "FROM generate_series(1, 50000) n"
HASH = "lpad(to_hex(n), 32, '0')::uuid"
ROWS = 64


@pytest.fixture(scope="module")
def database_url(databases):
    url = databases.create()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE " + ", ".join(f"onefold.{table}" for table in TABLES))
        connection.execute(
            f"""INSERT INTO onefold.imported_rows (key, record_id, pass_id, given, absorbed)
                    SELECT {HASH}, 'contact_' || n, 'pass', '{{1}}', false {OTHERS};
                INSERT INTO onefold.absorbed_lookups (key, record_id) SELECT {HASH}, 'contact_' || n {OTHERS};
                INSERT INTO onefold.import_scratch (import_id, key, value)
                    SELECT 'large', 'topic' || md5(n::text), '1' {OTHERS}"""
        )
        connection.execute("SELECT pg_stat_force_next_flush()")  # Or these pages might count towards a test.
    return url


def test_importing_again_reads_a_few_pages_for_each_row(importer, runtime, workspace, sql, monkeypatch):
    def contacts(title):
        rows = (f"Ann Lee{n},ann{n}@example.com,{title},yes\n" for n in range(ROWS))
        return "Name,Email,Job Title,Unsubscribed\n" + "".join(rows)

    importer.run(contacts("Buyer"))
    path = importer.upload(contacts("Boss"))
    erased = f"INSERT INTO onefold.erased_identifiers (workspace_id, hash, erasure_id) SELECT %s, {HASH}, '' {OTHERS}"
    sql(erased, workspace.id)
    sql("SELECT pg_stat_force_next_flush()")
    monkeypatch.setattr(turn, "BATCH_ROWS", ROWS // 8)

    pages = pages_read(runtime, lambda: importer.finish(path))

    assert importer.api.get(path)["counts"] == counts(updated=ROWS)
    assert pages < 110 * ROWS


def test_a_batch_reads_only_its_own_keys_of_a_large_previews_carryover(runtime, transaction):
    def read():
        for _ in range(8):
            with transaction() as tx:
                assert Carryover(tx, Pass("pass", "large", first_batch=False)).read("topic", ["1", "2"]) == {
                    "1": 1,
                    "2": 1,
                }

    assert pages_read(runtime, read) < 200


def test_a_sync_and_the_search_for_lookalikes_read_a_few_pages_for_each_row(importer, runtime, sql):
    sql(
        """INSERT INTO onefold.contacts (id, workspace_id, version, emails, phones, tags, external_ids, email_opt_out,
                                         custom, search, created_at, updated_at)
           SELECT 'contact_' || n, 'other', 1, '{}', '{}', '{}', '[]', false, '{}', ('ann lee' || n)::tsvector,
                  now(), now()
           FROM generate_series(1000, 21000) n"""
    )
    sql("VACUUM onefold.contacts")  # This files the search index's new entries, as autovacuum would.
    importer.run("ID,Name\n" + "".join(f"{n},Ann Lee{n}\n" for n in range(ROWS)), source="crm")
    later = "ID,Name\n" + "".join(f"{n},Ann Ray{n}\n" for n in range(ROWS // 2, ROWS * 2))
    path = importer.upload(later, source="crm", sync=True)
    sql("SELECT pg_stat_force_next_flush()")

    pages = pages_read(runtime, lambda: importer.finish(path))

    assert importer.api.get(path)["counts"] == counts(created=ROWS, updated=ROWS // 2)
    assert pages < 200 * ROWS


def test_a_short_sync_does_not_read_the_records_of_other_sources(importer, runtime, workspace, sql):
    importer.run("ID,Name\n1,Ann Lee\n2,Bo Ray\n", source="Shop")
    sql(
        """INSERT INTO onefold.contacts (id, workspace_id, version, emails, phones, tags, external_ids, email_opt_out,
                                         custom, search, created_at, updated_at)
           SELECT 'contact_x' || n, %s, 1, '{}', '{}', '{}',
                  json_build_array(json_build_object('source', 'crm', 'id', n::text)), false,
                  json_build_object('note', repeat('x', 900)), '', now(), now()
           FROM generate_series(1, 8000) n""",
        workspace.id,
    )
    sql("ANALYZE onefold.contacts")
    path = importer.upload("ID,Name\n1,Ann Lee\n", source="shop", sync=True)
    sql("SELECT pg_stat_force_next_flush()")

    pages = pages_read(runtime, lambda: importer.finish(path))

    assert importer.api.get(path)["sync"]["ids_removed"] == 1
    assert pages < 800
