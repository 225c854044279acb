"""The events that an adopted table's merges make, and those of the application's own writes."""

import pytest

from tests.support.events import events
from tests.support.tables import adopt, merge_rows


@pytest.fixture
def customers(api, sql):
    sql("""CREATE TABLE customer (id int PRIMARY KEY, email text, version int, secret text);
           INSERT INTO customer VALUES (1, NULL, 7, 'x'), (2, 'ada@example.com', 8, 'y')""")
    adopt(api, "customer", events=True, show=["version"])


def subscribe(api, type="customer.updated"):
    integration = api.post("/integrations", {"name": "Mirror", "events": [type]})
    installation = api.post("/installations", {"integration_id": integration["id"], "accepted_events": [type]})
    connection = api.post("/connections", {"installation_id": installation["id"], "kind": "pull"})
    return api.post("/subscriptions", {"connection_id": connection["id"], "event_type": type})


def test_writes_make_events_only_while_there_is_a_subscription(api, sql, customers):
    sql("UPDATE customer SET email = 'unheard@example.com' WHERE id = 1")
    subscription = subscribe(api)
    sql("INSERT INTO customer VALUES (3, 'bo@example.com')")
    sql("UPDATE customer SET secret = 'z'")
    sql("UPDATE customer SET email = NULL WHERE id = 1")
    sql("DELETE FROM customer WHERE id = 3")
    merge_rows(api, 1, 2)

    made = events(sql)
    assert [(each["type"], each["data"]["id"]) for each in made] == [
        ("customer.created", "3"), ("customer.updated", "1"), ("customer.deleted", "3"),
        ("customer.merged", "1"), ("customer.deleted", "2"), ("customer.updated", "1"),
    ]  # fmt: skip
    version = made[1]["data"]["version"]
    assert made[1]["data"] == {"id": "1", "version": version, "email": None, "version_": 7, "changed_fields": ["email"]}
    assert version < made[-1]["data"]["version"] == api.get("/tables/customer/rows/1")["version"]
    assert api.post(f"/subscriptions/{subscription['id']}/backfill", {"snapshot": True})["count"] == 1
