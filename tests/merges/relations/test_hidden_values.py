"""Of the user's own rows, Onefold shows the key and nothing else."""

import json

import pytest

from onefold.merges.planning.planner import digest
from tests.support.merges import execute, merge, path_of, plan, tables_holding

SECRET = "hunter2-hash"


@pytest.fixture
def logins(sql, pair):
    sql("""CREATE TABLE logins (id int PRIMARY KEY, who text UNIQUE REFERENCES onefold.contacts, password text);
           SELECT onefold.register_policy('logins', 'survivor')""")
    sql("INSERT INTO logins VALUES (1, %s, 'other'), (2, %s, %s)", pair[0]["id"], pair[1]["id"], SECRET)


@pytest.mark.usefixtures("logins")
@pytest.mark.parametrize("has_primary_key", [True, False])
def test_a_dropped_row_is_shown_by_its_key_and_kept_for_the_owner(api, sql, pair, has_primary_key):
    if not has_primary_key:
        sql("ALTER TABLE logins DROP CONSTRAINT logins_pkey")
    key = {"id": "2"} if has_primary_key else {"who": pair[1]["id"]}
    made = plan(api, *pair)
    finished = execute(api, made)

    assert made["moves"][0]["collapsed_examples"] == [key]
    snapshot = api.get(f"/audit/{finished['outcome']['audit_id']}")["details"]
    assert snapshot["dropped_rows"] == [{"table": "public.logins", "row": key}]
    assert tables_holding(sql, SECRET) == {"dropped_rows"}
    assert sql("SELECT table_name, contents FROM onefold.dropped_rows WHERE merge_id = %s", finished["id"]) == [
        {"table_name": "public.logins", "contents": {"id": "2", "who": pair[1]["id"], "password": SECRET}}
    ]


@pytest.mark.usefixtures("logins")
def test_a_role_that_may_read_all_of_onefolds_tables_sees_no_dropped_row(api, sql, pair):
    merge(api, *pair)
    sql("SET ROLE pg_read_all_data")
    assert tables_holding(sql, SECRET) == set()


@pytest.mark.usefixtures("logins")
def test_a_fingerprint_cannot_confirm_a_guess_at_a_hidden_value(api, sql, pair):
    made = plan(api, *pair)
    assert plan(api, *pair)["fingerprint"] == made["fingerprint"]
    sql("CREATE OR REPLACE FUNCTION onefold.fingerprint_secret() RETURNS text RETURN 'another database'")
    assert plan(api, *pair)["fingerprint"] != made["fingerprint"]


def test_nor_at_a_value_in_a_table_whose_rows_have_no_key(api, sql, pair):
    sql("CREATE TABLE pins (who text REFERENCES onefold.contacts, pin int)")
    sql("INSERT INTO pins VALUES (%s, 1234)", pair[1]["id"])
    plan(api, *pair)
    (guess,) = sql("SELECT hashtextextended(ROW(%s::text, 1234)::text, 0)::text AS hash", pair[1]["id"])
    assert sql("SELECT basis FROM onefold.merge_plans")[0]["basis"]["public.pins"] != digest([guess["hash"], []])


@pytest.mark.usefixtures("logins")
def test_an_error_in_a_check_does_not_quote_the_value_that_caused_it(api, sql, pair):
    sql("""CREATE FUNCTION faulty(text, text, text[]) RETURNS text
           RETURN (SELECT password::int::text FROM logins WHERE id = 2);
           SELECT onefold.register_check('faulty')""")
    message = plan(api, *pair)["blockers"][0]["message"]
    assert message == "public.faulty refuses: it failed with InvalidTextRepresentation (22P02)"


@pytest.mark.parametrize("rule", ["CHECK (buyer <> seller)", "CHECK (buyer <> seller OR terms::int > 0)"])
def test_a_constraint_that_fails_the_merge_quotes_no_value(api, sql, pair, rule):
    contact = "text REFERENCES onefold.contacts"
    sql(f"CREATE TABLE deals (buyer {contact}, seller {contact}, terms text, {rule})")
    sql("INSERT INTO deals VALUES (%s, %s, %s)", pair[0]["id"], pair[1]["id"], SECRET)
    assert execute(api, plan(api, *pair))["status"] == "failed"
    assert tables_holding(sql, SECRET) == set()


@pytest.mark.parametrize("merged", [True, False])
def test_erasure_reaches_a_contacts_row_that_a_merge_of_organizations_drops(api, sql, merged):
    firms, contacts = [api.organization()["id"] for _ in range(2)], [api.contact()["id"] for _ in range(2)]
    sql("""CREATE TABLE seats (firm text REFERENCES onefold.organizations, login text,
                               who text REFERENCES onefold.contacts, password text, PRIMARY KEY (firm, login));
           SELECT onefold.register_policy('seats', 'survivor')""")
    for firm in firms:
        sql("INSERT INTO seats VALUES (%s, 'quillon', %s, %s)", firm, contacts[0], SECRET)
        sql("INSERT INTO seats VALUES (%s, 'bystander', %s, 'stays')", firm, contacts[1])
    (merge if merged else plan)(api, *firms)
    sql("DELETE FROM seats WHERE who = %s", contacts[0])

    api.post(f"{path_of(contacts[0])}/erase")

    assert tables_holding(sql, SECRET) | tables_holding(sql, "quillon") == set()
    assert [row["contents"]["password"] for row in sql("SELECT contents FROM onefold.dropped_rows")] == [
        "stays"
    ] * merged
    assert ("bystander" in json.dumps(api.items("/audit"))) == merged
