"""No two records that someone said are not duplicates merge, unless a person has seen that decision."""

import pytest

from onefold.duplicates import exclusions
from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from tests.support.merges import execute, group, merge, plan, run_task, submit
from tests.support.races import in_background, wait_until_blocked


def keep_apart(api, *records):
    return api.post("/not-duplicates", {"record_ids": [each["id"] for each in records]})["data"]


def run(api, batch):
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    local_worker.work(api.runtime, Deadline(60))
    return api.get(f"/merge-batches/{batch['id']}")["totals"]


def test_an_earlier_plan_is_stale_and_a_refresh_blocks_it(api, pair):
    made = plan(api, api.contact(), *pair)
    keep_apart(api, *pair)
    failure = execute(api, made)["failure"]
    assert (failure["code"], "not a duplicate" in failure["reason"]) == ("stale", True)

    for _ in range(2):
        refreshed = api.post(f"/merge-plans/{made['id']}/refresh", {})
        assert [blocker["code"] for blocker in refreshed["blockers"]] == ["not_duplicate"]
        assert submit(api, refreshed, expect=409)["code"] == "blocked"
    assert len(api.items("/contacts")) == 3


def test_a_plan_made_by_hand_afterwards_shows_the_decision_and_may_overrule_it(api, pair):
    decisions = keep_apart(api, *pair)
    made = plan(api, *pair)
    assert (made["not_duplicates"], made["blockers"]) == (decisions, [])

    finished = execute(api, api.post(f"/merge-plans/{made['id']}/refresh", {}))
    assert api.get(f"/audit/{finished['outcome']['audit_id']}")["details"]["not_duplicates"] == decisions


def test_a_batch_never_merges_the_pair_until_the_decision_is_withdrawn(api, pair):
    batch = api.post("/merge-batches", {"groups": [group(*pair), group(api.contact(), api.contact())]})
    (decision,) = keep_apart(api, *pair)
    assert run(api, batch).items() >= {"succeeded": 1, "failed": 1}.items()

    replan = f"/merge-batches/{batch['id']}/replan"
    assert run(api, api.post(replan)).items() >= {"succeeded": 1, "blocked": 1}.items()
    assert run(api, api.post("/merge-batches", {"groups": [group(*pair)]}))["succeeded"] == 0

    api.delete(f"/not-duplicates/{decision['id']}")
    assert run(api, api.post(replan))["succeeded"] == 2


def test_a_decision_follows_both_records_through_merges(api, pair):
    survivors = api.contact(), api.contact()
    batch = api.post("/merge-batches", {"groups": [group(*survivors)]})
    keep_apart(api, *pair)
    for survivor, absorbed in zip(survivors, pair, strict=True):
        merge(api, survivor, absorbed)

    assert api.post(f"/merge-batches/{batch['id']}/replan")["totals"]["blocked"] == 1
    assert plan(api, *survivors)["not_duplicates"][0]["record_ids"] == [each["id"] for each in survivors]
    merge(api, *survivors)
    assert plan(api, survivors[0], api.contact())["not_duplicates"] == []


def test_a_decision_about_another_record_changes_nothing(api, pair):
    made = plan(api, *pair)
    keep_apart(api, pair[0], api.contact())
    assert execute(api, made)["status"] == "succeeded"


@pytest.mark.parametrize("kind", ["contacts", "organizations"])
def test_a_decision_that_is_under_way_makes_the_merge_wait_and_then_stale(api, sql, runtime, transaction, kind):
    ids = [api.post(f"/{kind}", {})["id"] for _ in range(2)]
    id = submit(api, plan(api, *ids))["id"]
    with transaction() as tx:
        exclusions.mark_distinct(tx, ids)
        merging = in_background(run_task, runtime, id)
        wait_until_blocked(sql)
    assert (merging.result(), api.get(f"/merges/{id}")["failure"]["code"]) == ("refused", "stale")
