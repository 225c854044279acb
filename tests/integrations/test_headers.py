"""A webhook's fixed headers: how they are sent, kept secret, refused and dropped."""

import hashlib
import json

import pytest

from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, deliver, install, run_routing

TOKEN = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"
HEADERS = {"Authorization": f"Bearer {TOKEN}", "User-Agent": "Acme"}


@pytest.fixture
def hook(api, receiver):
    return Subscriber(api, receiver.url, headers=HEADERS)


def test_deliveries_and_test_events_carry_them_and_another_connection_does_not(api, runtime, receiver, hook):
    Subscriber(api, f"{receiver.url}/other")
    api.contact(first_name="Ada")
    deliver(runtime)
    api.post(f"{hook.connection_path}/test")
    sent = [(each.path, each.headers.get("authorization"), each.headers["user-agent"]) for each in receiver.requests]
    assert sorted(sent) == [("/hook", *HEADERS.values())] * 2 + [("/hook/other", None, "Onefold")]
    assert all(each.verify(hook.connection["secret"]) for each in receiver.requests if each.path == "/hook")


def test_a_value_is_nowhere_to_be_read_even_if_the_receiver_echoes_it(api, runtime, receiver, sql, caplog):
    receiver.answer = reply(401, f"No such key: {TOKEN}.".encode())
    body = json.dumps({"installation_id": install(api)["id"], "url": receiver.url, "headers": HEADERS}).encode()
    once = {"Idempotency-Key": "1"}
    connection = api.post("/connections", body, headers=once)
    assert api.post("/connections", body, headers=once) == connection
    api.post("/connections", body.replace(b"sk_", b"pk_"), headers=once, expect=422)
    path = f"/connections/{connection['id']}"
    api.post("/subscriptions", {"connection_id": connection["id"], "event_type": "contact.created"})
    answers = [connection, api.patch(path, {"headers": HEADERS}), api.post(f"{path}/rotate-secret"), api.get(path)]
    assert [each["header_names"] for each in answers] == [list(HEADERS)] * 4

    api.contact(first_name="Ada")
    deliver(runtime)
    attempts = api.items(f"/deliveries/{api.items('/deliveries')[0]['id']}/attempts")
    attempts.append(api.post(f"{path}/test", headers=once))
    assert [each["response"] for each in attempts] == ["No such key: [hidden]."] * 2

    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'")
    stored = [sql(f"SELECT t::text FROM onefold.{each['tablename']} t") for each in tables]
    saved = [runtime.vault.open(each["sealed_body"]) for each in sql("SELECT sealed_body FROM onefold.saved_responses")]
    everything = str([answers, stored, saved, [vars(each) for each in caplog.records]])
    assert TOKEN not in everything
    assert hashlib.sha256(body).hexdigest() not in everything  # It would confirm a guess at a weak password.


def test_an_edit_replaces_them_all_also_for_deliveries_that_wait(api, runtime, receiver, hook):
    api.contact(first_name="Ada")
    run_routing(runtime)
    assert api.patch(hook.connection_path, {"headers": {"X-Key": "new"}, "version": 1})["version"] == 2
    api.patch(hook.connection_path, {"headers": HEADERS, "version": 1}, expect=409)
    deliver(runtime)
    assert [(each.headers["x-key"], "authorization" in each.headers) for each in receiver.requests] == [("new", False)]
    for none in None, {}:  # The second changes nothing.
        edited = api.patch(hook.connection_path, {"headers": none})
        assert (edited["header_names"], edited["version"]) == ([], 3)


def test_another_receiver_gets_only_the_headers_that_were_given_for_it(api, runtime, receiver, hook):
    api.contact(first_name="Ada")
    with Receiver() as other:
        api.patch(hook.connection_path, {"url": other.url})
        deliver(runtime)
    assert "authorization" not in other.requests[0].headers
    (entry,) = api.items("/audit", action="connection.updated")
    assert entry["details"]["changed_fields"] == ["url", "headers"]
    api.patch(hook.connection_path, {"url": receiver.url, "headers": {"X-Key": "new"}})
    api.post(f"{hook.connection_path}/test")
    assert receiver.requests[0].headers["x-key"] == "new"


def test_only_another_scheme_host_or_port_drops_them(api):
    """Nothing is sent here."""
    new = {"installation_id": install(api)["id"], "url": "https://hooks.test/in", "headers": HEADERS}
    for url, is_kept in [
        ("https://HOOKS.test:443/other?a=b", True),
        ("https://eu.hooks.test/in", False),
        ("https://hooks.test:8443/in", False),
        ("http://hooks.test:443/in", False),
    ]:
        path = f"/connections/{api.post('/connections', new)['id']}"
        assert bool(api.patch(path, {"url": url})["header_names"]) is is_kept, url


def test_disconnecting_deletes_them(api, sql, hook):
    api.delete(hook.connection_path)
    assert sql("SELECT connection_id FROM onefold.connection_headers") == []


def test_a_refusal_names_the_header_and_changes_nothing(api, receiver, hook):
    reserved = ["Webhook-Signature", "webhook-id", "WEBHOOK-TIMESTAMP", "Onefold-Attempt", "Host", "Content-Length"]
    names = [*reserved, "Transfer-Encoding", "Content-Type", "Connection", "", "A B", "A\n", ":path", "Å", "A" * 101]
    values = ["", f" {TOKEN}", f"{TOKEN}\n", f"{TOKEN}\r\nHost: a", f"{TOKEN}å", f"{TOKEN}\0", TOKEN * 300, 7, None]
    cases = [({name: TOKEN}, f"headers.{name}") for name in names] + [({"A": each}, "headers.A") for each in values]
    cases += [({"A": "1", "a": "2"}, "headers.a"), ({f"A{n}": "1" for n in range(21)}, "headers"), ([TOKEN], "headers")]
    new = {"installation_id": hook.installation["id"], "url": receiver.url}
    for headers, field in cases:
        body = {"headers": headers}
        for problem in (
            api.post("/connections", new | body, expect=422),
            api.patch(hook.connection_path, body, expect=422),
        ):
            assert (problem["errors"][0]["field"], TOKEN in str(problem)) == (field, False)
    pull = new | {"kind": "pull", "url": None, "headers": HEADERS}
    assert api.post("/connections", pull, expect=422)["errors"][0]["field"] == "headers"
    assert [(each["version"], each["header_names"]) for each in api.items("/connections")] == [(1, list(HEADERS))]
