"""What the pages say, and offer, in each state in which a subscription is not sending."""

import pytest

from onefold.console.routing import find, url
from onefold_cli.errors import CommandError
from tests.console.support import Console
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, install, run_routing

# Each of these changes nothing that another depends on, so one page's can all be pressed in turn.
PRESSED = {"retry_delivery", "send_test", "count_replay", "count_backfill", "catch_up", "subscribe", "uninstall"}
STOPS = {
    "type_not_accepted": lambda hook: hook.accept("contact.updated"),
    "installation_suspended": lambda hook: hook.api.patch(hook.installation_path, {"status": "suspended"}),
    "connection_disconnected": lambda hook: hook.api.delete(hook.connection_path),
}


@pytest.mark.parametrize("obstacle", STOPS)
def test_no_button_is_offered_that_would_be_refused(api, console, receiver, obstacle):
    hook = Subscriber(api, receiver.url)
    receiver.answers = [reply(410)]
    api.contact(first_name="Ann")
    deliver(api.runtime)
    hook.set_status("paused")
    STOPS[obstacle](hook)
    assert hook.subscription["obstacle"] == obstacle
    for address in (
        url("show_subscription", hook.id),
        url("show_delivery", hook.deliveries()[0]["id"]),
        url("show_connection", hook.connection["id"]),
        url("show_installation", hook.installation["id"]),
    ):
        page = console.get(address)
        for method, action, _ in page.forms:
            if action and find(method.upper(), action)[0].name in {*PRESSED, "set_subscription_status"}:
                console.submit(page, action)


def test_after_a_withdrawal_nothing_says_that_deliveries_wait(api, console):
    subscriber = Subscriber(api)
    api.contact(first_name="Ann")
    run_routing(api.runtime)
    subscriber.accept()
    text = console.get(url("show_subscription", subscriber.id)).text
    assert "contact.created was withdrawn The deliveries that were waiting have failed" in text
    assert "First, its installation must accept the type again." in api.get("/attention")["data"][0]["message"]
    assert "Accepts nothing" in console.get(url("list_integrations")).text
    assert "It accepts no event type" in console.get(url("show_installation", subscriber.installation["id"])).text


def test_failures_show_in_every_list_and_an_operator_is_told_who_can_resume(api, receiver):
    hook = Subscriber(api, receiver.url)
    receiver.answers = [reply(410)] * 50
    add_contacts(api, 50)
    deliver(api.runtime)
    operator = Console(api.runtime, api.post("/keys", {"role": "operator"})["key"])
    for address in url("list_integrations"), url("list_connections"):
        page = operator.get(address)
        assert "1 paused by failures" in page.text
        assert "badge good" not in page.html
    overview = operator.get(url("show_overview")).text
    assert "Fix and resume" not in overview
    assert "An admin can resume it and catch up, or waive them." in overview
    assert "A retry would wait" in operator.get(url("show_delivery", hook.deliveries()[0]["id"])).text
    text = operator.get(url("show_subscription", hook.id)).text
    assert "HTTP 410 Gone" in text
    assert "Ask an admin to resume this subscription" in text
    assert "its subscription is paused" in operator.post(url("retry_delivery", hook.deliveries()[0]["id"])).text


@pytest.mark.parametrize(
    ("answer", "badge"),
    [(reply(503), "Retrying"), (reply(429, retry_after="600"), "Backing off"), (reply(410), "Missed changes")],
)
def test_no_list_is_green_while_a_receiver_fails(api, console, receiver, answer, badge):
    hook, healthy = Subscriber(api, receiver.url), Subscriber(api)
    receiver.answers = [answer]
    api.contact(first_name="Ann")
    deliver(api.runtime)
    for address in url("list_integrations"), url("list_connections"):
        page = console.get(address)
        assert badge in page.text
        assert page.html.count("badge good") == 1
    assert (hook.subscription["retrying"], healthy.subscription["retrying"]) == (badge != "Missed changes", False)


def test_an_operator_sees_why_deliveries_are_retried_and_sends_them_without_the_wait(api, receiver):
    hook = Subscriber(api, receiver.url)
    receiver.answers = [reply(500)]
    api.contact(first_name="Ann")
    deliver(api.runtime)
    operator, replay = Console(api.runtime, api.post("/keys", {"role": "operator"})["key"]), url("replay", hook.id)
    page = operator.get(url("show_subscription", hook.id))
    assert "will be tried again The last answer , just now : HTTP 500" in page.text
    assert "1 delivery queued." in operator.submit(operator.submit(page, replay), replay).text
    assert "is already waiting to be sent" in operator.post(url("retry_delivery", hook.deliveries()[0]["id"]), 409).text
    deliver(api.runtime)
    assert "tried again" not in operator.get(page.address).text


@pytest.mark.parametrize(("route", "field"), [("edit_integration", "events"), ("accept_events", "accepted_events")])
def test_waiting_deliveries_are_failed_only_after_a_question(api, console, route, field):
    subscriber = Subscriber(api)
    add_contacts(api, 2)
    run_routing(api.runtime)
    action = url(route, subscriber.installation["integration_id" if route == "edit_integration" else "id"])
    address = url("show_installation", subscriber.installation["id"])
    old = console.get(address)
    page = console.submit(old, action, **{field: ["contact.created", "contact.updated"]})
    assert "would stop" not in page.text
    console.submit(old, action, 409, **{field: "contact.updated"})

    question = console.submit(page, action, **{field: "contact.updated"})
    assert "Withdraw contact.created?" in question.text
    assert "2 waiting deliveries would fail" in question.text
    assert subscriber.statuses() == ["pending"] * 2
    console.submit(question, action)
    assert subscriber.statuses() == ["failed"] * 2
    assert api.get(subscriber.installation_path)["accepted_events"] == ["contact.updated"]


def test_a_second_tab_may_pause_or_suspend_again_but_not_undo_a_change_unseen(api, console):
    subscriber = Subscriber(api)
    for show, route, id, stopped, started in (
        ("show_subscription", "set_subscription_status", subscriber.id, "paused", "active"),
        ("show_installation", "set_installation_status", subscriber.installation["id"], "suspended", "enabled"),
    ):
        page = console.get(url(show, id))
        for _ in range(2):
            assert stopped.capitalize() in console.submit(page, url(route, id)).text
        console.submit(page, url(route, id), 409, status=started)


def test_editing_an_integrations_types_never_widens_consent(api, console, onefold):
    installation = install(api, ["contact.created", "contact.deleted"])
    id, path = installation["integration_id"], f"/installations/{installation['id']}"
    page = console.get(url("show_installation", installation["id"]))
    edit = url("edit_integration", id)
    assert "tick at least one" in console.post(edit, 422, name="Ledger", version=1).text
    saved = console.post(edit, name="Ledger", version=1, events=["contact.created", "contact.updated"])
    assert "not sent until it is accepted" in saved.text
    assert api.get(path)["accepted_events"] == ["contact.created"]
    console.submit(page, edit, 409)

    with pytest.raises(CommandError, match="There was no answer"):
        onefold(f"integrations edit {id} --drop contact.created")
    edited = onefold(f"integrations edit {id} --name Books --add contact.deleted --drop contact.updated --yes --json")
    assert (edited["name"], edited["events"]) == ("Books", ["contact.created", "contact.deleted"])
    assert api.get(path)["accepted_events"] == ["contact.created"]


def test_an_installation_accepts_something_and_is_not_made_twice(api, console):
    id = api.post("/integrations", {"name": "Billing", "events": ["contact.created"]})["id"]
    page, action = console.get(url("show_install", id)), url("install", id)
    assert "tick at least one" in console.submit(page, action, 422).text
    console.submit(page, action, accepted_events="contact.created")
    assert "is already installed" in console.submit(page, action, 409, accepted_events="contact.created").text
    assert "Accept and install" not in console.get(page.address).text


def test_the_last_admin_key_is_not_offered_for_revoking(api, console):
    assert "Revoke" not in console.get(url("list_keys")).text
    api.post("/keys", {"role": "admin"})
    assert sum(action.endswith("/revoke") for _, action, _ in console.get(url("list_keys")).forms) == 2


def test_a_start_in_the_future_is_not_blamed_on_the_blank_end(api, console):
    page = console.get(url("count_backfill", Subscriber(api).id, since="2999-01-01T00:00"), 422)
    assert "Changes since: the window ends before it starts" in page.text
