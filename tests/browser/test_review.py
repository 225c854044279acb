"""A review keeps what a person has chosen, says what is so, and has no dead end."""

import pytest
from playwright.sync_api import expect

from onefold.console.routing import url
from tests.browser.steps import go, press, see
from tests.console.sample_workspace import scanned, wait_for
from tests.support import merges


@pytest.fixture
def ingrid(api):
    """Makes records of one person, each with a job title of its own, and returns their ids."""

    def make(*titles):
        person = {"first_name": "Ingrid", "last_name": "Halvorsen", "emails": ["ingrid.halvorsen@example.org"]}
        return [api.contact(**person, job_title=title)["id"] for title in titles]

    return make


def choose(page, button):
    button.click()
    expect(button).to_have_attribute("aria-pressed", "true")


def value(page, text):
    return page.get_by_role("button", name=text, exact=True)


def test_choices_outlast_taking_records_out_and_a_scan_and_a_lost_reply_is_no_failure(page, api, ingrid):
    ingrid("Cook", "Mate", "Pilot", "Purser")
    (group,) = scanned(api)
    first, second, third, fourth = group["record_ids"]
    title = merges.read(api, third)["job_title"]
    page.goto(url("review_group", group["id"]))
    choose(page, page.locator("#survivor-4"))
    scanned(api)
    choose(page, value(page, title))
    for left in 3, 2:
        press(page, "Record 1 does not belong")
        see(page, f"{left} contacts would become one")

    page.route("**/merges", lambda route: route.fetch() and route.abort(), times=1)
    press(page, "Merge")
    wait_for(api, "/merges?status=succeeded", lambda found: found["data"])
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    press(page, "Merge")
    see(page, "Merged exactly as approved")
    assert merges.read(api, third).items() >= {"id": fourth, "job_title": title}.items()

    page.goto(url("list_pairs"))
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("row", name=merges.read(api, first)["job_title"]).get_by_role("button", name="Forget").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert [set(pair["record_ids"]) for pair in api.items("/not-duplicates")] == [{second, fourth}]


def test_a_draft_saves_choices_survives_a_deletion_and_counts_what_goes(page, api, ingrid):
    ids, held = ingrid("Cook", "Mate", "Pilot", "Purser"), [api.contact(first_name="Held") for _ in range(2)]
    api.post(f"{merges.path_of(held[0])}/holds", {"reason": "Dispute"})
    batch = api.post("/merge-batches", {"groups": [merges.group(*ids), merges.group(*held)]})
    page.goto(url("show_batch", batch["id"]))
    see(page, "Records to absorb 3")
    go(page, "Ingrid Halvorsen")
    choose(page, page.locator("#survivor-2"))
    choose(page, value(page, "Pilot"))
    go(page, "Back to the batch")
    api.delete(merges.path_of(ids[3]))
    press(page, "Replan")
    see(page, "Records to absorb 2")
    press(page, "Merge 1 group")
    press(page, "Merge")
    see(page, "2 contacts were absorbed")
    assert merges.read(api, ids[0]).items() >= {"id": ids[1], "job_title": "Pilot"}.items()


def test_a_company_merges_with_its_grandchild(page, api):
    top = api.organization(name="Acme")
    bottom = api.organization(name="Acme", parent_id=api.organization(name="Middle", parent_id=top["id"])["id"])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(url("review_records", id=[top["id"], bottom["id"]]))
    see(page, "Keep the parent that Acme (record 1) has")
    choose(page, value(page, "No parent"))
    press(page, "Merge")
    see(page, "Merged exactly as approved")
    assert merges.read(api, bottom)["parent_id"] is None


def test_five_records_fit_and_any_more_are_announced(page, ingrid):
    ids, sign = ingrid(*"ABCDEFG"), page.locator("[data-out-of-sight]")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(url("review_records", id=ids[:5]))
    assert page.locator(".scroll").evaluate("region => region.scrollWidth <= region.clientWidth")
    expect(sign).to_be_hidden()
    page.goto(url("review_records", id=ids))
    press(page, "2 more records →")
    expect(sign).to_have_text("← 2 more records", use_inner_text=True)


def test_rules_are_chosen_from_lists_and_outlast_a_refusal_and_a_conflict(page, api):
    api.contact(custom={"Stage": "Lead"})
    page.goto(url("show_scan_settings"))
    expect(page.get_by_label("Value rule 2")).to_be_hidden()
    page.get_by_label("Value rule 1").select_option(label="Stage")
    page.get_by_label("Effect of value rule no. 1").select_option("rank")
    press(page, "Save the survivorship rules")
    see(page, "The ranking of Stage needs from 1 to 200 values")
    page.get_by_label("Its values, best first").first.fill("Customer\nLead")
    api.put("/survivorship-rules", {"survivor": {"contact": ["oldest"]}})
    press(page, "Save the survivorship rules")
    expect(page.get_by_role("row", name="Survivor rules")).to_have_text(
        "Survivor rules — The oldest record No change", use_inner_text=True
    )
    press(page, "Save the survivorship rules")
    expect(page.locator("#toast")).to_contain_text("saved")
    saved = api.get("/survivorship-rules")
    assert saved["contact"] == {"custom.Stage": {"rank": ["Customer", "Lead"]}}
    assert saved["survivor"] == {"contact": ["oldest"]}


def test_saving_one_form_of_rules_keeps_what_is_typed_in_the_others(page, api):
    page.goto(url("show_scan_settings"))
    page.get_by_label("Matching rule 1").select_option(label="Last name")
    page.get_by_label("Value rule 1").select_option(label="Job title")
    page.get_by_label("Minutes between checks").fill("30")
    for what in "matching rules", "survivorship rules", "schedule":
        press(page, f"Save the {what}")
        expect(page.locator("#toast")).to_contain_text(f"The {what} w")
    assert api.get("/matching-rules")["contact"]["must_agree"] == ["last_name"]
    assert api.get("/survivorship-rules")["contact"] == {"job_title": "newest"}
    see(page, "every 30 minutes")
