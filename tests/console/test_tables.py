"""An adopted table, through the pages that serve contacts and through those of its own."""

import html
import re

import psycopg
import pytest

from onefold.console.routing import url
from tests.console.sample_workspace import merged, scanned, work
from tests.support import own_events
from tests.support.subscribers import Subscriber, install
from tests.support.tables import adopt, plan_rows

SHOP = """
    CREATE TABLE customer (id int PRIMARY KEY, first_name text, last_name text, email text, tier text, password text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer);
    INSERT INTO customer VALUES
        (1, 'Margaret', 'Okafor', 'mo@example.com', 'gold', 'secret-1'),
        (2, 'Maggie', 'Okafor', 'mo@example.com', 'silver', 'secret-2'),
        (3, 'Tomas', 'Lindqvist', 'tl@example.org', NULL, NULL),
        (4, 'Tomas', 'Lindqvist', 'tl@example.org', NULL, 'secret-4'),
        (5, 'Priya', 'Raman', 'pr@example.net', 'gold', 'secret-5'),
        (6, 'Priya', 'Raman', 'pr@example.net', 'gold', 'secret-6');
    INSERT INTO orders VALUES (1, 1), (2, 2), (3, 2)"""
CUSTOMER = {"kind": "customer"}


@pytest.fixture
def shop(api, sql):
    sql(SHOP)
    adopt(api, "customer", show=["tier"], events=True)


def compare(console, *keys, kind="customer", **choices):
    return console.get(url("review_records", kind=kind, id=keys, **choices))


def row(console, key, kind="customer", **options):
    return console.get(url("show_row", kind=kind, key=key), **options)


def merge(api, console, review):
    address = console.submit(review, url("merge_records")).address
    work(api.runtime)
    return console.get(address)


def every_page(console):
    """All that links lead to from the overview. Each must open, and none may hold a hidden value."""
    pages, waiting = {}, [url("show_overview")]
    while waiting:
        if (address := waiting.pop()) not in pages and not address.startswith(url("show_reference")):
            pages[address] = page = console.get(address)
            assert not re.search(r"secret-|Hidden\(| object at ", page.html), address
            waiting += map(html.unescape, re.findall(r'<a [^>]*href="(/console[^"]*)"', page.html))
    return pages


def test_a_workspace_with_only_a_table_opens_on_its_duplicates(api, console, shop):
    assert "Import a file" not in console.get(url("show_overview")).text
    page = console.get(url("list_groups"))
    assert "Contacts Organizations customer Not duplicates" in page.text
    address = console.submit(page, url("start_scan")).address
    work(api.runtime)
    assert "found 3 groups among 6 rows of customer" in console.get(address).text
    assert "3 groups of duplicate rows of customer" in console.get(url("show_overview")).text
    assert "Scan contacts" in console.get(url("list_groups", kind="contact")).text


def test_a_hidden_conflict_is_named_and_chosen_by_row(api, console, shop, sql):
    assert (
        "password (differs) Hidden password of 1 Hidden password of 2 That of record 1" in compare(console, 1, 2).text
    )
    review = compare(console, 1, 2, **{"keep.password": 2, "keep.first_name": 2})
    assert "That of record 2 Chosen" in review.text
    assert "public.orders 2" in review.text
    assert "secret-" not in review.html
    assert "Maggie Okafor absorbed 1 row of customer" in merge(api, console, review).text
    assert sql("SELECT tier, password FROM customer WHERE id < 3") == [{"tier": "gold", "password": "secret-2"}]


def test_only_a_hidden_value_that_loses_is_listed_as_dropped(console, shop):
    assert "Every value is kept" in compare(console, 3, 4).text
    assert 'name="keep.password"' not in compare(console, 3, 4).html
    assert "password Hidden any that differs from record 1's" in compare(console, 5, 6).text


def test_the_applications_edit_during_a_review_merges_nothing(api, console, shop, sql):
    review = compare(console, 1, 2, survivor=2)
    sql("UPDATE customer SET password = 'secret-new' WHERE id = 1")
    again = console.submit(review, url("merge_records"))
    assert "The values or columns of these rows" in again.text
    assert not api.items("/merge-plans")
    merge(api, console, again)
    assert sql("SELECT id FROM customer WHERE id < 3") == [{"id": 2}]


def test_a_stale_merge_shows_the_visible_differences_and_replanning_keeps_a_hidden_choice(api, console, shop, sql):
    plan = plan_rows(api, 1, 2, choices={"password": 2})
    sql("UPDATE customer SET tier = 'bronze', password = 'secret-new' WHERE id = 2")
    page = console.get(url("show_merge", merged(api, plan)["id"]))
    assert "Changed since the plan was made: Maggie Okafor" in page.text
    assert "Changed since the plan was made: Maggie Okafor" in console.get(url("show_overview")).text
    assert "As planned Now Maggie Okafor record 2 tier silver bronze What was approved" in page.text
    merge(api, console, console.get(url("review_plan", plan["id"])))
    assert sql("SELECT password FROM customer WHERE id < 3") == [{"password": "secret-new"}]


def test_groups_are_dismissed_and_the_rest_merged_in_bulk(api, console, shop, sql):
    group = next(each for each in scanned(api, "customer") if "3" in each["record_ids"])
    console.submit(console.get(url("review_group", group["id"])), url("dismiss_group", group["id"]))
    assert "tl@example.org customer 3 Tomas Lindqvist tl@example.org customer 4" in console.get(url("list_pairs")).text
    batch = console.submit(console.get(url("list_groups")), url("plan_batch"), percent=0)
    assert "2 groups of rows of customer" in batch.text
    assert "first_name tier password" in batch.text
    console.submit(batch, f"{batch.address}/execute")
    work(api.runtime)
    assert "2 groups merged" in console.get(batch.address).text
    assert len(sql("SELECT id FROM customer")) == 4


def test_a_rows_page_has_holds_history_and_absorbed_keys(api, console, shop):
    merge(api, console, compare(console, 1, 2))
    page = console.submit(console.get(url("list_tables")), url("show_row"), key="2")
    assert page.address == url("show_row", kind="customer", key="1")
    for text in (
        "tier gold Hidden columns password",
        "Absorbed keys 2",
        "Duplicate absorbed Maggie Okafor (customer 2)",
    ):
        assert text in page.text

    page = console.submit(page, url("add_row_hold"), reason="A dispute")
    assert "on hold: A dispute" in console.submit(page, url("review_records"), keys="3\r\n").text
    assert url("erase_row") not in page.html
    (hold,) = api.items("/tables/customer/rows/1/holds")
    assert "No holds" in console.submit(page, url("remove_row_hold", hold["id"])).text
    assert "already gone" in console.submit(page, url("remove_row_hold", hold["id"])).text
    for unknown in "one", "99":
        assert "No row has this key Give the whole id" in row(console, unknown).text


def test_a_key_that_is_used_again_means_the_new_row(api, console, shop, sql):
    merge(api, console, compare(console, 1, 2))
    sql("INSERT INTO customer (id, first_name) VALUES (2, 'Noor')")
    text = row(console, 2).text
    assert "first_name Noor" in text
    assert "Onefold has done nothing to this row" in text
    assert "Absorbed keys 2 (absorbed in merge_" in row(console, 1).text
    every_page(console)


def test_rows_are_named_by_their_match_view(api, console, sql):
    sql("""CREATE TABLE account (id int PRIMARY KEY, owner text); INSERT INTO account VALUES (1, 'Ann Lee'), (2, NULL);
           CREATE VIEW people AS SELECT id, owner AS full_name, NULL AS email FROM account""")
    adopt(api, "account", match_view="people")
    assert "1 Ann Lee Key 1 Survivor 2 account 2 Key 2" in compare(console, 1, 2, kind="account").text


def test_typed_keys_that_were_absorbed_lead_to_their_survivors(api, console, shop):
    merge(api, console, compare(console, 1, 2))
    tables = console.get(url("list_tables"))
    assert "Margaret Okafor Key 1" in console.submit(tables, url("review_records"), keys="2\r\n3").text
    assert "not yet merged" in console.submit(tables, url("review_records"), keys="1\r\n2", expect=422).text


def test_a_row_is_erased_only_as_it_was_seen_and_also_once_it_is_deleted(api, console, shop, sql):
    seen = row(console, 1)
    done = merge(api, console, compare(console, 1, 2))
    console.submit(seen, url("erase_row"), expect=409)
    sql("DELETE FROM orders; DELETE FROM customer WHERE id = 1")
    assert "No row has this key" in (page := row(console, 1)).text
    assert "Customer erased" in console.submit(page, url("erase_row")).text
    assert "Okafor" not in console.get(done.address).html


def test_the_list_of_tables_has_the_mapping_hidden_columns_and_references(console, shop, sql):
    text = console.get(url("list_tables")).text
    for part in "email as emails", "Hidden columns password", "public.orders (customer_id) No index":
        assert part in text
    sql("ALTER TABLE customer RENAME email TO address")
    assert "The column email of public.customer was renamed" in console.get(url("list_tables")).text


def test_a_snapshot_is_sent_its_deliveries_name_the_rows_and_a_gap_is_dismissed(api, console, shop, sql):
    assert "customer.merged" in console.get(url("list_integrations")).text
    hook = Subscriber(api, event_type="customer.created", installation=install(api, ["customer.created"]))
    counted = console.get(url("count_backfill", hook.id, snapshot="on"))
    assert "6 deliveries" in counted.text
    assert "Priya Raman" in console.submit(counted, url("backfill", hook.id)).text

    sql("TRUNCATE customer CASCADE")
    (gap,) = api.items("/attention")
    assert "was truncated" in (overview := console.get(url("show_overview"))).text
    assert "was truncated" not in console.submit(overview, url("dismiss_gap", gap["id"])).text


def test_its_visible_columns_are_offered_as_fields_and_an_own_event_can_name_a_row(api, console, shop):
    own_events.register(api)
    installation = install(api, ["customer.updated", own_events.INVOICE_PAID])
    page = console.get(url("show_fields", installation["id"]))
    assert "password" not in page.text
    chosen = {"grant.customer": "some", "fields.customer": "tier"}
    assert "customer tier" in console.submit(page, url("accept_fields", installation["id"]), **chosen).text

    subscriber = Subscriber(api, event_type=own_events.INVOICE_PAID, installation=installation)
    own_events.publish_each(api, ["customer:1", "customer:99", "customer:x"])
    work(api.runtime)
    pages = [console.get(url("show_delivery", each["id"])).text for each in subscriber.deliveries()]
    subjects = [re.search("Subject (.*?) Subscription", page)[1] for page in pages]
    assert subjects == ["Margaret Okafor", "customer:99", "customer:x"]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ("SELECT onefold.unadopt('customer')", "No table is adopted as customer"),
        ("DROP TABLE customer CASCADE", "has been dropped"),
        ("ALTER TABLE customer RENAME id TO number", "was renamed or dropped"),
        ("ALTER TABLE customer DROP email, DROP tier", "This merge is blocked"),
    ],
)
def test_every_page_still_opens_once_the_table_is_gone_or_broken(change, problem, api, console, shop, sql):
    Subscriber(api, event_type="customer.merged", installation=install(api, ["customer.merged", "customer.updated"]))
    scanned(api, "customer")
    merged(api, plan_rows(api, 1, 2))
    stale = plan_rows(api, 3, 4)
    sql("UPDATE customer SET tier = 'gold' WHERE id = 4")
    merged(api, stale)
    api.post("/merge-batches", {"groups": [{"survivor_id": "5", "absorbed_ids": ["6"]}], **CUSTOMER})
    api.post("/not-duplicates", {"record_ids": ["1", "3"], **CUSTOMER})
    sql(change)
    assert {url("show_merge", each["id"]) for each in api.items("/merges")} < every_page(console).keys()
    plan = console.get(url("review_plan", stale["id"]))
    assert problem in plan.text
    assert "Lindqvist" in plan.text


def test_a_table_that_a_migration_has_locked_does_not_stop_the_lists(api, console, shop, sql, database_url):
    scanned(api, "customer")
    sql("CREATE UNIQUE INDEX ON customer (lower(password)) WHERE tier IS NOT NULL")
    with psycopg.connect(database_url) as migration:
        migration.execute("LOCK customer")
        for name in "show_overview", "list_groups", "list_tables":
            assert "is locked, perhaps by a migration" in console.get(url(name)).text


@pytest.mark.parametrize("kind", ["pairs", "plan_members", """ Kunde  "ß" 100%s.<xmp>'?#&+ """])
def test_awkward_kinds_keys_and_columns_stay_as_they_are(kind, api, console, sql):
    sql(
        """CREATE TABLE odd ("the key" text PRIMARY KEY, email text, name jsonb, emails int, address text, custom int[],
                             tags bool, items numeric, organizations text, parent_id text, updated_at text,
                             version int, "custom.tier" text, "members.x" text, "<xmp>" text, "keep.it's" text)"""
    )
    keys = ["..", "a/b:c %2F?&#+ é<xmp>"]
    for n, key in enumerate(keys):
        values = (key, f'{{"n": {n}}}', n + 5, f"Road {n}", [n], bool(n), f"1.{n}0", "org", f"p{n}", "x", n + 7)
        sql("INSERT INTO odd VALUES (%s, 'a@example.com'" + ", %s" * 14 + ")", *values, *[f"v{n}"] * 3, f"secret-{n}")
    ignored = dict.fromkeys(["name", "emails", "address"], "ignore")
    columns = list(sql("SELECT * FROM odd")[0])[:-1]
    adopt(api, "odd", name=kind, show=columns, map=ignored | {"email": "emails"})
    types = [f"{kind}.merged"]
    hook = Subscriber(api, event_type=types[0], installation=install(api, [*types, f"{kind}.updated"]))
    connection = console.get(url("show_connection", hook.connection["id"]))
    assert f"{kind}.updated" in map(html.unescape, re.findall(r'<option value="([^"]*)"', connection.html))

    page = console.submit(console.get(url("list_groups")), url("start_scan"))
    work(api.runtime)
    assert "among 2 rows" in console.get(page.address).text
    review = compare(console, *keys, kind=kind, **{"keep.keep.it's": keys[1], "keep.custom.tier": keys[1]})
    for text in 'name (differs) {"n": 0} {"n": 1}', "items (differs) 1.00 1.10", "members.x v1 from record 2":
        assert text in review.text
    assert "Merged exactly as approved" in merge(api, console, review).text
    assert sql("""SELECT "keep.it's" AS hidden, "custom.tier" AS tier FROM odd""") == [
        {"hidden": "secret-1", "tier": "v1"}
    ]
    assert "version_ 7" in row(console, keys[1], kind).text
    pages = every_page(console)
    assert url("list_deliveries", record_id=f"{kind}:..") in pages
    assert not any("<xmp" in page.html for page in pages.values())


def test_a_column_that_will_not_move_is_named(console, sql, shop):
    sql("CREATE TABLE coupons (customer_id int)")
    assert "public.coupons (customer_id)" in console.get(url("list_tables")).text
