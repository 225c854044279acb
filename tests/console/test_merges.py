import gc
from functools import partial
from importlib import import_module

import pytest

from onefold.console.display import formats
from onefold.console.pages import batches
from onefold.console.routing import url
from onefold.duplicates.matching.fields import Level
from tests.console.sample_workspace import PEOPLE, merged, scanned, work
from tests.imports.support import Importer
from tests.support import merges
from tests.support.races import at_once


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
        assert "This merge is blocked" in console.submit(page, url("merge_records")).text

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
    assert "This merge is blocked" in console.submit(page, url("merge_records")).text
    assert not api.items("/merge-plans")


def test_a_merge_still_shows_after_its_survivor_was_erased(api, console, twins):
    id = merged(api, merges.plan(api, *twins))["id"]
    api.post(f"{merges.path_of(twins[0])}/erase")
    for address in url("show_merge", id), url("list_merges"), url("list_entries"):
        assert "Ann" not in console.get(address).text


def test_one_member_can_leave_a_group_and_the_rest_stay_under_review(api, console, groups):
    group = next(each for each in groups if len(each["record_ids"]) == 3)
    page = console.get(url("review_group", group["id"]))
    for _ in range(2):  # As after a lost reply.
        rest = console.submit(page, url("dismiss_group", group["id"]), record_id=group["record_ids"][2])
        assert "2 contacts would become one" in rest.text
    assert api.get(f"/duplicates/{group['id']}")["record_ids"] == group["record_ids"][:2]


def test_a_bulk_merge_is_planned_in_steps_and_runs_only_once_approved(api, console, groups, monkeypatch):
    monkeypatch.setattr(batches, "GROUPS_PER_REQUEST", 2)
    api.post(f"/contacts/{groups[0]['survivor_id']}/holds", {"reason": "Dispute"})
    page = console.post(url("plan_batch"), kind="contact", percent=0)
    while "Planning…" in page.text:
        console.submit(page, url("plan_batch"))  # Its reply is lost.
        page = console.submit(page, url("plan_batch"))
    assert f"Groups to merge {len(groups) - 1} " in page.text
    removed = sum(len(group["record_ids"]) - 1 for group in groups[1:])
    assert f"Records to absorb {removed} " in page.text
    work(api.runtime)
    assert not api.items("/merges")
    assert "Merging…" in console.submit(page, f"{page.address}/execute").text
    work(api.runtime)
    assert (
        f"{len(groups) - 1} groups merged {removed} contacts were absorbed. 1 group left"
        in console.get(page.address).text
    )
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
    console.submit(console.get(url("review_group", groups[0]["id"])), url("dismiss_group", groups[0]["id"]))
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
    assert "Someone has changed the schedule" in console.submit(page, url("set_scan_schedule"), 409).text
    save = url("set_matching_rules")
    rules = rule("matching.0", ":address.country", "must_agree")
    rules |= rule("matching.1", "typed", "identifiers", typed="VAT")
    console.submit(page, save, **rules)
    saved = {"must_agree": ["address.country"], "identifiers": ["custom.VAT"]}
    assert api.get("/matching-rules")["contact"] == saved
    assert "Someone has changed these rules" in console.submit(page, save, 409).text
    console.submit(console.get(url("show_scan_settings")), save)
    assert api.get("/matching-rules")["contact"] == saved


def rule(row, field, effect="", **more):
    return {f"{row}.{name}": value for name, value in ({"field": field, "rule": effect} | more).items()}


def test_survivorship_rules_are_chosen_in_rows_and_come_back_as_they_were(api, console, twins):
    page, save = console.get(url("show_scan_settings")), url("set_survivorship_rules")
    assert '<option value=":custom.tier">tier<' in page.html
    title = rule("values.0", ":job_title", "newest")
    assert "two rules for Job title" in console.submit(page, save, 422, **title, **rule("values.1", ":job_title")).text
    assert "ranking of tier needs" in console.submit(page, save, 422, **rule("values.0", ":custom.tier", "rank")).text
    stage = rule("values.1", "typed", "rank", typed="Stage", values="Won\n Lost, for now\n")
    page = console.submit(page, save, **title, **stage, **rule("survivor.0", ":oldest"))
    values = {"job_title": "newest", "custom.Stage": {"rank": ["Won", "Lost, for now"]}}
    rules = {"contact": values, "organization": {}, "survivor": {"contact": ["oldest"]}}
    assert api.get("/survivorship-rules") == rules
    console.submit(page, save, **rule("values.0", ""))
    del values["job_title"]
    assert api.get("/survivorship-rules") == rules
    assert "Someone has changed these rules" in console.submit(page, save, 409).text


@pytest.mark.parametrize("has_run", [False, True])
def test_merge_pressed_twice_is_one_merge(api, console, twins, has_run):
    page = review(console, *twins)
    first = console.submit(page, url("merge_records"))
    if has_run:
        work(api.runtime)
    assert console.submit(page, url("merge_records")).address == first.address
    assert len(api.items("/merges")) == 1


def test_merge_pressed_in_two_tabs_at_once_is_one_merge(api, console, twins):
    press = partial(console.submit, review(console, *twins), url("merge_records"))
    assert len({page.address for page in at_once(press, press, press)}) == len(api.items("/merges")) == 1


def test_a_review_that_another_merge_has_overtaken_leads_to_its_result(api, console, twins):
    page = review(console, *twins)
    merges.merge(api, *reversed(twins))
    survivor = url("show_record", twins[1]["id"])
    assert console.submit(page, url("merge_records")).address == console.get(page.address).address == survivor


def test_a_review_goes_on_without_a_record_that_was_deleted(api, console, twins):
    third = api.contact()
    page = review(console, *twins, third, survivor=twins[1]["id"])
    api.delete(merges.path_of(third))
    again = console.submit(page, url("merge_records"))
    assert "A record has joined the group, or has been taken out" in again.text
    console.submit(again, url("merge_records"))
    work(api.runtime)
    assert [each["id"] for each in api.items("/contacts")] == [twins[1]["id"]]


def test_a_pair_that_another_tab_has_forgotten_is_just_gone(api, console, twins):
    (pair,) = api.post("/not-duplicates", {"record_ids": [each["id"] for each in twins]})["data"]
    page = console.get(url("list_pairs"))
    assert "Ann Buyer gold" in page.text
    for _ in range(2):
        assert "No pairs yet" in console.submit(page, url("forget_pair", pair["id"])).text


def test_too_many_records_are_refused_in_plain_words(api, console):
    ids = [f"contact_{number}" for number in range(51)]
    assert "at most 50 records, and these are 51" in console.post(url("merge_records"), 422, id=ids).text
    assert "at most 50 records, and these are 51" in merges.plan(api, *ids, expect=422)["detail"]


def test_a_review_outlasts_its_group_and_dismisses_only_what_it_showed(api, console):
    ingrid = partial(api.contact, first_name="Ingrid", last_name="Halvorsen", emails=["ih@example.org"])
    ids = [ingrid()["id"], ingrid()["id"]]
    (group,) = scanned(api)
    page = console.get(url("review_group", group["id"]))
    ingrid()
    scanned(api)
    assert "not quite the records that you opened" in console.get(page.address).text
    api.put("/matching-rules", {"contact": {"must_agree": ["job_title"]}})
    assert "2 contacts would become one" in console.submit(page, page.address).text
    console.submit(page, url("dismiss_group", group["id"]))
    assert [pair["record_ids"] for pair in api.items("/not-duplicates")] == [ids]


def test_a_group_of_a_draft_is_updated_left_out_and_no_longer_changed_once_approved(api, console, twins):
    third, others = api.contact(), (api.contact(), api.contact())
    batch = api.post("/merge-batches", {"groups": [merges.group(*twins, third), merges.group(*others)]})
    other, plan = (url("review_plan", each["id"]) for each in api.items("/merge-plans"))
    seen = console.get(url("show_batch", batch["id"]))
    api.delete(merges.path_of(third))
    assert "changed since the batch was planned" in (page := console.get(plan)).text
    assert "changed since the batch was planned" not in (page := console.submit(page, plan)).text
    draft = console.submit(console.get(other), f"{other}/discard")
    assert "nothing was approved" in console.submit(seen, f"{seen.address}/execute").text
    console.submit(draft, f"{draft.address}/execute")
    assert "has been approved" in console.submit(page, page.address, 409, survivor=twins[1]["id"]).text
    work(api.runtime)
    assert {each["id"] for each in api.items("/contacts")} == {each["id"] for each in (twins[0], *others)}


def test_recreating_twice_or_from_an_old_page_says_what_is_so(api, console, twins):
    merge = merged(api, merges.plan(api, *twins))
    page = console.get(address := url("show_recreation", twins[1]["id"]))
    api.patch(merges.path_of(twins[0]), {"job_title": "Owner"})
    assert "Nothing was recreated" in (page := console.submit(page, address)).text
    assert console.submit(page, address).address == console.submit(page, address).address
    assert len(api.items("/contacts")) == 2
    api.delete(merges.path_of(twins[0]))
    text = console.get(url("show_merge", merge["id"])).text
    assert ("has since been deleted" in text, "Open the survivor" in text, "recreate" in text) == (True, False, False)


def test_a_bulk_merge_leaves_out_a_group_that_is_wholly_gone_from_its_source(api, console, groups, monkeypatch):
    monkeypatch.setattr("onefold.console.pages.batches.GROUPS_PER_REQUEST", 1)
    for id in [id for group in groups[:-1] for id in group["record_ids"]] + groups[-1]["record_ids"][:1]:
        api.patch(f"/contacts/{id}", {"tags": ["gone-from-crm"]})
    assert [group["is_gone"] for group in api.items("/duplicates")] == [True] * (len(groups) - 1) + [False]
    console.post(url("plan_batch"), kind="contact", percent=0)
    assert [plan["survivor_id"] for plan in api.items("/merge-plans")] == groups[-1]["record_ids"][1:2]
