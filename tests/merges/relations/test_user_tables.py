"""The user's own tables, found by foreign key or registered."""

import re
from pathlib import Path

import psycopg
import pytest

from onefold import checks
from tests.support.merges import execute, merge, path_of, plan, read, steps

CONTACT = "text REFERENCES onefold.contacts ON DELETE CASCADE"


@pytest.fixture
def ids(pair):
    return [record["id"] for record in pair]


def blockers(api, ids):
    return [(blocker["code"], blocker["table"], blocker["key"]) for blocker in plan(api, *ids)["blockers"]]


def snapshot_rows(api, finished):
    return [each["row"] for each in api.get(f"/audit/{finished['outcome']['audit_id']}")["details"]["dropped_rows"]]


def hidden_rows(sql):
    return [row["contents"] for row in sql("SELECT contents FROM onefold.dropped_rows")]


def test_the_how_to_runs_as_written(api, sql, ids):
    page = (Path(__file__).parents[3] / "docs/your-tables.md").read_text()
    tables, policy, dropped, column, check = re.findall(r"```sql\n(.*?)```", page, re.S)[:5]
    survivor, absorbed = ids
    sql(tables)
    sql("INSERT INTO invoices (contact_id, status) VALUES (%s, 'disputed')", absorbed)
    sql("INSERT INTO loyalty VALUES (%s, 'air', 100), (%s, 'air', 2500)", *ids)
    sql("INSERT INTO page_views VALUES (%s, '/pricing')", absorbed)
    assert blockers(api, ids) == [("unique_collision", "public.loyalty", "loyalty_pkey")]

    sql(policy + column + check)
    assert "disputed" in plan(api, *ids)["blockers"][0]["message"]

    sql("UPDATE invoices SET status = 'paid'")
    finished = execute(api, plan(api, *ids))
    assert finished["outcome"]["moved"] == {"public.invoices": 1, "public.loyalty": 1, "public.page_views": 1}
    assert sql("SELECT * FROM invoices JOIN loyalty USING (contact_id) JOIN page_views ON visitor = contact_id") == [
        {"contact_id": survivor, "id": 1, "status": "paid", "scheme": "air", "points": 2500}
        | {"visitor": survivor, "path": "/pricing"}
    ]
    assert snapshot_rows(api, finished) == [{"contact_id": survivor, "scheme": "air"}]
    assert sql(dropped)[0]["points"] == 100


@pytest.mark.parametrize(
    ("table", "definition"),
    [
        ("deals", f"CREATE TABLE deals (id serial PRIMARY KEY, who {CONTACT})"),
        ("deals", "CREATE TABLE deals (t json, who varchar(60) REFERENCES onefold.contacts ON DELETE SET NULL)"),
        ("deals", f"CREATE TABLE deals (who {CONTACT} DEFERRABLE INITIALLY DEFERRED, n int UNIQUE)"),
        ('"My App"."50% ""off"""', f'CREATE SCHEMA "My App"; CREATE TABLE "My App"."50% ""off""" (who {CONTACT})'),
        (
            "deals",
            f"""CREATE TABLE deals (who {CONTACT}) PARTITION BY HASH (who);
                CREATE TABLE even PARTITION OF deals FOR VALUES WITH (MODULUS 2, REMAINDER 0);
                CREATE TABLE odd PARTITION OF deals FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
        ),
        (
            "deals",
            """CREATE UNIQUE INDEX ON onefold.contacts (workspace_id, id);
               CREATE TABLE deals (tenant text, who text,
                   FOREIGN KEY (tenant, who) REFERENCES onefold.contacts (workspace_id, id))""",
        ),
    ],
    ids=["plain", "no primary key", "deferred", "odd name", "partitioned", "composite key"],
)
def test_any_table_with_a_foreign_key_is_shown_moved_and_protected_from_deletion(api, sql, ids, table, definition):
    third = api.contact()["id"]
    sql(definition)
    sql(f"INSERT INTO {table.replace('%', '%%')} (who) SELECT unnest(%s::text[])", [*ids, ids[1], third])

    assert api.delete(path_of(third), expect=409)["code"] == "referenced"
    (move,) = plan(api, *ids)["moves"]
    merge(api, *ids)

    assert (move["table"].removeprefix("public."), move["moved"]) == (table, 2)
    assert [row["who"] for row in sql(f"SELECT who FROM {table} ORDER BY who")] == [ids[0]] * 3 + [third]


def test_a_table_may_point_at_both_kinds_and_at_one_kind_twice(api, sql, ids):
    organizations = [api.organization()["id"] for _ in range(2)]
    sql(f'CREATE TABLE calls ("From %" {CONTACT}, callee {CONTACT}, firm text REFERENCES onefold.organizations)')
    third = api.contact()["id"]
    sql("INSERT INTO calls VALUES (%s, %s, %s), (NULL, %s, NULL)", ids[1], third, organizations[1], ids[1])
    merge(api, *ids)
    merge(api, *organizations)
    assert {tuple(row.values()) for row in sql("SELECT * FROM calls")} == {
        (ids[0], third, organizations[0]),
        (None, ids[0], None),
    }


def test_replacing_a_row_makes_the_plan_stale_but_editing_one_that_only_moves_does_not(api, sql, ids):
    sql(f"CREATE TABLE deals (id int PRIMARY KEY, who {CONTACT}, amount int)")
    sql("INSERT INTO deals VALUES (1, %s, 10)", ids[1])
    made = plan(api, *ids)
    sql("UPDATE deals SET id = 2")
    assert "public.deals" in execute(api, made)["failure"]["reason"]
    sql("UPDATE deals SET id = 1, amount = 20")
    assert execute(api, made)["status"] == "succeeded"


@pytest.mark.parametrize(
    ("index", "ours", "theirs", "collides"),
    [
        ("(who, label)", "a", "a", True),
        ("(who, label)", "a", "b", False),
        ("(who, label)", None, None, False),
        ("(who, label) NULLS NOT DISTINCT", None, None, True),
        ("(who, lower(label))", "a", "A", True),
        ("(who) INCLUDE (label)", "a", "b", True),
        ("(who) WHERE label LIKE 'main%'", "main", "mainly", True),
        ("(who) WHERE label LIKE 'main%'", "main", "other", False),
        ("(code)", "a", "a", True),
        ("(code)", "a", "b", False),
        ("(lower(code))", "a", "A", True),
    ],
)
def test_a_collision_on_any_unique_key_blocks_naming_table_and_key(api, sql, ids, index, ours, theirs, collides):
    sql(f"""CREATE TABLE cards (
                who {CONTACT}, label text, code text GENERATED ALWAYS AS (who || '%' || label) STORED, points serial);
            CREATE UNIQUE INDEX one_each ON cards {index}""")
    sql("INSERT INTO cards VALUES (%s, %s), (%s, %s)", ids[0], ours, ids[1], theirs)
    assert blockers(api, ids) == [("unique_collision", "public.cards", "one_each")] * collides
    if not collides:
        merge(api, *ids)
    assert len(sql("SELECT * FROM cards")) == 2


@pytest.mark.parametrize(
    ("constraint", "theirs", "collides"),
    [
        ("USING gist (who WITH =, during WITH &&)", "[2,9)", True),
        ("USING gist (who WITH =, during WITH &&)", "[5,9)", False),
        ("USING gist (who WITH =, during WITH &&)", None, False),
        ("USING gist (during WITH -|-, who WITH =) DEFERRABLE INITIALLY DEFERRED", "[5,9)", True),
        ("USING gist (who WITH =, (lower(during) % 2) WITH <>)", "[6,9)", True),
        ("USING gist (who WITH =, (lower(during) % 2) WITH <>)", "[7,9)", False),
        ("USING gist (who WITH =, during WITH &&) WHERE (upper(during) < 9)", "[2,9)", False),
        ("USING gist (who WITH <>, during WITH &&)", "[5,9)", False),
        ("USING hash (who WITH =)", "[5,9)", True),
    ],
)
def test_a_collision_on_an_exclusion_constraint_blocks_too(api, sql, ids, constraint, theirs, collides):
    sql(f"""CREATE EXTENSION btree_gist;
            CREATE TABLE stays (who {CONTACT}, during int4range, CONSTRAINT apart EXCLUDE {constraint})""")
    sql("INSERT INTO stays VALUES (%s, '[1,5)'), (%s, %s)", *ids, theirs)
    assert blockers(api, ids) == [("unique_collision", "public.stays", "apart")] * collides
    if not collides:
        merge(api, *ids)


def test_no_policy_drops_a_row_that_only_overlaps_another(api, sql, ids):
    sql(f"""CREATE EXTENSION btree_gist;
            CREATE TABLE stays (who {CONTACT}, during int4range, EXCLUDE USING gist (who WITH =, during WITH &&));
            SELECT onefold.register_policy('stays', 'survivor')""")
    sql("INSERT INTO stays VALUES (%s, '[1,3)'), (%s, '[2,6)')", *ids)
    [blocker] = plan(api, *ids)["blockers"]
    assert "on the exclusion constraint stays_who_during_excl. Change or remove" in blocker["message"]


@pytest.mark.parametrize(
    ("policy", "kept"),
    [
        ("'survivor'", "2"),
        ("'absorbed'", "1"),
        ("'highest', 'points'", "3.000000000000000000001"),
        ("'lowest', 'points'", "1"),
    ],
)
def test_a_policy_says_which_row_stays_and_the_others_go_in_the_snapshot(api, sql, ids, policy, kept):
    ids = [*ids, api.contact()["id"]]
    points = ["2", "1", "3.000000000000000000001"]
    sql(f"CREATE TABLE cards (who {CONTACT} PRIMARY KEY, points numeric)")
    sql(f"SELECT onefold.register_policy('cards', {policy})")
    sql("INSERT INTO cards SELECT unnest(%s::text[]), unnest(%s::numeric[])", ids, points)
    made = plan(api, *ids)
    finished = execute(api, made)

    assert sql("SELECT who, points::text FROM cards") == [{"who": ids[0], "points": kept}]
    assert sorted(row["points"] for row in hidden_rows(sql)) == sorted(set(points) - {kept})
    assert made["moves"][0]["collapsed_examples"] == snapshot_rows(api, finished)


@pytest.mark.parametrize("key", ["id serial PRIMARY KEY,", "id uuid UNIQUE DEFAULT gen_random_uuid(),", ""])
def test_rows_that_are_the_same_in_all_but_a_generated_key_become_one_with_no_policy(api, sql, ids, key):
    sql(f"CREATE TABLE lists ({key} who {CONTACT}, token text, note json, UNIQUE (who, token))")
    sql("INSERT INTO lists (who, token, note) VALUES (%s, 'secret', '1.0'), (%s, 'secret', '1.00')", *ids)
    assert blockers(api, ids) == [("unique_collision", "public.lists", "lists_who_token_key")]

    sql("UPDATE lists SET note = '1.0'")
    survivors = sql("SELECT * FROM lists WHERE who = %s", ids[0])
    made = plan(api, *ids)
    assert execute(api, made)["status"] == "succeeded"
    assert (made["moves"][0]["collapsed"], sql("SELECT * FROM lists")) == (1, survivors)
    assert "secret" not in str(made)


def test_a_policy_drops_no_more_than_two_keys_need(api, sql, ids):
    sql(f"""CREATE TABLE seats (who {CONTACT}, x int, y int, rank int, UNIQUE (who, x), UNIQUE (who, y));
            SELECT onefold.register_policy('seats', 'lowest', 'rank')""")
    sql("INSERT INTO seats VALUES (%s, 1, 1, 1), (%s, 1, 2, 2), (%s, 3, 2, 3)", ids[0], ids[1], ids[0])
    merge(api, *ids)
    assert sql("SELECT rank FROM seats ORDER BY rank") == [{"rank": 1}, {"rank": 3}]


def test_many_dropped_rows_keep_the_plan_small_and_are_all_in_the_audit(api, sql, ids):
    sql(f"CREATE TABLE lists (who {CONTACT}, n int, PRIMARY KEY (who, n))")
    sql("SELECT onefold.register_policy('lists', 'survivor')")
    sql("INSERT INTO lists SELECT who, n FROM unnest(%s::text[]) who, generate_series(1, 2500) n", ids)
    made = plan(api, *ids)
    execute(api, made)
    assert (made["moves"][0]["collapsed"], len(made["moves"][0]["collapsed_examples"])) == (2500, 10)
    entries = api.items("/audit", subject_id=ids[0])
    kept = [int(each["row"]["n"]) for entry in entries for each in entry["details"].get("dropped_rows", [])]
    assert sorted(kept) == list(range(1, 2501))


def test_editing_a_row_that_will_be_dropped_makes_the_plan_stale(api, sql, ids):
    sql(f"CREATE TABLE cards (who {CONTACT} PRIMARY KEY, points int)")
    sql("SELECT onefold.register_policy('cards', 'survivor')")
    sql("INSERT INTO cards VALUES (%s, 1), (%s, 2)", *ids)
    made = plan(api, *ids)
    sql("UPDATE cards SET points = 9000 WHERE points = 2")
    assert execute(api, made)["failure"]["code"] == "stale"


def test_a_policy_never_drops_a_row_that_others_depend_on(api, sql, ids):
    sql(f"""CREATE TABLE cards (id int PRIMARY KEY, who {CONTACT} UNIQUE);
            CREATE TABLE stamps (card int REFERENCES cards ON DELETE CASCADE);
            SELECT onefold.register_policy('cards', 'survivor')""")
    sql("INSERT INTO cards VALUES (1, %s), (2, %s)", *ids)
    sql("INSERT INTO stamps VALUES (1), (2)")
    assert "public.stamps" in plan(api, *ids)["blockers"][0]["message"]
    sql("DELETE FROM stamps WHERE card = 2")
    merge(api, *ids)
    assert sql("SELECT * FROM stamps") == [{"card": 1}]


def trigger(body, kind="TRIGGER frozen BEFORE UPDATE ON deals"):
    return f"""CREATE FUNCTION interfere() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; END $$;
               CREATE {kind} FOR EACH ROW EXECUTE FUNCTION interfere()"""


@pytest.mark.parametrize(
    ("obstacle", "step"),
    [
        ("ALTER TABLE deals ADD CONSTRAINT not_with_oneself CHECK (buyer <> seller)", 2),
        (trigger("RETURN NULL"), 2),
        (trigger("RAISE 'deals are closed' USING ERRCODE = 'AB123'"), 2),
        (trigger("RAISE 'deals are closed'", "CONSTRAINT TRIGGER late AFTER UPDATE ON deals INITIALLY DEFERRED"), 3),
    ],
    ids=["constraint", "trigger that skips the update", "trigger that raises", "deferred trigger"],
)
def test_a_row_that_will_not_move_fails_the_merge_and_is_not_eaten_by_the_cascade(api, sql, ids, obstacle, step):
    sql(f"CREATE TABLE deals (buyer {CONTACT}, seller {CONTACT}); {obstacle}")
    sql("INSERT INTO deals VALUES (%s, %s)", *ids)
    failed = execute(api, plan(api, *ids))
    assert (failed["failure"]["code"], steps(failed).index("failed")) == ("internal", step)
    assert "deals" in failed["failure"]["reason"]
    assert sql("SELECT * FROM deals") == [{"buyer": ids[0], "seller": ids[1]}]


@pytest.mark.parametrize("action", ["NO ACTION", "CASCADE", "SET NULL"])
@pytest.mark.parametrize("child", ["awards", "stamps"])
def test_tables_with_a_foreign_key_between_them_move_together(api, sql, ids, child, action):
    sql(f"""CREATE TABLE cards (who {CONTACT}, n int, PRIMARY KEY (who, n));
            CREATE TABLE {child} (who {CONTACT}, n int, FOREIGN KEY (who, n) REFERENCES cards ON UPDATE {action})""")
    for table in "cards", child:
        sql(f"INSERT INTO {table} VALUES (%s, 1)", ids[1])
    merge(api, *ids)
    assert sql(f"SELECT * FROM cards NATURAL JOIN {child}") == [{"who": ids[0], "n": 1}]


def test_a_row_between_two_pairs_makes_neither_stale_unless_it_changes_participant(api, sql, ids):
    others = [api.contact()["id"] for _ in range(2)]
    sql(f"CREATE TABLE referrals (id int PRIMARY KEY, giver {CONTACT}, taker {CONTACT})")
    sql("INSERT INTO referrals VALUES (1, %s, %s)", ids[1], others[1])
    first, second = plan(api, *ids), plan(api, *others)
    assert execute(api, first)["status"] == "succeeded"
    sql("UPDATE referrals SET taker = %s", others[0])
    assert execute(api, second)["failure"]["code"] == "stale"
    sql("UPDATE referrals SET taker = %s", others[1])
    assert execute(api, second)["status"] == "succeeded"
    assert sql("SELECT giver, taker FROM referrals") == [{"giver": ids[0], "taker": others[0]}]


@pytest.mark.parametrize("collation", ["default", "C", "POSIX"])
def test_a_column_of_any_collation_is_registered_moved_and_checked(api, sql, runtime, ids, collation):
    sql(f"""CREATE TABLE views (id int PRIMARY KEY, who text COLLATE "{collation}" UNIQUE);
            SELECT onefold.register_column('views', 'who', 'contact')""")
    sql("INSERT INTO views VALUES (1, %s)", ids[1])
    merge(api, *ids)
    assert (sql("SELECT who FROM views"), checks.run(runtime)) == ([{"who": ids[0]}], [])


@pytest.mark.usefixtures("as_service_role")
@pytest.mark.parametrize(
    "access",
    [
        "GRANT USAGE ON SCHEMA app TO PUBLIC",
        "GRANT ALL ON app.deals TO PUBLIC",
        "GRANT USAGE ON SCHEMA app TO PUBLIC; GRANT SELECT ON app.deals TO PUBLIC",
        """GRANT USAGE ON SCHEMA app TO PUBLIC; GRANT ALL ON app.deals TO PUBLIC;
           ALTER TABLE app.deals ENABLE ROW LEVEL SECURITY""",
    ],
    ids=["no grant", "no schema", "read only", "row security"],
)
def test_a_table_that_cannot_be_read_whole_or_changed_blocks_merging_and_deleting(api, sql, ids, access):
    sql(f"CREATE SCHEMA app; CREATE TABLE app.deals (who {CONTACT} UNIQUE); {access}")
    sql("INSERT INTO app.deals VALUES (%s)", ids[1])
    assert blockers(api, ids) == [("table_inaccessible", "app.deals", None)]
    assert "app.deals" in api.delete(path_of(ids[1]), expect=409)["detail"]

    sql("""GRANT USAGE ON SCHEMA app TO PUBLIC; GRANT SELECT, UPDATE ON app.deals TO PUBLIC;
           ALTER TABLE app.deals DISABLE ROW LEVEL SECURITY""")
    merge(api, *ids)
    assert sql("SELECT who FROM app.deals") == [{"who": ids[0]}]


@pytest.mark.usefixtures("as_service_role")
def test_a_role_that_does_not_own_onefolds_tables_can_keep_and_erase_a_dropped_row(api, sql, ids):
    sql(f"""CREATE TABLE cards ("Who ""is"" it" {CONTACT} PRIMARY KEY); GRANT ALL ON cards TO PUBLIC;
            SELECT onefold.register_policy('cards', 'survivor')""")
    sql("INSERT INTO cards VALUES (%s), (%s)", *ids)
    assert snapshot_rows(api, execute(api, plan(api, *ids))) == hidden_rows(sql) == [{'Who "is" it': ids[1]}]
    sql("DELETE FROM cards")
    api.post(f"{path_of(ids[0])}/erase")
    assert hidden_rows(sql) == []


def test_a_foreign_key_that_a_merge_cannot_follow_blocks_it(api, sql, ids):
    sql("CREATE TABLE seats (c text, o text, FOREIGN KEY (c, o) REFERENCES onefold.memberships ON DELETE CASCADE)")
    assert blockers(api, ids) == [("table_inaccessible", "public.seats", None)]


def test_a_registered_column_follows_merges_before_and_after_its_registration(api, sql, ids):
    earlier = api.contact()["id"]
    sql("CREATE TABLE views (visitor varchar(60))")
    sql("INSERT INTO views VALUES (%s), ('anonymous'), (NULL)", earlier)
    merge(api, ids[1], earlier)
    sql("SELECT onefold.register_column('views', 'visitor', 'contact')")
    merge(api, *ids)
    sql("INSERT INTO views VALUES (%s)", ids[1])
    assert [row["visitor"] for row in sql("SELECT * FROM views ORDER BY 1")] == ["anonymous", ids[0], ids[0], None]


def test_a_registered_column_that_was_renamed_blocks_and_a_dropped_table_does_not(api, sql, ids):
    sql("CREATE TABLE views (visitor text); SELECT onefold.register_column('views', 'visitor', 'contact')")
    sql("ALTER TABLE views RENAME visitor TO who")
    assert blockers(api, ids) == [("table_inaccessible", "public.views", None)]
    sql("SELECT onefold.unregister_column('views', 'visitor'), onefold.register_column('views', 'who', 'contact')")
    assert blockers(api, ids) == []
    sql("DROP TABLE views")
    assert merge(api, *ids) == read(api, ids[1])


def test_a_check_that_raises_or_is_gone_refuses(api, sql, ids):
    sql("""CREATE FUNCTION picky(text, text, text[]) RETURNS text LANGUAGE plpgsql
           AS $$ BEGIN RAISE 'Not today'; END $$;
           SELECT onefold.register_check('picky')""")
    assert plan(api, *ids)["blockers"][0]["message"] == "public.picky refuses: Not today"
    sql("DROP FUNCTION picky")
    assert "does not exist" in plan(api, *ids)["blockers"][0]["message"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("register_policy('cards', 'first')", "keep_is_survivor_absorbed_highest_or_lowest"),
        ("register_policy('cards', 'highest')", "need_a_column"),
        ("register_policy('cards', 'highest', 'absent')", "does not exist"),
        ("register_column('cards', 'absent', 'contact')", "does not exist"),
        ("register_column('cards', 'points', 'contact')", "type integer"),
        ("register_check('onefold.street_start')", "must take"),
    ],
)
def test_a_wrong_registration_is_refused_at_once(sql, call, words):
    sql("CREATE TABLE cards (who text, points int)")
    with pytest.raises(psycopg.Error, match=words):
        sql(f"SELECT onefold.{call}")


def test_only_the_owner_registers(sql):
    sql("CREATE TABLE cards (who text); GRANT USAGE ON SCHEMA onefold TO PUBLIC; SET ROLE pg_monitor")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql("SELECT onefold.register_policy('cards', 'survivor')")
