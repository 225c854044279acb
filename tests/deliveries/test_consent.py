"""What pausing, suspending, withdrawing, disconnecting and removing do to deliveries."""

import pytest

from onefold.deliveries.queue import positions
from onefold.integrations import subscriptions
from tests.support.races import in_background
from tests.support.receivers import reply
from tests.support.subscribers import (
    PAUSES,
    REMOVALS,
    Subscriber,
    add_contacts,
    deliver,
    run_delivery_worker,
    run_routing,
)

REVOCATIONS = {
    "type_withdrawn": lambda each: each.accept("contact.updated"),
    "connection_disconnected": lambda each: each.api.delete(each.connection_path),
    "subscription_removed": lambda each: each.api.delete(each.path),
}
pauses = pytest.mark.parametrize(("pause", "resume"), PAUSES.values(), ids=PAUSES)
revocations = pytest.mark.parametrize(("reason", "revoke"), REVOCATIONS.items(), ids=REVOCATIONS)


def names(receiver):
    return sorted(event["data"]["first_name"] for event in receiver.events)


@pauses
def test_the_time_of_the_change_decides_however_late_routing_runs(api, runtime, receiver, pause, resume):
    api.contact(first_name="before it existed")
    hook = Subscriber(api, receiver.url)
    for turn in "1", "2":
        api.contact(first_name=f"live {turn}")
        pause(hook)
        api.contact(first_name="during a pause")
        resume(hook)
    api.contact(first_name="live 3")
    deliver(runtime)
    assert (names(receiver), hook.statuses()) == (["live 1", "live 2", "live 3"], ["delivered"] * 3)


@pauses
def test_waiting_deliveries_wait_through_a_pause_and_spend_no_attempts(
    api, runtime, clock, receiver, hook, pause, resume
):
    receiver.answers = [reply(500)]
    api.contact(first_name="retrying")
    deliver(runtime)
    api.contact(first_name="routed")
    run_routing(runtime)
    api.contact(first_name="not routed")
    pause(hook)
    clock.advance(days=3)

    assert deliver(runtime) is None
    waiting = [(each["status"], each["attempts"]) for each in hook.deliveries()]
    assert (waiting, len(receiver.requests)) == ([("retrying", 1), ("pending", 0), ("pending", 0)], 1)
    resume(hook)
    deliver(runtime)
    assert (hook.statuses(), len(receiver.requests)) == (["delivered"] * 3, 4)


def test_a_paused_subscription_stays_stopped_when_its_installation_resumes(api, runtime, receiver, hook):
    suspend, enable = PAUSES["suspended"]
    hook.set_status("paused")
    suspend(hook)
    enable(hook)
    api.contact(first_name="Ada")
    deliver(runtime)
    assert (hook.deliveries(), hook.subscription["flowing"]) == ([], False)


def test_a_pause_holds_only_its_own_subscription_of_the_connection(api, runtime, receiver, hook):
    hook.subscribe("organization.created")
    api.contact(first_name="Ada")
    hook.set_status("paused")
    api.organization(name="Acme")
    deliver(runtime)
    assert [event["type"] for event in receiver.events] == ["organization.created"]
    hook.set_status("active")
    deliver(runtime)
    assert hook.statuses() == ["delivered"]


def hold_one_of_three(api, runtime, receiver, next_heartbeat):
    """Returns a subscriber with one request open and two more deliveries claimed, and a way to finish."""
    hook = Subscriber(api, receiver.url, max_in_flight=1)
    add_contacts(api, 3)
    receiver.hold()
    worker = in_background(deliver, runtime)
    receiver.wait_for(1)

    def finish():
        next_heartbeat()
        receiver.release()
        worker.result()

    return hook, finish


@pauses
def test_a_request_already_sent_at_a_pause_still_gets_its_result(api, runtime, receiver, next_heartbeat, pause, resume):
    hook, finish = hold_one_of_three(api, runtime, receiver, next_heartbeat)
    pause(hook)
    finish()
    assert (hook.statuses(), len(receiver.requests)) == (["delivered", "pending", "pending"], 1)
    resume(hook)
    run_delivery_worker(runtime)
    assert (hook.statuses(), len(receiver.requests)) == (["delivered"] * 3, 3)


@pytest.mark.parametrize(("status", "result"), [(200, "delivered"), (500, "failed")])
def test_a_request_already_sent_at_a_withdrawal_still_gets_its_result(
    api, runtime, receiver, next_heartbeat, status, result
):
    receiver.answer = reply(status)
    hook, finish = hold_one_of_three(api, runtime, receiver, next_heartbeat)
    hook.accept()
    hook.accept("contact.created")
    hook.set_status("active")
    finish()
    assert [(each["status"], each["attempts"]) for each in hook.deliveries()] == [(result, 1), *[("failed", 0)] * 2]
    assert len(receiver.requests) == 1


@revocations
def test_losing_consent_fails_what_waits_without_calling_the_destination(
    api, runtime, clock, receiver, hook, reason, revoke
):
    receiver.answers = [reply(200), reply(500)]
    for name in "delivered", "retrying":
        api.contact(first_name=name)
        deliver(runtime)
    api.contact(first_name="pending")
    run_routing(runtime)
    api.contact(first_name="not routed")

    revoke(hook)
    assert hook.statuses() == ["delivered", "failed", "failed"]
    api.contact(first_name="after")
    clock.advance(days=1)
    assert deliver(runtime) is None
    assert [(each["status"], each["error"]) for each in hook.deliveries()[1:]] == [("failed", reason)] * 3
    assert names(receiver) == ["delivered", "retrying"]
    assert api.post(f"/deliveries/{hook.deliveries()[1]['id']}/retry", expect=409)["code"] in {
        reason,
        "type_not_accepted",
    }


@pytest.mark.parametrize("pushed", [True, False], ids=["push", "pull"])
def test_a_long_backlog_is_failed_in_parts_and_none_of_it_gets_out_meanwhile(
    api, runtime, clock, receiver, monkeypatch, pushed
):
    monkeypatch.setattr(positions, "FAILED_AT_ONCE", 2)
    subscriber = Subscriber(api, receiver.url if pushed else None)
    receiver.answer = reply(500)
    add_contacts(api, 4)
    deliver(runtime)
    add_contacts(api, 4)
    run_routing(runtime)
    sent = len(receiver.requests)
    clock.advance(hours=1)

    subscriber.accept()
    subscriber.accept("contact.created")
    subscriber.set_status("active")
    assert subscriber.statuses().count("failed") == 2
    assert pushed or subscriber.pull()["data"] == []
    assert deliver(runtime) is None
    assert (subscriber.statuses(), len(receiver.requests)) == (["failed"] * 8, sent)


def test_withdraw_accept_again_and_resume_explicitly(api, runtime, receiver, hook):
    other = hook.subscribe("organization.created")
    api.contact(first_name="waiting")
    api.organization(name="Acme")
    run_routing(runtime)

    hook.accept("organization.created")
    hook.accept("organization.created", "contact.created")
    api.contact(first_name="accepted, not resumed")
    deliver(runtime)
    assert (hook.subscription["status"], hook.statuses()) == ("paused", ["failed"])
    assert api.get(f"/subscriptions/{other['id']}") == other
    assert [event["type"] for event in receiver.events] == ["organization.created"]

    hook.set_status("active")
    api.contact(first_name="resumed")
    deliver(runtime)
    assert hook.statuses() == ["failed", "delivered"]
    api.post(f"/deliveries/{hook.deliveries()[0]['id']}/retry")
    deliver(runtime)
    assert hook.statuses() == ["delivered", "delivered"]


def test_a_withdrawal_also_fails_what_waited_through_a_pause(api, runtime, hook):
    api.contact(first_name="Ada")
    run_routing(runtime)
    hook.set_status("paused")
    hook.accept()
    assert hook.statuses() == ["failed"]


def test_uninstalling_one_of_two_installations_leaves_the_other(api, runtime, receiver, hook):
    body = {"integration_id": hook.installation["integration_id"], "accepted_events": ["contact.created"]}
    other = Subscriber(api, receiver.url, installation=api.post("/installations", body))
    api.contact(first_name="Ada")
    deliver(runtime)

    assert api.delete(hook.installation_path, expect=409)["code"] == "still_connected"
    api.delete(hook.connection_path)
    api.delete(hook.installation_path)
    api.contact(first_name="Bo")
    deliver(runtime)

    api.get(hook.path, expect=404)
    api.get(hook.installation_path, expect=404)
    assert (hook.statuses(), other.statuses()) == (["delivered"], ["delivered"] * 2)
    assert [each["id"] for each in api.items("/subscriptions")] == [other.id]
    history = [entry["action"] for entry in api.items(f"{hook.installation_path}/history")]
    assert history[:3] == ["installation.uninstalled", "subscription.removed", "connection.disconnected"]


@pytest.mark.parametrize("remove", REMOVALS.values(), ids=REMOVALS)
@pytest.mark.parametrize("status", ["active", "paused", "paused_by_failures"])
def test_a_subscription_is_removed_whatever_its_status_and_its_deliveries_stay(
    api, sql, runtime, receiver, hook, status, remove
):
    if status == "paused_by_failures":
        sql("UPDATE onefold.subscriptions SET consecutive_dead = %s", subscriptions.DEAD_IN_A_ROW - 1)
    receiver.answers = [reply(500), reply(410)]
    for name in "retrying", "dead":
        api.contact(first_name=name)
        deliver(runtime)
    if status == "paused":
        hook.set_status("paused")
    assert hook.subscription["status"] == status

    remove(hook)
    api.get(hook.path, expect=404)
    assert (api.items("/subscriptions"), hook.statuses()) == ([], ["failed", "dead"])
    assert [each["subject_id"] for each in api.items("/audit", action="subscription.removed")] == [hook.id]
