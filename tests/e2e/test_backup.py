import psycopg
import pytest

from onefold.client import Onefold
from onefold_cli.demo.receiver import receiving
from tests.e2e.machine import Machine
from tests.e2e.processes import eventually


@pytest.fixture(scope="module")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def backup(server, receiver):
    """Made beside a running server, which has a contact, a webhook, a table of the user's own, and a file of 0.1."""
    receiver.subscribe(server.api, "contact.updated", "Billing")
    contact = server.api.post("/v1/contacts", {"first_name": "Åse"})
    with server.connect() as owner:
        owner.execute("CREATE TABLE orders (contact_id text REFERENCES onefold.contacts)")
        owner.execute("INSERT INTO orders VALUES (%s)", [contact["id"]])
    (server.data / "files" / "upload").mkdir(parents=True)
    (server.data / "files" / "upload" / "1").write_bytes(b"piece")
    Machine(server.data.parent).run("backup", "backup.zip")
    return server.data.parent / "backup.zip"


@pytest.mark.parametrize("elsewhere", [False, True], ids=["embedded", "another Postgres"])
def test_a_restored_server_has_the_data_and_signs_with_the_same_secret(
    machine, server, backup, receiver, databases, tmp_path, elsewhere
):
    settings = {"ONEFOLD_DATABASE_URL": databases.create("template0")} if elsewhere else {}
    machine.run("restore", backup, "--data", "new", **settings)
    receiver.events.clear()
    with machine.serve(tmp_path / "new", **settings) as restored, restored.connect() as owner:
        (id,) = owner.execute("SELECT contact_id FROM orders").fetchone()
        Onefold(restored.url, server.api.key, retries=0).patch(f"/v1/contacts/{id}", {"last_name": "Restored"})
        (event,) = eventually(lambda: list(receiver.events.values()))
        assert owner.execute("SELECT name, content FROM onefold.files").fetchall() == [("upload/1", b"piece")]
    assert (event["data"]["first_name"], event["data"]["last_name"]) == ("Åse", "Restored")
    assert not (tmp_path / "new" / "files").exists()
    assert (tmp_path / "new" / "postgres").exists() != elsewhere


def test_an_adopted_table_still_merges_and_makes_events_after_a_restore(machine, databases, tmp_path):
    before, after = ({"ONEFOLD_DATABASE_URL": databases.create("template0")} for _ in range(2))
    with psycopg.connect(before["ONEFOLD_DATABASE_URL"], autocommit=True) as owner, receiving() as receiver:
        owner.execute(
            """CREATE TABLE customer (id int PRIMARY KEY, email text); CREATE TABLE visits (visitor int);
               INSERT INTO customer VALUES (1), (2), (3); INSERT INTO visits VALUES (2)"""
        )
        machine.run("adopt", "customer", "--events", "--yes", **before)
        owner.execute("SELECT onefold.register_column('visits', 'visitor', 'customer')")
        machine.run("merge", 1, 3, "--kind", "customer", "--yes", **before)
        subscribing = "integrations", "add", "Billing", "-e", "customer.created", "--url", receiver.url
        receiver.secret = machine.json(*subscribing, **before)["connection"]["secret"]
        machine.run("backup", "backup.zip", **before)
        machine.run("restore", "backup.zip", "--data", "new", **after)

        with machine.serve(tmp_path / "new", **after) as restored, restored.connect(autocommit=True) as application:
            machine.run("merge", 1, 2, "--kind", "customer", "--yes", **after)
            application.execute(
                """CREATE ROLE restored_shop; GRANT ALL ON customer, visits TO restored_shop; SET ROLE restored_shop;
                   INSERT INTO customer VALUES (4, 'ada@example.com'); INSERT INTO visits VALUES (3)"""
            )
            assert application.execute("SELECT visitor FROM visits").fetchall() == [(1,), (1,)]
            (event,) = eventually(lambda: list(receiver.events.values()), seconds=30)  # Before the minute's sweep.
    assert (event["type"], event["data"]["email"]) == ("customer.created", "ada@example.com")


def test_a_server_without_the_key_to_the_secrets_does_not_start(machine, server, backup):
    refusal = machine.refusal("serve", "--port", 0, ONEFOLD_DATABASE_URL=server.address.database_url)
    assert "not the key to this database's secrets" in refusal


def test_a_backup_is_not_made_with_another_databases_key(machine, server, backup, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "secret.key").write_text("left from a trial")
    refusal = machine.refusal("backup", "b.zip", "--data", "other", ONEFOLD_DATABASE_URL=server.address.database_url)
    assert "is not this database's key" in refusal
    assert not (tmp_path / "b.zip").exists()


def test_a_backup_is_private_and_nothing_is_overwritten(machine, server, backup, database_url):
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "already exists" in machine.refusal("backup", backup, "--data", server.data)
    assert "A server is running" in machine.refusal("restore", backup, "--data", server.data)
    assert "already holds" in machine.refusal("restore", backup, ONEFOLD_DATABASE_URL=database_url)


def test_a_folder_with_no_database_is_not_backed_up_as_an_empty_one(machine):
    assert "There is no database in" in machine.refusal("backup", "backup.zip", "--data", "mistyped")


def test_a_damaged_backup_is_refused(machine, backup, tmp_path):
    (tmp_path / "damaged.zip").write_bytes(backup.read_bytes().replace(b"PGDMP", b"PGDMQ"))
    assert "is damaged" in machine.refusal("restore", "damaged.zip")


def test_a_restore_that_fails_midway_leaves_nothing(machine, backup, databases):
    with psycopg.connect(url := databases.create("template0"), autocommit=True) as owner:
        owner.execute("CREATE TABLE orders ()")
        assert '"orders" already exists' in machine.refusal("restore", backup, ONEFOLD_DATABASE_URL=url)
        assert owner.execute("SELECT to_regnamespace('onefold')").fetchone() == (None,)


def test_a_forgotten_database_url_starts_no_empty_database_for_a_backup_to_take(machine, databases, tmp_path):
    machine.settings["ONEFOLD_DATA"] = str(tmp_path / "data")
    with machine.serve(tmp_path / "data", ONEFOLD_DATABASE_URL=databases.create("template0")):
        machine.run("workspace", "list")
    for command in ("keys", "list"), ("workspace", "create", "Acme"), ("backup", "backup.zip"):
        process = machine.start(*command)
        assert "Name that in ONEFOLD_DATABASE_URL" in process.communicate()[1]
    assert not (tmp_path / "data" / "postgres").exists()
