"""Scans of the changes, asked for and on a schedule."""

import pytest

from onefold.duplicates import changes, worker
from onefold.records import writes
from onefold.records.kinds import CONTACT
from onefold.runtime import Deadline
from tests.support.merges import merge
from tests.support.pages import pages_read
from tests.support.tables import adopt

INGRID = {"first_name": "Ingrid", "last_name": "Halvorsen", "emails": ["ingrid.halvorsen@example.org"]}


def members(groups):
    return sorted(sorted(group["record_ids"]) for group in groups)


def last_scan(api):
    scan = api.get("/duplicate-scans", limit=1)["data"][0]
    return scan["changes_only"], scan["records"]


def test_only_what_was_written_is_checked_and_the_other_groups_stay(api, scan, copies):
    untouched, grows = copies(2, "Tomas", "Eriksen"), copies(2)
    shrinks, [alone] = copies(3, "Bo", "Lindqvist"), copies(1, "Liv", "Ravn")
    before = next(group for group in scan() if group["record_ids"] == untouched)

    grows, joins, new = grows + copies(1), copies(1, "Liv", "Ravn"), copies(2, "Per", "Okafor")
    api.patch(f"/contacts/{shrinks.pop()}", {"first_name": "Anna", "last_name": "Berg", "emails": []})
    found = scan(changes_only=True)
    assert last_scan(api) == (True, 5)
    assert members(found) == sorted([untouched, grows, shrinks, [alone, *joins], new])
    assert before in found
    assert [group["score"] for group in found] == sorted((group["score"] for group in found), reverse=True)
    assert scan(changes_only=True) == found
    assert last_scan(api) == (True, 0)
    assert members(scan()) == members(found)


def test_a_new_record_is_cut_off_and_a_dismissal_holds_as_in_a_full_scan(api, scan, copies):
    sure, apart = copies(2), copies(2, "Tomas", "Eriksen")
    api.post("/not-duplicates", {"record_ids": apart})
    scan()
    bare = api.contact(first_name="Ingrid", last_name="Halvorsen")["id"]
    api.patch(f"/contacts/{apart[0]}", {"job_title": "Buyer"})
    assert members(scan(changes_only=True)) == [[*sure, bare]]
    assert members(api.items("/duplicates", min_score=0.9)) == [sure]


def test_a_write_that_commits_after_the_scan_that_it_began_before_is_not_missed(api, scan, copies, transaction):
    [first] = copies(1)
    with transaction() as tx:
        [late] = writes.create(tx, CONTACT, [CONTACT.input(**INGRID).model_dump()])
        assert scan() == []
    assert members(scan(changes_only=True)) == [[first, late["id"]]]


@pytest.mark.parametrize("cause", ["no scan yet", "many changes", "a restore", "expired events", "a full request"])
def test_the_scan_is_a_full_one_after(api, sql, clock, scan, copies, monkeypatch, cause):
    ids = copies(1)
    if cause != "no scan yet":
        scan()
    ids += copies(2)
    monkeypatch.setattr(changes, "FEW", 1 if cause == "many changes" else 10)
    if cause == "a restore":
        sql("UPDATE onefold.scan_checkpoints SET kind = kind")
    if cause == "expired events":
        clock.advance(days=31)
    if cause == "a full request":
        api.post("/duplicate-scans", {"changes_only": True})
        api.post("/duplicate-scans")
    assert members(scan(changes_only=True)) == [ids]
    assert last_scan(api) == (False, 3)


def test_a_cursor_outlasts_a_scan_that_changes_no_group(api, scan, copies):
    copies(2)
    copies(2, "Tomas", "Eriksen")
    scan()
    cursor = api.get("/duplicates", limit=1)["next_cursor"]
    copies(1, "Liv", "Ravn")
    scan(changes_only=True)
    api.get("/duplicates", cursor=cursor)
    copies(1)
    scan(changes_only=True)
    api.get("/duplicates", cursor=cursor, expect=409)


def test_the_copies_that_a_group_had_no_room_for_are_found_after_its_merge(api, scan):
    api.post("/contacts/batch", {"data": [INGRID] * 51})
    [group] = scan()
    assert (len(group["record_ids"]), group["has_more"]) == (50, True)
    merge(api, *group["record_ids"])
    [rest] = scan(changes_only=True)
    assert (len(rest["record_ids"]), rest["score"] > 0.9, rest["has_more"]) == (2, True, False)


def test_the_applications_writes_to_an_adopted_table_are_checked_within_their_tenant(api, sql, scan):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, tenant_id int, name text, email text, phone text);
           INSERT INTO customer VALUES (1, 1, 'Ada Lovelace', 'ada@example.com', NULL),
               (2, 1, 'Bo Berg', NULL, '+47 22 55 01 42'), (3, 1, 'Liv Ravn', 'liv@example.com', NULL),
               (4, 1, 'Liv Ravn', 'liv@example.com', NULL)""")
    adopt(api, "customer", within="tenant_id")
    assert members(scan("customer")) == [["3", "4"]]
    sql("""INSERT INTO customer VALUES (5, 1, NULL, 'ADA@example.com', NULL), (6, 1, 'Bo Berg', NULL, '22550142'),
               (7, 2, 'Ada Lovelace', 'ada@example.com', NULL);
           UPDATE customer SET name = 'Per Okafor', email = NULL WHERE id = 4""")
    assert members(scan("customer", changes_only=True)) == [["1", "5"], ["2", "6"]]
    assert last_scan(api) == (True, 4)


def test_a_few_changes_to_an_adopted_table_read_it_once_and_otherwise_by_key(api, runtime, sql, scan):
    def rows_read():
        pages_read(runtime, lambda: None)  # Every connection reports what it has read.
        tables = "pg_stat_user_tables WHERE relname IN ('customer', 'scanned_records')"
        return sql(f"SELECT sum(seq_tup_read + idx_tup_fetch) AS rows FROM {tables}")[0]["rows"]

    sql("""CREATE TABLE customer (id int PRIMARY KEY, name text, email text, city text);
           INSERT INTO customer SELECT n, 'Ada ' || md5(n::text), n || '@example.com', 'Bath'
           FROM generate_series(1, 4000) n;
           ANALYZE customer""")
    adopt(api, "customer")
    assert scan("customer") == []
    sql("INSERT INTO customer SELECT -id, name, email, city FROM customer WHERE id = 7")
    sql("SELECT pg_stat_force_next_flush()")
    before = rows_read()
    scan("customer", changes_only=True)
    assert 4000 < rows_read() - before < 4200
    assert members(api.items("/duplicates", kind="customer")) == [["-7", "7"]]


def test_a_change_in_any_table_of_a_view_is_found(api, sql, scan):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, name text); CREATE TABLE address (id int, email text);
           CREATE VIEW reachable AS SELECT id, name, email FROM customer LEFT JOIN address USING (id);
           INSERT INTO customer VALUES (1, 'Ada Lovelace'), (2, NULL), (3, 'Liv Ravn'), (4, 'Liv Ravn'), (5, NULL);
           INSERT INTO address VALUES (1, 'ada@example.com'), (3, 'liv@example.com'), (4, 'liv@example.com')""")
    adopt(api, "customer", match_view="reachable")
    [untouched] = scan("customer")
    sql("INSERT INTO address VALUES (2, 'ada@example.com')")
    found = scan("customer", changes_only=True)
    assert (members(found), untouched in found, last_scan(api)) == ([["1", "2"], ["3", "4"]], True, (True, 1))
    assert (scan("customer", changes_only=True), last_scan(api)) == (found, (True, 0))


def test_erasing_and_unadopting_remove_a_tables_keys(api, sql, scan):
    def indexed():
        return [row["record_id"] for row in sql("SELECT record_id FROM onefold.scanned_records ORDER BY 1")]

    sql("""CREATE TABLE customer (id int PRIMARY KEY, name text);
           INSERT INTO customer VALUES (1, 'Ada Lovelace'), (2, 'Bo Berg'), (3, 'Liv Ravn')""")
    adopt(api, "customer")
    scan("customer")
    sql("DELETE FROM customer WHERE id = 2")
    api.post("/tables/customer/rows/2/erase")
    assert indexed() == ["1", "3"]
    sql("SELECT onefold.unadopt('customer')")
    assert indexed() == []


def test_a_schedule_keeps_the_groups_current_until_it_is_switched_off(api, stranger, runtime, clock, copies):
    def groups_after(minutes):
        clock.advance(minutes=minutes)
        worker.sweep(runtime)
        worker.work(runtime, Deadline(900))
        return len(api.items("/duplicates"))

    api.put("/duplicate-schedule", {"contact": 0}, expect=422)
    api.put("/duplicate-schedule", {"lead": 5}, expect=422)
    assert api.put("/duplicate-schedule", {"contact": 5}) == {"contact": 5, "organization": None}
    assert stranger.get("/duplicate-schedule")["contact"] is None
    copies(2)
    assert groups_after(0) == 1
    copies(2, "Tomas", "Eriksen")
    assert (groups_after(4), groups_after(1), last_scan(api)) == (1, 2, (True, 2))
    api.put("/duplicate-schedule", {"contact": None})
    copies(2, "Liv", "Ravn")
    assert groups_after(60) == 2


def test_the_groups_index_is_put_in_order_before_it_is_searched_for_each_record(sql, scan, copies):
    copies(2)
    scan()
    copies(1, "Liv", "Ravn")
    scan(changes_only=True)
    assert sql("SELECT gin_clean_pending_list('onefold.duplicate_groups_record_ids_idx') AS pages") == [{"pages": 0}]
