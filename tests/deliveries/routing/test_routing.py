import json
from datetime import UTC, datetime

import pytest

from onefold.deliveries.routing import matching, router
from onefold.edges import Topic
from onefold.integrations import installations, subscriptions
from onefold.merges.workflow import local_worker
from onefold.records.event_catalog import CATALOG
from onefold.runtime import Deadline
from tests.support.subscribers import Subscriber, add_contacts, deliver, route_until_it_is_held_up, run_routing

NORWEGIAN = {"field": "address.country", "op": "eq", "value": "NO"}
OFFICE = {"days": ["mon", "tue", "wed", "thu", "fri"], "from": "09:00", "to": "17:00", "zone": "Europe/Oslo"}


def test_only_true_delivers_and_the_rest_is_recorded_with_nothing_queued(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, filter={"not": NORWEGIAN})
    deliver(runtime)
    api.contact(address={"country": "NO"})
    api.contact(first_name="No country")
    runtime.nudges.sent.clear()
    assert deliver(runtime) is None
    assert (hook.statuses(), runtime.nudges.sent) == (["skipped_filter"] * 2, [])
    assert [(each["skip_reason"], each["error"]) for each in hook.deliveries()] == [
        ("filter (not address.country eq) was false", None),
        ("filter.not (address.country eq) was unknown", None),
    ]

    api.contact(address={"country": "SE"})
    run_routing(runtime)
    assert (hook.statuses()[2], runtime.nudges.sent) == ("pending", [Topic.ROUTE, Topic.DELIVER])


def test_a_stored_filter_that_would_be_refused_today_goes_on_working(api, runtime, sql, puller):
    filter = {"any": [{"field": "tags", "op": "eq", "value": "vip"}, NORWEGIAN]}
    api.patch(puller.path, {"filter": filter, "version": 1}, expect=422)
    sql(f"UPDATE onefold.subscriptions SET filter = '{json.dumps(filter)}'")
    puller.set_status("paused")
    api.patch(puller.path, {"filter": filter, "status": "active", "version": 2})
    for country in "NO", "SE":
        api.contact(address={"country": country}, tags=["vip"])
    run_routing(runtime)
    assert [each["skip_reason"] for each in puller.deliveries()] == [None, "filter.any.0 (tags eq) was unknown"]


def test_business_hours_read_the_time_of_the_change_not_of_routing(api, runtime, clock):
    puller = Subscriber(api, filter={"during": OFFICE})
    for hour in 10, 20:
        clock.now = datetime(2027, 3, 1, hour, tzinfo=UTC)
        api.contact(first_name="Ada")
    run_routing(runtime)
    assert puller.statuses() == ["pending", "skipped_filter"]


def test_in_hours_out_of_hours_and_unknown_by_a_named_field(api, runtime):
    during = {"during": OFFICE | {"field": "custom.called_at"}}
    inside, outside = Subscriber(api, filter=during), Subscriber(api, filter={"not": during})
    for called_at in "2027-03-01T10:00:00Z", "2027-03-01T20:00:00Z", "last week", None:
        api.contact(first_name="Ada", custom={"called_at": called_at})
    run_routing(runtime)
    assert [status == "pending" for status in inside.statuses()] == [True, False, False, False]
    assert [status == "pending" for status in outside.statuses()] == [False, True, False, False]


def test_another_workspace_and_another_type_get_nothing(api, stranger, runtime, sql, puller):
    stranger.contact(first_name="Ada")
    api.organization(name="Acme")
    assert run_routing(runtime) is None
    assert sql("SELECT 1 FROM onefold.deliveries") == sql("SELECT 1 FROM onefold.outbox") == []


def test_every_payload_is_the_catalogs_projection_with_no_system_column(api, runtime, workspace):
    puller = Subscriber(api)
    for type in CATALOG.keys() - {"contact.created"}:
        puller.subscribe(type)
    for path, fields in ("/contacts", {"first_name": "Ada"}), ("/organizations", {"name": "Acme"}):
        survivor, absorbed, deleted = (api.post(path, fields)["id"] for _ in range(3))
        api.patch(f"{path}/{absorbed}", {"tags": ["vip"]})
        api.delete(f"{path}/{deleted}")
        plan = api.post("/merge-plans", {"survivor_id": survivor, "absorbed_ids": [absorbed]})
        for step in "approve", "execute":
            api.post(f"/merge-plans/{plan['id']}/{step}", {"fingerprint": plan["fingerprint"]})
    local_worker.work(runtime, Deadline(120))
    api.post(f"/subscriptions/{puller.id}/backfill", {"snapshot": True})
    run_routing(runtime)

    events = puller.pull()["data"]
    schemas = {each["type"]: each["schema"] for each in api.items("/event-types", limit=3)}
    assert {event["type"] for event in events} == schemas.keys() == CATALOG.keys()
    for event in events:
        schema = schemas[event["type"]]
        assert set(schema["required"]) <= event["data"].keys() <= schema["properties"].keys()
        CATALOG[event["type"]].model_validate(event["data"])
    assert workspace.id not in json.dumps(events)
    assert not {"workspace_id", "search", "xmin"} & {name for each in schemas.values() for name in each["properties"]}


@pytest.mark.parametrize(
    ("damage", "repair"),
    [
        (
            "UPDATE onefold.events SET body = '[' || body WHERE seq = {}",
            "UPDATE onefold.events SET body = ltrim(body, '[')",
        ),
        (
            "ALTER TABLE onefold.deliveries ADD CONSTRAINT damage CHECK (event_seq <> {})",
            "ALTER TABLE onefold.deliveries DROP CONSTRAINT damage",
        ),
    ],
    ids=["unreadable", "refused by the database"],
)
def test_an_event_that_cannot_be_routed_is_set_aside_and_blocks_no_other(api, stranger, runtime, sql, damage, repair):
    puller = Subscriber(api, filter={"field": "first_name", "op": "exists"})
    add_contacts(api, 7)
    (broken,) = sql("SELECT seq, id FROM onefold.events ORDER BY seq OFFSET 3 LIMIT 1")
    sql(damage.format(broken["seq"]))

    assert run_routing(runtime) is None
    assert [event["data"]["first_name"] for event in puller.pull()["data"]] == ["N0", "N1", "N2", "N4", "N5", "N6"]
    assert [(item["kind"], item["id"]) for item in api.items("/attention")] == [("unroutable_event", broken["id"])]

    sql(repair)
    assert [each.post("/unroutable-events/retry") for each in (stranger, api)] == [{"count": 0}, {"count": 1}]
    run_routing(runtime)
    assert (puller.statuses(), api.items("/attention")) == (["pending"] * 7, [])


def test_a_wide_fan_out_is_cut_into_batches_and_loses_nothing(api, runtime, monkeypatch):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", 5)
    monkeypatch.setattr(matching, "DELIVERIES_AT_ONCE", 4)
    pullers = [Subscriber(api) for _ in range(3)]
    ids = [contact["id"] for contact in add_contacts(api, 11)]
    run_routing(runtime)
    assert [[event["data"]["id"] for event in puller.pull()["data"]] for puller in pullers] == [ids] * 3


def test_a_router_out_of_time_says_that_work_is_due(api, runtime, clock, puller):
    api.contact(first_name="Ada")
    assert router.route(runtime, Deadline(0)) == clock()
    assert puller.deliveries() == []


def test_routing_that_overlaps_a_withdrawal_makes_no_waiting_delivery(api, runtime, monkeypatch, transaction, puller):
    api.contact(first_name="Ada")
    with transaction() as tx:
        installations.edit_installation(
            tx, puller.installation["id"], installations.InstallationEdit(accepted_events=[])
        )
        router = route_until_it_is_held_up(runtime, monkeypatch)
    router.result()
    assert puller.statuses() == ["failed"]


def test_a_change_made_while_a_subscription_is_being_created_is_not_routed_past_it(
    api, runtime, monkeypatch, transaction, puller
):
    with transaction() as tx:
        new = subscriptions.NewSubscription(connection_id=puller.connection["id"], event_type="organization.created")
        subscriptions.subscribe(tx, new)
        api.organization(name="Acme")
        router = route_until_it_is_held_up(runtime, monkeypatch)
    router.result()
    assert [event["type"] for event in puller.pull()["data"]] == ["organization.created"]


def test_an_event_that_is_routed_twice_is_sent_once_and_not_set_aside(api, sql, runtime, receiver, hook):
    api.contact(first_name="Ada")
    deliver(runtime)
    sql("INSERT INTO onefold.outbox (seq) SELECT seq FROM onefold.events")
    deliver(runtime)
    assert (len(receiver.requests), hook.statuses(), api.items("/attention")) == (1, ["delivered"], [])
