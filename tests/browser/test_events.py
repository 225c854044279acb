from playwright.sync_api import expect

from onefold.console.routing import url
from tests.browser.steps import go, press, see
from tests.support.subscribers import Subscriber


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
    press(page, "Save")
    see(page, "Now gets only chosen fields of contact.")
    assert api.get(subscriber.installation_path)["accepted_fields"] == {"contact": ["first_name", "custom.tier"]}

    press(page, "New key")
    press(page, "Create key")
    developer = open_page(page.locator("#secret").inner_text())
    expect(developer.get_by_role("navigation", name="Sections").get_by_role("link")).to_have_text(
        ["Connections", "Deliveries"]
    )
    go(developer, "Pull")
    see(developer, "contact.created")
