from playwright.sync_api import expect

from onefold.console.routing import url
from tests.browser.steps import go, press, see
from tests.console.sample_workspace import wait_for
from tests.support.subscribers import Subscriber, install


def test_a_refusal_keeps_the_chosen_fields_and_the_developer_sees_only_those(page, open_page, api):
    subscriber = Subscriber(api)
    page.goto(url("show_fields", subscriber.installation["id"]))
    contact = page.get_by_role("group", name="Fields of contact")
    expect(contact.get_by_label("first_name")).to_be_hidden()
    contact.get_by_label("Only the fields that I choose").check()
    contact.get_by_label("first_name").check()
    contact.get_by_label("Only parts of custom").fill("costum.tier")
    press(page, "Save")
    see(page, "contact has no field 'costum.tier'")
    contact.get_by_label("Only parts of custom").fill("custom.tier")
    theirs = {"organization": ["phones"]}
    api.patch(subscriber.installation_path, {"accepted_fields": theirs})
    press(page, "Save")
    see(page, "organization: phones")
    press(page, "Save")
    see(page, "Now gets only chosen fields of contact.")
    accepted = api.get(subscriber.installation_path)["accepted_fields"]
    assert accepted == theirs | {"contact": ["first_name", "custom.tier"]}

    press(page, "New key")
    press(page, "Create key")
    developer = open_page(page.locator("#secret").inner_text())
    expect(developer.get_by_role("navigation", name="Sections").get_by_role("link")).to_have_text(
        ["Connections", "Deliveries"]
    )
    go(developer, "Pull")
    see(developer, "contact.created")


def test_an_own_type_is_registered_and_an_event_is_published_once_despite_a_lost_reply(page, api):
    go(page, "Event types")
    press(page, "New event type")
    page.get_by_placeholder("invoice.paid").fill("invoice.paid")
    press(page, "Register")
    see(page, "None, so its events go nowhere")
    subscriber = Subscriber(api, event_type="invoice.paid", installation=install(api, ["invoice.paid"]))
    press(page, "Publish an event")
    page.get_by_label("Subject").fill("inv-1")
    page.route("**/console/events", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Publish")
    see(page, "Onefold did not answer")
    press(page, "Publish")
    expect(page.locator("#toast")).to_have_text("Published.")
    api.post("/events", {"type": "invoice.paid", "subject": "last", "data": {"total": 1}})
    wait_for(api, "/deliveries?record_id=last", lambda deliveries: deliveries["data"])
    assert [each["record_id"] for each in subscriber.deliveries()] == ["inv-1", "last"]
