"""The console as people use it."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from onefold.console.routing import CONSOLE, url
from tests.browser.steps import NOT_PAGES, go, press, see, type_key
from tests.console.sample_workspace import PEOPLE, SampleWorkspace, merged, scanned, wait_for
from tests.imports.support import Importer
from tests.support import merges
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber

MARKUP = """<img src=x onerror="alert(1)"><script>alert(2)</script>"""
ONLY_FAILURES = {"resultTypes": ["violations"]}
PARTS_OF_PAGES = {"count_records", "show_matches", "show_merge_status"}


def test_import_review_merge_and_see_the_delivery(page, api, receiver):
    go(page, "Add an integration")
    press(page, "New integration")
    page.get_by_label("Name").fill("Billing")
    press(page, "Continue")
    see(page, "Install Billing")
    page.get_by_label("contact.merged").check()
    press(page, "Accept and install")
    press(page, "Add connection")
    page.get_by_label("URL", exact=True).fill(receiver.url)
    press(page, "Connect")
    secret = page.locator("#secret").inner_text()
    go(page, "Done")
    press(page, "Subscribe")
    press(page, "Subscribe")
    see(page, "Every event")

    page.goto(url("list_imports"))
    content = PEOPLE.replace(b"Job Title", b"What they do") + b",,,,,Nobody,,\n"
    page.locator("[type=file]").set_input_files({"name": "crm.csv", "mimeType": "text/csv", "buffer": content})
    page.get_by_label("What they do").hover()
    page.get_by_label("What they do").select_option("job_title")
    expect(page.get_by_role("button", name="Import 30 rows")).to_be_disabled()
    press(page, "Update the preview")
    press(page, "Import 30 rows")
    see(page, "See the records")
    with page.expect_download() as download:
        press(page, "Download 1 reject")
    assert "Nobody" in download.value.path().read_text().splitlines()[1]

    press(page, "Find duplicates")
    go(page, "Margaret Okafor")
    press(page, "Manager")
    expect(page.locator("#dropped")).to_contain_text("Director")
    expect(page.get_by_role("button", name="Manager")).to_be_focused()
    type_key(page, "m")
    see(page, re.compile("Merged (into|exactly)"))

    event = receiver.wait_for(1)[0].verify(secret)
    assert (event["type"], event["data"]["job_title"]) == ("contact.merged", "Manager")
    go(page, "Deliveries")
    go(page, "contact.merged")
    see(page, "HTTP 200")
    see(page, event["data"]["absorbed_ids"][0])


def test_the_queue_is_worked_by_keyboard_and_the_rest_merged_in_bulk(page, api):
    api.post(f"{(path := Importer(api).upload(PEOPLE))}/run")
    wait_for(api, path, lambda upload: upload["finished_at"])
    skipped, dismissed, chosen, *rest = scanned(api)
    for key, then in [("g", "/console"), ("d", url("list_groups"))]:
        type_key(page, key)
        page.wait_for_url(then)
    for key, group in ("r", skipped), ("s", dismissed), ("n", chosen):
        type_key(page, key)
        page.wait_for_url(url("review_group", group["id"]))
    type_key(page, "2")
    expect(page.locator("#survivor-2")).to_have_attribute("aria-pressed", "true")
    type_key(page, "m")
    see(page, f"Merged into {chosen['names'][1]}")
    assert [group["id"] for group in api.items("/duplicates")] == [group["id"] for group in (skipped, *rest)]

    go(page, "Duplicates")
    press(page, "Merge in bulk")
    page.get_by_label("Lowest score").fill("0")
    press(page, "See the totals")
    press(page, f"Merge {len(rest) + 1} groups")
    press(page, "Merge")
    see(page, f"{len(rest) + 1} groups merged")
    assert not api.items("/duplicates")


def test_a_stale_merge_says_what_changed_and_is_replanned(page, api):
    ann, annie = api.contact(first_name="Ann"), api.contact(first_name="Annie", job_title="Buyer")
    plan = merges.plan(api, ann, annie)
    api.patch(merges.path_of(annie), {"job_title": "Director"})
    merged(api, plan)
    page.reload()
    go(page, "See why")
    expect(page.get_by_role("region", name="Changed values")).to_contain_text(
        re.compile("Annie.*Buyer.*Director", re.S)
    )

    go(page, "Replan")
    see(page, "2 contacts would become one")
    api.patch(merges.path_of(annie), {"job_title": "Owner"})
    press(page, "Merge")
    expect(page.get_by_role("alert")).to_contain_text("Annie: contact updated (Job title)")
    assert len(api.items("/contacts")) == 2
    press(page, "Merge")
    see(page, "Merged exactly as approved")
    expect(page.locator(".steps .succeeded")).to_have_count(4)
    assert [each["job_title"] for each in api.items("/contacts")] == ["Owner"]


def test_an_operator_retries_a_dead_delivery(open_page, api, receiver):
    receiver.answers = [reply(503, b"Down for maintenance")] * 6
    Subscriber(api, receiver.url)
    api.contact(first_name="Ann")
    wait_for(api, "/deliveries?status=dead", lambda found: found["data"])
    page = open_page(api.with_role("operator").key)
    go(page, "Retry or replay")
    go(page, "contact.created")
    see(page, "gave up after 6 attempts")
    see(page, "Down for maintenance")
    type_key(page, "r")
    see(page, "HTTP 200")
    expect(page.locator(".attempts li")).to_have_count(7)
    assert api.items("/deliveries")[0]["status"] == "delivered"


def test_a_reader_can_look_but_not_act_and_is_signed_out_with_the_key(open_page, api):
    ids = [api.contact(first_name=name)["id"] for name in ("Ann", "Annie")]
    key, page = api.post("/keys", {"role": "reader"}), open_page()
    page.get_by_label("API key").fill(key["key"])
    press(page, "Sign in")
    go(page, "Records")
    for name in "Ann", "Annie":
        page.get_by_label(f"Select {name}", exact=True).check()
    press(page, "Compare and merge")
    see(page, "Your key can look, but not merge")
    expect(page.locator("main form[method=post]")).to_have_count(0)
    assert page.evaluate("document.cookie") == ""
    assert page.goto(url("show_record_form", ids[0])).status == 403
    see(page, "This needs the role admin or editor")
    api.delete(f"/keys/{key['id']}")
    go(page, "Records")
    see(page, "Sign in to Onefold")


def test_markup_in_a_name_or_a_response_is_text_and_a_refused_form_keeps_what_was_typed(page, api, receiver):
    receiver.answer = reply(410, MARKUP.encode())
    hook = Subscriber(api, receiver.url)
    page.goto(url("show_new_record"))
    page.get_by_label("First name").fill(MARKUP)
    page.get_by_label("Emails").fill("not an email")
    press(page, "Create contact")
    expect(page.get_by_role("alert")).to_contain_text("is not a valid email address")
    expect(page.get_by_label("Emails")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Emails").fill("ann@example.com")
    press(page, "Create contact")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)

    page.goto(url("list_records", q="nobody"))
    page.get_by_label("Search contacts").fill("ann")
    see(page, MARKUP)
    (dead,) = wait_for(api, "/deliveries?status=dead", lambda found: found["data"])["data"]
    page.goto(url("show_delivery", dead["id"]))
    expect(page.get_by_role("region", name="Response 1")).to_have_text(MARKUP)
    page.goto(url("show_connection", hook.connection["id"]))
    press(page, "Send a test")
    expect(page.get_by_role("region", name="The response")).to_have_text(MARKUP)
    expect(page.locator("main img, main script")).to_have_count(0)


def test_every_page_passes_axe_in_light_and_dark_and_fits_a_phone(page, api, receiver):
    sample, axe, findings = SampleWorkspace(api, receiver), Axe(), []
    reads = {name for name, route in CONSOLE.routes.items() if route.method == "GET"}

    def check(name, **options):
        within = "html" if name in ("show_overview", "show_sign_in") else "main"  # The frame is the same on the rest.
        found = page.evaluate("([within, options]) => axe.run(within, options)", [within, options | ONLY_FAILURES])
        serious = (each for each in found["violations"] if each["impact"] in ("serious", "critical"))
        findings.extend((name, each["id"], each["nodes"][0]["html"]) for each in serious)

    for name in sorted(reads - NOT_PAGES - PARTS_OF_PAGES):
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.goto(sample.address(name)).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
        page.set_viewport_size({"width": 1280, "height": 800})
        page.evaluate(axe.axe_script)
        for scheme in "dark", "light":
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            check(name, runOnly=["color-contrast"])
        page.evaluate("document.querySelectorAll('dialog').forEach((dialog) => dialog.show())")
        check(name, rules={"color-contrast": {"enabled": False}})
    assert findings == []
