"""`onefold adopt` and `unadopt`, and the other commands on an adopted table."""

import json
import shlex
from subprocess import PIPE

import psycopg
import pytest

from tests.e2e.machine import Machine, listening

SHOP = """
    CREATE TABLE customer (id int PRIMARY KEY, name text, email text, password text, nick text, "a,b" text, note text);
    CREATE TABLE invoice (id serial PRIMARY KEY, customer_id int REFERENCES customer ON DELETE CASCADE);
    INSERT INTO customer VALUES (12, 'Ada Lovelace', 'ada@example.com', 'hunter2'),
                                (57, 'Ada Lovelace', 'ada@example.com', 'swordfish');
    INSERT INTO invoice (customer_id) VALUES (12), (57)
"""
ODD_KIND = "it's $(50%) é."


@pytest.fixture
def owner(databases, machine):
    """An application's database that has never seen Onefold, and that the machine's commands use."""
    machine.settings["ONEFOLD_DATABASE_URL"] = url = databases.create("template0")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(SHOP)
        yield connection


@pytest.fixture
def beside(server, tmp_path):
    """Commands that find the module's server by its folder."""
    return Machine(tmp_path, ONEFOLD_DATA=str(server.data))


def answered(machine, answer, *arguments):
    process = machine.start(*arguments, stdin=PIPE)
    printed, said = process.communicate(answer)
    return process.returncode, printed, said


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_three_commands_merge_an_applications_customers_with_no_server(machine, owner):
    status, shown, _ = answered(machine, "y\n", "adopt", "customer")
    assert status == 0
    assert ["email", "->", "emails"] in [row[-3:] for row in rows(shown)]
    assert "password, nick, a,b, note (merged, but never shown)" in shown
    assert "public.invoice (customer_id): no index" in shown
    assert ["Absorbed", "rows", "are", "deleted"] in rows(shown)
    assert (machine.home / "onefold/data/admin.key").exists()

    assert "Found 2 rows of customer in 1 group" in machine.run("duplicates", "--kind", "customer")
    status, plan, said = answered(machine, "y\n", "merge", 12, 57, "--kind", "customer")
    assert status == 0
    assert "password: hidden, and differs. The value of 12 stays" in plan
    assert "hunter2" not in plan + said
    assert owner.execute("SELECT customer_id FROM invoice").fetchall() == [(12,), (12,)]
    assert owner.execute("SELECT count(*) FROM onefold.workspaces").fetchone() == (1,)


def test_a_dry_run_a_no_and_a_refusal_leave_the_database_and_the_machine_untouched(machine, owner):
    options = "--show", 'nick, "a,b"', "--show", "note", "--map", "nick=first_name", "--map", "email=ignore"
    found = machine.json("adopt", "customer", "--dry-run", *options)
    assert (found["kind"], found["hidden"]) == ("customer", ["email", "password"])
    assert found["mapping"] == {"name": "full_name", "nick": "first_name"}
    assert [(each["table"], each["indexed"]) for each in found["references"]] == [("public.invoice", False)]
    assert answered(machine, "n\n", "adopt", "customer", "--json")[:2] == (1, "")
    assert "has no column nope" in machine.refusal("adopt", "customer", "--yes", "--mark", "nope")
    assert "no adopted table customer" in machine.refusal("unadopt", "customer", "--yes")
    assert owner.execute("SELECT to_regnamespace('onefold')").fetchone() == (None,)
    assert list(machine.home.iterdir()) == []


def test_a_table_that_changes_while_the_question_waits_is_not_adopted(machine, owner):
    with machine.start("adopt", "customer", "--show", "all", stdin=PIPE) as asking:
        next(line for line in asking.stdout if "References" in line)
        owner.execute("ALTER TABLE customer ADD token text")
        assert "has changed since it was shown" in asking.communicate("y\n")[1]
    assert owner.execute("SELECT count(*) FROM onefold.adopted_tables").fetchone() == (0,)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["adopt", "customer"], "Set ONEFOLD_DATABASE_URL"),
        (["adopt", "customer", "--map", "name"], "COLUMN=FIELD"),
        (["erase", "org_1", "--kind", "organization"], "Only a contact"),
    ],
)
def test_a_wrong_call_gets_one_clear_line(machine, arguments, words):
    assert words in machine.refusal(*arguments)


def test_the_key_says_which_workspace_gets_the_table(server, beside):
    with server.connect() as owner:
        owner.execute("CREATE TABLE leads (id int PRIMARY KEY, email text)")
    second = beside.json("workspace", "create", "Second")
    assert "not a key of this database" in beside.refusal("adopt", "leads", "--yes", ONEFOLD_KEY="wrong")
    assert beside.json("adopt", "leads", "--yes", ONEFOLD_KEY=second["key"])["workspace_id"] == second["id"]
    assert "no adopted table" in beside.refusal("unadopt", "leads", "--yes", ONEFOLD_KEY=server.api.key)
    assert answered(beside, "n\n", "unadopt", "leads")[0] == 1
    assert beside.run("unadopt", "leads", "--yes") == "Unadopted leads.\n"
    assert "no kind of record" in beside.refusal("duplicates", "--kind", "leads", ONEFOLD_KEY=second["key"])


def test_kinds_keys_and_columns_may_be_odd_and_hints_can_be_pasted(server, beside):
    with server.connect() as owner:
        owner.execute(
            """CREATE TABLE odd (key text PRIMARY KEY, name text, email text, address int[], tags int, custom text);
               INSERT INTO odd VALUES ('-5', 'Ask Aasen', NULL, '{1,2}', 1, 'x'), ('a/b=c', 'Ask', NULL, NULL, 2, 'y'),
                   ('-6', 'Embla Berg', 'embla@example.org', NULL, 3, 'z'),
                   ('-70', 'Embla Berg', 'embla@example.org', NULL, 4, 'z'), ('d/e?', 'Tor', NULL, NULL, NULL, NULL)"""
        )
    kind = "--kind", ODD_KIND

    def hint(said, start):
        return shlex.split(next(line for line in said.splitlines() if line.startswith(start)).partition(": ")[2])[1:]

    said = answered(beside, "", "adopt", "odd", "--name", ODD_KIND, "--show", "all", "--yes")[2]
    said = answered(beside, "", *hint(said, "To find"))[2]
    assert beside.json(*hint(said, "To merge"), "--yes") == {"succeeded": 1, "failed": 0}

    plan = rows(beside.run("merge", "-5", "a/b=c", *kind, "--keep", "tags=a/b=c", "-y"))
    assert ["address", "[1,", "2]", "[1,", "2]"] in plan
    assert ["tags", "1", "(dropped)", "2", "2"] in plan
    assert ["key", "-5", "a/b=c", "-5"] in plan
    assert ["custom", "x", "y", "(dropped)", "x"] in plan
    assert "No such option" in answered(beside, "", "merge", "-5", "d/e?", *kind, "--yse")[2]

    beside.run("not-duplicates", "-5", "d/e?", *kind)
    assert "Marked as not duplicates" in answered(beside, "n\n", "merge", "d/e?", "-5", *kind)[1]
    assert beside.run("erase", "-5", *kind, "--yes") == "Erased -5, a/b=c.\n"
    assert beside.run("erase", "d/e?", *kind, "--yes") == "Erased d/e?.\n"

    batch = server.api.get("/v1/merge-batches")["data"][0]["id"]
    assert "and not contacts" in beside.refusal("merge", "--batch", batch, "--kind", "contact")


def test_the_applications_own_writes_reach_a_listener_and_a_truncate_needs_attention(server, beside):
    with server.connect(autocommit=True) as owner:
        owner.execute("CREATE TABLE members (id int PRIMARY KEY, email text, password text)")
        beside.run("adopt", "members", "--events", "--yes")
        with listening(beside, "--json", "-e", "members.created") as (process, _):
            owner.execute("INSERT INTO members VALUES (-1, 'ada@example.com', 'hunter2')")
            event = json.loads(process.stdout.readline())
        assert (event["type"], event["data"].keys()) == ("members.created", {"id", "version", "email"})
        owner.execute("TRUNCATE members")
    _, listed, said = answered(beside, "", "attention")
    assert "members was truncated" in listed
    assert beside.json(*said.split()[-3:]) == []


def test_a_column_that_will_not_move_is_named(machine, owner):
    owner.execute("CREATE TABLE coupon (customer_id int)")
    assert "public.coupon (customer_id): no foreign key" in machine.run("adopt", "customer", "--dry-run")
