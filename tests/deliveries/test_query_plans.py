"""Routing, pulling, replaying, listing and retention read only the rows that they work on, however many others wait.

These tables fill faster than Postgres analyzes them, so every test runs under each kind of statistics that real use
has. Batches are made small, because the tables are much smaller than a real backlog.
"""

from datetime import timedelta
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from onefold.db import Database
from onefold.deliveries import retention
from onefold.deliveries.models import delivery_id, read_delivery_id
from onefold.deliveries.queue import missed, positions, requeue
from onefold.deliveries.replay import windows
from onefold.deliveries.routing import router
from onefold.events import commit_order
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault
from onefold.workspaces.service import create_workspace
from tests.support.api import Api
from tests.support.edges import Clock, RecordedAnnouncer, RecordedNudges, RecordedWorkflows
from tests.support.pages import pages_read
from tests.support.subscribers import Subscriber

EVENTS = 20_000  # Of each kind: expired, routed and unrouted.
BATCH = 20
RUNS = 12  # psycopg prepares a statement after five runs, and Postgres may choose a generic plan after five more.

EVENTS_SQL = """
    INSERT INTO onefold.events (id, workspace_id, type, record_id, occurred_at, body)
    SELECT 'evt_' || n, %(workspace)s, %(type)s, 'contact_' || n, %(start)s + n * interval '1 ms',
           '{"type": "contact.created", "timestamp": "", "data": {"first_name": "Ada"}}'
    FROM generate_series(1, %(count)s) n RETURNING seq
"""
DELIVERIES_SQL = """
    WITH queue AS (UPDATE onefold.lines SET last_place = %(last)s WHERE connection_id = %(connection)s)
    INSERT INTO onefold.deliveries (subscription_key, event_seq, place, status, created_at, updated_at)
    SELECT key, seq, seq, %(status)s::onefold.delivery_status, %(start)s, %(start)s
    FROM onefold.subscriptions, generate_series(%(first)s::bigint, %(last)s) seq
    WHERE connection_id = %(connection)s AND event_type = %(type)s
"""
ATTEMPTS_SQL = """
    INSERT INTO onefold.delivery_attempts
        (subscription_key, event_seq, place, started_at, duration_ms, number, response)
    SELECT subscription_key, event_seq, place, created_at, 1, 1, '' FROM onefold.deliveries
    WHERE status = 'delivered' AND event_seq >= %(first)s
"""
# Half of the events died and were waived. Of the rest, a hundred died and the others were made during a pause.
MISSED_SQL = """
    WITH event AS (
        SELECT key, seq, row_number() OVER (ORDER BY seq) - %(half)s AS number
        FROM onefold.subscriptions s JOIN onefold.events e ON (e.workspace_id, e.type) = (s.workspace_id, s.event_type)
        WHERE s.id = %(id)s
    ), died AS (
        INSERT INTO onefold.deliveries (subscription_key, event_seq, place, status, created_at, updated_at)
        SELECT key, seq, CASE WHEN number < 0 THEN %(waived)s ELSE 0 END, 'dead', now(), now()
        FROM event WHERE number < 100
    )
    INSERT INTO onefold.missed_changes (subscription_key, event_seq) SELECT key, seq FROM event WHERE number >= 100
"""
OTHER_SUBSCRIPTIONS_SQL = """
    INSERT INTO onefold.subscriptions
        (id, key, workspace_id, installation_id, connection_id, event_type, created_at, updated_at, removed_at)
    SELECT id || n, key - n, workspace_id, installation_id, connection_id, 'organization.merged', now(), now(), now()
    FROM onefold.subscriptions, generate_series(1, %(count)s) n WHERE id = %(id)s
"""


def add_events(tx, count, type, start, statuses):
    """Adds routed events, with a delivery in the given status for each subscriber. Returns their numbers."""
    seqs = tx.column(EVENTS_SQL, count=count, type=type, start=start)
    for subscriber, status in statuses.items():
        about = {"connection": subscriber.connection["id"], "type": type, "status": status, "start": start}
        tx.run(DELIVERIES_SQL, first=seqs[0], last=seqs[-1], **about)
    tx.run(ATTEMPTS_SQL, first=seqs[0])
    return seqs


def add_workspace(runtime, count, waiting):
    workspace = create_workspace(runtime, "Test")
    api = Api(runtime, workspace.key)
    finished, puller, resumed, removed = (Subscriber(api) for _ in range(4))
    finished.subscribe("contact.deleted")
    filtered = Subscriber(api, event_type="contact.updated", filter={"field": "first_name", "op": "exists"})
    with runtime.transaction(workspace.id) as tx:
        tx.run(OTHER_SUBSCRIPTIONS_SQL, id=Subscriber(api, event_type="contact.merged").id, count=count // 4)
        add_events(tx, count, "contact.deleted", tx.now - timedelta(days=40), {finished: "delivered"})
        statuses = {finished: "delivered"} | dict.fromkeys((puller, resumed, removed), waiting)
        seqs = add_events(tx, count, "contact.created", tx.now - timedelta(days=1), statuses)
        if waiting == "pending":
            unrouted = tx.column(EVENTS_SQL, count=count, type="contact.updated", start=tx.now)
            tx.run("INSERT INTO onefold.outbox (seq) SELECT unnest(%(seqs)s::bigint[])", seqs=unrouted)
        key = tx.value("SELECT key FROM onefold.subscriptions WHERE id = %(id)s", id=finished.id)
    subscribers = {"finished": finished, "puller": puller, "resumed": resumed, "removed": removed, "filtered": filtered}
    delivery = delivery_id(key, seqs[count // 2])
    return SimpleNamespace(runtime=runtime, api=api, workspace_id=workspace.id, delivery=delivery, **subscribers)


def analyze(runtime):
    with runtime.transaction(autocommit=True) as tx:
        tx.run("VACUUM ANALYZE")


@pytest.fixture(scope="module", params=["never", "nearly empty", "before the workspace", "full"])
def site(request, databases):
    """A workspace with a long history and a long backlog. The parameter says when the tables were last analyzed."""
    url = databases.create()
    edges = RecordedNudges(), RecordedWorkflows(), None, RecordedAnnouncer()
    runtime = Runtime(Settings(database_url=url), Database(url), Vault(lambda: "a key"), *edges, clock=Clock())
    if earlier_events := {"nearly empty": 4, "before the workspace": 2000}.get(request.param):
        now = runtime.clock()
        runtime.clock.advance(days=-60)
        add_workspace(runtime, earlier_events, waiting="delivered")
        runtime.clock.now = now
        with runtime.transaction() as tx:  # An emptied outbox keeps its pages, so Postgres won't see it refill.
            tx.run("INSERT INTO onefold.outbox (seq) SELECT seq FROM onefold.events")
            tx.run("DELETE FROM onefold.outbox")
        analyze(runtime)
    site = add_workspace(runtime, EVENTS, waiting="pending")
    if request.param == "full":
        analyze(runtime)
    yield site
    runtime.database.close()


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(router, "EVENTS_AT_ONCE", BATCH)
    monkeypatch.setattr(retention, "EVENTS_AT_ONCE", BATCH)
    monkeypatch.setattr(requeue, "MOVED_AT_ONCE", BATCH)
    monkeypatch.setattr(positions, "FAILED_AT_ONCE", BATCH)
    monkeypatch.setattr(missed, "MAX_COUNTED", BATCH)
    monkeypatch.setattr(windows, "ROWS_AT_ONCE", BATCH)
    monkeypatch.setattr(windows, "REQUEST_SECONDS", 0)


def most_pages(site, action):
    return max(pages_read(site.runtime, action) for _ in range(RUNS))


def in_transaction(site, function, *arguments):
    with site.runtime.transaction() as tx:
        function(tx, *arguments)


def time_for_one_batch():
    seconds = chain([60], repeat(0))
    return SimpleNamespace(remaining=lambda: next(seconds))


def test_routing_a_batch(site):
    assert most_pages(site, lambda: router.route(site.runtime, time_for_one_batch())) < 700
    assert len(site.filtered.deliveries()) == RUNS * BATCH


def test_finding_late_events(site):
    with site.runtime.transaction() as tx:
        tx.run("DELETE FROM onefold.watermarks")
        commit_order.add_watermark(tx)
        last = tx.value("SELECT max(seq) FROM onefold.outbox")
        tx.run("UPDATE onefold.watermarks SET unrouted = unrouted - %(open)s", open=f"{{[{last - 5},)}}")
    assert most_pages(site, lambda: in_transaction(site, commit_order.record_late, [site.workspace_id])) < 100


def test_pulling_a_page(site):
    assert most_pages(site, lambda: site.puller.pull(limit=BATCH)) < 200


def test_acknowledging_a_page(site):
    cursor = site.puller.pull(limit=1)["cursor"]
    cursors = iter(range(cursor, cursor + RUNS * BATCH, BATCH))
    assert most_pages(site, lambda: site.puller.acknowledge(next(cursors))) < 350


def test_requeueing_a_batch(site):
    site.resumed.set_status("paused")
    site.resumed.set_status("active")
    assert most_pages(site, lambda: in_transaction(site, requeue.move_batch, site.resumed.connection["id"])) < 400
    assert len(site.resumed.pull(limit=1000)["data"]) == (RUNS + 1) * BATCH


def test_failing_a_batch_after_a_removal(site):
    site.api.delete(site.removed.path)
    key, _ = read_delivery_id(site.api.get("/deliveries", subscription_id=site.removed.id, limit=1)["data"][0]["id"])
    assert most_pages(site, lambda: in_transaction(site, positions.fail_revoked, key)) < 350
    assert len(site.removed.deliveries(status="failed")) == (RUNS + 1) * BATCH


def test_locking_a_subscription(site):
    edit = {"version": site.finished.subscription["version"]}
    assert most_pages(site, lambda: site.api.patch(site.finished.path, edit)) < 60


def test_getting_a_delivery(site):
    assert most_pages(site, lambda: site.api.get(f"/deliveries/{site.delivery}/attempts")) < 40


@pytest.mark.parametrize("query", [{}, {"status": "pending"}, {"status": "dead"}, {"record_id": "contact_77"}], ids=str)
def test_listing_deliveries(site, query):
    query = query | {"connection_id": site.puller.connection["id"], "limit": BATCH}
    assert most_pages(site, lambda: site.api.get("/deliveries", **query)) < 450


@pytest.mark.parametrize(
    ("subscriber", "action", "days_ago", "bound"),
    [("finished", "replay", 1, 650), ("finished", "backfill", 1, 300), ("filtered", "backfill", 0, 400)],
    ids=["replay", "backfill of delivered events", "backfill of unrouted events"],
)
def test_a_step_of_a_replay_or_a_backfill(site, subscriber, action, days_ago, bound):
    since = site.runtime.clock() - timedelta(days=days_ago) + timedelta(milliseconds=EVENTS - 1000)
    body = {"since": since.isoformat(), "until": (since + timedelta(hours=1)).isoformat()}

    def step():
        body["cursor"] = site.api.post(f"{getattr(site, subscriber).path}/{action}", body)["next_cursor"]

    step()  # Only the first adds a watermark, which reads the whole outbox.
    assert most_pages(site, step) < bound


def test_removing_a_batch_of_expired_events(site):
    assert most_pages(site, lambda: retention.remove_expired(site.runtime, time_for_one_batch())) < 1400


def test_counting_sending_and_waiving_what_was_missed(site, monkeypatch):
    monkeypatch.setattr(router, "route_one_pass", lambda *_, **__: True)  # The backlog in the outbox is left alone.
    behind = Subscriber(site.api)
    with site.runtime.transaction() as tx:
        tx.run(MISSED_SQL, id=behind.id, half=EVENTS // 2, waived=missed.WAIVED)

    def step(action):
        assert site.api.post(f"{behind.path}/{action}")["count"] == BATCH

    assert most_pages(site, lambda: behind.subscription) < 100
    assert most_pages(site, lambda: site.finished.subscription) < 100
    assert most_pages(site, lambda: step("catch-up")) < 850
    assert most_pages(site, lambda: step("waive")) < 550
