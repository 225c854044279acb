"""Retries, replays, backfills and snapshots."""

from datetime import timedelta

import pytest

from onefold.deliveries.replay import backfills, windows
from onefold.edges import Topic
from tests.support.receivers import Receiver, reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_routing


@pytest.fixture
def window(clock):
    return {"since": (clock() - timedelta(hours=1)).isoformat(), "until": (clock() + timedelta(hours=1)).isoformat()}


@pytest.fixture
def one_of_each(api, runtime, receiver):
    """A subscriber, and the id of its one delivery in each status."""
    hook = Subscriber(api, receiver.url, filter={"field": "first_name", "op": "exists"})
    api.contact(first_name="failed")
    hook.accept()
    hook.accept("contact.created")
    hook.set_status("active")
    for status in 200, 410, 500:
        receiver.answers = [reply(status)]
        api.contact(first_name=str(status))
        deliver(runtime)
    api.contact(last_name="skipped")
    api.contact(first_name="pending")
    run_routing(runtime)
    return hook, {each["status"]: each["id"] for each in hook.deliveries()}


@pytest.mark.parametrize("status", ["retrying", "delivered", "dead", "failed"])
def test_a_retry_resets_the_delivery_and_keeps_its_history(api, runtime, receiver, one_of_each, status):
    path = f"/deliveries/{one_of_each[1][status]}"
    history = api.items(f"{path}/attempts")
    runtime.nudges.sent.clear()

    retried = api.with_role("operator").post(f"{path}/retry")
    assert [retried[name] for name in ("status", "attempts", "error", "next_attempt_at")] == ["pending", 0, None, None]
    assert runtime.nudges.sent == [Topic.DELIVER]
    assert [each["subject_id"] for each in api.items("/audit", action="delivery.retried")] == [retried["id"]]

    deliver(runtime)
    assert (api.get(path)["status"], api.get(path)["attempts"]) == ("delivered", 1)
    assert api.items(f"{path}/attempts", limit=1)[:-1] == history


@pytest.mark.parametrize("status", ["pending", "skipped_filter"])
def test_a_pending_or_skipped_delivery_cannot_be_retried(api, runtime, one_of_each, status):
    path = f"/deliveries/{one_of_each[1][status]}"
    before = api.get(path)
    runtime.nudges.sent.clear()
    assert api.post(f"{path}/retry", expect=409)["code"] == "not_retryable"
    assert (api.get(path), runtime.nudges.sent, api.items("/audit", action="delivery.retried")) == (before, [], [])


def test_a_retry_voids_the_old_timer_and_a_later_retry_sends_again(api, runtime, clock, receiver, hook):
    receiver.answers = [reply(500)]
    api.contact(first_name="Ada")
    deliver(runtime)
    for sent in 2, 3:
        api.post(f"/deliveries/{receiver.requests[0].id}/retry")
        deliver(runtime)
        clock.advance(days=1)
        assert deliver(runtime) is None
        assert len(receiver.requests) == sent
    assert len({(request.id, request.body) for request in receiver.requests}) == 1


@pytest.mark.parametrize(
    ("statuses", "left"),
    [
        (None, {"skipped_filter"}),
        (["dead", "failed"], {"delivered", "retrying", "skipped_filter"}),
        (["pending", "skipped_filter"], {"delivered", "retrying", "skipped_filter", "dead", "failed"}),
    ],
)
def test_a_replay_takes_the_statuses_asked_for_and_passes_over_pending_and_skipped(
    api, one_of_each, window, statuses, left
):
    hook, _ = one_of_each
    answer = api.post(f"{hook.path}/replay", window | {"statuses": statuses})
    assert (answer["count"], answer["next_cursor"]) == (5 - len(left), None)
    assert set(hook.statuses()) == left | {"pending"}
    (entry,) = api.items("/audit", action="subscription.replayed")
    assert entry["details"]["count"] == answer["count"]


def test_a_replay_keeps_to_its_window_and_does_not_touch_another_installation(api, runtime, clock, receiver, hook):
    with Receiver() as elsewhere:
        other = Subscriber(api, elsewhere.url)
        times = []
        for name in "early", "inside", "late":
            times.append(api.contact(first_name=name)["created_at"])
            clock.advance(hours=1)
        deliver(runtime)
        untouched = other.deliveries()

        assert api.post(f"{hook.path}/replay", {"since": times[1], "until": times[1]})["count"] == 1
        deliver(runtime)
    assert [event["data"]["first_name"] for event in receiver.events[3:]] == ["inside"]
    assert (other.deliveries(), len(elsewhere.requests)) == (untouched, 3)


@pytest.mark.parametrize("action", ["replay", "backfill"])
@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "since"),
        ({"since": "2027-01-01T00:00:00"}, "since"),
        ({"since": "2027-01-01T00:00:00Z", "until": "2027-01-31T00:00:01Z"}, "since"),
        ({"since": "2027-01-02T00:00:00Z", "until": "2027-01-01T00:00:00Z"}, "until"),
        ({"since": "2027-01-01T00:00:00Z", "until": "2027-01-31T00:00:00Z", "cursor": "x"}, "cursor"),
    ],
)
def test_a_bad_window_is_refused(api, puller, action, body, field):
    assert api.post(f"{puller.path}/{action}", body, expect=422)["errors"][0]["field"] == field


@pytest.mark.parametrize("action", ["replay", "backfill"])
def test_nothing_is_sent_again_without_todays_consent(api, runtime, puller, window, action):
    api.contact(first_name="Ada")
    run_routing(runtime)
    puller.accept()
    api.contact(first_name="Bo")
    assert api.post(f"{puller.path}/{action}", window, expect=409)["code"] == "type_not_accepted"
    assert puller.statuses() == ["failed"]


def test_a_backfill_makes_only_the_missed_deliveries_under_todays_filter(api, stranger, runtime, window):
    stranger.contact(first_name="not ours")
    api.contact(first_name="before")
    api.contact(last_name="filtered out")
    puller = Subscriber(api, filter={"field": "first_name", "op": "exists"})
    api.contact(first_name="live")
    run_routing(runtime)
    puller.set_status("paused")
    api.contact(first_name="paused")
    puller.set_status("active")
    api.contact(first_name="not routed yet")

    assert api.post(f"{puller.path}/backfill", window) == {"count": 2, "skipped": 1, "next_cursor": None}
    assert api.post(f"{puller.path}/backfill", window)["count"] == 0
    run_routing(runtime)
    pulled = [event["data"]["first_name"] for event in puller.pull()["data"]]
    assert pulled == ["live", "before", "paused", "not routed yet"]


def test_a_snapshot_sends_every_current_record_to_that_subscription_alone(api, stranger, runtime, receiver, window):
    stranger.contact(first_name="not ours")
    kept, edited, deleted = add_contacts(api, 3)
    edited = api.patch(f"/contacts/{edited['id']}", {"job_title": "CTO"})
    api.delete(f"/contacts/{deleted['id']}")
    hook, other = Subscriber(api, receiver.url, "contact.updated"), Subscriber(api, event_type="contact.updated")

    assert api.post(f"{hook.path}/backfill", {"snapshot": True})["count"] == 2
    deliver(runtime)
    sent = sorted((event["data"] for event in receiver.events), key=lambda data: data["id"])
    assert sent == [record | {"changed_fields": []} for record in (kept, edited)]
    assert other.deliveries() == []
    assert api.post(f"{other.path}/backfill", window)["count"] == 1


def test_a_snapshot_needs_a_type_that_holds_a_record(api, puller):
    deletions = f"/subscriptions/{puller.subscribe('contact.deleted')['id']}"
    assert api.post(f"{deletions}/backfill", {"snapshot": True}, expect=422)["errors"][0]["field"] == "snapshot"


def test_a_backfill_takes_the_body_of_a_replay(api, window):
    add_contacts(api, 2)
    path = f"{Subscriber(api).path}/backfill"
    assert api.post(path, window | {"statuses": ["dead"]})["count"] == 2
    long_ago = {"since": "2020-01-01T00:00:00Z", "until": "2020-01-02T00:00:00Z"}
    assert api.post(path, long_ago | {"snapshot": True})["count"] == 2


@pytest.mark.parametrize("seconds", [20, 0], ids=["in one request", "out of time"])
@pytest.mark.parametrize("action", ["backfill", "snapshot", "replay"])
def test_none_stops_silently_at_a_cap(api, runtime, monkeypatch, window, action, seconds):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(backfills, "RECORDS_AT_ONCE", 3)
    add_contacts(api, 10)
    puller = Subscriber(api)
    if action == "replay":
        api.post(f"{puller.path}/backfill", window)
        puller.acknowledge(puller.pull()["cursor"])
    monkeypatch.setattr(windows, "REQUEST_SECONDS", seconds)

    path, body = ("backfill", {"snapshot": True}) if action == "snapshot" else (action, window)
    answers = [api.post(f"{puller.path}/{path}", body)]
    while cursor := answers[-1]["next_cursor"]:
        answers.append(api.post(f"{puller.path}/{path}", body | {"cursor": cursor}))
    assert [answer["count"] for answer in answers] == ([10] if seconds else [3, 3, 3, 1])
    assert [event["data"]["first_name"] for event in puller.pull()["data"]] == [f"N{n}" for n in range(10)]


def test_a_backfill_can_offer_skipped_changes_to_todays_filter(api, runtime, window):
    puller = Subscriber(api, filter={"field": "first_name", "op": "eq", "value": "N0"})
    add_contacts(api, 3)
    run_routing(runtime)
    api.post(f"{puller.path}/backfill", {"snapshot": True})
    puller.acknowledge(puller.pull()["cursor"])
    ids = [each["id"] for each in puller.deliveries()]
    puller.set_filter({"field": "first_name", "op": "ne", "value": "N2"})

    assert api.post(f"{puller.path}/backfill", window)["count"] == 0
    answer = api.post(f"{puller.path}/backfill", window | {"include_skipped": True})
    assert (answer["count"], answer["skipped"]) == (1, 1)
    assert [(event["id"], event["data"]["first_name"]) for event in puller.pull()["data"]] == [(ids[1], "N1")]
    assert [each["id"] for each in puller.deliveries()] == ids
