"""Erasing a row of an adopted table from all that Onefold keeps."""

import pytest

from onefold import checks
from tests.support.events import events
from tests.support.merges import tables_holding
from tests.support.tables import adopt, merge_rows, subscribe

ERASE = "/tables/customer/rows/{}/erase"


@pytest.fixture
def merged(api, sql):
    """3 has absorbed 2, which had absorbed 1."""
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, pin text);
           CREATE TABLE profile (id int PRIMARY KEY REFERENCES customer, bio text);
           SELECT onefold.register_policy('profile', 'survivor')""")
    adopt(api, "customer", events=True)
    subscribe(api)
    sql("""INSERT INTO customer SELECT n, 'Personal ' || n, 'Personal pin' FROM generate_series(1, 3) n;
           INSERT INTO profile SELECT id, 'Personal bio ' || id FROM customer""")
    merge_rows(api, 2, 1)
    merge_rows(api, 3, 2)


def test_the_values_of_the_row_and_of_all_that_it_absorbed_go_and_the_row_stays(api, sql, runtime, merged):
    assert tables_holding(sql, "Personal") == {"audit", "dropped_rows", "events", "merge_plans"}
    assert api.post(ERASE.format(1), expect=409)["merged_into"] == "3"
    assert api.post(ERASE.format(3)) == {"erased_ids": ["3", "1", "2"]}
    assert tables_holding(sql, "Personal") == set()
    assert sql("SELECT email FROM customer") == [{"email": "Personal 3"}]
    assert checks.run(runtime) == []


def test_integrations_hear_of_it_once_the_application_has_deleted_the_row(api, sql, merged):
    hold = api.post("/tables/customer/rows/3/holds", {"reason": "Audit"})
    sql("DELETE FROM profile; DELETE FROM customer")
    assert api.post(ERASE.format(3), expect=409)["code"] == "held"
    api.delete(f"/tables/customer/rows/3/holds/{hold['id']}")
    api.post(ERASE.format(3))
    deleted, erased = (event["data"] for event in events(sql)[-2:])
    assert erased == {"id": "3", "version": deleted["version"] + 1, "erased": True}


@pytest.mark.parametrize(("key", "erased", "kept"), [(3, "Personal 1", "Newcomer"), (1, "Newcomer", "Personal 1")])
def test_a_new_row_with_an_old_key_is_erased_apart_from_the_old_row(api, sql, merged, key, erased, kept):
    sql("INSERT INTO customer VALUES (1, 'Newcomer')")
    api.post(ERASE.format(key))
    assert tables_holding(sql, erased) == set()
    assert "events" in tables_holding(sql, kept)


def test_a_saved_answer_with_its_values_is_erased(api, sql, merged):
    sql("INSERT INTO customer VALUES (4)")
    request = "/merge-plans", {"kind": "customer", "survivor_id": "3", "absorbed_ids": ["4"]}
    api.post(*request, headers={"Idempotency-Key": "once"})
    api.post(ERASE.format(3))
    assert api.post(*request, headers={"Idempotency-Key": "once"}, expect=409)["code"] == "erased"


@pytest.mark.parametrize("end", ["SELECT onefold.unadopt('customer')", "DROP TABLE profile, customer"])
def test_what_is_kept_can_still_be_erased_once_the_table_is_given_up(api, sql, merged, end):
    sql(end)
    api.post(ERASE.format(99), expect=404)
    api.post(ERASE.format(3))
    assert tables_holding(sql, "Personal") == set()
