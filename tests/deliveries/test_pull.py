import random

import pytest

from onefold import checks
from onefold.deliveries import pull
from onefold.deliveries.queue import requeue
from onefold.deliveries.routing import router
from onefold.edges import Topic
from onefold.events import outbox
from tests.support.races import at_once
from tests.support.subscribers import Subscriber, add_contacts, deliver, run_routing


def names(page):
    return [event["data"].get("first_name") or event["data"]["name"] for event in page["data"]]


def test_reading_acknowledges_nothing_and_the_cursor_marks_what_it_covers(api, runtime, puller):
    contacts = add_contacts(api, 3, custom={"big": 2**70})
    assert deliver(runtime) is None
    page = puller.pull(limit=2)
    assert puller.pull(limit=2) == page
    assert page["data"][0] == {
        "id": puller.deliveries()[0]["id"],
        "type": "contact.created",
        "timestamp": contacts[0]["created_at"],
        "data": contacts[0],
    }
    assert puller.statuses() == ["pending"] * 3

    assert puller.acknowledge(page["cursor"]) == {"cursor": page["cursor"], "acknowledged": 2}
    assert puller.acknowledge(str(page["cursor"]))["acknowledged"] == 0
    assert (puller.statuses(), names(puller.pull())) == (["delivered", "delivered", "pending"], ["N2"])


def test_an_empty_page_gives_a_cursor_that_can_be_put_back(puller):
    assert puller.pull() == {"data": [], "cursor": 0}
    assert puller.acknowledge(0)["acknowledged"] == 0


@pytest.mark.parametrize(("cursor", "status"), [(1, 409), (4, 422), (2**70, 422), (-1, 422), ("x", 422), (True, 422)])
def test_a_cursor_cannot_move_backwards_or_past_what_exists(api, runtime, puller, cursor, status):
    add_contacts(api, 3)
    run_routing(runtime)
    puller.acknowledge(2)
    assert puller.acknowledge(cursor, expect=status)["errors"][0]["field"] == "cursor"
    assert names(puller.pull()) == ["N2"]


def test_a_writer_that_starts_first_and_commits_last_is_still_read(api, runtime, transaction, puller):
    with transaction() as slow:
        outbox.publish(slow, [outbox.Event("contact.created", {"id": "contact_a", "first_name": "A"})])
        api.contact(first_name="B")
        run_routing(runtime)
        page = puller.pull()
        assert names(page) == ["B"]
        puller.acknowledge(page["cursor"])
    run_routing(runtime)
    assert names(puller.pull()) == ["A"]


def test_one_records_changes_come_in_version_order_across_subscriptions_and_routers(api, runtime, puller, monkeypatch):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", 2)
    puller.subscribe("contact.updated")
    puller.subscribe("contact.deleted")
    path = f"/contacts/{api.contact(first_name='Ada')['id']}"
    for number in range(20):
        api.patch(path, {"job_title": str(number)})
    api.delete(path)
    assert at_once(*[lambda: run_routing(runtime)] * 4) == [None] * 4
    assert [event["data"]["version"] for event in puller.pull()["data"]] == list(range(1, 23))


def test_the_cursor_passes_over_a_paused_row_which_is_requeued_at_the_end(api, runtime, puller):
    puller.subscribe("organization.created")
    api.contact(first_name="Ada")
    api.organization(name="Acme")
    api.organization(name="Bolt")
    run_routing(runtime)
    puller.set_status("paused")
    first = puller.pull(limit=1)
    assert (names(first), puller.acknowledge(first["cursor"])["acknowledged"]) == (["Acme"], 1)

    second = puller.pull()
    puller.set_status("active")
    assert names(puller.pull()) == ["Bolt", "Ada"]
    puller.acknowledge(second["cursor"])
    assert (names(puller.pull()), puller.statuses()) == (["Ada"], ["pending"])


@pytest.fixture
def requeueing(api, runtime, puller, monkeypatch):
    """A backlog of five that the cursor has passed, of which two have been requeued."""
    monkeypatch.setattr(requeue, "MOVED_AT_ONCE", 2)
    puller.subscribe("organization.created")
    add_contacts(api, 5)
    api.organization(name="Acme")
    run_routing(runtime)
    puller.set_status("paused")
    puller.acknowledge(puller.pull()["cursor"])
    runtime.nudges.sent.clear()
    puller.set_status("active")


def test_a_long_backlog_is_requeued_in_steps_and_nothing_overtakes_it(api, runtime, puller, requeueing):
    assert (runtime.nudges.sent, checks.run(runtime)) == ([Topic.DELIVER], [])
    api.contact(first_name="New")
    api.organization(name="Bolt")
    run_routing(runtime)
    page = puller.pull()
    assert names(page) == ["N0", "N1"]
    assert puller.acknowledge(page["cursor"] + 1, expect=422)["code"] == "cursor_ahead"
    assert puller.acknowledge(page["cursor"])["acknowledged"] == 2

    assert deliver(runtime) is None
    assert names(puller.pull()) == ["N2", "N3", "N4", "New", "Bolt"]


def test_a_backlog_that_is_resumed_again_during_its_requeue_keeps_its_order(api, runtime, puller, requeueing):
    api.contact(first_name="New")
    api.organization(name="Bolt")
    run_routing(runtime)
    puller.set_status("paused")
    puller.set_status("active")
    assert puller.pull()["data"] == []
    deliver(runtime)
    assert names(puller.pull()) == ["Bolt", "N0", "N1", "N2", "N3", "N4", "New"]


def test_a_backlog_that_is_revoked_during_its_requeue_holds_up_nothing(api, runtime, puller, requeueing):
    api.organization(name="Bolt")
    api.delete(puller.path)
    assert deliver(runtime) is None
    assert (names(puller.pull()), len(api.items("/deliveries", status="failed"))) == (["Bolt"], 5)


def test_a_suspended_installation_reads_and_acknowledges_nothing(api, runtime, puller):
    api.contact(first_name="Ada")
    run_routing(runtime)
    cursor = puller.pull()["cursor"]
    api.patch(puller.installation_path, {"status": "suspended"})
    assert (puller.pull()["data"], puller.acknowledge(cursor)["acknowledged"]) == ([], 0)
    api.patch(puller.installation_path, {"status": "enabled"})
    assert names(puller.pull()) == ["Ada"]


def test_retried_and_backfilled_rows_take_new_positions_at_the_end(api, runtime, clock):
    api.contact(first_name="Missed")
    puller = Subscriber(api)
    add_contacts(api, 2)
    run_routing(runtime)
    page = puller.pull(limit=1)
    puller.acknowledge(page["cursor"])
    api.post(f"/deliveries/{page['data'][0]['id']}/retry")
    api.post(f"{puller.path}/backfill", {"since": clock().isoformat()})
    assert names(puller.pull()) == ["N1", "N0", "Missed"]


def test_a_page_is_cut_by_bytes_and_its_cursor_covers_only_what_it_holds(api, runtime, puller, monkeypatch):
    monkeypatch.setattr(pull, "MAX_PAGE_BYTES", 15_000)
    add_contacts(api, 3, custom={"text": "x" * 10_000})
    run_routing(runtime)
    page = puller.pull()
    puller.acknowledge(page["cursor"])
    assert (names(page), names(puller.pull())) == (["N0", "N1"], ["N2"])


def test_a_pull_key_serves_its_own_connection_until_it_is_rotated_out_or_disconnected(api, puller, hook):
    other = Subscriber(api)
    first = api.with_key(puller.connection["key"])
    first.get(f"{other.connection_path}/pull", expect=403)
    first.put(f"{other.connection_path}/cursor", {"cursor": 0}, expect=403)
    assert api.get(f"{hook.connection_path}/pull", expect=409)["code"] == "not_a_pull_connection"

    def statuses(*keys):
        return [key.request("GET", f"/v1{puller.connection_path}/pull").status for key in keys]

    second = api.with_key(api.post(f"{puller.connection_path}/rotate-secret")["key"])
    assert statuses(first, second) == [200, 200]
    third = api.with_key(api.post(f"{puller.connection_path}/rotate-secret", {"revoke_previous": True})["key"])
    assert statuses(first, second, third) == [401, 401, 200]
    api.delete(puller.connection_path)
    assert statuses(third, api) == [401, 409]


@pytest.mark.parametrize(("seed", "moved_at_once"), [(0, 100), (1, 1), (2, 2)])
def test_whatever_happens_between_reading_and_acknowledging_nothing_unread_is_acknowledged(
    api, runtime, puller, monkeypatch, seed, moved_at_once
):
    monkeypatch.setattr(requeue, "MOVED_AT_ONCE", moved_at_once)
    puller.subscribe("organization.created")
    read, cursors = set(), [0]

    def read_some():
        page = puller.pull(limit=2)
        read.update(event["id"] for event in page["data"])
        cursors.append(max(cursors[-1], page["cursor"]))
        return page["data"]

    steps = [
        lambda: api.contact(first_name="Ada"),
        lambda: api.organization(name="Acme"),
        lambda: run_routing(runtime),
        lambda: puller.set_status("paused"),
        lambda: puller.set_status("active"),
        lambda: puller.acknowledge(cursors[-1]),
        read_some,
    ]
    for step in random.Random(seed).choices(steps, k=70):
        step()
        assert {each["id"] for each in api.items("/deliveries", status="delivered")} <= read

    puller.set_status("active")
    deliver(runtime)
    while read_some():
        puller.acknowledge(cursors[-1])
    assert {each["id"] for each in api.items("/deliveries")} == read
