"""The browser asks before what was typed is lost. After Back or a reload, a form shows what is stored now."""

from playwright.sync_api import expect

from onefold.console.routing import CONSOLE, url
from tests.browser.steps import NOT_PAGES, go, press, see
from tests.console.sample_workspace import SampleWorkspace, wait_for
from tests.imports.support import Importer
from tests.support.subscribers import Subscriber

CONTROLS = "main form"
CHANGE_EVERY_CONTROL = """(forms) => forms.flatMap((form) => [...form.elements]).map((each) => {
    if (each.matches("[type=checkbox]")) each.checked = !each.checked;
    else if (each.matches("select")) each.selectedIndex = (each.selectedIndex + 1) % each.length;
    else if (each.matches("textarea, input:not([type=hidden], [type=file], [type^=date])")) each.value = "7";
    else return null;
    return each.name;
}).filter(Boolean)"""
DIFFERENT_FROM_WHAT_WAS_SENT = """(forms) => forms.flatMap((form) => {
    const values = () => [...new FormData(form)].map(String);
    const shown = values();
    HTMLFormElement.prototype.reset.call(form);
    return String(shown) === String(values()) ? [] : [form.getAttribute("action")];
})"""


def come_back(page):
    page.go_back()
    page.evaluate("new Promise((resolve) => setTimeout(resolve))")  # Fields are restored just after the page loads.


def test_going_back_to_a_contacts_form_does_not_undo_what_another_tab_saved(page, api):
    id = api.contact(first_name="Ann", tags=["lead"])["id"]
    page.goto(url("show_record_form", id))
    page.get_by_label("Opted out of email").check()
    page.get_by_label("Opted out of email").uncheck()
    page.get_by_label("Tags").fill("customer")
    press(page, "Save")
    see(page, "Version")

    other = page.context.new_page()
    other.goto(url("show_record_form", id))
    other.get_by_label("Opted out of email").check()
    other.get_by_label("Tags").fill("former customer")
    press(other, "Save")
    see(other, "Version")
    other.close()

    come_back(page)
    page.get_by_label("Job title").fill("Buyer")
    press(page, "Save")
    see(page, "Version")
    saved = api.get(f"/contacts/{id}")
    assert (saved["job_title"], saved["email_opt_out"], saved["tags"]) == ("Buyer", True, ["former customer"])


def tab_that_agrees_to_leave(page):
    """A tab, and the questions that it was asked. The fixture's own page takes any question for a fault."""
    tab, asked = page.context.new_page(), []
    tab.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
    return tab, asked


def test_any_form_asks_before_it_is_left_but_only_while_it_has_something_to_lose(page, api):
    (tab, asked), subscriber = tab_that_agrees_to_leave(page), Subscriber(api)

    def asks():
        asked.clear()
        tab.reload()
        return bool(asked)

    tab.goto(url("show_fields", subscriber.installation["id"]))
    tab.get_by_label("Only the fields that I choose").first.check()
    assert asks()
    tab.get_by_label("Only the fields that I choose").first.check()
    tab.get_by_label("Every field").first.check()
    assert not asks()

    tab.goto(url("list_event_types"))
    for is_cancelled in False, True:
        press(tab, "New event type")
        tab.get_by_placeholder("invoice.paid").fill("invoice.sent")
        if is_cancelled:
            press(tab, "Cancel")
        assert asks() != is_cancelled

    tab.goto(url("show_scan_settings"))
    tab.get_by_label("Minutes between checks").fill("30")
    press(tab, "Save the schedule")
    see(tab, "every 30 minutes")
    assert not asks()

    tab.goto(url("show_filter", subscriber.id))
    tab.get_by_label("Field").fill("job_title")
    press(tab, "Add a condition")
    expect(tab.get_by_role("group", name="Condition 2")).to_be_visible()
    assert asks()
    asked.clear()
    tab.get_by_label("Field").fill("job_title")
    go(tab, "Cancel")
    see(tab, "Dead in a row")
    assert not asked


def test_going_back_to_an_import_shows_the_mapping_that_it_would_run_with(page, api):
    page, asked = tab_that_agrees_to_leave(page)
    path = Importer(api).upload("Name,Job Title\nAnn Lee,Buyer\n")
    api.post(f"{path}/preview")
    page.goto(url("show_import", wait_for(api, path, lambda upload: upload["finished_at"])["id"]))
    page.get_by_role("combobox", name="Job Title").select_option("ignore")
    go(page, "Records")
    see(page, "No contacts yet")
    assert asked == ["beforeunload"]
    come_back(page)
    assert page.get_by_role("combobox", name="Job Title").input_value() == "job_title"
    expect(page.get_by_role("button", name="Import 1 row")).to_be_enabled()


def test_no_form_of_any_page_is_restored(page, api, receiver):
    sample, changed, restored = SampleWorkspace(api, receiver), set(), []
    for name, route in CONSOLE.routes.items():
        if route.method != "GET" or name in NOT_PAGES or name == "show_sign_in":
            continue
        page.goto(sample.address(name))
        if names := page.locator(CONTROLS).evaluate_all(CHANGE_EVERY_CONTROL):
            changed.update(names)
            page.goto("/health")
            come_back(page)
            restored += page.locator(CONTROLS).evaluate_all(DIFFERENT_FROM_WHAT_WAS_SENT)
    assert restored == []
    assert changed >= {"email_opt_out", "test", "accepted_events", "kind", "url", "date_order", "id"}


def test_going_back_to_a_review_merges_the_choices_that_it_shows(page, api):
    ids = [api.contact(first_name="Ann", job_title=title)["id"] for title in ("Buyer", "Owner")]
    page.goto(url("review_records", id=ids))
    press(page, "Owner")
    expect(page.locator("#dropped")).to_contain_text("Buyer")
    go(page, "Deliveries")
    page.wait_for_url(url("list_deliveries"))
    come_back(page)
    expect(page.locator("#dropped")).to_contain_text("Buyer")
    press(page, "Merge")
    see(page, "Merged exactly as approved")
    assert [each["job_title"] for each in api.items("/contacts")] == ["Owner"]
