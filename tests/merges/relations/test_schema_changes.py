"""The user's migrations go through, and what they leave unusable blocks a merge by name."""

import pytest

from onefold.merges.workflow import reconciler
from tests.support.merges import execute, merge, plan


@pytest.fixture
def cards(sql, pair):
    sql("""CREATE TABLE cards (who text PRIMARY KEY REFERENCES onefold.contacts, points text);
           SELECT onefold.register_policy('cards', 'highest', 'points')""")
    sql("INSERT INTO cards VALUES (%s, '1'), (%s, '2')", pair[0]["id"], pair[1]["id"])


@pytest.fixture
def views(sql, pair):
    sql("CREATE TABLE views (visitor text, path text); SELECT onefold.register_column('views', 'visitor', 'contact')")
    sql("INSERT INTO views VALUES (%s)", pair[1]["id"])


@pytest.mark.usefixtures("cards")
@pytest.mark.parametrize("change", ["RENAME points TO score", "DROP points"])
def test_a_policy_that_has_lost_its_column_blocks_until_it_is_registered_again(api, sql, pair, change):
    earlier = plan(api, *pair)
    sql(f"ALTER TABLE cards {change}")
    (blocker,) = plan(api, *pair)["blockers"]
    assert (blocker["table"], "the column points" in blocker["message"]) == ("public.cards", True)
    assert execute(api, earlier)["failure"]["code"] == "blocked"
    merge(api, api.contact(), api.contact())

    sql("SELECT onefold.register_policy('cards', 'survivor')")
    merge(api, *pair)


@pytest.mark.usefixtures("cards")
def test_a_policy_whose_column_can_no_longer_be_sorted_is_refused_with_the_cause(api, sql, pair):
    earlier = plan(api, *pair)
    sql("ALTER TABLE cards ALTER points TYPE json USING points::json")
    assert "ordering operator for type json" in plan(api, *pair, expect=409)["detail"]
    assert execute(api, earlier)["failure"]["code"] == "blocked"


@pytest.mark.usefixtures("views")
@pytest.mark.parametrize("change", ["RENAME visitor TO who", "DROP visitor", "ALTER visitor TYPE int USING 1"])
def test_a_registered_column_can_be_changed_and_then_blocks_by_name(api, sql, pair, change):
    sql(f"ALTER TABLE views {change}")
    sql("INSERT INTO views (path) VALUES ('/'); UPDATE views SET path = '/pricing'")
    (blocker,) = plan(api, *pair)["blockers"]
    assert (blocker["table"], "column visitor" in blocker["message"]) == ("public.views", True)
    sql("SELECT onefold.unregister_column('views', 'visitor')")
    merge(api, *pair)


@pytest.mark.usefixtures("cards", "views")
def test_registrations_follow_a_table_that_is_renamed_moved_or_widened(api, sql, pair):
    sql("""ALTER TABLE views ALTER visitor TYPE varchar(99); ALTER TABLE views RENAME TO visits;
           CREATE SCHEMA app; ALTER TABLE cards SET SCHEMA app""")
    merge(api, *pair)
    sql("UPDATE visits SET visitor = %s", pair[1]["id"])
    assert sql("SELECT points FROM app.cards JOIN visits ON visitor = who") == [{"points": "2"}]


@pytest.mark.usefixtures("cards", "views")
def test_the_registrations_of_a_dropped_table_are_forgotten_and_no_others(sql, runtime):
    registered = """SELECT table_id::text FROM onefold.collision_policies
                    UNION ALL SELECT table_id::text FROM onefold.registered_columns"""
    for table, left in ("cards", [{"table_id": "views"}]), ("views", []):
        sql(f"DROP TABLE {table}")
        reconciler.sweep(runtime)
        assert sql(registered) == left


@pytest.mark.parametrize("change", ["ALTER FUNCTION fine RENAME TO good", "DROP FUNCTION fine"])
def test_a_check_that_is_renamed_or_dropped_blocks_by_name(api, sql, pair, change):
    sql("CREATE FUNCTION fine(text, text, text[]) RETURNS text RETURN NULL; SELECT onefold.register_check('fine')")
    earlier = plan(api, *pair)
    sql(change)
    assert "public.fine(text, text, text[]) does not exist" in plan(api, *pair)["blockers"][0]["message"]
    assert execute(api, earlier)["failure"]["code"] == "application_refused"
