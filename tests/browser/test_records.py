"""Finding a person, learning who changed what, and never losing what was typed."""

import pytest
from playwright.sync_api import expect

from onefold.console.routing import url
from onefold.workspaces.sessions import sign_in_link
from tests.browser.steps import go, press, see
from tests.support.merges import merge, path_of, read
from tests.support.subscribers import Subscriber


@pytest.fixture
def lose_a_reply(page):
    """The next form reaches the server, and its reply does not reach the browser."""

    def lose(route):
        route.fetch(headers=route.request.headers | {"sec-fetch-site": "same-origin"})
        route.abort()

    return lambda path: page.route(f"**{path}*", lose, times=1)


def test_a_search_stays_through_tabs_sorting_and_half_an_id(page, api):
    ann = api.contact(first_name="Ann", last_name="O'Dwyer", phones=["+442079460958"])
    api.contact(first_name="Zed", last_name="Dwyer")
    api.organization(name="Dwyer & Sons")
    page.goto(url("list_records"))
    search = page.get_by_label("Search contacts")
    for text, count in (ann["id"][:9], 2), (ann["id"], 1), ("dwyer", 2), ("+44 (0)20 7946 0958", 1), ("dw", 2):
        search.fill(text)
        expect(page.locator("#total")).to_have_text("1 contact" if count == 1 else "2 contacts")
    page.get_by_label("Order").select_option("-name")
    expect(page.locator("#results .lead")).to_have_text(["Zed Dwyer", "Ann O'Dwyer"])
    go(page, "Organizations")
    expect(page.get_by_label("Search organizations")).to_have_value("dw")
    see(page, "Dwyer & Sons")


def test_a_deleted_contact_is_found_in_the_log_with_its_old_values_and_erased(page, api):
    maren = api.with_key(api.post("/keys", {"role": "editor", "name": "Maren"})["key"])
    ann = api.contact(first_name="Ann", last_name="Quill", job_title="Cook")
    maren.patch(path_of(ann), {"job_title": "Chef"})
    page.goto(url("show_record", ann["id"]))
    expect(page.get_by_role("row", name="Job title Cook Chef")).to_be_visible()
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("Their data stays")
    press(page, "Delete")
    see(page, "Deleted by")

    go(page, "Audit log")
    for label, text in ("Record", "quill"), ("By", "maren"), ("Field", "job title"), ("From", "2020-01-01"):
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Search")
    expect(page.locator("tbody .lead")).to_have_text(["contact.updated"])
    go(page, "Ann Quill (deleted)")
    press(page, "Erase")
    press(page, "Erase")
    see(page, "Erased by")
    assert [word for word in ("Quill", "Cook", "Chef") if word in page.content()] == []


def test_a_blank_form_and_a_lost_reply_make_no_extra_contact(page, api, lose_a_reply):
    page.goto(url("show_new_record"))
    press(page, "Create contact")
    see(page, "every field is blank")
    page.get_by_label("First name").fill("Ann")
    lose_a_reply(url("create_record"))
    press(page, "Create contact")
    see(page, "did not answer")
    press(page, "Create contact")
    see(page, "Version")
    (ann,) = api.items("/contacts")

    press(page, "Add note")
    page.get_by_label("Note", exact=True).fill("Hello")
    lose_a_reply("/attached/notes")
    press(page, "Add note")
    see(page, "did not answer")
    page.get_by_label("Note", exact=True).fill("Hello again")
    press(page, "Add note")
    see(page, "Your first try went through")
    assert [note["text"] for note in api.items(f"{path_of(ann)}/notes")] == ["Hello"]


def test_an_ended_session_and_a_conflict_keep_what_was_typed(page, api, server):
    acme, apex = api.organization(name="Acme"), api.organization(name="Apex")
    ann = api.contact(first_name="Ann", job_title="Cook", organizations=[{"id": acme["id"]}])
    page.goto(url("show_record_form", ann["id"]))
    page.get_by_label("Job title").fill("Chef")
    page.get_by_label("Role 1").fill("Owner")
    page.context.clear_cookies()
    press(page, "Save")
    see(page, "Your session has ended")

    page.context.request.get(sign_in_link(api.runtime, server.url, api.key))
    api.patch(path_of(acme), {"name": "Acme Ltd"})
    api.patch(path_of(ann), {"job_title": "Baker", "email_opt_out": True, "organizations": [{"id": apex["id"]}]})
    press(page, "Save")
    expect(page.get_by_role("row", name="Job title Cook Baker Chef")).to_be_visible()
    expect(page.get_by_role("row", name="Organizations Acme Apex Acme · Owner")).to_be_visible()
    press(page, "Save")
    see(page, "Version")
    saved = read(api, ann)
    assert (saved["job_title"], saved["email_opt_out"]) == ("Chef", True)
    assert saved["organizations"] == [{"id": acme["id"], "role": "Owner"}]


def test_an_old_tab_says_that_its_contact_was_merged_or_deleted(page, api):
    twin, ann = api.contact(first_name="Annie"), api.contact(first_name="Ann")
    page.goto(url("show_record_form", twin["id"]))
    page.get_by_label("City").fill("Rome")
    merge(api, ann, twin)
    press(page, "Save")
    see(page, "This form now edits its survivor, Ann.")
    record_page = page.context.new_page()
    record_page.goto(url("show_record", ann["id"]))
    api.delete(path_of(ann))
    press(record_page, "Delete")
    press(record_page, "Delete")
    expect(record_page.locator("#toast")).to_have_text("The contact had already been deleted.")
    press(page, "Save")
    see(page, "the contact has been deleted")
    expect(page.get_by_label("City")).to_have_value("Rome")


def test_leaving_a_record_s_form_asks_first_and_staying_keeps_it_usable(page, api):
    ann, asked = api.contact(first_name="Ann"), []
    tab = page.context.new_page()  # The fixture's own page takes any question for a fault.
    tab.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.dismiss())
    tab.goto(url("show_record_form", ann["id"]))
    tab.get_by_label("City").click()
    tab.keyboard.type("Rome")
    with tab.expect_event("dialog"):
        tab.get_by_role("link", name="Audit log").click(no_wait_after=True)
    press(tab, "Save")
    expect(tab.locator("#toast")).to_have_text("Saved.")
    assert (asked, read(api, ann)["address"]["city"]) == (["beforeunload"], "Rome")


def test_a_21st_task_appears_and_its_removal_from_two_tabs_is_in_the_history(page, api):
    ann = api.contact(first_name="Ann")
    for number in range(20):
        api.post(f"{path_of(ann)}/tasks", {"title": f"Task {number}"})
    page.goto(url("show_record", ann["id"]))
    press(page, "Add task")
    page.get_by_label("Title").fill("Call back")
    press(page, "Add task")
    page.get_by_role("listitem").filter(has_text="Call back").get_by_role("button", name="Remove").click()
    api.delete(f"{path_of(ann)}/tasks/{api.items(f'{path_of(ann)}/tasks')[-1]['id']}")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(page.locator("#toast")).to_have_text("That task was already gone.")
    expect(page.get_by_role("row", name="Title Call back")).to_be_visible()


def test_a_conflict_keeps_a_form_that_the_server_has_drawn_again(page, api, receiver):
    hook = Subscriber(api, receiver.url)
    page.goto(url("show_filter", hook.id))
    page.get_by_label("Field", exact=True).fill("last_name")
    page.get_by_label("Value", exact=True).fill("Lee")
    press(page, "Add a condition")
    expect(page.get_by_label("Field", exact=True)).not_to_have_count(1)
    api.patch(hook.path, {"filter": {"field": "job_title", "op": "eq", "value": "Cook"}, "version": 1})
    press(page, "Save")
    expect(page.get_by_role("row", name="Filter")).to_contain_text("Cook")
    press(page, "Save")
    page.wait_for_url(url("show_subscription", hook.id))
    assert "Lee" in str(api.get(hook.path)["filter"])
