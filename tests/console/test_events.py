import html
import json
import re

import pytest

from onefold.console.routing import url
from tests.support import own_events
from tests.support.own_events import INVOICE_PAID
from tests.support.subscribers import Subscriber, install, run_routing

TYPE_PAGE = url("show_event_type", type=INVOICE_PAID)


def test_a_type_is_registered_changed_and_removed(api, console):
    page = console.submit(console.get(url("list_event_types")), url("register_event_type"), type=INVOICE_PAID)
    assert "total Required number" in page.text
    assert "already registered" in console.post(url("register_event_type"), 409, type=INVOICE_PAID, schema="{}").text

    before = api.items("/audit")
    console.submit(page, url("change_event_type"))
    assert api.items("/audit") == before
    for schema, cause in (
        ('{"required": ["total"]}', "total would be removed"),
        ("{", "not valid JSON"),
        ("[]", "object"),
    ):
        assert cause in console.submit(page, url("change_event_type"), 422, schema=schema).text
    wider = json.dumps(own_events.INVOICE)
    assert "lines.sku anything" in console.submit(page, url("change_event_type"), schema=wider).text

    assert "No types of your own" in console.submit(page, url("remove_event_type")).text
    console.submit(page, url("change_event_type"), 404)


def test_a_built_in_type_lists_its_fields_and_cannot_be_published(console):
    page = console.get(url("show_event_type", type="contact.updated"))
    assert "address.city" in page.text
    assert [action for _, action, _ in page.forms if "event" in action] == []


def test_an_event_is_published_by_hand_with_its_numbers_exact_and_erased(api, console):
    subscriber = own_events.subscribe_to_invoices(api)
    page = console.get(TYPE_PAGE)
    assert "Data (total): " in console.submit(page, url("publish_event"), 422, subject="a", data='{"total": "x"}').text
    console.submit(page, url("publish_event"), subject="example")
    console.submit(page, url("publish_event"), subject="inv 1", key="k", data='{"total": 0.10000000000000000001}')
    assert "nothing was published" in console.submit(page, url("publish_event"), 422, subject="inv 2", key="k").text
    run_routing(api.runtime)
    _, delivery = subscriber.deliveries()
    assert "0.10000000000000000001" in console.get(url("show_delivery", delivery["id"])).text

    assert "No event was erased" in console.post(url("erase_subject"), subject="inv").text
    assert "The data of 1 event was erased" in console.post(url("erase_subject"), subject="inv 1").text
    assert "0.1000" not in console.get(url("show_delivery", delivery["id"])).text
    entry = api.items("/audit", action="subject.erased")[0]
    assert "Erased the data of 1 event." in console.get(url("show_entry", entry["id"])).text


def test_the_sql_on_a_types_page_runs(api, console):
    name = "it's \\ 100%s"
    subscriber = own_events.subscribe_to_invoices(api)
    own_events.register(api, schema=own_events.INVOICE | {"properties": own_events.INVOICE["properties"] | {name: {}}})
    shown = re.search(r'aria-label="Publish from SQL">(.*?)</pre>', console.get(TYPE_PAGE).html, re.DOTALL)[1]
    with api.runtime.transaction() as tx:
        tx.run(html.unescape(shown).replace("%", "%%"))
    run_routing(api.runtime)
    assert api.get(f"/deliveries/{subscriber.deliveries()[0]['id']}")["event"]["data"][name] == "text"


def test_invalid_events_are_in_the_overview_and_are_dismissed(api, console):
    own_events.register(api)
    with api.runtime.transaction(api.get("/workspace")["id"]) as tx:
        publish = "SELECT onefold.publish(%(workspace)s, 'invoice.paid', 's', %(data)s::jsonb)"
        ids = [tx.value(publish, data=data) for data in ('{"total": "ten"}', '{"total": 1e5000}', "{}")]
    run_routing(api.runtime)
    assert "3 invalid events" in console.get(url("show_overview")).text
    assert "too large" in console.get(url("show_invalid_event", ids[1])).text
    page = console.get(url("show_invalid_event", ids[0]))
    assert 'data.total: the value is not of type "number"' in page.text
    page = console.submit(page, url("dismiss_invalid_event", ids[0]))
    assert "2 events dismissed" in console.submit(page, url("dismiss_invalid_events")).text
    assert "Nothing needs you" in console.get(url("show_overview")).text


def test_a_subject_is_a_link_only_if_it_is_a_record(api, console):
    subscriber = own_events.subscribe_to_invoices(api)
    ada = api.contact(first_name="Ada")["id"]
    others = [
        "system",
        "urn:invoice:1",
        "contact:1",
        f"merge_{ada[-26:]}",
        f"org_{ada[-26:]}",
        subscriber.id,
        "contact",
    ]
    own_events.publish_each(api, [ada, *others])
    run_routing(api.runtime)
    pages = [console.get(url("show_delivery", each["id"])).html for each in subscriber.deliveries()]
    assert [re.search("<dt>Subject</dt><dd>(.*?)</dd>", page)[1] for page in pages] == [
        f'<a href="{url("show_record", ada)}">Ada</a>',
        *(f'<code title="{each}">{each}</code>' for each in others),
    ]


@pytest.mark.parametrize(("type", "is_offered"), [("invoice.created", False), ("contact.created", True)])
def test_a_snapshot_is_offered_only_for_records(type, is_offered, api, console):
    own_events.register(api, "invoice.created")
    subscriber = Subscriber(api, event_type=type, installation=install(api, [type]))
    assert ('name="snapshot"' in console.get(url("show_subscription", subscriber.id)).html) == is_offered


def test_a_types_page_in_an_old_tab_overwrites_nothing_and_a_type_in_use_cannot_be_removed(api, console):
    own_events.subscribe_to_invoices(api)
    page = console.get(url("show_event_type", type=own_events.INVOICE_PAID))
    assert url("remove_event_type") not in [action for _, action, _ in page.forms]
    assert "“Billing” asks for invoice.paid" in page.text
    console.submit(page, url("change_event_type"), description="Theirs")
    console.submit(page, url("change_event_type"), 409, description="Mine")
