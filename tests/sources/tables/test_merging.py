"""Merging the rows of an adopted table: what the survivor gets, and what becomes of the rows that point at them."""

import pytest

from onefold import checks
from tests.support.merges import execute
from tests.support.tables import adopt, merge_rows, plan_rows


@pytest.fixture
def shop(api, sql):
    sql("""CREATE TABLE customer (
               id serial PRIMARY KEY, first_name text, email text UNIQUE, password_hash text, balance numeric,
               referred_by int REFERENCES customer ON DELETE CASCADE CHECK (referred_by <> id), deleted_at timestamptz);
           CREATE TABLE orders (id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer ON DELETE CASCADE);
           INSERT INTO customer (first_name, email, password_hash, balance) VALUES
               ('Ada', NULL, 'first secret', NULL),
               ('Augusta', 'ada@example.com', 'second secret', 0.10000000000000000001),
               ('Bo', NULL, NULL, NULL), ('Cy', NULL, NULL, NULL);
           INSERT INTO orders (customer_id) VALUES (1), (2), (2), (3)""")


def values(sql, query):
    return [tuple(row.values()) for row in sql(query)]


def codes(plan):
    return [blocker["code"] for blocker in plan["blockers"]]


def test_rows_move_and_the_survivor_takes_a_unique_email_and_an_exact_hidden_number(api, sql, shop, runtime):
    adopt(api, "customer")
    made = merge_rows(api, 1, 2)

    assert made["result"] == {"id": "1", "first_name": "Ada", "email": "ada@example.com"}
    assert [(each["field"], each["winner_id"]) for each in made["hidden_conflicts"]] == [
        ("password_hash", "1"),
        ("balance", "2"),
    ]
    assert values(sql, "SELECT email, password_hash, balance::text FROM customer WHERE id < 3") == [
        ("ada@example.com", "first secret", "0.10000000000000000001")
    ]
    assert values(sql, "SELECT customer_id FROM orders ORDER BY id") == [(1,), (1,), (1,), (3,)]
    assert api.get("/tables/customer/rows/2").items() >= {"id": "1", "email": "ada@example.com"}.items()
    assert values(sql, "SELECT onefold.resolve('customer', '2')") == [("1",)]
    assert checks.run(runtime) == []


@pytest.mark.parametrize(("survivor", "absorbed"), [(1, 2), (2, 1)])
def test_a_parent_merges_with_its_child(api, sql, shop, survivor, absorbed):
    sql("UPDATE customer SET referred_by = CASE id WHEN 1 THEN 3 WHEN 2 THEN 1 WHEN 4 THEN 2 END")
    adopt(api, "customer", show=["referred_by"])
    assert merge_rows(api, survivor, absorbed)["result"]["referred_by"] == 3
    assert values(sql, "SELECT id, referred_by FROM customer ORDER BY id") == [(survivor, 3), (3, None), (4, survivor)]


def test_a_merge_with_a_grandchild_may_not_make_a_loop(api, sql, shop):
    sql("UPDATE customer SET referred_by = CASE id WHEN 3 THEN 1 WHEN 2 THEN 3 END")
    adopt(api, "customer")
    assert codes(plan_rows(api, 1, 2)) == ["hierarchy_loop"]
    merge_rows(api, 1, 2, choices={"referred_by": 1})
    assert values(sql, "SELECT id, referred_by FROM customer ORDER BY id") == [(1, None), (3, 1), (4, None)]


@pytest.mark.parametrize("on_delete", ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL"])
@pytest.mark.parametrize(("own", "winner"), [(None, 2), ("own@example.com", 1), ("own@example.com", 2)])
def test_a_foreign_key_to_another_unique_key_follows_the_result(api, sql, shop, on_delete, own, winner):
    sql("UPDATE customer SET email = %s WHERE id = 1", own)
    sql(f"""CREATE TABLE letters (sent_to text REFERENCES customer (email) ON DELETE {on_delete});
            INSERT INTO letters (sent_to) SELECT email FROM customer WHERE email IS NOT NULL""")
    adopt(api, "customer")
    email = merge_rows(api, 1, 2, choices={"email": winner})["result"]["email"]
    assert values(sql, "SELECT sent_to FROM letters") == [(email,)] * (2 if own else 1)


def test_the_same_link_on_both_sides_becomes_one_and_a_different_profile_blocks(api, sql, shop):
    sql("""CREATE TABLE tagged (
               id serial PRIMARY KEY, customer_id int REFERENCES customer, tag text, UNIQUE (customer_id, tag));
           CREATE TABLE profile (customer_id int PRIMARY KEY REFERENCES customer, bio text);
           INSERT INTO tagged (customer_id, tag) VALUES (1, 'a'), (2, 'a'), (2, 'b');
           INSERT INTO profile VALUES (1, 'one'), (2, 'other')""")
    adopt(api, "customer")
    assert [(each["code"], each["table"]) for each in plan_rows(api, 1, 2)["blockers"]] == [
        ("unique_collision", "public.profile")
    ]
    sql("SELECT onefold.register_policy('profile', 'absorbed')")
    moves = {move["table"]: move for move in merge_rows(api, 1, 2)["moves"]}
    assert moves["public.tagged"] == {
        "table": "public.tagged",
        "moved": 1,
        "collapsed": 1,
        "collapsed_examples": [{"id": "2"}],
    }
    assert values(sql, "SELECT id, customer_id FROM tagged ORDER BY id") == [(1, 1), (3, 1)]
    assert values(sql, "SELECT * FROM profile") == [(1, "other")]


def test_polymorphic_and_array_columns_move_and_later_writes_follow(api, sql, shop):
    sql("""CREATE TABLE comments (id serial PRIMARY KEY, about_type text, about_id bigint, watchers int[]);
           INSERT INTO comments (about_type, about_id, watchers)
           VALUES ('Post', 2, '{3,2,4,1}'), ('Customer', 2, '{}')""")
    adopt(api, "customer")
    sql("""SELECT onefold.register_column('comments', 'about_id', 'customer',
                                          only_where => $$about_type = 'Customer'$$),
                  onefold.register_column('comments', 'watchers', 'customer')""")
    merge_rows(api, 1, 2)
    sql("INSERT INTO comments (about_type, about_id, watchers) VALUES ('Post', 2, '{2,99}'), ('Customer', 2, NULL)")
    assert values(sql, "SELECT about_id, watchers FROM comments ORDER BY id") == [
        (2, [3, 1, 4]),
        (1, []),
        (2, [1, 99]),
        (1, None),
    ]


def test_a_marked_row_keeps_its_unique_value_unless_the_index_leaves_it_out(api, sql, shop, runtime):
    adopt(api, "customer", mark="deleted_at")
    assert "on email: a marked row" in plan_rows(api, 1, 2)["blockers"][0]["message"]
    sql("""ALTER TABLE customer DROP CONSTRAINT customer_email_key;
           CREATE UNIQUE INDEX ON customer (lower(email)) WHERE deleted_at IS NULL""")
    merge_rows(api, 1, 2)
    sql("INSERT INTO orders (customer_id) VALUES (2)")

    assert values(sql, "SELECT id FROM customer WHERE deleted_at IS NOT NULL") == [(2,)]
    assert values(sql, "SELECT DISTINCT customer_id FROM orders ORDER BY 1") == [(1,), (3,)]
    assert "merged into 1" in plan_rows(api, 3, 2, expect=422)["detail"]
    assert checks.run(runtime) == []


def test_a_row_that_the_application_has_marked_takes_no_part_even_without_mark(api, sql, shop):
    sql("UPDATE customer SET deleted_at = now() WHERE id = 2")
    adopt(api, "customer")
    assert "there is no customer 2" in plan_rows(api, 1, 2, expect=422)["detail"]


def test_a_key_that_is_used_again_means_the_new_row(api, sql, shop, runtime):
    adopt(api, "customer")
    api.post("/not-duplicates", {"kind": "customer", "record_ids": ["2", "3"]})
    merge_rows(api, 1, 2)
    sql("INSERT INTO customer (id, first_name) VALUES (2, 'New')")
    assert values(sql, "SELECT onefold.resolve('customer', '2')") == [("2",)]
    assert api.get("/tables/customer/rows/2")["first_name"] == "New"
    assert plan_rows(api, 1, 3)["not_duplicates"] != []
    assert merge_rows(api, 3, 2)["not_duplicates"] == []
    assert api.get("/tables/customer/rows/2")["id"] == "3"
    assert checks.run(runtime) == []


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE customer SET password_hash = 'new' WHERE id = 2",
        "INSERT INTO orders (customer_id) VALUES (2)",
        "UPDATE orders SET customer_id = 5 - customer_id WHERE id IN (3, 4)",
        "ALTER TABLE customer ADD note text",
        "CREATE TABLE visits (customer_id int REFERENCES customer)",
    ],
)
def test_a_change_between_plan_and_merge_makes_it_stale(api, sql, shop, change):
    adopt(api, "customer")
    made = plan_rows(api, 1, 2)
    sql(change)
    assert execute(api, made)["failure"]["code"] == "stale"


def test_a_renamed_column_blocks_by_name_until_the_table_is_adopted_again(api, sql, shop):
    adopt(api, "customer")
    sql("ALTER TABLE customer RENAME email TO email_address; ALTER TABLE customer RENAME TO clients")
    [blocker] = plan_rows(api, 1, 2)["blockers"]
    assert "column email of public.clients" in blocker["message"]
    adopt(api, "clients")
    assert merge_rows(api, 1, 2)["result"]["email_address"] == "ada@example.com"


def test_rules_go_by_when_a_row_changed_and_an_opt_out_survives_them(api, sql):
    sql("""CREATE TABLE customer (
               id int PRIMARY KEY, email text, pin text, updated_at timestamp,
               unsubscribed bool, accepts_marketing bool);
           INSERT INTO customer VALUES (1, 'old', 'old', '2020-01-01', false, true),
               (9, 'new', 'new', '2024-01-01', NULL, true), (10, 'mid', 'mid', '2022-01-01', true, false)""")
    adopt(api, "customer")
    api.put("/survivorship-rules", {"customer": {"unsubscribed": "newest"}}, expect=422)
    rules = api.put("/survivorship-rules", {"customer": {"email": "newest", "pin": "newest"}})
    assert rules["customer"] == {"email": "newest", "pin": "newest"}
    merge_rows(api, 1, 9, 10)
    assert values(sql, "SELECT email, pin, unsubscribed, accepts_marketing FROM customer") == [
        ("new", "new", True, False)
    ]


def test_a_foreign_key_on_one_partition_moves_the_rows_of_all(api, sql, shop):
    sql("""CREATE TABLE payment (customer_id int, year int) PARTITION BY LIST (year);
           CREATE TABLE earlier PARTITION OF payment (FOREIGN KEY (customer_id) REFERENCES customer) FOR VALUES IN (1);
           CREATE TABLE later PARTITION OF payment DEFAULT; INSERT INTO payment VALUES (2, 1), (2, 2)""")
    adopt(api, "customer")
    merge_rows(api, 1, 2)
    assert values(sql, "SELECT customer_id FROM payment") == [(1,), (1,)]


def test_the_two_columns_of_a_polymorphic_link_must_come_from_one_row(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, source_type text, source_id int);
           INSERT INTO customer VALUES (1, NULL, 'Customer', NULL), (2, NULL, 'Advert', 3), (3, NULL, NULL, NULL)""")
    adopt(api, "customer")
    sql("SELECT onefold.register_column('customer', 'source_id', 'customer', $$source_type = 'Customer'$$)")
    (blocker,) = plan_rows(api, 1, 2)["blockers"]
    assert "Choose both from one row" in blocker["message"]
    merge_rows(api, 1, 2, choices={"source_type": 2})


def test_a_table_that_comes_to_inherit_from_it_blocks(api, sql, shop):
    adopt(api, "customer")
    assert codes(plan_rows(api, 1, 2)) == []
    sql("CREATE TABLE vip (perks text) INHERITS (customer)")
    assert "inherit from public.customer" in plan_rows(api, 1, 2)["blockers"][0]["message"]


def test_a_grant_that_a_trigger_lacks_is_named(api, sql, shop):
    sql("""CREATE TABLE history (id int);
           CREATE FUNCTION remember() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
           BEGIN INSERT INTO history VALUES (OLD.id); RETURN OLD; END $$;
           ALTER FUNCTION remember OWNER TO pg_monitor;
           CREATE TRIGGER remember BEFORE DELETE ON customer FOR EACH ROW EXECUTE FUNCTION remember()""")
    adopt(api, "customer")
    assert "permission denied for table history" in execute(api, plan_rows(api, 1, 2))["failure"]["reason"]
