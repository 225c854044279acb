"""The subscription's states, each with its guard met and denied."""

import json

import pytest

from onefold.errors import Conflict
from onefold.integrations import subscriptions
from tests.support.races import at_once
from tests.support.subscribers import Subscriber, install

SECRETIVE = {"field": "last_name", "op": "eq", "value": "Confidential"}
TABLES = ("subscriptions", "audit", "installation_history", "notices", "lines")


@pytest.fixture
def subscriber(api):
    declared = ["contact.created", "contact.updated", "contact.deleted"]
    return Subscriber(api, installation=install(api, declared, accepted=declared[:2]), filter=SECRETIVE)


@pytest.fixture
def everything(sql, runtime):
    return lambda: [*(sql(f"SELECT * FROM onefold.{table}") for table in TABLES), list(runtime.nudges.sent)]


def trails(subscriber):
    """The subscription's entries, oldest first, which the audit log and the history must agree on."""
    in_audit = subscriber.api.items("/audit", subject_id=subscriber.id)
    history = subscriber.api.items(f"{subscriber.installation_path}/history")
    assert in_audit == [entry for entry in history if entry["subject_id"] == subscriber.id]
    assert "Confidential" not in json.dumps(history)
    return [(entry["action"], entry["details"].get("widening", False)) for entry in in_audit[::-1]]


def suspend(subscriber):
    subscriber.api.patch(subscriber.installation_path, {"status": "suspended"})


def disconnect(subscriber):
    subscriber.api.delete(subscriber.connection_path)


def test_a_new_subscription_is_active_and_in_the_audit_log_and_the_history(subscriber):
    shown = subscriber.subscription
    assert [shown[name] for name in ("status", "version", "consecutive_dead", "filter")] == ["active", 1, 0, SECRETIVE]
    assert trails(subscriber) == [("subscription.created", True)]


@pytest.mark.parametrize(
    ("before", "body", "status", "field", "named"),
    [
        (None, {"event_type": "contact.exploded"}, 422, "event_type", "contact.exploded"),
        (None, {"event_type": "contact.merged"}, 422, "event_type", "does not declare contact.merged"),
        (None, {"event_type": "contact.deleted"}, 422, "event_type", "does not accept contact.deleted"),
        (None, {"event_type": "contact.created"}, 409, "event_type", "already sends contact.created"),
        (None, {"filter": {"not": {"changed": "shoe_size"}}}, 422, "filter.not.changed", "shoe_size"),
        (None, {"installation_id": "installation_other"}, 422, "installation_id", "another installation"),
        (suspend, {}, 409, "installation_id", "suspended"),
        (disconnect, {}, 409, "connection_id", "disconnected"),
    ],
)
def test_a_refused_creation_names_the_cause_and_writes_nothing(
    api, subscriber, everything, before, body, status, field, named
):
    if before:
        before(subscriber)
    unchanged = everything()
    valid = {"connection_id": subscriber.connection["id"], "event_type": "contact.updated"}
    (error,) = api.post("/subscriptions", valid | body, expect=status)["errors"]
    assert (error["field"], named in error["message"], everything()) == (field, True, unchanged)


def test_of_several_creations_at_once_one_succeeds(subscriber, transaction):
    def create():
        with transaction() as tx:
            new = subscriptions.NewSubscription(connection_id=subscriber.connection["id"], event_type="contact.updated")
            return subscriptions.subscribe(tx, new)

    assert sorted(isinstance(each, Conflict) for each in at_once(*[create] * 4)) == [False, True, True, True]


def test_pause_and_resume(subscriber):
    paused, resumed = subscriber.set_status("paused"), subscriber.set_status("active")
    assert [(each["status"], each["version"], each["flowing"]) for each in (paused, resumed)] == [
        ("paused", 2, False),
        ("active", 3, True),
    ]
    assert trails(subscriber)[1:] == [("subscription.paused", False), ("subscription.resumed", True)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"status": "paused"}, 422),
        ({"status": "paused", "version": 7}, 409),
        ({"status": "paused_by_failures", "version": 1}, 422),
        ({"status": "paused", "version": 1, "filter": {"changed": "tags"}}, 422),
        ({"status": "active", "version": 1}, 200),
    ],
    ids=["no version", "another version", "not a person's to set", "a bad filter", "no change"],
)
def test_an_edit_that_is_refused_or_changes_nothing_has_no_effect(api, subscriber, everything, body, status):
    unchanged = everything()
    api.patch(subscriber.path, body, expect=status)
    assert everything() == unchanged


@pytest.mark.parametrize("paused_as", ["paused", "paused_by_failures"])
@pytest.mark.parametrize(
    ("obstacle", "code"),
    [
        (suspend, "installation_suspended"),
        (Subscriber.accept, "type_not_accepted"),
        (disconnect, "connection_disconnected"),
    ],
)
def test_a_resume_needs_the_consent_to_hold(subscriber, sql, everything, paused_as, obstacle, code):
    subscriber.set_status("paused")
    sql("UPDATE onefold.subscriptions SET status = %s, consecutive_dead = 50", paused_as)
    obstacle(subscriber)
    unchanged = everything()
    assert subscriber.set_status("active", expect=409)["code"] == code
    assert (everything(), subscriber.subscription["status"]) == (unchanged, paused_as)


def test_a_withdrawal_pauses_and_accepting_again_resumes_nothing(subscriber):
    subscriber.accept("contact.updated")
    subscriber.accept("contact.created")
    assert (subscriber.subscription["status"], subscriber.subscription["flowing"]) == ("paused", False)
    assert trails(subscriber)[1:] == [("subscription.paused_by_acceptance", False)]


def test_a_suspension_keeps_the_subscription_as_it_is(subscriber):
    before = subscriber.subscription
    suspend(subscriber)
    stopped = {"flowing": False, "obstacle": "installation_suspended"}
    assert (subscriber.subscription, len(trails(subscriber))) == (before | stopped, 1)


def test_a_filter_can_be_changed_and_cleared(api, subscriber):
    other = SECRETIVE | {"op": "ne"}
    assert api.patch(subscriber.path, {"version": 1, "filter": other})["filter"] == other
    assert api.patch(subscriber.path, {"version": 2, "filter": None})["filter"] is None
    assert trails(subscriber)[1:] == [("subscription.filter_changed", False)] * 2


@pytest.mark.parametrize("status", ["active", "paused"])
def test_a_removed_subscription_is_gone_and_can_be_made_again(api, subscriber, status):
    subscriber.set_status(status)
    api.delete(subscriber.path)
    api.get(subscriber.path, expect=404)
    api.delete(subscriber.path, expect=404)
    assert trails(subscriber)[-1] == ("subscription.removed", False)
    assert [subscriber.subscribe("contact.created")] == api.items(
        "/subscriptions", connection_id=subscriber.connection["id"]
    )
