"""The examples in the docs, run as they are written."""

import json
import threading
from itertools import product
from wsgiref.simple_server import make_server

import pytest

from tests.support.docs import examples
from tests.support.merges import merge
from tests.support.own_events import publish_each, subscribe_to_invoices
from tests.support.subscribers import Subscriber, deliver, install


class ExampleReceiver:
    """The receiver of receiving.md, on loopback. `variables` are its module's."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.variables = monkeypatch, {"__name__": "receiver"}
        self.server = make_server("127.0.0.1", 0, lambda *request: self.variables["app"](*request))
        self.url = f"http://127.0.0.1:{self.server.server_port}/"

    def load(self, subscriber, variant=None):
        """`variant` is a word in the example that takes the place of `receive`."""
        self.monkeypatch.setenv("WEBHOOK_SECRET", subscriber.connection["secret"])
        first, *others = examples("receiving.md", "python")
        exec(first + "".join(code for code in others if variant and variant in code), self.variables)
        return self.variables


@pytest.fixture
def example(monkeypatch):
    receiver = ExampleReceiver(monkeypatch)
    with receiver.server:
        threading.Thread(target=receiver.server.serve_forever, args=[0.01], daemon=True).start()
        yield receiver
        receiver.server.shutdown()


def test_the_example_receiver_keeps_the_latest_version_and_refuses_a_wrong_signature(api, runtime, example):
    hook, impostor = Subscriber(api, example.url), Subscriber(api, example.url, "organization.created")
    hook.subscribe("contact.updated")
    latest = example.load(hook)["latest"]

    id = api.contact(first_name="Ada")["id"]
    api.patch(f"/contacts/{id}", {"first_name": "Åse"})
    api.organization(name="Acme")
    deliver(runtime)
    api.post(f"/deliveries/{hook.deliveries()[0]['id']}/retry")
    deliver(runtime)

    assert {id: event["data"]["first_name"] for id, event in latest.items()} == {id: "Åse"}
    assert (hook.statuses(), impostor.deliveries()[0]["response_status"]) == (["delivered"], 401)


def test_the_example_for_batches_keeps_each_delivery_once(api, runtime, example):
    hook = subscribe_to_invoices(api, example.url, batch_size=3, max_in_flight=1)
    inbox = example.load(hook, "inbox")["inbox"]
    publish_each(api, "abcde")
    deliver(runtime)
    api.post(f"/deliveries/{hook.deliveries()[1]['id']}/retry")
    deliver(runtime)

    assert hook.statuses() == ["delivered"] * 5
    assert {id: each["subject"] for id, each in inbox.items()} == {d["id"]: d["record_id"] for d in hook.deliveries()}


@pytest.mark.parametrize("fields", [{}, {"contact": ["first_name", "custom.tier"]}])
def test_the_example_mirror_stays_true_as_records_enter_and_leave_its_filter(api, runtime, example, fields):
    installation = api.patch(f"/installations/{install(api)['id']}", {"accepted_fields": fields})
    first, *others = json.loads(next(each for each in examples("receiving.md", "json") if "gold" in each)).items()
    hook = Subscriber(api, example.url, *first, installation=installation, max_in_flight=1)
    for subscription in others:
        hook.subscribe(*subscription)
    mirror = example.load(hook, "mirror")["mirror"]
    gold, silver = {"custom": {"tier": "gold"}}, {"custom": {"tier": "silver"}}

    def assert_true():
        deliver(runtime)
        wanted = {each["id"]: each["first_name"] for each in api.items("/contacts") if each["custom"] == gold["custom"]}
        assert {id: each["first_name"] for id, each in mirror.items()} == wanted

    def pair():
        return [api.contact(first_name="Ada", **tier)["id"] for tier in (gold, silver)]

    for edit in gold, silver, {"custom": {}}, {"first_name": "Åse"}:
        for id in pair():
            api.patch(f"/contacts/{id}", edit)
        assert_true()
    for id in pair():
        api.delete(f"/contacts/{id}")
    api.post(f"/contacts/{pair()[0]}/erase")
    assert_true()
    for survivor, chosen in product((0, 1), repeat=2):
        ids = pair()
        merge(api, ids[survivor], ids[1 - survivor], choices={"custom.tier": ids[chosen]})
        assert_true()
    assert len(mirror) == 5

    # Every delivery comes again, the newest first.
    for each in api.items("/deliveries", status="delivered"):
        api.post(f"/deliveries/{each['id']}/retry")
    assert_true()


def test_the_example_filter_is_taken(api):
    filter = json.loads(examples("deliveries.md", "json")[0])
    assert Subscriber(api, event_type="contact.updated", filter=filter).subscription["filter"] == filter
