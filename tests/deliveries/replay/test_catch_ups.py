"""What a subscription has missed, and catching up on it or waiving it."""

import pytest

from onefold import checks
from onefold.db.migrate import MIGRATIONS
from onefold.deliveries.queue import missed, positions
from onefold.deliveries.replay import backfills, catch_ups, windows
from onefold.deliveries.sweep import sweep
from tests.faults.mirrors import by_version, copy_from
from tests.support.receivers import reply
from tests.support.subscribers import (
    PAUSES,
    Subscriber,
    add_contacts,
    deliver,
    route_until_it_is_held_up,
    run_routing,
    write_contact,
)


@pytest.fixture(autouse=True)
def _sound_afterwards(runtime):
    yield
    assert checks.run(runtime) == []


def catch_up(subscriber, **options):
    return subscriber.api.post(f"{subscriber.path}/catch-up", **options)


def waive(subscriber):
    return subscriber.api.post(f"{subscriber.path}/waive")["count"]


def attention(api):
    return [(item["kind"], item["id"]) for item in api.items("/attention")]


def pulled(puller):
    return [event["data"]["first_name"] for event in puller.pull()["data"]]


def miss(subscriber, count):
    subscriber.set_status("paused")
    add_contacts(subscriber.api, count)
    subscriber.set_status("active")
    run_routing(subscriber.api.runtime)


def kill(hook, receiver):
    receiver.answers = [reply(410)]
    hook.api.contact(first_name="dead")
    deliver(hook.api.runtime)


def withdraw_and_accept(subscriber):
    subscriber.accept()
    subscriber.accept("contact.created")
    subscriber.set_status("active")


def test_one_catch_up_makes_the_mirror_exact_after_an_outage_a_pause_and_a_withdrawal(api, runtime, clock, receiver):
    first, second, third = add_contacts(api, 3)
    hook = Subscriber(api, receiver.url, "contact.updated")
    api.post(f"{hook.path}/backfill", {"snapshot": True})
    deliver(runtime)
    acknowledged = receiver.events

    def change(*contacts):
        for contact in contacts:
            api.patch(f"/contacts/{contact['id']}", {"job_title": f"At {clock()}"})
        clock.advance(minutes=1)

    receiver.answer = reply(500)
    change(first, second)
    for _ in range(6):
        deliver(runtime)
        clock.advance(hours=8)
    change(third)
    deliver(runtime)
    hook.set_status("paused")
    change(first, api.contact(first_name="paused"))
    hook.set_status("active")
    hook.accept()
    change(api.contact(first_name="withdrawn"))
    hook.accept("contact.updated")
    receiver.answer, asked = reply(200), len(receiver.requests)
    hook.set_status("active")
    deliver(runtime)

    assert hook.statuses()[3:] == ["dead", "dead", "failed"]
    assert (hook.subscription["missed"], len(receiver.requests)) == (6, asked)
    assert ("missed_changes", hook.id) in attention(api)

    assert catch_up(hook) == {"count": 6, "skipped": 0, "expired": 0, "next_cursor": None}
    deliver(runtime)
    mirror = copy_from(by_version(acknowledged + receiver.events[asked:]))
    assert mirror == {contact["id"]: contact for contact in api.items("/contacts")}
    assert (hook.subscription["missed"], attention(api), catch_up(hook)["count"]) == (0, [], 0)
    assert 6 in [entry["details"]["count"] for entry in api.items("/audit", action="subscription.caught_up")]


@pytest.mark.parametrize(("stop", "start"), PAUSES.values(), ids=PAUSES)
@pytest.mark.parametrize("routed", [True, False], ids=["routed", "not routed yet"])
def test_a_change_is_missed_if_it_commits_while_the_subscription_is_stopped(
    api, stranger, runtime, clock, transaction, stop, start, routed
):
    api.contact(first_name="before it existed")
    puller = Subscriber(api)
    with transaction() as tx:
        write_contact(tx, first_name="begun earlier")
        stop(puller)
    clock.advance(hours=-1)
    api.contact(first_name="by a slow clock")
    api.organization(name="another type")
    stranger.contact(first_name="another workspace")
    with transaction() as tx:
        write_contact(tx, first_name="committed afterwards")
        start(puller)
    if routed:
        run_routing(runtime)
        assert [each["missed"] for each in api.items("/subscriptions")] == [2]
        assert (attention(api), attention(stranger)) == ([("missed_changes", puller.id)], [])
    assert catch_up(puller)["count"] == 2
    run_routing(runtime)
    assert (pulled(puller), attention(api)) == (["committed afterwards", "begun earlier", "by a slow clock"], [])


def test_a_catch_up_needs_consent_and_a_subscription_that_is_sending(api, runtime, puller):
    puller.accept()
    api.contact(first_name="Ada")
    assert catch_up(puller, expect=409)["code"] == "type_not_accepted"
    puller.accept("contact.created")
    assert catch_up(puller, expect=409)["code"] == "not_active"
    assert "An admin can resume it" in api.items("/attention")[0]["message"]
    puller.set_status("active")
    api.patch(puller.installation_path, {"status": "suspended"})
    assert catch_up(puller, expect=409)["code"] == "installation_suspended"
    assert (puller.subscription["missed"], puller.deliveries()) == (1, [])
    api.delete(puller.connection_path)
    assert (puller.subscription["missed"], attention(api)) == (0, [])


@pytest.mark.parametrize("action", ["catch-up", "waive"])
def test_neither_stops_silently_and_a_catch_up_goes_oldest_first(api, runtime, monkeypatch, puller, action):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)
    monkeypatch.setattr(positions, "FAILED_AT_ONCE", 1)  # So the withdrawal leaves most of its work undone.
    miss(puller, 2)
    for name in "abc":
        api.contact(first_name=name)
    run_routing(runtime)
    api.contact(first_name="not routed")
    withdraw_and_accept(puller)

    path = f"{puller.path}/{action}"
    with monkeypatch.context() as no_time:
        no_time.setattr(catch_ups, "ROUTING_SECONDS", 0)
        answers = [api.post(path)]
    while cursor := answers[-1]["next_cursor"]:
        answers.append(api.post(path, {"cursor": cursor}))
    assert [answer["count"] for answer in answers if answer["count"]] == [3, 3]
    assert pulled(puller) == (["N0", "N1", "a", "b", "c", "not routed"] if action == "catch-up" else [])
    assert puller.subscription["missed"] == 0
    assert api.post(path, {"cursor": "x"}, expect=422)["errors"][0]["field"] == "cursor"


def test_a_catch_up_goes_by_todays_filter(api, puller):
    miss(puller, 3)
    puller.set_filter({"field": "first_name", "op": "eq", "value": "N1"})
    assert (catch_up(puller)["skipped"], pulled(puller), attention(api)) == (2, ["N1"], [])


def test_a_waiver_sends_nothing_and_covers_only_what_was_missed_by_then(api, runtime, clock, receiver, hook):
    receiver.answers = [reply(500)]
    api.contact(first_name="dies later")
    deliver(runtime)
    kill(hook, receiver)
    miss(hook, 2)
    assert waive(hook) == 3
    deliver(runtime)
    assert (attention(api), catch_up(hook)["count"], hook.statuses()) == ([], 0, ["retrying", "dead"])
    assert [entry["details"]["count"] for entry in api.items("/audit", action="subscription.waived")] == [3]

    receiver.answer = reply(410)
    clock.advance(hours=1)
    deliver(runtime)
    assert hook.subscription["missed"] == 1
    api.post(f"/deliveries/{hook.deliveries()[1]['id']}/retry")
    deliver(runtime)
    assert hook.subscription["missed"] == 2


@pytest.mark.parametrize("routed", [True, False], ids=["routed", "not routed yet"])
def test_what_a_backfill_has_sent_is_not_missed(api, runtime, clock, puller, routed):
    puller.set_status("paused")
    api.contact(first_name="Ada")
    if routed:
        run_routing(runtime)
    api.post(f"{puller.path}/backfill", {"since": clock().isoformat()})
    run_routing(runtime)
    assert puller.subscription["missed"] == 0


def test_routing_waits_for_a_backfill_of_the_same_change(api, runtime, clock, monkeypatch, puller):
    puller.set_status("paused")
    api.contact(first_name="Ada")
    make_deliveries, routers = backfills.make_deliveries, []

    def route_meanwhile(*arguments):
        routers.append(route_until_it_is_held_up(runtime, monkeypatch))
        return make_deliveries(*arguments)

    monkeypatch.setattr(backfills, "make_deliveries", route_meanwhile)
    api.post(f"{puller.path}/backfill", {"since": clock().isoformat()})
    routers[0].result()
    assert puller.subscription["missed"] == 0


def test_what_is_older_than_the_retention_is_said_and_stays_until_it_is_waived(api, runtime, clock, receiver, hook):
    began = api.contact(first_name="delivered")["created_at"]
    deliver(runtime)
    kill(hook, receiver)
    waive(hook)
    kill(hook, receiver)
    miss(hook, 2)
    clock.advance(days=31)
    miss(hook, 1)
    sweep(runtime)
    assert (hook.subscription["missed"], hook.subscription["missed_expired"]) == (4, 3)

    assert catch_up(hook) == {"count": 1, "skipped": 0, "expired": 3, "next_cursor": None}
    (item,) = api.items("/attention")
    assert ("3 can no longer be sent, being older than the retention" in item["message"], item["since"]) == (
        True,
        began,
    )
    assert (waive(hook), attention(api)) == (3, [])


def test_counting_stops_at_a_limit_and_a_catch_up_does_not(api, monkeypatch, puller):
    monkeypatch.setattr(missed, "MAX_COUNTED", 2)
    miss(puller, 3)
    assert "at least 2 contact.created changes" in api.items("/attention")[0]["message"]
    assert (puller.subscription["missed"], catch_up(puller)["count"]) == (2, 3)


def test_an_upgrade_finds_the_changes_of_earlier_pauses(api, runtime, clock, sql):
    api.contact(first_name="before it existed")
    puller = Subscriber(api)
    clock.advance(hours=1)
    miss(puller, 1)
    api.post(f"{puller.path}/backfill", {"since": clock().isoformat()})
    miss(puller, 2)
    sql("DROP TABLE onefold.missed_changes, onefold.expired_misses")
    sql("DROP INDEX onefold.deliveries_missed")
    with runtime.transaction() as tx:
        tx.connection.execute((MIGRATIONS / "0022_missed.sql").read_text())
    assert puller.subscription["missed"] == 2
