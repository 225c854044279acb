"""An adopted table, through the real handlers."""

import pytest

from tests.support.races import in_background
from tests.support.subscribers import Subscriber, install
from tests.support.tables import plan_rows


@pytest.fixture(autouse=True)
def _shop(sql):
    sql(
        """CREATE TABLE customer (id int PRIMARY KEY, email text, password text, nick text);
           CREATE TABLE invoice (customer_id int REFERENCES customer);
           INSERT INTO customer VALUES (12, NULL, 'hunter2'), (57, 'ada@example.com', 'swordfish');
           INSERT INTO invoice VALUES (57)"""
    )


def adopt(cloud, **options):
    return cloud.invoke("admin", {"command": "adopt", "table": "customer", **options})


def subscribe(api, receiver, event_type):
    return Subscriber(api, receiver.url, event_type, installation=install(api, [event_type]))


def test_the_admin_function_previews_adopts_and_unadopts(cloud, api):
    options = {"name": "buyer", "as": "contact", "map": {"nick": "first_name"}, "show": ["nick"], "within": "none"}
    preview = adopt(cloud, **options, dry_run=True)
    assert (preview["mapping"], preview["hidden"]) == ({"email": "emails", "nick": "first_name"}, ["password"])
    assert api.get("/tables")["data"] == []

    assert adopt(cloud, **options) == preview == api.get("/tables/buyer")
    assert cloud.invoke("admin", {"command": "unadopt", "kind": "buyer"}) == {"unadopted": "buyer"}
    assert api.get("/tables")["data"] == []


def test_a_table_goes_to_the_workspace_that_is_named(cloud, api):
    second = cloud.invoke("admin", {"command": "create-workspace", "name": "Second"})
    assert adopt(cloud, workspace_id=second["id"])["workspace_id"] == second["id"]
    assert api.get("/tables")["data"] == []


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ({"command": "adopt"}, "table: "),
        ({"command": "adopt", "table": "customer", "dryrun": True}, "dryrun: "),
        ({"command": "adopt", "table": "missing"}, "There is no table or view called missing."),
        ({"command": "adopt", "table": "customer", "workspace_id": "ws_nowhere"}, "There is no workspace"),
        ({"command": "unadopt", "kind": "customer"}, "No table is adopted as customer."),
    ],
)
def test_a_bad_command_is_told_what_is_wrong(cloud, api, command, error):
    assert cloud.invoke("admin", command)["error"].startswith(error)


def test_a_merge_of_rows_ends_as_a_signed_webhook(cloud, api, receiver, sql, logged):
    adopt(cloud)
    subscriber = subscribe(api, receiver, "customer.merged")
    plan = plan_rows(api, 12, 57)
    merge = api.post(f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]}, expect=202)
    assert cloud.ended(merge["id"])["status"] == "SUCCEEDED"
    cloud.wake("route")
    cloud.wake("deliver")

    [request] = receiver.requests
    merged = request.verify(subscriber.connection["secret"])["data"]
    assert (merged["id"], merged["email"], merged["absorbed_ids"]) == ("12", "ada@example.com", ["57"])
    assert sql("SELECT customer_id FROM invoice") == [{"customer_id": 12}]
    assert "swordfish" not in str([merged, logged()])


def test_subscribing_starts_the_watcher_which_finds_the_applications_own_writes(cloud, api, receiver, sql):
    adopt(cloud, events=True)
    assert cloud.nudges("watch") == (0, 0)
    subscriber = subscribe(api, receiver, "customer.created")
    watching = in_background(cloud.wake, "watch")
    sql("INSERT INTO customer VALUES (99)")

    cloud.wake("route")
    cloud.wake("deliver")
    assert [each.verify(subscriber.connection["secret"])["data"]["id"] for each in receiver.requests] == ["99"]
    cloud.invoke("admin", {"command": "unadopt", "kind": "customer"})
    watching.result()
