"""Backing up Onefold's part of an application's database, under the grants that the manual asks for."""

import subprocess
from contextlib import closing
from dataclasses import replace
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from onefold import checks
from onefold.adoption import upgrade
from onefold.db import Database
from onefold.workspaces.service import create_workspace
from onefold_cli.errors import CommandError
from onefold_cli.host import links
from onefold_cli.host.binaries import find_binaries
from tests.support.api import Api
from tests.support.merges import merge
from tests.support.subscribers import run_routing
from tests.support.tables import adopt, merge_rows, subscribe

TABLES = """
    CREATE TABLE customer (id serial PRIMARY KEY, email text); CREATE TABLE "Vis'its %" (visitor int UNIQUE);
    CREATE TABLE orders (contact_id text); CREATE TABLE payroll (salary int);
    INSERT INTO customer (email) VALUES ('a@example.com'), ('b@example.com'), ('c@example.com');
    GRANT SELECT, UPDATE, DELETE, TRIGGER ON customer, "Vis'its %", orders TO {guest}"""


class Shop:
    """An application's database, with a role that owns it and another for Onefold."""

    def __init__(self, databases, runtime, roles):
        self.url = databases.create("template0")
        self.owner, self.guest = roles
        name = conninfo_to_dict(self.url)["dbname"]
        self.sql(f"ALTER DATABASE {name} OWNER TO {self.owner}; GRANT CREATE ON DATABASE {name} TO {self.guest}")
        self.runtime = replace(runtime, database=Database(self.url_of(self.guest)))

    def url_of(self, role):
        return make_conninfo(self.url, user=role) if role else self.url

    def sql(self, statement, role=None):
        with psycopg.connect(self.url_of(role), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create_tables(self):
        self.sql(TABLES.format(guest=self.guest), self.owner)


@pytest.fixture
def new_shop(databases, runtime, sql):
    roles = [f"{name}_{uuid4().hex}" for name in ("shop", "guest")]
    sql("".join(f"CREATE ROLE {role} LOGIN;" for role in roles))
    return lambda: Shop(databases, runtime, roles)


@pytest.fixture
def run(onefold, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "secret.key").write_text("a key for tests")

    def run(line, url, data="new"):
        return onefold(line, tmp_path / "backup.zip", "--data", tmp_path / data, ONEFOLD_DATABASE_URL=url)

    return run


@pytest.fixture
def shop(new_shop):
    """With a link of each sort, a merge, and an event that is not routed yet."""
    shop = new_shop()
    shop.create_tables()
    with closing(shop.runtime.database):
        upgrade(shop.runtime.database)
        shop.workspace = create_workspace(shop.runtime, "Shop")
        api = Api(shop.runtime, shop.workspace.key)
        adopt(api, "customer", events=True)
        shop.sql(
            f"""SELECT onefold.register_column('"Vis''its %"', 'visitor', 'customer'),
                       onefold.register_policy('"Vis''its %"', 'survivor');
                GRANT REFERENCES, SELECT (first_name) ON onefold.contacts TO {shop.owner};
                ALTER DEFAULT PRIVILEGES IN SCHEMA onefold GRANT SELECT ON TABLES TO {shop.owner}""",
            shop.guest,
        )
        shop.sql("ALTER TABLE orders ADD FOREIGN KEY (contact_id) REFERENCES onefold.contacts", shop.owner)
        merge_rows(api, 1, 3)
        shop.subscription = subscribe(api, "customer.created")
        shop.contacts = api.contact(), api.contact()
        shop.sql("INSERT INTO customer (email) VALUES ('before@example.com')", shop.owner)
    return shop


def links_of(shop):
    with psycopg.connect(shop.url) as connection:
        completion, found = links.read(connection)
    return sorted(completion), {(link.what, *sorted(link.statement.split("; "))) for link in found}


def test_a_guest_backs_up_its_part_and_it_works_again_beside_the_applications_tables(shop, new_shop, run):
    assert "Onefold's part of the database alone" in run("backup", shop.url_of(shop.guest), "old")
    restored = new_shop()
    restored.create_tables()
    restored.sql("DELETE FROM customer WHERE id = 3")

    with pytest.raises(CommandError, match="Do not start Onefold yet"):  # Only its owner may add a table's foreign key.
        run("restore", restored.url_of(shop.guest))
    restored.sql(f"GRANT {shop.guest} TO {shop.owner}")
    assert "left out" not in run("restore --relink", restored.url_of(shop.owner))
    restored.sql(f"REVOKE {shop.guest} FROM {shop.owner}")
    assert links_of(restored) == links_of(shop)
    restored.sql("CREATE TABLE onefold.of_a_later_release ()", shop.guest)
    restored.sql("SELECT first_name FROM onefold.contacts, onefold.of_a_later_release", shop.owner)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        restored.sql("SELECT last_name FROM onefold.contacts", shop.owner)

    restored.sql(
        f"""INSERT INTO customer (email) VALUES ('after@example.com'); INSERT INTO "Vis'its %" VALUES (2), (3);
            INSERT INTO orders VALUES ('{shop.contacts[1]["id"]}')""",
        shop.owner,
    )
    with closing(restored.runtime.database):
        api = Api(restored.runtime, shop.workspace.key)
        merge(api, *shop.contacts)
        merge_rows(api, 1, 2)
        run_routing(restored.runtime)
        pulled = api.get(f"/connections/{shop.subscription['connection_id']}/pull")["data"]
        assert [event["data"]["email"] for event in pulled] == ["before@example.com", "after@example.com"]
        assert [item["kind"] for item in api.items("/attention")] == ["table_gap"]
        assert checks.run(restored.runtime) == []
        restored.sql("CREATE TABLE leads (id int PRIMARY KEY, email text); GRANT ALL ON leads TO PUBLIC")
        adopt(api, "leads", events=True)
    assert restored.sql("""SELECT visitor, contact_id FROM "Vis'its %", orders""") == [(1, shop.contacts[0]["id"])]
    assert restored.sql("SELECT number FROM onefold.adopted_tables ORDER BY kind") == [(1,), (2,)]


def test_the_part_restores_before_the_applications_tables_are_there(shop, new_shop, run):
    with pytest.raises(CommandError, match="cannot read all of"):
        run("backup --whole", shop.url_of(shop.guest), "old")
    run("backup --only-onefold", shop.url, "old")
    restored = new_shop()
    with pytest.raises(CommandError, match="Restore the backup first"):
        run("restore --relink", restored.url)

    assert "the adoption of public.customer" in run("restore", restored.url_of(shop.guest))
    with closing(restored.runtime.database):
        merge(Api(restored.runtime, shop.workspace.key), *shop.contacts)
    assert restored.sql("SELECT to_regclass('payroll')") == [(None,)]

    programs = find_binaries().folder
    theirs = subprocess.check_output([programs / "pg_dump", "--exclude-schema=onefold", shop.url])
    subprocess.run([programs / "psql", "-qX", "--set=ON_ERROR_STOP=1", restored.url], input=theirs, check=True)
    run("restore --relink", restored.url)
    assert links_of(restored) == links_of(shop)


def test_an_owners_backup_does_not_quietly_shrink_to_onefolds_part(new_shop, run):
    shop = new_shop()
    shop.sql("CREATE SCHEMA onefold; CREATE TABLE onefold.connections (sealed_secret text)", shop.owner)
    shop.sql("CREATE TABLE someone_elses ()")
    with pytest.raises(CommandError, match=r"cannot read all of someone_elses.*--only-onefold"):
        run("backup", shop.url_of(shop.owner), "old")


def test_every_table_of_ours_that_names_a_table_is_known(sql):
    naming = sql("""SELECT attrelid::regclass::text AS name FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                    WHERE relnamespace = 'onefold'::regnamespace AND relkind = 'r' AND attnum > 0
                      AND atttypid::regtype::text ~ '^(reg|oid)'""")
    assert {f"onefold.{row['name'].removeprefix('onefold.')}" for row in naming} == set(links.NAMING_TABLES)


def test_the_grants_of_a_role_that_is_gone_are_listed_and_fail_nothing(shop, new_shop, run):
    analyst = f'"100% {uuid4().hex}\'s"'
    grants = f"GRANT SELECT (id) ON onefold.contacts TO {analyst}"
    defaults = f"ALTER DEFAULT PRIVILEGES IN SCHEMA onefold GRANT SELECT ON TABLES TO {analyst}"
    shop.sql(f"CREATE ROLE {analyst}; SET ROLE {shop.guest}; {grants}; {defaults}")
    run("backup", shop.url_of(shop.guest), "old")
    shop.sql(f"DROP OWNED BY {analyst}; DROP ROLE {analyst}")
    said = run("restore", new_shop().url_of(shop.guest))
    assert f"the grants to {analyst}" in said
    assert f"the default privileges of {analyst}" in said
