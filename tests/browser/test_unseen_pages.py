"""No press acts on a page that the person has not had time to see.

The browser's clock stands still unless a test moves it, so "300 ms later" means that however busy the machine is.
"""

import pytest
from playwright.sync_api import expect

from onefold.console.routing import url
from tests.browser.steps import see
from tests.console.sample_workspace import PEOPLE, scanned, wait_for
from tests.imports.support import Importer
from tests.support.races import wait_until
from tests.support.subscribers import Subscriber

TOO_SOON_MS = 300
LONG_ENOUGH_MS = 1000


class Hasty:
    """A person who does not wait for buttons to be ready. `sent` has the address and body of each form that went."""

    def __init__(self, page):
        self.page, self.sent = page, []
        page.on("request", lambda each: each.method == "POST" and self.sent.append(f"{each.url} {each.post_data}"))
        page.clock.install(time=0)
        page.clock.pause_at(3600)

    def open(self, address):
        self.page.goto(address)
        self.wait(LONG_ENOUGH_MS)

    def wait(self, milliseconds):
        self.page.clock.run_for(milliseconds)

    def press(self, what):
        """A key, or the button that has this name."""
        if len(what) == 1:
            self.page.keyboard.press(what)
        else:
            self.page.get_by_role("button", name=what, exact=True).last.click(force=True)

    def press_for_next_page(self, what):
        with self.page.expect_event("load"):
            self.press(what)

    def acted_on(self, groups):
        return [index for request in self.sent for index, group in enumerate(groups) if group["id"] in request]


@pytest.fixture
def person(page):
    return Hasty(page)


@pytest.fixture
def groups(api, person):
    """The queue, with its first group open."""
    api.post(f"{(path := Importer(api).upload(PEOPLE))}/run")
    wait_for(api, path, lambda upload: upload["finished_at"])
    groups = scanned(api)
    person.open(url("review_group", groups[0]["id"]))
    return groups


@pytest.mark.parametrize(("first", "again"), [("Merge", "Merge"), ("Not a duplicate", "Not a duplicate"), ("n", "m")])
def test_presses_that_run_on_into_the_next_group_do_nothing_to_it(person, groups, api, first, again):
    person.press_for_next_page(first)
    assert groups[1]["id"] in person.page.url
    for _ in range(5):  # Together these last longer than a page is held back.
        person.wait(TOO_SOON_MS)
        person.press(again)
    person.press_for_next_page("s")
    person.wait(LONG_ENOUGH_MS)
    person.press_for_next_page(again)
    assert person.acted_on(groups) == [0, 2]
    assert api.get(f"/duplicates/{groups[1]['id']}") == groups[1]


def test_merge_right_after_skip_merges_neither_the_skipped_group_nor_the_next(person, groups):
    page, loading = person.page, []
    page.route(f"**/{groups[1]['id']}", lambda route: loading.append(route), times=1)
    person.press("s")
    wait_until(lambda: page.context.cookies() and loading)  # Playwright runs the route only while it is being called.
    for key in "mn":
        person.press(key)
    with page.expect_event("load"):
        loading[0].continue_()
    assert person.sent == []
    person.wait(TOO_SOON_MS)
    person.press("m")
    person.press_for_next_page("s")
    person.wait(LONG_ENOUGH_MS)
    person.press_for_next_page("m")
    assert person.acted_on(groups) == [2]


def test_a_page_can_be_used_again_once_the_person_stops_the_next_from_loading(person, groups):
    page = person.page
    browser = page.context.new_cdp_session(page)
    page.route(f"**/{groups[1]['id']}", lambda _: browser.send("Page.stopLoading"), times=1)
    with page.expect_event("requestfailed"):
        person.press("s")
    expect(page.get_by_role("button", name="Merge", exact=True)).to_be_enabled()
    person.press_for_next_page("m")
    assert person.acted_on(groups) == [0]


def test_a_choice_must_be_seen_before_it_is_merged(person, groups):
    person.press("2")
    expect(person.page.locator("#survivor-2")).to_have_attribute("aria-pressed", "true")
    person.wait(TOO_SOON_MS)
    person.press("m")
    expect(person.page.locator("#toast")).to_contain_text("too soon")
    person.wait(LONG_ENOUGH_MS)
    person.press_for_next_page("m")
    assert person.acted_on(groups) == [0]


def test_a_second_click_on_compare_does_not_merge(person, api):
    for name in "Ann", "Bob":
        api.contact(first_name=name)
    person.open(url("list_records"))
    for name in "Ann", "Bob":
        person.page.get_by_label(f"Select {name}").check()
    person.press_for_next_page("Compare and merge")
    person.wait(TOO_SOON_MS)
    person.press("Merge")
    person.open(url("list_records"))
    assert person.sent == []


def test_a_second_click_neither_undoes_a_pause_nor_confirms_a_dialog(person, api, receiver):
    hook = Subscriber(api, receiver.url)
    person.open(url("show_subscription", hook.id))
    person.press_for_next_page("Pause")
    person.wait(TOO_SOON_MS)
    person.press("Resume")
    person.wait(LONG_ENOUGH_MS)
    person.press("Remove")
    person.wait(TOO_SOON_MS)
    person.page.locator("dialog[open] .danger").click(force=True)
    person.open(url("show_subscription", hook.id))
    see(person.page, "Paused")
    assert len(person.sent) == 1


def test_a_form_that_was_typed_in_has_been_seen(person):
    person.page.goto(url("show_new_record"))
    person.page.get_by_label("First name").fill("Ann")
    person.press_for_next_page("Create contact")
    see(person.page, "Ann")
