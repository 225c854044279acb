import html
import re

import pytest

from onefold.console import requests
from onefold.console.pages import records
from onefold.console.routing import url
from tests.console.sample_workspace import merged
from tests.support import merges


@pytest.fixture
def edit(console, api):
    """Sends a record's form with some inputs changed, and returns the record."""

    def edit(record, expect=200, **changes):
        address = url("edit_record", record["id"])
        page = console.submit(console.get(address), address, expect, **changes)
        return merges.read(api, record) if expect == 200 else page.text

    return edit


def test_editing_one_field_leaves_every_other_exactly_as_it_was(api, edit):
    namesakes = [api.organization(name="Acme"), api.organization(name="Acme")]
    before = api.contact(
        first_name="Two\nlines",
        phones=["555\n0100"],
        tags=["a\r\nb", "<b>"],
        address={"street": "1 Main St\r\nFloor 2", "postal_code": "01234"},
        organizations=[{"id": each["id"], "role": "Owner"} for each in namesakes],
        external_ids=[{"source": "a: b", "id": "007"}],
        email_opt_out=True,
        custom={"big": 2**70, "float": 1.0, "text": "</textarea>\r\n", "none": None},
    )
    assert edit(before) == before
    after = edit(before, job_title="Buyer")
    assert after == before | {"job_title": "Buyer", "version": 2, "updated_at": after["updated_at"]}


def test_every_field_can_be_set_and_cleared(api, console, edit):
    acme = api.organization(name="Acme Ltd")
    typed = {
        "first_name": "Ann",
        "emails": "Ann@Example.com\r\n\r\nann@example.org",
        "birth_date": "--03-09",
        "address.city": "Oslo",
        "organizations.name": "acme ltd",
        "organizations.role": "Buyer",
        "external_ids.source": "crm",
        "external_ids.id": "7",
        "custom": '{"seats": 0}',
    }
    console.submit(console.get(url("show_new_record")), url("create_record"), **typed, email_opt_out="on")
    (ann,) = api.items("/contacts")
    assert ann["emails"] == ["ann@example.com", "ann@example.org"]
    assert (ann["address"]["city"], ann["birth_date"], ann["email_opt_out"]) == ("Oslo", "--03-09", True)
    assert (ann["organizations"], ann["custom"]) == ([{"id": acme["id"], "role": "Buyer"}], {"seats": 0})
    assert ann["external_ids"] == [{"source": "crm", "id": "7"}]
    blanks = dict.fromkeys(typed, "") | {"email_opt_out": []}
    assert "every field is blank" in edit(ann, 422, **blanks)
    cleared = edit(ann, **blanks, last_name="Lee")
    assert {name for name, value in cleared.items() if value} == {
        "id",
        "version",
        "created_at",
        "updated_at",
        "last_name",
    }


def test_a_link_keeps_its_organization_among_namesakes_and_a_new_one_must_say_which(api, console, edit):
    first, second = api.organization(name="Acme"), api.organization(name="Acme")
    ann = api.contact(organizations=[{"id": second["id"]}])
    assert edit(ann, **{"organizations.role": "CEO"})["organizations"] == [{"id": second["id"], "role": "CEO"}]
    branch = api.organization(name="Branch")
    assert "more than one organization" in edit(branch, 422, parent_id="Acme")
    suggestion = f"Acme ({first['id']})"
    assert suggestion in console.get(url("suggest_organizations", q="ac")).text
    assert edit(branch, parent_id=suggestion)["parent_id"] == first["id"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"emails": "a@example.com\nnope"}, "Emails (no. 2): is not a valid email address"),
        ({"custom": "{"}, "Custom: is not valid JSON"),
        ({"custom": "false"}, "Custom"),
        ({"custom": '{"a": NaN}'}, "is not a finite number"),
        ({"last_name": "a\0"}, "Last name: holds a NUL"),
    ],
)
def test_a_wrong_value_is_named_and_changes_nothing(api, edit, change, message):
    ann = api.contact(first_name="Ann", custom={"kept": 1})
    assert message in edit(ann, 422, **change)
    assert merges.read(api, ann) == ann


def test_an_old_form_does_not_overwrite_a_newer_edit(api, console):
    ann = api.contact(first_name="Ann")
    form = console.get(address := url("edit_record", ann["id"]))
    newer = api.patch(merges.path_of(ann), {"job_title": "CEO"})
    assert "has changed since" in console.submit(form, address, 409, last_name="Lee").text
    assert merges.read(api, ann) == newer


def test_search_finds_by_words_and_by_id_and_an_absorbed_id_leads_to_its_survivor(api, console):
    ann, twin, _ = (api.contact(first_name=name) for name in ("Ann", "Annie", "Bob"))
    merges.merge(api, ann, twin)
    found = console.get(url("list_records", q="an")).text
    assert ("Ann" in found, "Bob" in found) == (True, False)
    page = console.get(url("list_records", q=twin["id"]))
    assert page.address == url("show_record", ann["id"])
    assert "was merged into this one" in page.text
    assert twin["id"] in page.text


def test_pages_lead_forward_and_back(api, console, monkeypatch):
    monkeypatch.setattr(requests, "PAGE_ROWS", 1)
    for name in "Aaa", "Bbb", "Ccc":
        api.contact(first_name=name, last_name="Lee")
    page, seen = console.get(url("list_records", q="lee")), []
    for direction in "next", "next", "prev", "prev":
        page = console.get(html.unescape(re.search(rf'href="([^"]*)" rel="{direction}"', page.html)[1]))
        seen += re.findall(r"(\w+) Lee", page.text)
    assert seen == ["Bbb", "Ccc", "Bbb", "Aaa"]


def test_a_hold_stops_erasure_until_it_is_released(api, console):
    id = api.contact(first_name="Ann")["id"]
    console.post(url("attach", id, "tasks"), title="Call", due_on="")
    console.post(url("tick_task", id, api.items(f"/contacts/{id}/tasks")[0]["id"]), done="on")
    assert api.items(f"/contacts/{id}/tasks")[0]["done"]
    assert "On hold" in console.post(url("attach", id, "holds"), reason="Dispute").text
    assert "Dispute" in console.post(url("erase_contact", id), 409, version=1).text
    console.post(url("detach", id, "holds", api.items(f"/contacts/{id}/holds")[0]["id"]))
    console.post(url("erase_contact", id), version=1)
    assert api.get("/audit", action="contact.erased")["data"][0]["subject_id"] == id


def test_the_largest_page_fits_a_lambdas_reply(api, console):
    id = api.contact(first_name="Ann")["id"]
    for _ in range(20):
        api.post(f"/contacts/{id}/notes", {"text": "&" * 100_000})
    page = console.get(url("show_record", id))
    assert (page.headers["Content-Encoding"], page.html.count("&amp;")) == ("gzip", 2_000_000)


@pytest.mark.parametrize("action", ["delete_record", "erase_contact"])
def test_a_contact_that_changed_after_its_page_was_drawn_is_not_removed_unseen(api, console, action):
    ann, bob = api.contact(first_name="Ann"), api.contact(first_name="Bob")
    page = console.get(url("show_record", ann["id"]))
    merged(api, merges.plan(api, ann, bob))
    assert "has changed since" in console.submit(page, url(action, ann["id"]), 409).text
    assert len(api.items("/contacts")) == 1
    console.submit(console.get(page.address), url(action, ann["id"]))
    assert api.items("/contacts") == []


@pytest.mark.parametrize("kind", ["contact", "organization"])
def test_a_blank_form_makes_no_record(api, console, kind):
    form = console.get(url("show_new_record", kind=kind))
    assert "every field is blank" in console.submit(form, url("create_record"), 422, phones=" ").text
    assert api.items(f"/{kind}s") == []


def test_an_organization_that_was_renamed_under_an_open_form_stays_linked(api, console):
    acme = api.organization(name="Acme")
    ann, branch = api.contact(organizations=[{"id": acme["id"]}]), api.organization(parent_id=acme["id"])
    forms = [console.get(url("show_record_form", each["id"])) for each in (ann, branch)]
    api.patch(merges.path_of(acme), {"name": "Apex"})
    api.organization(name="Acme")
    console.submit(forms[0], forms[0].address, **{"organizations.role": "CEO"})
    console.submit(forms[1], forms[1].address, name="Branch")
    assert merges.read(api, ann)["organizations"] == [{"id": acme["id"], "role": "CEO"}]
    assert merges.read(api, branch)["parent_id"] == acme["id"]


def test_a_long_list_is_counted_after_it_has_loaded(api, console, monkeypatch):
    monkeypatch.setattr(requests, "PAGE_ROWS", 1)
    monkeypatch.setattr(records, "COUNTED_AT_ONCE", 2)
    api.post("/contacts/batch", {"data": [{"first_name": "Ann"}, {"first_name": "Ann"}, {"first_name": "Bob"}]})
    assert " 2 contacts" in console.get(url("list_records", q="ann")).text
    page = console.get(url("list_records"))
    assert "More than 2 contacts" in page.text
    assert console.get(re.search('data-live="(.*?)"', page.html)[1]).text == "3 contacts"


def test_the_newest_of_many_notes_and_tasks_are_shown_and_ticking_one_stays_in_its_list(api, console):
    id = api.contact(first_name="Ann")["id"]
    oldest, *_ = (api.post(f"/contacts/{id}/tasks", {"title": f"Task {n}"}) for n in range(20))
    assert "The last straw" in console.post(url("attach", id, "tasks"), title="The last straw").text
    every = console.get(url("list_attached", id, "tasks"))
    assert console.submit(every, url("tick_task", id, oldest["id"])).address == every.address


def test_no_button_is_offered_that_a_hold_or_an_earlier_recreation_would_refuse(api, console):
    ann, bob = api.contact(first_name="Ann"), api.contact(first_name="Bob")
    merges.merge(api, ann, bob)
    refused = [url("delete_record", ann["id"]), url("erase_contact", ann["id"]), url("show_recreation", bob["id"])]
    assert all(each in console.get(url("show_record", ann["id"])).html for each in refused)
    console.submit(console.get(url("show_recreation", bob["id"])), url("recreate_record", bob["id"]))
    page = console.post(url("attach", ann["id"], "holds"), reason="Dispute")
    assert [each for each in refused if each in page.html] == []


def test_an_old_page_says_that_its_task_or_its_contact_is_gone(api, console):
    ann = api.contact(first_name="Ann")
    task = api.post(f"{merges.path_of(ann)}/tasks", {"title": "Call"})
    api.delete(f"{merges.path_of(ann)}/tasks/{task['id']}")
    assert "That task has been removed." in console.post(url("tick_task", ann["id"], task["id"]), done="on").text
    api.delete(merges.path_of(ann))
    assert "has been deleted since" in console.post(url("attach", ann["id"], "notes"), 409, text="Called").text
    assert "Contact created" in console.get(url("list_history", ann["id"])).text


def test_a_very_long_name_is_cut_in_the_log(api, console):
    api.contact(first_name="x" * 5000)
    assert "x" * 150 in (text := console.get(url("list_entries")).text)
    assert "x" * 201 not in text
