"""Consent by field: what an installation receives, and what its key can see."""

import json
from datetime import timedelta

import pytest

from onefold import checks
from onefold.deliveries.queue import rereads
from tests.support import merges
from tests.support.own_events import INVOICE, INVOICE_PAID, publish, register, subscribe_to_invoices
from tests.support.races import in_background
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, install, run_delivery_worker, run_routing
from tests.support.tables import adopt
from tests.support.trees import put

MARK = "MARKED"
NAMES = {"contact": ["first_name", "custom.tier", "address.city"]}
PERSON = {
    "first_name": "Ada",
    "last_name": MARK,
    "address": {"city": "Oslo", "street": MARK},
    "custom": {"tier": "gold", MARK: MARK},
}
NARROWED = {"first_name": "Ada", "address": {"city": "Oslo"}, "custom": {"tier": "gold"}}


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses in which a narrowing would wait for workers."""
    waits = []
    monkeypatch.setattr(rereads, "sleep", waits.append)
    return waits


def grant(subscriber, fields, **options):
    return subscriber.api.patch(subscriber.installation_path, {"accepted_fields": fields}, **options)


def key_of(subscriber):
    key = subscriber.api.post("/keys", {"role": "integration", "installation_id": subscriber.installation["id"]})
    return subscriber.api.with_key(key["key"])


def last_hour(clock):
    return {"since": (clock() - timedelta(hours=1)).isoformat()}


def pulled(puller):
    run_routing(puller.api.runtime)
    page = puller.pull()
    puller.acknowledge(page["cursor"])
    return [each["data"] for each in page["data"]]


@pytest.mark.parametrize("batch_size", [1, 10])
def test_a_withdrawn_field_is_in_nothing_that_follows(api, runtime, clock, receiver, batch_size, waits):
    hook = Subscriber(
        api, receiver.url, filter={"field": "last_name", "op": "eq", "value": MARK}, batch_size=batch_size
    )
    puller, key = Subscriber(api, installation=hook.installation), key_of(hook)
    receiver.answers = [reply(500, MARK.encode())]
    api.contact(**PERSON)
    deliver(runtime)  # One is retrying, with an answer that echoes the field.
    (retrying,) = hook.deliveries()
    again = {"headers": {"Idempotency-Key": "once"}}
    key.post(f"/deliveries/{retrying['id']}/retry", **again)
    api.contact(**PERSON)
    run_routing(runtime)  # One is waiting.
    api.contact(**PERSON)  # One is not routed.
    receiver.requests.clear()

    assert grant(hook, NAMES)["accepted_fields"] == NAMES
    assert len(waits) == 1

    deliver(runtime)
    key.post(f"{hook.path}/replay", last_hour(clock))
    for each in hook, puller:
        api.post(f"{each.path}/backfill", {"snapshot": True})
    key.post(f"{hook.connection_path}/test")
    deliver(runtime)
    seen = [request.body.decode() for request in receiver.requests]
    seen += [key.items("/subscriptions"), key.items("/connections"), data := pulled(puller)]
    seen += [key.post(f"/deliveries/{retrying['id']}/retry", expect=409, **again)]
    for delivery in (deliveries := key.items("/deliveries")):
        seen += [key.get(f"/deliveries/{delivery['id']}"), key.items(f"/deliveries/{delivery['id']}/attempts")]
    assert MARK not in json.dumps(seen)
    assert (len(deliveries), "".join(seen[: len(receiver.requests)]).count("Oslo")) == (12, 9)
    assert data == [{"id": each["id"], "version": 1, **NARROWED} for each in data]
    assert api.items(f"/deliveries/{retrying['id']}/attempts")[0]["response"] == MARK


def test_narrowing_reaches_the_deliveries_that_a_worker_holds(api, runtime, receiver, next_heartbeat):
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    add_contacts(api, 5, last_name=MARK)
    run_routing(runtime)
    receiver.hold()
    worker = in_background(run_delivery_worker, runtime)
    receiver.wait_for(1)

    grant(hook, NAMES)
    next_heartbeat()
    receiver.release()
    worker.result()

    assert [MARK.encode() in request.body for request in receiver.requests] == [True] + [False] * 4


def test_a_change_to_other_fields_alone_makes_no_delivery(api, runtime):
    puller = Subscriber(api, event_type="contact.updated")
    grant(puller, NAMES)
    path = f"/contacts/{api.contact(**PERSON)['id']}"
    for edit, changed in [
        ({"last_name": "B"}, None),
        ({"custom": {"tier": "gold", "other": {"deep": 1}}}, None),
        ({"address": {"city": "Oslo"}}, None),
        ({"first_name": "Åse", "job_title": "Mate", "custom": {"tier": "gold", "other": 2}}, ["first_name"]),
        ({"custom": {"tier": {"level": 2}}}, ["custom"]),
        ({"address": None}, ["address"]),
        ({"address": {"street": "Kirkegata"}}, None),
    ]:
        api.patch(path, edit)
        assert [each["changed_fields"] for each in pulled(puller)] == ([changed] if changed else []), edit
    assert (len(puller.deliveries()), checks.run(runtime)) == (3, [])


def test_the_ids_of_a_merge_always_arrive(api, runtime):
    puller = Subscriber(api, event_type="contact.merged")
    puller.subscribe("contact.deleted")
    grant(puller, {"contact": []})
    survivor, absorbed = api.contact(first_name="Ada")["id"], api.contact(last_name=MARK)["id"]
    merge = merges.execute(api, api.post("/merge-plans", merges.group(survivor, absorbed)))["id"]
    assert pulled(puller) == [
        {"id": survivor, "version": 2, "changed_fields": [], "merge_id": merge, "absorbed_ids": [absorbed]},
        {"id": absorbed, "version": 2, "merged_into": survivor, "merge_id": merge},
    ]


def test_widening_is_audited_and_adds_nothing_to_earlier_deliveries(api, runtime, clock, puller):
    api.contact(**PERSON)  # Granted whole, and then narrowed.
    grant(puller, {"contact": ["first_name"]})
    api.contact(**PERSON)  # Routed only after the widening.
    puller.set_status("paused")
    api.contact(**PERSON)  # Backfilled, under today's consent.
    puller.set_status("active")
    grant(puller, {"contact": ["first_name", "last_name"]})
    api.contact(**PERSON)
    run_routing(runtime)
    api.post(f"{puller.path}/backfill", last_hour(clock))
    api.post(f"{puller.path}/replay", last_hour(clock))

    assert ["last_name" in each for each in pulled(puller)] == [False, False, True, True]
    grant(puller, {})
    entries = [each for each in api.items(f"{puller.installation_path}/history") if ".fields_" in each["action"]]
    assert [(each["details"]["fields"]["contact.created"], each["details"].get("widening")) for each in entries] == [
        (["*"], True),
        (["last_name"], True),
        (["*"], None),
    ]
    assert entries[-1]["details"]["accepted_fields"] == {"contact": ["first_name"]}


def test_an_own_type_is_narrowed_inside_objects_and_lists_and_later_fields_are_not_granted(api):
    puller = subscribe_to_invoices(api)
    fields = {INVOICE_PAID: ["customer", "lines.sku"]}
    grant(puller, fields)
    register(api, schema=put(INVOICE, ["properties", "customer", "properties", "born"], {}))
    grant(puller, fields | {"contact": []})
    publish(api, customer={"name": "Åse", "born": MARK}, lines=[{"sku": "A", "cost": MARK}], note=MARK)
    assert pulled(puller) == [{"customer": {"name": "Åse"}, "lines": [{"sku": "A"}]}]


def test_an_adopted_tables_columns_are_granted_whole(api, sql):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text, first_name text, prefs jsonb)")
    adopt(api, "customer", events=True, show=["all"])
    puller = Subscriber(
        api, None, "customer.created", installation=install(api, ["customer.created", "customer.updated"])
    )
    puller.subscribe("customer.updated")
    assert "only be accepted whole" in grant(puller, {"customer": ["prefs.theme"]}, expect=422)["detail"]
    grant(puller, {"customer": ["first_name"]})
    sql("INSERT INTO customer VALUES (1, 'a@example.org', 'Ada')")
    sql("UPDATE customer SET email = 'b@example.org'")
    assert pulled(puller) == [{"id": "1", "version": 2, "first_name": "Ada"}]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"contacts": []}, "accepted_fields.contacts: is not an event type or a kind"),
        ({"contact": ["emails", "birthday"]}, "accepted_fields.contact.1: contact has no field 'birthday'"),
        ({"contact": ["organizations.role"]}, "'organizations' can only be accepted whole"),
    ],
)
def test_a_misspelt_grant_is_refused(api, puller, fields, message):
    new = {"integration_id": puller.installation["integration_id"], "accepted_events": [], "accepted_fields": fields}
    assert message in api.post("/installations", new, expect=422)["detail"]
    assert message in grant(puller, fields, expect=422)["detail"]


def test_an_installation_can_begin_narrowed(api, puller):
    new = {"integration_id": puller.installation["integration_id"], "accepted_events": ["contact.created"]}
    narrowed = Subscriber(api, installation=api.post("/installations", new | {"accepted_fields": NAMES}))
    contact = api.contact(**PERSON)
    assert (pulled(narrowed), pulled(puller)) == ([{"id": contact["id"], "version": 1, **NARROWED}], [contact])


def test_the_key_cannot_find_out_who_has_an_external_id(api, runtime, puller):
    grant(puller, NAMES)
    contact = api.contact(first_name="Ada", external_ids=[{"source": "payroll", "id": "7"}])
    run_routing(runtime)
    assert len(api.items("/deliveries", record_id="payroll:7")) == 1
    assert len(key_of(puller).items("/deliveries", record_id=contact["id"])) == 1
    assert key_of(puller).items("/deliveries", record_id="payroll:7") == []


def test_the_key_neither_sees_nor_sends_what_was_filtered_out_or_withdrawn(api, runtime, clock, receiver):
    hook = Subscriber(api, receiver.url, filter={"field": "first_name", "op": "ne", "value": "Skipped"})
    key = key_of(hook)
    api.contact(first_name="Delivered")
    deliver(runtime)
    api.contact(first_name="Skipped")
    contact = api.contact(first_name="Withdrawn")
    run_routing(runtime)
    delivered, skipped, failed = (each["id"] for each in hook.deliveries())

    hook.accept()
    assert key.items("/deliveries") == []
    key.get(f"/deliveries/{delivered}", expect=404)
    hook.accept("contact.created")
    hook.set_status("active")

    assert [each["id"] for each in key.items("/deliveries")] == [delivered]
    assert key.items("/deliveries", record_id=contact["id"]) == key.items("/deliveries", status="failed") == []
    for id in skipped, failed:
        key.get(f"/deliveries/{id}", expect=404)
        key.get(f"/deliveries/{id}/attempts", expect=404)
        key.post(f"/deliveries/{id}/retry", expect=404)
    assert key.post(f"{hook.path}/replay", last_hour(clock))["count"] == 1
    assert hook.statuses() == ["pending", "skipped_filter", "failed"]


def test_the_key_stops_with_its_installation(api, hook):
    key = key_of(hook)
    api.patch(hook.installation_path, {"status": "suspended"})
    assert key.get("/deliveries", expect=403)["code"] == "installation_suspended"
    api.delete(hook.connection_path)
    api.delete(hook.installation_path)
    key.get("/deliveries", expect=401)
    api.post("/keys", {"role": "integration", "installation_id": hook.installation["id"]}, expect=404)
    api.post("/keys", {"role": "integration"}, expect=422)
