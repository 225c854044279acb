"""What an integration's developer sees after signing in."""

import html
import re

import pytest

from onefold.console.routing import CONSOLE, ROOT, url
from onefold.workspaces.keys import Role
from tests.console.support import Console
from tests.support import own_events
from tests.support.own_events import INVOICE_PAID
from tests.support.subscribers import Subscriber, deliver, install

MARK = "zq-marked"


@pytest.fixture
def own(api, receiver):
    """It accepts only first names and totals, and has a filter."""
    own_events.register(api)
    installation = install(api, ["contact.created", INVOICE_PAID])
    fields = {"contact": ["first_name"], INVOICE_PAID: ["total"]}
    api.patch(f"/installations/{installation['id']}", {"accepted_fields": fields})
    filter = {"field": "job_title", "op": "ne", "value": MARK}
    subscriber = Subscriber(api, f"{receiver.url}/{MARK}", filter=filter, installation=installation)
    subscriber.subscribe(INVOICE_PAID)
    return subscriber


@pytest.fixture
def developer(api, console, own):
    form = console.get(url("list_keys"))
    page = console.submit(form, url("create_key"), role="integration", installation_id=own.installation["id"])
    return Console(api.runtime, re.search('id="secret">(.*?)<', page.html)[1])


def test_no_page_shows_an_ungranted_value_a_filter_a_records_name_or_another_installation(api, own, developer):
    api.patch("/workspace", {"name": MARK})
    other = Subscriber(api, name=MARK)
    sent = api.contact(first_name="Ada", last_name=MARK, job_title="Buyer")["id"]
    skipped = api.contact(first_name=MARK, job_title=MARK)["id"]
    own_events.publish(api, sent, note=MARK)
    deliver(api.runtime)

    window = {"since": f"{api.runtime.clock():%Y-%m-%d}T00:00", "statuses": "delivered"}
    waiting = [ROOT, url("count_replay", own.id, **window), url("list_deliveries", status="skipped_filter")]
    waiting += [url("list_deliveries", record_id=id) for id in (sent, skipped)]
    pages = {}
    while waiting:
        if (address := waiting.pop()) not in pages:
            pages[address] = developer.get(address).html
            links = re.findall(r'<a [^>]*href="(/console[^"]*)"', pages[address])
            waiting += [html.unescape(link) for link in links if "status=" not in link]
    everything = "".join(pages.values())
    assert "Ada" in everything
    assert INVOICE_PAID in everything
    for absent in MARK, other.id, other.connection["id"], "Every event", 'class="chart', "Find a contact", "Backfill":
        assert absent not in everything

    hidden = [each["id"] for each in [*other.deliveries(), *own.deliveries(status="skipped_filter")]]
    foreign = {"connections": [other.connection["id"]], "subscriptions": [other.id], "deliveries": hidden}
    for name, route in CONSOLE.routes.items():
        for id in foreign[route.path.split("/")[2]] if Role.INTEGRATION in route.roles and "<id>" in route.path else ():
            page = developer.request(route.method, url(name, id, **window), window | {"token": developer.token})
            assert (page.status, MARK in page.html) == (404, False), name
    developer.get(url("list_deliveries", installation_id=other.installation["id"]), expect=404)
    assert "No connections" in developer.get(url("list_connections", installation_id=other.installation["id"])).text


def test_it_tests_rotates_retries_and_replays(api, own, developer, receiver):
    api.contact(first_name="Ada", job_title="Buyer")
    deliver(api.runtime)
    connection, delivery = own.connection["id"], own.deliveries()[0]["id"]
    page = developer.get(url("show_connection", connection))
    secret = re.search('id="secret">(.*?)<', developer.submit(page, url("rotate_secret", connection)).html)[1]
    assert "was delivered" in developer.submit(page, url("send_test", connection)).text
    assert receiver.requests[-1].verify(secret)
    developer.submit(developer.get(url("show_delivery", delivery)), url("retry_delivery", delivery))
    deliver(api.runtime)
    page = developer.get(url("show_subscription", own.id))
    page = developer.submit(page, url("count_replay", own.id), statuses="delivered")
    assert "1 delivery queued" in developer.submit(page, url("replay", own.id)).text
    assert "Signed out" in developer.post(url("sign_out")).text


def test_a_suspension_shuts_its_pages_and_an_uninstall_ends_the_session(api, own, developer):
    api.patch(own.installation_path, {"status": "suspended"})
    assert "installation is suspended. Go back Use another key" in developer.get(ROOT, expect=403).text
    api.delete(own.connection_path)
    api.delete(own.installation_path)
    assert "Sign in to Onefold" in developer.get(ROOT).text


def test_only_an_integrations_key_takes_the_installation_that_was_chosen(api, console, own):
    page = console.get(url("list_keys"))
    assert "is needed for the role" in console.submit(page, url("create_key"), 422, role="integration").text
    console.submit(page, url("create_key"), role="reader", installation_id=own.installation["id"])
    assert api.items("/keys")[-1]["installation_id"] is None
