"""After Back or a reload, a form shows what is stored now, never what was typed into it earlier."""

from playwright.sync_api import expect

from onefold.console.routing import CONSOLE, url
from tests.browser.steps import NOT_PAGES, go, press, see
from tests.console.sample_workspace import SampleWorkspace, wait_for
from tests.imports.support import Importer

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


def test_going_back_to_an_import_shows_the_mapping_that_it_would_run_with(page, api):
    path = Importer(api).upload("Name,Job Title\nAnn Lee,Buyer\n")
    api.post(f"{path}/preview")
    page.goto(url("show_import", wait_for(api, path, lambda upload: upload["finished_at"])["id"]))
    page.get_by_role("combobox", name="Job Title").select_option("ignore")
    go(page, "Records")
    see(page, "No contacts yet")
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
