import pytest

from onefold.console.routing import url
from onefold.deliveries.replay import estimates, windows
from tests.console.support import Console
from tests.support.receivers import reply
from tests.support.subscribers import Subscriber, add_contacts, deliver, install


@pytest.fixture
def hook(api, receiver):
    return Subscriber(api, receiver.url)


def count(console, hook, verb, **window):
    return console.submit(console.get(url("show_subscription", hook.id)), url(verb, hook.id), **window)


def secret_on(page):
    return next(word for word in page.text.split() if word.startswith("whsec_"))


def test_a_secret_is_shown_once_and_the_old_one_signs_until_it_is_ended(api, console, receiver):
    first = secret_on(console.post(url("create_connection", install(api)["id"]), kind="webhook", url=receiver.url))
    id = api.items("/connections")[0]["id"]
    second = secret_on(console.post(url("rotate_secret", id)))
    assert "whsec_" not in console.get(url("show_connection", id)).html
    assert "The test event was delivered" in console.post(url("send_test", id)).text
    assert receiver.requests[0].verify(first) == receiver.requests[0].verify(second)
    third = secret_on(console.post(url("rotate_secret", id), revoke_previous="on"))
    console.post(url("send_test", id))
    assert receiver.requests[1].verify(third)
    assert " " not in receiver.requests[1].headers["webhook-signature"]


def test_saving_a_form_untouched_changes_nothing(api, console, hook):
    api.patch(hook.connection_path, {"rate_limit": 2.5, "name": "Live", "headers": {"X-Key": "t0ken"}})
    api.patch(hook.connection_path, {"ordered": True, "batch_size": 20})
    pulled = Subscriber(api, ordered=True, rate_limit=3)
    api.patch(hook.path, {"filter": {"field": "version", "op": "gt", "value": 0}, "version": 1})
    before = api.items("/audit")
    for show, edit, id in [
        ("show_connection", "edit_connection", hook.connection["id"]),
        ("show_connection", "edit_connection", pulled.connection["id"]),
        ("show_filter", "set_filter", hook.id),
        ("show_installation", "accept_events", hook.installation["id"]),
    ]:
        console.submit(console.get(url(show, id)), url(edit, id))
    assert api.items("/audit") == before


def test_order_and_batches_are_set_and_unset(api, console, receiver):
    settings = {"kind": "webhook", "url": receiver.url, "ordered": "yes", "batch_size": 50}
    console.post(url("create_connection", install(api)["id"]), **settings)
    id = api.items("/connections")[0]["id"]
    page = console.get(url("show_connection", id))
    assert "Order In order for each subject Batches Up to 50 deliveries" in page.text
    assert "Batch size: " in console.submit(page, url("edit_connection", id), 422, batch_size=1001).text
    console.submit(page, url("edit_connection", id), ordered="no", batch_size=1)
    assert [api.get(f"/connections/{id}")[name] for name in ("ordered", "batch_size")] == [False, 1]


def test_headers_are_set_replaced_and_removed_and_only_their_names_are_shown(api, console, receiver):
    lines = "Authorization: Bearer t0ken\r\n\r\nX-At:10:30"
    console.post(url("create_connection", install(api)["id"]), kind="webhook", url=receiver.url, headers=lines)
    id = api.items("/connections")[0]["id"]
    console.post(url("send_test", id))
    assert [receiver.requests[0].headers[name] for name in ("authorization", "x-at")] == ["Bearer t0ken", "10:30"]

    def edit(expect=200, **changes):
        page = console.submit(console.get(url("show_connection", id)), url("edit_connection", id), expect, **changes)
        assert "t0ken" not in page.html
        return page.text

    assert "Headers Authorization, X-At" in edit(name="Live")
    assert "line 2 must look like" in edit(422, headers="A: 1\nt0ken")
    assert "Headers (A): is given twice" in edit(422, headers="A: 1\nA: t0ken")
    assert "X-At" not in edit(remove_headers="on")
    assert "Headers X-Key" in edit(headers="X-Key: t0ken")
    assert "The headers were dropped" in edit(url="http://127.0.0.1:9/")


def test_a_wrong_filter_is_refused_with_its_place(console, hook):
    page = console.post(url("set_filter", hook.id), 422, version=1, filter='{"all": [{"changed": "shoe"}]}')
    assert "Filter (all, no. 1, changed)" in page.text


def test_a_skipped_delivery_names_its_condition_as_text(api, console, hook):
    hook.set_filter({"field": "custom.<b>", "op": "eq", "value": 1})
    add_contacts(api, 1)
    deliver(api.runtime)
    page = console.get(url("show_delivery", hook.deliveries()[0]["id"]))
    assert "(custom.<b> is …) met a value that is missing" in page.text


def test_a_replay_sends_just_what_it_counted(api, console, hook, receiver, clock, monkeypatch):
    receiver.answers = [reply(410)] * 3
    add_contacts(api, 5)
    deliver(api.runtime)
    counted = count(console, hook, "replay")
    assert "3 deliveries would be sent again" in counted.text
    assert "pending" not in hook.statuses()

    clock.advance(seconds=1)
    receiver.answers = [reply(410)]
    add_contacts(api, 1)
    deliver(api.runtime)
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)
    page = console.submit(counted, url("replay", hook.id))
    while "Keep this page open" in page.text:
        page = console.submit(page, url("replay", hook.id))
    assert "3 deliveries queued" in page.text
    assert sorted(hook.statuses()) == ["dead", "delivered", "delivered", "pending", "pending", "pending"]


def test_a_backfill_counts_what_a_pause_missed_or_every_record(api, console, hook, monkeypatch):
    add_contacts(api, 1)
    for status in "paused", "active":
        console.submit(console.get(url("show_subscription", hook.id)), url("set_subscription_status", hook.id))
        assert hook.subscription["status"] == status
        add_contacts(api, 2)
    deliver(api.runtime)
    missed = count(console, hook, "backfill")
    assert "Up to 2 deliveries" in missed.text
    assert "2 deliveries queued" in console.submit(missed, url("backfill", hook.id)).text
    everyone = count(console, hook, "backfill", snapshot="on")
    assert "Up to 5 deliveries" in everyone.text
    assert "5 deliveries queued" in console.submit(everyone, url("backfill", hook.id)).text
    monkeypatch.setattr(estimates, "MAX_COUNTED", 4)
    assert "At least 4 deliveries" in count(console, hook, "backfill", snapshot="on").text


@pytest.mark.parametrize(
    ("verb", "said", "sent"), [("catch_up", "3 deliveries queued", 3), ("waive", "3 changes waived", 0)]
)
def test_the_overview_shows_a_pauses_changes_until_they_are_sent_or_waived(
    api, console, hook, receiver, monkeypatch, verb, said, sent
):
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)
    hook.set_status("paused")
    add_contacts(api, 3)
    hook.set_status("active")
    deliver(api.runtime)
    overview = console.get(url("show_overview")).text
    assert "It missed 3 contact.created changes" in overview
    assert "Nothing needs you" not in overview

    unfinished = console.submit(console.get(url("show_subscription", hook.id)), url(verb, hook.id))
    assert said in console.submit(unfinished, url(verb, hook.id)).text
    deliver(api.runtime)
    assert len(receiver.requests) == sent
    assert "Nothing needs you" in console.get(url("show_overview")).text


def test_an_old_tab_waives_nothing_unseen_unless_it_says_so(api, console, hook):
    def miss(count):
        hook.set_status("paused")
        add_contacts(api, count)
        deliver(api.runtime)
        stopped = console.get(url("show_subscription", hook.id))
        hook.set_status("active")
        return stopped, console.get(url("show_subscription", hook.id))

    stopped, sending = miss(1)
    miss(2)
    assert "nothing was waived" in console.submit(sending, url("waive", hook.id)).text
    assert hook.subscription["missed"] == 3
    assert "any that it has missed since you opened the page" in stopped.text
    assert "3 changes waived" in console.submit(stopped, url("waive", hook.id)).text


def test_a_backfill_counts_and_sends_skipped_changes_if_asked(api, console, hook):
    hook.set_filter({"field": "last_name", "op": "exists"})
    add_contacts(api, 2)
    deliver(api.runtime)
    hook.set_filter(None)
    counted = count(console, hook, "backfill", include_skipped="on")
    assert "Up to 2 deliveries" in counted.text
    assert "2 deliveries queued" in console.submit(counted, url("backfill", hook.id)).text


def test_the_overview_charts_what_was_sent_and_points_at_what_is_failing(api, console, hook, receiver):
    receiver.answers = [reply(200), reply(500)]
    receiver.answer = reply(410)
    add_contacts(api, 2)
    deliver(api.runtime)
    add_contacts(api, 50)
    deliver(api.runtime)
    text = console.get(url("show_overview")).text
    assert "Delivered 1 Failed, to retry 1 Dead 50" in text
    assert "was paused by failures" in text
    assert "50 dead deliveries" in text


def test_deliveries_and_history_outlive_their_installation(api, console, hook):
    add_contacts(api, 1)
    deliver(api.runtime)
    console.post(url("disconnect", hook.connection["id"]))
    console.post(url("uninstall", hook.installation["id"]))
    assert "Delivered" in console.get(url("show_delivery", api.items("/deliveries")[0]["id"])).text
    assert "Disconnected" in console.get(url("show_connection", hook.connection["id"])).text
    assert "Installation uninstalled" in console.get(url("list_installation_history", hook.installation["id"])).text


def test_the_reference_has_every_operation_of_the_document(api, console):
    for path, methods in api.request("GET", "/openapi.json").json["paths"].items():
        for method, operation in methods.items():
            page = console.get(url("show_reference", tag=operation["tags"][0], operation=operation["operationId"]))
            assert f"{method.upper()} {path}" in page.text


def test_only_an_admin_sees_the_path_of_a_webhooks_url(api, console, receiver):
    hook = Subscriber(api, f"{receiver.url}/t0ken?key=t0ken")
    api.contact(first_name="Ann")
    deliver(api.runtime)
    pages = [url("show_connection", hook.connection["id"]), url("show_installation", hook.installation["id"])]
    assert all("t0ken" in console.get(page).html for page in pages)
    pages += [url("show_entry", entry["id"]) for entry in api.items("/audit")]
    pages += [url("show_subscription", hook.id), url("show_delivery", hook.deliveries()[0]["id"])]
    operator = Console(api.runtime, api.with_role("operator").key)
    assert [page for page in pages if "t0ken" in operator.get(page).html] == []
