import gc
from importlib import import_module

import pytest

from onefold.console.display import formats
from onefold.console.pages import batches
from onefold.console.routing import url
from onefold.duplicates.matching.fields import Level
from tests.console.sample_workspace import PEOPLE, merged, scanned, work
from tests.imports.support import Importer
from tests.support import merges


@pytest.fixture
def twins(api):
    ann = api.contact(first_name="Ann", job_title="Buyer", custom={"tier": "gold"})
    return ann, api.contact(first_name="Annie", job_title="CEO", email_opt_out=True, custom={"tier": "silver"})


@pytest.fixture
def groups(api):
    Importer(api).run(PEOPLE)
    return scanned(api)


def review(console, *records, **choices):
    return console.get(url("review_records", id=[each["id"] for each in records], **choices))


def test_looking_stores_nothing_and_merging_does_what_was_chosen(api, console, twins):
    ann, annie = twins
    page = review(console, ann, annie, survivor=annie["id"], **{"keep.custom.tier": ann["id"]})
    assert "Job title Buyer from record 1" in page.text
    assert "tier silver from record 2" in page.text
    assert not api.items("/merge-plans")
    address = console.submit(page, url("merge_records")).address
    work(api.runtime)
    assert "Merged exactly as approved" in console.get(address).text
    survivor = merges.read(api, ann)
    assert (survivor["id"], survivor["job_title"], survivor["custom"]) == (annie["id"], "CEO", {"tier": "gold"})


def test_not_a_duplicate_in_another_tab_stops_the_review_and_is_then_shown(api, console, groups):
    page = console.get(url("review_group", groups[0]["id"]))
    api.post(f"/duplicates/{groups[0]['id']}/dismiss", {})
    again = console.submit(page, url("merge_records"))
    assert not api.items("/merge-plans")
    assert "Marked as not duplicates" in again.text
    assert 'data-key="m"' in page.html
    assert 'data-key="m"' not in again.html

    address = console.submit(again, url("merge_records")).address
    work(api.runtime)
    assert "Merged exactly as approved" in console.get(address).text


def test_replanning_does_not_overrule_not_a_duplicate_but_a_new_comparison_can(api, console, twins):
    plan = merges.plan(api, *twins)
    api.post("/not-duplicates", {"record_ids": [each["id"] for each in twins]})
    merged(api, plan)
    page = console.get(url("review_plan", plan["id"]))
    assert "This merge is blocked" in page.text
    for survivor in twins:
        page = console.get(url("review_plan", plan["id"], survivor=survivor["id"]))
        console.submit(page, url("merge_records"), expect=409)

    console.submit(review(console, *twins), url("merge_records"))
    work(api.runtime)
    assert len(api.items("/contacts")) == 1


def test_a_role_that_is_lost_is_shown_with_its_holder(api, console):
    firms = api.organization(name="Fjordlys"), api.organization(name="Fjordlys AS")
    contact = merges.member(api, (firms[0], "Advisor"), (firms[1], "Billing contact"))
    api.patch(merges.path_of(contact), {"first_name": "Ann"})
    assert "Role of Ann Billing contact from record 2" in review(console, *firms).text


def test_a_dropped_row_of_the_users_is_shown_by_its_key(api, sql, console):
    contacts = api.contact(), api.contact()
    sql("""CREATE TABLE logins (id serial PRIMARY KEY, who text UNIQUE REFERENCES onefold.contacts, password text);
           INSERT INTO logins (who, password) SELECT id, 'hunter2' FROM onefold.contacts ORDER BY id;
           SELECT onefold.register_policy('logins', 'survivor')""")
    page = review(console, *contacts)
    assert "public.logins 1 row id: 2" in page.text
    assert "Every value is kept" not in page.text
    assert "hunter2" not in page.html


def test_a_change_during_the_review_is_named_and_needs_another_look(api, console, twins, clock):
    page = review(console, *twins, **{"keep.job_title": twins[1]["id"]})
    clock.advance(seconds=1)
    api.post(f"{merges.path_of(twins[1])}/tasks", {"title": "Call"})
    again = console.submit(page, url("merge_records"))
    assert "Annie : task created" in again.text
    assert not api.items("/merge-plans")
    console.submit(again, url("merge_records"))
    work(api.runtime)
    assert merges.read(api, twins[0])["job_title"] == "CEO"


@pytest.mark.parametrize("survivor", [0, 1])
def test_replanning_a_stale_merge_keeps_its_choices_and_clears_the_failure(api, console, twins, survivor):
    ann, annie = twins
    plan = merges.plan(api, ann, annie, choices={"job_title": annie, "custom.tier": annie})
    for record in twins:
        api.patch(merges.path_of(record), {"custom": {}})
    failed = console.get(url("show_merge", merged(api, plan)["id"]))
    assert "Annie record 2 tier silver —" in failed.text
    assert "1 merge failed" in console.get(url("show_overview")).text
    console.submit(console.get(url("review_plan", plan["id"], survivor=twins[survivor]["id"])), url("merge_records"))
    work(api.runtime)
    assert merges.read(api, ann).items() >= {"id": twins[survivor]["id"], "job_title": "CEO"}.items()
    assert "Nothing needs you" in console.get(url("show_overview")).text
    assert ["since been tried again", "since been discarded"][survivor] in console.get(failed.address).text


def test_a_blocked_merge_says_why_and_cannot_be_forced(api, console, twins):
    api.post(f"{merges.path_of(twins[1])}/holds", {"reason": "Dispute"})
    page = review(console, *twins)
    assert "Annie is on hold: Dispute" in page.text
    console.submit(page, url("merge_records"), 409)
    assert not api.items("/merge-plans")


def test_a_merge_still_shows_after_its_survivor_was_erased(api, console, twins):
    id = merged(api, merges.plan(api, *twins))["id"]
    api.post(f"{merges.path_of(twins[0])}/erase")
    for address in url("show_merge", id), url("list_merges"), url("list_entries"):
        assert "Ann" not in console.get(address).text


def test_one_member_can_leave_a_group_and_the_rest_stay_under_review(api, console, groups):
    group = next(each for each in groups if len(each["record_ids"]) == 3)
    page = console.post(url("dismiss_group", group["id"]), record_id=group["record_ids"][2])
    assert page.address == url("review_group", group["id"])
    assert api.get(f"/duplicates/{group['id']}")["record_ids"] == group["record_ids"][:2]


def test_a_bulk_merge_is_planned_in_steps_and_runs_only_once_approved(api, console, groups, monkeypatch):
    monkeypatch.setattr(batches, "GROUPS_PER_REQUEST", 2)
    api.post(f"/contacts/{groups[0]['survivor_id']}/holds", {"reason": "Dispute"})
    page = console.post(url("plan_batch"), kind="contact", percent=0)
    while "Planning…" in page.text:
        page = console.submit(page, url("plan_batch"))
    assert f"Groups {len(groups)} " in page.text
    work(api.runtime)
    assert not api.items("/merges")
    assert "Merging…" in console.submit(page, f"{page.address}/execute").text
    work(api.runtime)
    assert f"{len(groups) - 1} groups merged 1 group left" in console.get(page.address).text
    assert "Dispute" in console.post(f"{page.address}/replan").text


@pytest.mark.parametrize("in_bulk", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_merging_the_same_records_afresh_clears_their_failed_merge(api, console, twins, order, in_bulk):
    path = "/merge-batches" if in_bulk else "/merge-plans"
    planned = api.post(path, {"groups": [merges.group(*twins)]} if in_bulk else merges.group(*twins))
    api.patch(merges.path_of(twins[0]), {"job_title": "Owner"})
    api.post(f"{path}/{planned['id']}/execute", {"fingerprint": planned["fingerprint"]})
    work(api.runtime)
    assert "1 merge failed" in console.get(url("show_overview")).text
    console.submit(review(console, *twins[::order]), url("merge_records"))
    work(api.runtime)
    assert len(api.items("/contacts")) == 1
    assert "Nothing needs you" in console.get(url("show_overview")).text


def test_a_failed_merge_that_another_has_overtaken_is_not_offered_for_replanning(api, console, twins):
    plan = merges.plan(api, *twins)
    merges.merge(api, *twins)
    page = console.get(url("show_merge", merged(api, plan)["id"]))
    assert "has since made these records one" in page.text
    assert "Replan" not in page.text
    console.submit(page, url("discard_plan", plan["id"]))
    assert "Nothing needs you" in console.get(url("show_overview")).text


def test_going_back_to_a_group_that_was_resolved_says_so(console, groups):
    console.post(url("dismiss_group", groups[0]["id"]))
    assert "This group is gone" in console.get(url("review_group", groups[0]["id"]), 404).text


def test_the_reasons_against_a_group_are_told_from_those_for_it():
    import_module("onefold.duplicates.check")
    levels = [each for each in gc.get_objects() if type(each) is Level]
    assert len(levels) > 50
    assert [level.reason for level in levels if formats.is_objection(level.reason) != level.differs] == []


def test_rules_and_a_schedule_are_set_and_a_threshold_leads_to_its_batch(api, console, groups):
    page = console.get(url("list_thresholds"))
    assert f"{sum(len(group['record_ids']) - 1 for group in groups)} contacts" in page.text
    assert console.post(url("plan_batch"), kind="contact", percent=50).address.startswith("/console/merge-batches/")

    page = console.get(url("show_scan_settings"))
    assert "every 15 minutes" in console.submit(page, url("set_scan_schedule"), minutes="15").text
    assert "Tenant is not custom.NAME" in console.submit(page, url("set_matching_rules"), 422, must_agree="Tenant").text
    console.submit(page, url("set_matching_rules"), identifiers="custom.Tax ID\n\n custom.VAT ")
    assert api.get("/matching-rules")["contact"]["identifiers"] == ["custom.Tax ID", "custom.VAT"]


def test_survivorship_rules_are_typed_as_lines_and_come_back_as_they_were(api, console):
    page, save = console.get(url("show_scan_settings")), url("set_survivorship_rules")
    assert "is not a field, = and a rank" in console.submit(page, save, 422, rank="Customer, Lead").text
    assert "has two rules" in console.submit(page, save, 422, rank="job_title=CEO", rule="job_title=newest").text
    rank = 'custom.Stage = Won, "Lost, for now"\n"custom.a=b"=1'
    page = console.submit(page, save, rank=rank, rule="job_title=newest", survivor="custom.Stage\noldest")
    ranked = {"custom.Stage": {"rank": ["Won", "Lost, for now"]}, "custom.a=b": {"rank": ["1"]}}
    rules = {"contact": {"job_title": "newest"} | ranked, "survivor": {"contact": ["custom.Stage", "oldest"]}}
    assert api.get("/survivorship-rules") == rules | {"organization": {}}
    console.submit(page, save)
    assert api.get("/survivorship-rules") == rules | {"organization": {}}


def test_a_bulk_merge_leaves_out_a_group_that_is_wholly_gone_from_its_source(api, console, groups, monkeypatch):
    monkeypatch.setattr("onefold.console.pages.batches.GROUPS_PER_REQUEST", 1)
    for id in [id for group in groups[:-1] for id in group["record_ids"]] + groups[-1]["record_ids"][:1]:
        api.patch(f"/contacts/{id}", {"tags": ["gone-from-crm"]})
    assert [group["is_gone"] for group in api.items("/duplicates")] == [True] * (len(groups) - 1) + [False]
    console.post(url("plan_batch"), kind="contact", percent=0)
    assert [plan["survivor_id"] for plan in api.items("/merge-plans")] == groups[-1]["record_ids"][1:2]
