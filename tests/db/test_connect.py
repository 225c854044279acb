"""What Onefold asks of the server that it connects to, and what it leaves as the user has it."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from onefold.db import Database
from onefold.db.migrate import migrate
from onefold.workspaces.service import create_workspace
from onefold_cli.host.postgres import embedded_postgres
from tests.support import merges
from tests.support.races import wait_until
from tests.support.tls_postgres import free_port

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
needs_pgbouncer = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


@pytest.fixture(scope="module")
def own_server():
    """A Postgres whose settings a test may change."""
    with (
        tempfile.TemporaryDirectory(prefix="onefold-") as folder,
        embedded_postgres(Path(folder), {"fsync": "off", "shared_buffers": "32MB"}) as url,
    ):
        yield url


@contextmanager
def read_only(url):
    def switch(value):
        with psycopg.connect(url, autocommit=True) as owner:
            owner.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            owner.execute("SELECT pg_reload_conf()")
            wait_until(lambda: owner.execute("SHOW default_transaction_read_only").fetchone() == (value,))

    switch("on")
    try:
        yield
    finally:
        switch("off")


def test_a_server_that_turns_read_only_is_unavailable_until_it_takes_writes_again(own_server, runtime, api, sql):
    runtime.database.close()
    runtime.database = Database(own_server)
    migrate(runtime.database)
    api = api.with_key(create_workspace(runtime, "Test").key)
    api.contact()
    with read_only(own_server):
        wait_until(lambda: api.request("POST", "/v1/contacts", {}).status != 201)
        assert api.request("POST", "/v1/contacts", {}).status == 503
        assert api.request("GET", "/health").status == 503
    assert api.request("GET", "/health").status == 200
    api.contact()


def test_a_write_that_meets_a_read_only_server_is_worth_another_try(runtime):
    with pytest.raises(psycopg.OperationalError, match="read-only"), runtime.transaction() as tx:  # noqa: PT012
        tx.run("SET TRANSACTION READ ONLY")
        tx.run("DELETE FROM onefold.outbox")
    assert tx.connection.closed


def test_of_several_hosts_the_writer_is_chosen(own_server, database_url):
    reader, writer = conninfo_to_dict(own_server), conninfo_to_dict(database_url)
    hosts = make_conninfo(own_server, host=f"{reader['host']},{writer['host']}", port="5432,5432")
    with read_only(own_server), Database(hosts).connect() as connection:
        assert connection.info.host == writer["host"]


def test_the_users_triggers_run_with_the_databases_own_settings_and_times_still_come_back_in_utc(api, runtime, sql):
    (database,) = sql("SELECT current_database() AS name")
    sql(
        f"""ALTER DATABASE {database["name"]} SET timezone = 'Asia/Kathmandu';
            ALTER DATABASE {database["name"]} SET DateStyle = 'German';
            CREATE TABLE seen (settings text);
            CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen VALUES (current_setting('enable_seqscan') || ' ' || current_setting('timezone'));
                RETURN NULL;
            END $$;
            CREATE TRIGGER look AFTER INSERT ON onefold.contacts EXECUTE FUNCTION look()"""
    )
    runtime.database.close()
    created = api.contact()
    assert sql("SELECT settings FROM seen") == [{"settings": "on Asia/Kathmandu"}]
    assert api.get(f"/contacts/{created['id']}") == created
    assert created["created_at"].endswith("Z")


@contextmanager
def pgbouncer(database_url, **settings):
    target, port = conninfo_to_dict(database_url), free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    with tempfile.TemporaryDirectory(prefix="onefold-") as folder:
        # Like Postgres it refuses to run as root. It reaches the server's private folder as Postgres does.
        socket_folder = os.open(target["host"], os.O_RDONLY)
        server = f"host=/proc/self/fd/{socket_folder} user={target['user']} dbname={target['dbname']}"
        lines = ["[databases]", f"crm = {server}", "[pgbouncer]", *(f"{k} = {v}" for k, v in settings.items())]
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text("\n".join(lines))
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        command = [PGBOUNCER, "--quiet", f"{folder}/pgbouncer.ini"]
        with subprocess.Popen(command, pass_fds=[socket_folder], **user) as process:
            try:
                url = f"postgresql://anyone@127.0.0.1:{port}/crm"
                wait_until(lambda: psycopg.connect(url), despite=psycopg.OperationalError).close()
                yield url
            finally:
                process.kill()
                os.close(socket_folder)


@needs_pgbouncer
@pytest.mark.parametrize(("servers", "round_robin"), [(1, 0), (3, 0), (2, 1), (3, 1)])
def test_a_pooler_in_transaction_mode_is_refused_and_its_other_clients_get_none_of_our_settings(
    database_url, servers, round_robin
):
    with pgbouncer(database_url, pool_mode="transaction", server_round_robin=round_robin) as url:

        def timeouts_of_every_server():
            clients = [psycopg.connect(url) for _ in range(servers)]
            timeouts = {client.execute("SHOW statement_timeout").fetchone() for client in clients}
            for client in clients:
                client.commit()
                client.close()
            return timeouts

        before = timeouts_of_every_server()
        with pytest.raises(psycopg.OperationalError, match="pooler in transaction mode"):
            migrate(Database(url))
        assert timeouts_of_every_server() == before


@needs_pgbouncer
def test_a_pooler_in_session_mode_works(database_url, runtime, api):
    with pgbouncer(database_url, pool_mode="session") as url:
        runtime.database.close()
        runtime.database = Database(url)
        assert [api.contact(first_name=f"Ada {number}") for number in range(10)] == api.items("/contacts")


def test_a_check_in_a_merge_is_planned_with_the_databases_own_settings(api, sql):
    sql("""CREATE FUNCTION settings(kind text, survivor_id text, absorbed_ids text[]) RETURNS text
           RETURN nullif(current_setting('enable_seqscan') || ' ' || current_setting('plan_cache_mode'), 'on auto');
           SELECT onefold.register_check('settings')""")
    assert merges.execute(api, merges.plan(api, api.contact(), api.contact()))["status"] == "succeeded"
