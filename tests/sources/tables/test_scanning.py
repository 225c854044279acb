"""Finding the duplicates in an adopted table."""

from onefold.duplicates import subjects, worker
from onefold.runtime import Deadline
from tests.support.merges import run_task
from tests.support.tables import adopt, merge_rows, plan_rows


def scan(api, kind="customer"):
    id = api.post("/duplicate-scans", {"kind": kind})["id"]
    worker.work(api.runtime, Deadline(900))
    return api.get(f"/duplicate-scans/{id}")


def groups(api, kind="customer"):
    return sorted(sorted(group["record_ids"]) for group in api.items("/duplicates", kind=kind))


def test_rows_are_grouped_within_a_tenant_and_never_across(api, sql, monkeypatch):
    monkeypatch.setattr(subjects, "PAGE_ROWS", 2)
    sql("""CREATE TABLE customer (id int PRIMARY KEY, tenant_id int, name text, email text, deleted bool);
           INSERT INTO customer SELECT id, tenant, 'Lovelace, Ada', 'ADA@example.com', id = 12
           FROM unnest('{1,2,9,10,11,12}'::int[], '{1,2,2,1,3,3}'::int[]) AS wanted (id, tenant)""")
    adopt(api, "customer", within="tenant_id")
    assert scan(api)["records"] == 5
    assert groups(api) == [["1", "10"], ["2", "9"]]
    assert api.items("/duplicates", kind="customer")[0]["names"] == ["Ada Lovelace"] * 2
    assert [blocker["code"] for blocker in plan_rows(api, 1, 2)["blockers"]] == ["different_tenants"]


def test_a_view_supplies_the_fields_and_a_batch_merges_what_the_scan_found(api, sql, runtime):
    sql("""CREATE TABLE customer (id text PRIMARY KEY, first_name text, last_name text);
           CREATE TABLE addresses (customer_id text REFERENCES customer, email text);
           CREATE VIEW reachable AS SELECT c.*, email FROM customer c LEFT JOIN addresses ON customer_id = id;
           INSERT INTO customer VALUES ('a/1', 'A', 'Lovelace'), (E'b\\n2', 'Ada', 'Lovelace'), ('c', 'Bo', 'Berg');
           INSERT INTO addresses
           VALUES ('a/1', 'old@example.com'), ('a/1', 'ada@example.com'), (E'b\\n2', 'ada@example.com')""")
    assert adopt(api, "customer", match_view="reachable").mapping["email"] == "emails"
    scan(api)
    [(survivor, absorbed)] = [group["record_ids"] for group in api.items("/duplicates", kind="customer")]
    batch = api.post(
        "/merge-batches", {"kind": "customer", "groups": [{"survivor_id": survivor, "absorbed_ids": [absorbed]}]}
    )
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    run_task(runtime, f"{batch['id']}-1")
    assert (groups(api), api.get("/tables/customer/rows/a%2F1")["id"]) == ([], "b\n2")

    sql("DROP VIEW reachable")
    assert "The view public.reachable is gone" in scan(api)["failure"]


def test_a_decision_follows_a_merge_and_a_group_forgets_a_key_that_a_new_row_has(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, name text, email text);
           INSERT INTO customer SELECT n, 'Ada Lovelace', 'ada@example.com' FROM generate_series(1, 3) n""")
    adopt(api, "customer")
    scan(api)
    merge_rows(api, 1, 2)
    sql("INSERT INTO customer VALUES (2, 'Bo Berg')")
    assert groups(api) == groups(api) == [["1", "3"]]

    api.post("/not-duplicates", {"kind": "customer", "record_ids": ["1", "3"]})
    merge_rows(api, 2, 3)
    assert [pair["record_ids"] for pair in api.items("/not-duplicates", kind="customer", record_id="3")] == [["1", "2"]]
