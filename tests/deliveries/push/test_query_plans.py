"""Sending and erasing read a few pages of large tables, whatever Postgres's statistics say about those tables."""

from datetime import timedelta

import pytest

from onefold.db import Database
from onefold.deliveries import erasure
from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.push import results
from onefold.deliveries.queue import claims, leases
from onefold.runtime import Runtime
from onefold.settings import Settings
from tests.support.edges import Clock
from tests.support.pages import pages_read

CONNECTIONS, EVENTS = 5000, 20_000
RUNS = 12  # psycopg prepares a statement after five runs, and Postgres may change to a generic plan after five more.

# Subscription 1 is alone in the workspace `ws_1`, and gets every event. It has tried the first half, and the rest wait.
ADD_CONNECTIONS = """
    WITH numbers AS (SELECT n, 'conn_' || n AS id FROM generate_series(%(first)s::int, %(last)s::int) n),
    connections AS (
        INSERT INTO onefold.connections
            (id, workspace_id, installation_id, kind, max_in_flight, sealed_secret, created_at, updated_at)
        SELECT id, 'ws_' || n, 'inst', 'webhook', 16, 'secret', %(now)s, %(now)s FROM numbers
    ), queues AS (
        INSERT INTO onefold.lines (connection_id, pushed, due_at)
        SELECT id, true, CASE WHEN n = 1 THEN %(now)s END FROM numbers
    ), leases AS (
        INSERT INTO onefold.leases (connection_id) SELECT id FROM numbers
    )
    INSERT INTO onefold.subscriptions
        (id, key, workspace_id, installation_id, connection_id, event_type, live, created_at, updated_at)
    SELECT 'sub_' || n, n, 'ws_' || n, 'inst', id, 'contact.created', '{[0,)}', %(now)s, %(now)s FROM numbers
"""
ADD_DELIVERIES = f"""
    WITH numbers AS (SELECT n, n <= {EVENTS // 2} AS was_tried FROM generate_series(%(first)s::int, %(last)s::int) n),
    events AS (
        INSERT INTO onefold.events (seq, id, workspace_id, type, record_id, occurred_at, body)
        SELECT n, 'evt_' || n, 'ws_1', 'contact.created', 'contact_' || n, %(now)s, '{{}}' FROM numbers
    ), attempts AS (
        INSERT INTO onefold.delivery_attempts
            (subscription_key, event_seq, place, started_at, duration_ms, number, response)
        SELECT 1, n, n, %(now)s, 1, 1, 'Thanks' FROM numbers WHERE was_tried
    )
    INSERT INTO onefold.deliveries (subscription_key, event_seq, place, created_at, updated_at, status)
    SELECT 1, n, n, %(now)s, %(now)s, CASE WHEN was_tried THEN 'delivered' ELSE 'pending' END::onefold.delivery_status
    FROM numbers
"""
# Subscription 2 is ordered. It has the same events, two to a subject, so half of those that wait are blocked.
ADD_ORDERED = """
    INSERT INTO onefold.deliveries
        (subscription_key, event_seq, place, created_at, updated_at, status, subject_key, turn)
    SELECT 2, event_seq, place, created_at, updated_at, status, (place + 1) / 2, place FROM onefold.deliveries
    WHERE subscription_key = 1 AND event_seq BETWEEN %(first)s AND %(last)s
"""


# The number of connections and of deliveries at the time that the statistics were gathered.
ANALYZED_AT = {
    "never analyzed": None,
    "analyzed while nearly empty": (1, 5),
    "analyzed while nothing was waiting": (CONNECTIONS, EVENTS // 2),
    "analyzed when full": (CONNECTIONS, EVENTS),
}


@pytest.fixture(scope="module", params=ANALYZED_AT.values(), ids=ANALYZED_AT)
def runtime(request, databases):
    url = databases.create()
    runtime = Runtime(Settings(database_url=url), Database(url), None, None, None, None, None, Clock())
    with runtime.transaction() as tx:
        tx.run("SET LOCAL session_replication_role = replica")  # So that the rows need no workspaces or installations.
        connections, deliveries = request.param or (0, 0)
        tx.run(ADD_CONNECTIONS, first=1, last=connections)
        tx.run(ADD_DELIVERIES, first=1, last=deliveries)
        tx.run(ADD_ORDERED, first=1, last=deliveries)
        if request.param:
            tx.run("ANALYZE")
        tx.run(ADD_CONNECTIONS, first=connections + 1, last=CONNECTIONS)
        tx.run(ADD_DELIVERIES, first=deliveries + 1, last=EVENTS)
        tx.run(ADD_ORDERED, first=deliveries + 1, last=EVENTS)
    yield runtime
    runtime.database.close()


def most_pages(runtime, action):
    """Of any one run. Each run is rolled back, so that all of them have the same work to do."""

    def run():
        with runtime.transaction("ws_1") as tx:
            action(tx)
            tx.connection.rollback()

    return max(pages_read(runtime, run) for _ in range(RUNS))


def claim_three(tx):
    limits = claims.Limits(
        connection_id="conn_1", after={1: 0}, first_attempts=3, first_attempt_bytes=99, retries=3, retry_bytes=99
    )
    claimed = claims.claim(tx, [limits])["conn_1"].claims
    assert len(claimed) == 3
    return claimed


def find_due_work(tx):
    assert leases.next_due(tx) == tx.now
    assert leases.any_queue_grew(tx, {"conn_1": -1})


def acquire_and_renew(tx):
    assert [lease.connection_id for lease in leases.acquire(tx, "token", leases.Room(256, {}))] == ["conn_1"]
    assert leases.renew(tx, "token", ["conn_1"]) == {"conn_1"}


def read_a_connection(tx):
    assert claims.read_connections(tx, ["conn_1"])["conn_1"]["consent"] == {1: 0}


def record_three(tx):
    results.record(tx, [results.Result(claim, Outcome(), 1, tx.now, 5, "delivered", None) for claim in claim_three(tx)])


def claim_in_order(tx):
    limits = claims.Limits(
        connection_id="conn_2", after={2: 0}, first_attempts=6, first_attempt_bytes=99, retries=6, retry_bytes=99
    )
    return claims.claim(tx, [limits])["conn_2"].claims


def claim_three_subjects(tx):
    claimed = claim_in_order(tx)
    assert [claim.position - EVENTS // 2 for claim in claimed] == [1, 3, 5]
    return claimed


def record_three_subjects_and_claim_their_next(tx):
    claimed = claim_three_subjects(tx)
    results.record(tx, [results.Result(claim, Outcome(), 1, tx.now, 5, "delivered", None) for claim in claimed])
    assert {claim.position - EVENTS // 2 for claim in claim_in_order(tx) if claim.is_retry} == {2, 4, 6}


def release(tx):
    leases.release(tx, [leases.Lease("conn_1", {}, rate_limit_wait=5)])
    assert tx.value("SELECT due_at FROM onefold.lines WHERE connection_id = 'conn_1'") == tx.now + timedelta(seconds=5)


def erase_responses(tx):
    erasure._remove_responses(tx, ["contact_7", "contact_8"])


def look_for_deliveries_to_wait_for(tx):
    assert not erasure._has_deliveries_to_push(tx, ["contact_7", "contact_8"])


def refresh_an_erased_claim(tx):
    claim = claims.Claim("dlv_1", b"before the erasure", 1, 1, 7, 7, "", is_retry=False)
    erasure.refresh_claims(tx, held=[], recorded=[claim])
    assert claim.was_erased


MAX_PAGES = {
    find_due_work: 50,
    acquire_and_renew: 50,
    read_a_connection: 50,
    claim_three: 50,
    record_three: 150,
    claim_three_subjects: 80,
    record_three_subjects_and_claim_their_next: 400,
    release: 70,
    erase_responses: 70,
    look_for_deliveries_to_wait_for: 50,
    refresh_an_erased_claim: 50,
}


@pytest.mark.parametrize("action", MAX_PAGES, ids=lambda action: action.__name__)
def test_the_pages_read_do_not_grow_with_the_tables(runtime, action):
    assert most_pages(runtime, action) <= MAX_PAGES[action]
