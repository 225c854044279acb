import re

import pytest

from onefold.console.routing import url
from tests.support import own_events
from tests.support.own_events import INVOICE, INVOICE_PAID
from tests.support.subscribers import install


class Consent:
    """An installation of contacts' and invoices' events, and its form."""

    def __init__(self, api, console):
        own_events.register(api)
        self.api, self.console = api, console
        self.id = install(api, ["contact.created", "contact.updated", INVOICE_PAID])["id"]

    @property
    def stored(self):
        return self.api.get(f"/installations/{self.id}")["accepted_fields"]

    def store(self, fields):
        self.api.patch(f"/installations/{self.id}", {"accepted_fields": fields})

    def open(self):
        return self.console.get(url("show_fields", self.id))

    def ticked(self, name):
        return [value for *_, fields in self.open().forms for field, value in fields if field == f"fields.{name}"]

    def save(self, changes=None, expect=200, page=None):
        return self.console.submit(page or self.open(), url("accept_fields", self.id), expect, **changes or {})


@pytest.fixture
def consent(api, console):
    return Consent(api, console)


def test_fields_and_parts_are_chosen_when_installing(api, console):
    id = api.post("/integrations", {"name": "Mail", "events": ["contact.created", "organization.created"]})["id"]
    page = console.get(url("show_install", id))
    chosen = {"accepted_events": "contact.created", "grant.contact": "some", "fields.contact": "address.city"}
    refused = console.submit(page, url("install", id), 422, **chosen, **{"parts.contact": "shoe.size"})
    assert "Fields (contact): contact has no field 'shoe.size'" in refused.text
    page = console.submit(page, url("install", id), **chosen, **{"parts.contact": " custom.tier\r\n\r\n"})
    assert api.items("/installations")[0]["accepted_fields"] == {"contact": ["address.city", "custom.tier"]}
    assert "Of contact, only address.city, custom.tier." in page.text


@pytest.mark.parametrize(
    "stored",
    [
        {},
        {"contact": []},
        {"contact": ["last_name", "custom.two words", "address", "address.city", "id", "first_name", "changed_fields"]},
        {"contact.updated": ["emails"], "organization": ["name"], INVOICE_PAID: ["customer", "lines", "extra.a"]},
    ],
)
def test_a_form_that_is_saved_untouched_changes_nothing(stored, api, consent):
    consent.store(stored)
    before = api.items("/audit"), api.items("/installations")
    assert "Nothing was changed" in consent.save().text
    assert (api.items("/audit"), api.items("/installations")) == before


def test_every_box_that_is_offered_can_be_accepted(consent):
    boxes = re.findall(r'name="(fields\.[^"]+)" value="([^"]+)"', consent.open().html)
    ticks = {name: [value for each, value in boxes if each == name] for name, _ in boxes}
    consent.save(ticks | {"grant.contact": "some", f"grant.{INVOICE_PAID}": "some"})
    assert consent.stored[INVOICE_PAID] == [
        "total",
        "note",
        "customer.name",
        "customer.iban",
        "lines.sku",
        "lines.cost",
        "extra",
    ]
    assert {"birth_date", "address.city", "organizations", "custom", "updated_at"} <= {*consent.stored["contact"]}


def test_a_field_that_the_type_gained_is_not_ticked_and_is_not_granted_by_another_change(api, consent):
    consent.store({INVOICE_PAID: ["customer"]})
    customer = {"type": "object", "properties": INVOICE["properties"]["customer"]["properties"] | {"vat": {}}}
    own_events.register(api, schema=INVOICE | {"properties": INVOICE["properties"] | {"customer": customer}})
    assert consent.ticked(INVOICE_PAID) == ["customer.name", "customer.iban"]
    page = consent.save({f"fields.{INVOICE_PAID}": ["total", "customer.name", "customer.iban"]})
    assert "Now also gets total of invoice.paid." in page.text
    assert consent.ticked(INVOICE_PAID) == ["total", "customer.name", "customer.iban"]


def test_narrowing_and_widening_are_told_in_words(consent):
    page = consent.save({"grant.contact": "some", "fields.contact": ["first_name", "tags"]})
    assert "Now gets only chosen fields of contact." in page.text
    page = consent.save({"fields.contact": ["first_name", "emails"]})
    assert "No longer gets tags of contact." in page.text
    assert "Now also gets emails of contact." in page.text
    assert "Now gets every field of contact." in consent.save({"grant.contact": "all"}).text
    assert consent.stored == {}


def test_nothing_widens_by_accident(console, consent):
    stale = consent.open()
    consent.store({"contact": ["custom"]})
    consent.save(expect=409, page=stale)
    assert "Untick it" in consent.save({"parts.contact": "custom.tier"}, 422).text
    console.post(url("accept_fields", consent.id), version=2)
    console.submit(console.get(url("show_installation", consent.id)), url("accept_events", consent.id))
    assert consent.stored == {"contact": ["custom"]}
    consent.save({"fields.contact": []})
    assert consent.stored == {"contact": []}


def test_saving_with_no_field_ticked_says_so(consent):
    assert "No field of contact is ticked, so it gets only ids." in consent.save({"grant.contact": "some"}).text
