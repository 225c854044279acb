"""The pause after 50 dead deliveries in a row, and what a person is asked to look at."""

import pytest

from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from onefold.workspaces import notices
from tests.support.races import at_once
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_delivery_worker, run_routing

GONE = reply(410)


def attention(api, **query):
    return [(item["kind"], item["id"]) for item in api.items("/attention", **query)]


def test_with_49_dead_and_several_dying_at_once_there_is_one_pause_and_one_notice(api, runtime, receiver, hook):
    receiver.answer = GONE
    add_contacts(api, 49)
    deliver(runtime)
    assert (hook.subscription["status"], hook.subscription["consecutive_dead"]) == ("active", 49)
    assert api.items("/notices") == []

    add_contacts(api, 6)
    run_routing(runtime)
    assert not any(isinstance(each, Exception) for each in at_once(*[lambda: run_delivery_worker(runtime)] * 3))
    assert hook.subscription["status"] == "paused_by_failures"
    assert [(each["kind"], each["subject_id"]) for each in api.items("/notices")] == [
        ("subscription.paused_by_failures", hook.id)
    ]
    notices.sweep(runtime)
    assert len(runtime.announcer.sent) == 1
    for log in "/audit", f"{hook.installation_path}/history":
        assert [entry["action"] for entry in api.items(log)].count("subscription.paused_by_failures") == 1
    dead = [("dead_delivery", each["id"]) for each in hook.deliveries(status="dead")[::-1]]
    assert attention(api, limit=7) == [("subscription_paused_by_failures", hook.id), ("missed_changes", hook.id), *dead]

    receiver.answer = reply(200)
    api.contact(first_name="while paused")
    deliver(runtime)
    assert len(hook.deliveries()) == 55
    assert hook.set_status("paused", expect=409)["code"] == "not_active"
    resumed = hook.set_status("active")
    assert (resumed["status"], resumed["consecutive_dead"]) == ("active", 0)
    assert attention(api, kind="subscription_paused_by_failures") == []


def test_nothing_more_is_taken_from_a_backlog_once_the_fiftieth_has_died(api, runtime, receiver):
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    receiver.answer = GONE
    add_contacts(api, 70)
    assert deliver(runtime) is None
    assert (hook.statuses(), len(receiver.requests)) == (["dead"] * 50 + ["pending"] * 20, 50)

    receiver.answer = reply(200)
    hook.set_status("active")
    deliver(runtime)
    assert hook.statuses() == ["dead"] * 50 + ["delivered"] * 20


@pytest.mark.parametrize(
    ("answers", "count", "status"),
    [
        ([410, 200, 410, 410], 2, "active"),
        ([410, 500], 49, "active"),
        ([200, 410, 410], 2, "active"),
        ([410, 500, 410], 50, "paused_by_failures"),
    ],
)
def test_outcomes_count_in_the_order_they_finished(api, runtime, sql, receiver, answers, count, status):
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    sql("UPDATE onefold.subscriptions SET consecutive_dead = 48")
    receiver.answers = [reply(each) for each in answers]
    add_contacts(api, len(answers))
    deliver(runtime)
    assert (hook.subscription["consecutive_dead"], hook.subscription["status"]) == (count, status)


def test_a_delivery_that_succeeds_at_a_later_attempt_resets_the_dead_count(api, runtime, clock, sql, receiver, hook):
    sql("UPDATE onefold.subscriptions SET consecutive_dead = 49")
    receiver.answers = [reply(500)]
    api.contact(first_name="Ada")
    clock.now = deliver(runtime)
    assert hook.subscription["consecutive_dead"] == 49
    deliver(runtime)
    assert (hook.statuses(), hook.subscription["consecutive_dead"]) == (["delivered"], 0)


def test_attention_leaves_out_work_that_is_under_way_or_beyond_help(api, stranger, runtime, receiver, hook):
    receiver.answers = [reply(500), GONE, GONE]
    for _ in range(3):
        api.contact(first_name="Ada")
        deliver(runtime)
    _, retried, dead = hook.deliveries()
    api.post(f"/deliveries/{retried['id']}/retry")
    assert (attention(api), attention(stranger)) == ([("missed_changes", hook.id), ("dead_delivery", dead["id"])], [])
    api.delete(hook.connection_path)
    assert attention(api) == []


def test_an_old_backlog_needs_attention_unless_it_is_paused(api, runtime, clock, hook, puller):
    api.contact(first_name="Ada")
    run_routing(runtime)
    clock.advance(minutes=59)
    assert attention(api) == []
    clock.advance(minutes=2)
    assert attention(api) == [("old_backlog", hook.id)]
    clock.advance(days=2)
    assert attention(api, limit=1) == [("old_backlog", hook.id), ("old_backlog", puller.id)]
    hook.set_status("paused")
    puller.acknowledge(puller.pull()["cursor"])
    assert attention(api) == []


def test_a_failed_merge_needs_attention_until_its_plan_is_refreshed(api, runtime):
    survivor, absorbed = add_contacts(api, 2)
    plan = api.post("/merge-plans", {"survivor_id": survivor["id"], "absorbed_ids": [absorbed["id"]]})
    path = f"/merge-plans/{plan['id']}"
    api.post(f"{path}/approve", {"fingerprint": plan["fingerprint"]})
    merge = api.post(f"{path}/execute", {"fingerprint": plan["fingerprint"]})
    api.patch(f"/contacts/{absorbed['id']}", {"job_title": "Changed since the approval"})
    local_worker.work(runtime, Deadline(120))

    assert attention(api) == [("failed_merge", merge["id"])]
    api.post(f"{path}/refresh")
    assert attention(api) == []
