"""What adopting finds in a table, what it refuses, and what it leaves behind."""

import psycopg
import pytest

from onefold import adoption
from onefold.errors import Refusal
from onefold.sources.tables import upkeep
from tests.support.tables import adopt, merge_rows, plan_rows

USERS_OBJECTS = """
    SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
    UNION ALL SELECT tgname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid
              WHERE relnamespace = 'public'::regnamespace
    UNION ALL SELECT attname FROM pg_attribute WHERE attrelid = 'customer'::regclass
    UNION ALL SELECT xmin::text FROM customer ORDER BY 1
"""


@pytest.mark.parametrize(
    ("table", "columns", "matched_as", "mapping"),
    [
        (
            "users",
            """"firstName" text, surname text, work_email text, "Phone 2" bigint, dob date, status text, state text,
               email_verified bool, encrypted_email text, ip_address text, address_id int, position int,
               marketing_opt_out bool, sms_opt_out bool, unsubscribe_token text""",
            "contact",
            {"firstName": "first_name", "surname": "last_name", "work_email": "emails", "Phone 2": "phones"}
            | {"dob": "birth_date", "marketing_opt_out": "email_opt_out"},
        ),
        (
            "people",
            "customer_name text, billing_city text, city text",
            "contact",
            {"customer_name": "full_name", "city": "city"},
        ),
        ("companies", "name text, email text", "organization", {"name": "name"}),
        (
            "accounts",
            'name text, website text, "Straße" text',
            "organization",
            {"name": "name", "website": "domains", "Straße": "street"},
        ),
    ],
)
def test_only_the_columns_by_which_duplicates_are_found_are_mapped(api, sql, table, columns, matched_as, mapping):
    sql(f"CREATE TABLE {table} (id int PRIMARY KEY, {columns})")
    found = adopt(api, table)
    assert (found.matched_as, found.mapping) == (matched_as, mapping)
    assert set(found.visible) == {"id", *mapping}


def test_a_choice_overrides_the_guess_and_adopting_again_keeps_it(api, sql):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text, last_name text, login text, clan text, tier int)")
    adopt(api, "customer", map={"email": "ignore", "login": "email", "clan": "last_name"}, show=["tier"], events=True)
    again = adopt(api, "customer")
    assert (again.mapping, again.hidden, again.events) == (
        {"login": "emails", "clan": "last_name"},
        ["email", "last_name"],
        True,
    )


@pytest.mark.parametrize(
    ("definition", "options", "words"),
    [
        ("(a int, b int, email text, PRIMARY KEY (a, b))", {}, "no unique key of one column"),
        ("(id int PRIMARY KEY, email text); CREATE TABLE vip (perks text) INHERITS (customer)", {}, "inherit from"),
        ("(token text UNIQUE, email text)", {}, "Say with --key"),
        ("(id int PRIMARY KEY, email text)", {"key": "email"}, "cannot be the key"),
        ("(id int PRIMARY KEY, note text)", {}, "--map COLUMN=last_name"),
        ("(id int PRIMARY KEY, email text)", {"map": {"email": "mood"}}, "cannot be mapped to mood"),
        ("(id int PRIMARY KEY, email text)", {"show": ["absent"]}, "has no column absent"),
        ("(id int PRIMARY KEY, email text)", {"mark": "email"}, "cannot mark a row"),
        ("(id int PRIMARY KEY, email text)", {"name": "contact"}, "is taken"),
        ("(id int PRIMARY KEY, email text)", {"name": "a:b"}, "no colon"),
        ("(id int PRIMARY KEY, email text, account_id int)", {}, "--within COLUMN"),
        ("(id int PRIMARY KEY, email text, brand int, UNIQUE (brand, email))", {}, "brand leads a unique key"),
        ("(id int PRIMARY KEY, email text); ALTER TABLE customer ENABLE ROW LEVEL SECURITY", {}, "row security"),
    ],
)
def test_what_cannot_be_adopted_is_refused_with_the_cause(api, sql, definition, options, words):
    sql(f"CREATE TABLE customer {definition}")
    with pytest.raises(Refusal, match=words):
        adopt(api, "customer", **options)
    assert api.items("/tables") == []


def test_a_migration_can_adopt_and_sees_each_reference_and_whether_it_has_an_index(api, sql):
    sql("""CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."100% Client" ("No." uuid PRIMARY KEY, email text, pin text);
           CREATE TABLE a (who uuid PRIMARY KEY REFERENCES "My Shop"."100% Client");
           CREATE TABLE b (who uuid REFERENCES "My Shop"."100% Client")""")
    [row] = sql("""SELECT onefold.adopt('"My Shop"."100% Client"') AS found""")
    assert (row["found"]["kind"], row["found"]["hidden"]) == ("100% Client", ["pin"])
    assert [(each["table"], each["indexed"]) for each in row["found"]["references"]] == [
        ("public.a", True),
        ("public.b", False),
    ]
    assert api.get("/tables/100%25%20Client") == row["found"]


def test_a_dry_run_and_unadopting_leave_the_users_schemas_as_they_were(api, sql, runtime):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, gone bool) PARTITION BY HASH (id);
           CREATE TABLE everyone PARTITION OF customer FOR VALUES WITH (MODULUS 1, REMAINDER 0);
           CREATE TABLE orders (customer_id int REFERENCES customer, watchers int[]);
           INSERT INTO customer VALUES (1)""")
    before = sql(USERS_OBJECTS)
    assert adopt(api, "customer", events=True, mark="gone", dry_run=True).mark == "gone"
    assert (sql(USERS_OBJECTS), api.items("/tables")) == (before, [])

    adopt(api, "customer", events=True, mark="gone")
    sql("SELECT onefold.register_column('orders', 'watchers', 'customer')")
    assert sql(USERS_OBJECTS) != before
    with runtime.transaction() as tx:
        adoption.unadopt(tx, "customer")
    assert (sql(USERS_OBJECTS), api.items("/tables")) == (before, [])


def test_old_keys_outlive_a_migration_that_replaces_the_table_but_not_another_table_under_its_name(api, sql, runtime):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text); INSERT INTO customer VALUES (1), (2)")
    adopt(api, "customer")
    made = merge_rows(api, 1, 2)
    replace = """CREATE TABLE new (LIKE customer INCLUDING ALL); INSERT INTO new TABLE customer;
                 DROP TABLE customer; ALTER TABLE new RENAME TO customer"""
    sql(replace)
    upkeep.sweep(runtime)
    assert "has been dropped" in plan_rows(api, 1, 3, expect=409)["detail"]
    adopt(api, "customer")
    assert api.get("/tables/customer/rows/2")["id"] == "1"

    sql(f"SELECT onefold.unadopt('customer'); {replace}")
    assert api.get(f"/merge-plans/{made['id']}")["status"] == "executed"
    adopt(api, "customer")
    api.get("/tables/customer/rows/2", expect=404)


def test_the_table_belongs_to_one_workspace_and_no_other_role_may_adopt(api, stranger, sql):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text); INSERT INTO customer VALUES (1), (2)")
    adopt(api, "customer")
    assert stranger.items("/tables") == []
    plan_rows(stranger, 1, 2, expect=422)
    stranger.post("/integrations", {"name": "Spy", "events": ["customer.merged"]}, expect=422)
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="function unadopt"):
        sql(
            """GRANT USAGE ON SCHEMA onefold TO pg_monitor; SET LOCAL ROLE pg_monitor;
               SELECT onefold.unadopt('customer')"""
        )


@pytest.mark.parametrize(
    ("table", "key", "column"),
    [
        ("customers", "id", "customer_id"),
        ("companies", "id", "company_id"),
        ("people", "id", "person_id"),
        ('"Customer"', "id", '"customerId"'),
        ("shop_customer", "id", "shop_customer_id"),
        ("client", "cust_no", "cust_no"),
    ],
)
def test_columns_that_look_like_references_are_named_until_they_are_registered(api, sql, table, key, column):
    sql(f"""CREATE TABLE {table} ({key} int PRIMARY KEY, email text); CREATE TABLE other (id int PRIMARY KEY);
            CREATE TABLE coupons (id int, {column} bigint); CREATE VIEW recent AS TABLE coupons;
            CREATE TABLE orders ({column} int REFERENCES {table});
            CREATE TABLE elsewhere ({column} int REFERENCES other); CREATE TABLE unfit ({column} uuid);
            CREATE TABLE payments ({column} int) PARTITION BY LIST ({column});
            CREATE TABLE early PARTITION OF payments (FOREIGN KEY ({column}) REFERENCES {table}) FOR VALUES IN (1);
            CREATE TABLE late PARTITION OF payments DEFAULT""")
    name = column.strip('"')
    adopt(api, table, name="buyer")
    assert api.get("/tables/buyer")["unregistered"] == [{"table": "public.coupons", "column": name}]
    sql("SELECT onefold.register_column('coupons', %s, 'buyer')", name)
    assert api.get("/tables/buyer")["unregistered"] == []


def test_a_database_that_publishes_all_its_tables_can_be_used(sql):
    """Postgres refuses to update or delete in a published table whose rows it cannot identify."""
    sql("CREATE PUBLICATION everything FOR ALL TABLES")
    try:
        for table in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'"):
            sql(f"DELETE FROM onefold.{table['tablename']} WHERE false")
    finally:
        sql("DROP PUBLICATION everything")
