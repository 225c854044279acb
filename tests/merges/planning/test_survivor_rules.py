"""Ranked values, the suggested survivor, and the dates that records have in their own system."""

from datetime import UTC, datetime

import pytest

from onefold.errors import Refusal
from onefold.imports.values import source_dates
from tests.console.sample_workspace import scanned
from tests.imports.support import TODAY, Importer
from tests.support import merges
from tests.support.tables import adopt

HEADER = "Record ID,Name,Email,Job Title,Stage,Create Date,Last Modified Date\n"
STAGES = {"custom.Stage": {"rank": ["Customer", "Lead"]}}


def load(api, *rows, **options):
    lines = (row.replace(",", ",Ingrid Halvorsen,ingrid@example.org,", 1) + "\n" for row in rows)
    return Importer(api).run(HEADER + "".join(lines), source="crm", **options)


def suggested(api):
    [group] = api.items("/duplicates")
    assert group["survivor_id"] == group["record_ids"][0]
    return [api.get(f"/contacts/{id}")["external_ids"][0]["id"] for id in group["record_ids"]]


def title(api, rule, *ids):
    api.put("/survivorship-rules", {"contact": {"job_title": rule}})
    return merges.plan(api, *(f"crm:{id}" for id in ids))["result"]["job_title"]


def test_the_best_ranked_value_stays(api):
    api.put("/survivorship-rules", {"contact": STAGES})
    lead, other, customer = (api.contact(custom={"Stage": stage}) for stage in ("Lead", "Other", "customer"))
    [conflict] = merges.plan(api, other, lead, customer)["conflicts"]
    assert (conflict["winner"]["value"], conflict["decided_by"]) == ("customer", "rank")
    assert merges.merge(api, other, lead)["custom"] == {"Stage": "Lead"}


def test_the_criteria_decide_in_order_and_need_no_new_scan(api):
    load(
        api,
        "1,,Lead,2019-01-01,2026-03-01",
        "2,,Customer,2024-01-01,2024-01-01",
        "3,,Customer,2021-01-01,2025-01-01",
        "4,Mate,,2022-01-01,2026-05-01",
    )
    scanned(api)
    for criteria, order in [
        (["custom.Stage", "oldest"], "3214"),
        (["oldest"], "1342"),
        (["newest"], "4132"),
        (["job_title", "oldest"], "4132"),
    ]:
        rules = {"contact": STAGES, "survivor": {"contact": criteria}}
        assert api.put("/survivorship-rules", rules) == rules | {"organization": {}}
        assert suggested(api) == list(order)
    assert "survivor" not in api.put("/survivorship-rules", {"survivor": {"contact": []}})


def test_a_record_that_is_gone_from_its_source_is_not_suggested(api):
    load(api, "1,,,,", "2,,,,")
    [group] = scanned(api)
    gone, other = group["record_ids"]
    api.patch(f"/contacts/{gone}", {"tags": ["gone-from-CRM", "gone-from-shop"], "external_ids": []})
    assert api.get(f"/duplicates/{group['id']}")["record_ids"] == [other, gone]
    assert merges.plan(api, other, gone)["result"]["tags"] == ["gone-from-shop"]
    api.patch(f"/contacts/{other}", {"tags": ["gone-from-crm"]})
    assert ",keep," not in api.get("/review-sheet")["content"]


def test_a_values_age_goes_by_the_source_through_edits_imports_and_merges(api, clock):
    load(api, "1,One,,3/4/2021,25/12/2023 9:00 PM", "2,Two,,4/3/2021,25/12/2023 10:00 AM", "3,Three,,1/1/2022,1/1/2024")
    assert (title(api, "oldest", 1, 2), title(api, "newest", 2, 1)) == ("Two", "One")
    load(api, "2,Changed,,2021-03-04,2023-12-25 11:00")
    assert title(api, "newest", 2, 1) == "One"

    merges.merge(api, "crm:1", "crm:3", choices={"job_title": "crm:1"})
    load(api, "4,Four,,2023-01-01,2023-12-31")
    assert title(api, "newest", 1, 4) == "Four"  # The merge did not make the survivor's own title newer.
    api.patch("/contacts/crm:2", {"job_title": "Edited"})
    assert title(api, "newest", 4, 2) == "Edited"


def test_a_date_that_could_be_read_both_ways_is_not_guessed(api):
    rows = "1,One,,3/4/2021,", "2,Two,,4/3/2021,"
    assert load(api, *rows)["warnings"] == 2
    assert load(api, *rows, date_order="day-first")["warnings"] == 0
    assert title(api, "oldest", 1, 2) == "Two"


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-09 14:30", "2024-03-09T15:30:00.000+0100", "2024-03-09 14:30:00 UTC", "3/9/2024, 2:30 PM"),
        *("Mar 9, 2024 2:30 pm", "1709994600", "1709994600000", "45360.6041666667"),
    ],
)
def test_a_source_date_is_read_in_each_usual_form(text):
    moment = source_dates.read(text, "month-first", TODAY)
    assert moment.replace(microsecond=0) == datetime(2024, 3, 9, 14, 30, tzinfo=UTC)


def test_wrong_rules_are_refused(api, sql):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text, pin text)")
    sql("CREATE TABLE survivor (LIKE customer INCLUDING ALL)")
    adopt(api, "customer")
    for rules, field in [
        ({"contact": {"job_title": {"rank": []}}}, "contact.job_title"),
        ({"customer": {"pin": {"rank": ["1234"]}}}, "customer.pin"),
        ({"survivor": {"customer": ["pin"]}}, "survivor.customer.0"),
        ({"survivor": {"contact": ["oldest", "emails"]}}, "survivor.contact.1"),
        ({"survivor": {"people": ["oldest"]}}, "survivor.people"),
    ]:
        assert [error["field"] for error in api.put("/survivorship-rules", rules, expect=422)["errors"]] == [field]
    with pytest.raises(Refusal, match="is taken"):
        adopt(api, "survivor")


def test_a_custom_fields_name_matches_in_any_letter_case(api):
    load(api, "1,,Lead,2019-01-01,", "2,,Customer,2024-01-01,")
    scanned(api)
    ranked = {"custom.stage": STAGES["custom.Stage"]}
    api.put("/survivorship-rules", {"contact": ranked, "survivor": {"contact": ["custom.STAGE", "oldest"]}})
    assert suggested(api) == ["2", "1"]
    assert merges.merge(api, "crm:1", "crm:2")["custom"]["Stage"] == "Customer"
