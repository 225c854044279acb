"""The schema and the SQL of docs/publishing.md, run as they are written."""

import json

import psycopg
import pytest

from tests.support.docs import examples
from tests.support.own_events import INVOICE_PAID, register
from tests.support.subscribers import Subscriber, deliver, install


def test_the_how_to_runs_as_written(api, runtime, sql, workspace, receiver):
    shop = (
        f"shop_{sql('SELECT current_database() AS name')[0]['name']}"  # Roles are shared by all the tests' databases.
    )
    one, many, grant, revoke = (
        each.replace("WORKSPACE_ID", workspace.id).replace("'shop'", f"'{shop}'")
        for each in examples("publishing.md", "sql")
    )
    register(api, schema=json.loads(examples("publishing.md", "json")[0]))
    Subscriber(api, receiver.url, INVOICE_PAID, installation=install(api, [INVOICE_PAID]))
    sql(f"""CREATE TABLE invoice (id int PRIMARY KEY, total_cents int, paid boolean DEFAULT false);
            INSERT INTO invoice VALUES (41, 4990), (42, 100), (43, 200);
            CREATE ROLE {shop}; GRANT SELECT, UPDATE ON invoice TO {shop}; {grant} SET ROLE {shop}""")
    sql(one)
    sql(many)
    sql(f"RESET ROLE; {revoke} UPDATE invoice SET paid = false; SET ROLE {shop}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(many)
    deliver(runtime)

    assert sorted((event["subject"], event["data"]) for event in receiver.events) == [
        ("invoice-41", {"total_cents": 4990, "currency": "EUR"}),
        ("invoice-42", {"total_cents": 100}),
        ("invoice-43", {"total_cents": 200}),
    ]
