"""Whatever a plan holds, each reply about it fits in a Lambda's."""

import json

import pytest

from onefold.app import handle
from onefold.console.routing import url
from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from tests.console.support import Console
from tests.support.api import gateway_event
from tests.support.merges import execute, group, member, plan

LAMBDA_REPLY_BYTES = 6_000_000


def fits(api, path):
    reply = handle(api.runtime, gateway_event("GET", f"/v1{path}", None, {"Authorization": f"Bearer {api.key}"}))
    return reply["statusCode"] == 200 and len(json.dumps(reply)) < LAMBDA_REPLY_BYTES


def bulky(api, count, filling, times):
    return [api.contact(first_name="Ada", custom={"notes": f"{n}{filling * times}"}) for n in range(count)]


@pytest.mark.parametrize(("count", "filling", "times"), [(50, "x", 128_000), (6, "é", 64_000), (7, '"', 64_000)])
def test_a_plan_over_the_limit_is_refused_before_anything_is_written(api, count, filling, times):
    records = bulky(api, count, filling, times)
    refusal = plan(api, *records, expect=422)
    assert (refusal["code"], "limit of 4 MB" in refusal["detail"]) == ("plan_too_large", True)
    assert api.items("/merge-plans") == []
    page = Console(api.runtime, api.key).get(url("review_records", id=[each["id"] for each in records]), expect=422)
    assert "limit of 4 MB" in page.text


def test_plans_just_under_the_limit_are_read_listed_and_executed(api):
    records = bulky(api, 3, "é", 64_000)
    made = [plan(api, *records) for _ in range(4)]
    assert [each["id"] for each in api.items("/merge-plans")] == [each["id"] for each in reversed(made)]
    audit_id = execute(api, made[0])["outcome"]["audit_id"]
    assert all(fits(api, path) for path in (f"/merge-plans/{made[0]['id']}", "/merge-plans", f"/audit/{audit_id}"))


def test_in_a_batch_a_plan_over_the_limit_is_blocked_and_stops_no_other(api, pair):
    batch = api.post("/merge-batches", {"groups": [group(*bulky(api, 12, "x", 128_000)), group(*pair)]})
    (blocked,) = api.items("/merge-plans", blocked="true")
    assert ([each["code"] for each in blocked["blockers"]], fits(api, "/merge-plans")) == (["over_limit"], True)
    assert "limit of 4 MB" in Console(api.runtime, api.key).get(url("show_batch", batch["id"])).text

    batch = api.post(f"/merge-batches/{batch['id']}/replan")
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    local_worker.work(api.runtime, Deadline(60))
    totals = api.get(f"/merge-batches/{batch['id']}")["totals"]
    assert totals.items() >= {"plans": 2, "succeeded": 1, "blocked": 1}.items()


def test_many_long_roles_are_counted_in_the_plan_and_spread_over_audit_entries(api):
    firms = api.organization(), api.organization()
    for n in range(60):
        member(api, (firms[0], "Owner"), (firms[1], f"{n}{'x' * 120_000}"))
    made = plan(api, *firms)
    assert len(made["dropped"]) + made["more_dropped"] == 60
    execute(api, made)
    entries = [each for each in api.items("/audit", subject_id=firms[0]["id"]) if "dropped_rows" in each["details"]]
    assert sum(len(each["details"]["dropped_rows"]) for each in entries) == 60
    assert all(fits(api, f"/audit/{each['id']}") for each in entries)


def test_the_review_of_many_records_with_many_fields_shows_the_conflicts_and_says_what_it_leaves_out(api):
    records = [api.contact(custom={f"{n}.{key}": 1 for key in range(40)} | {"tier": n}) for n in range(50)]
    page = Console(api.runtime, api.key).get(url("review_records", id=[each["id"] for each in records]))
    assert len(page.html) < 3_000_000
    assert 'name="keep.custom.tier"' in page.html
    assert "1,801 more fields" in page.text
