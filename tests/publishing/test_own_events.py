"""The application's own events, from SQL and over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege, InvalidParameterValue

from onefold import checks, workers
from tests.support.own_events import INVOICE_PAID, publish, publish_in_sql, register, subscribe_to_invoices
from tests.support.races import wait_until_blocked
from tests.support.subscribers import Subscriber, deliver, run_routing
from tests.support.tables import adopt


@pytest.fixture
def hook(api, receiver):
    return subscribe_to_invoices(api, receiver.url)


@pytest.fixture
def app(database_url):
    """The application's own connection."""
    with psycopg.connect(database_url) as connection:
        yield connection


def test_an_event_commits_or_rolls_back_with_its_transaction(api, runtime, workspace, receiver, hook, app):
    publish_in_sql(app, workspace.id, {"total": 1}, key="k")
    app.rollback()
    id = publish_in_sql(app, workspace.id, {"total": 2}, subject='Åse\'s "1"', key="k")
    deliver(runtime)
    assert receiver.requests == []

    app.commit()
    deliver(runtime)

    (request,), (delivery,) = receiver.requests, hook.deliveries()
    event = request.verify(hook.connection["secret"])
    assert list(event) == ["type", "timestamp", "subject", "data"]
    assert (event["type"], event["subject"], event["data"]) == (INVOICE_PAID, 'Åse\'s "1"', {"total": 2})
    assert (delivery["event_id"], delivery["record_id"]) == (id, event["subject"])


def test_a_late_commit_holds_up_nobody_and_is_pushed_and_pulled(runtime, api, workspace, receiver, hook, app):
    puller = Subscriber(api, None, INVOICE_PAID, installation=hook.installation)
    publish_in_sql(app, workspace.id, {"total": 1}, key="first")
    publish(api, total=2, key="second")
    register(api)
    assert workers.reconcile(runtime) == []
    deliver(runtime)
    page = puller.pull()
    puller.acknowledge(page["cursor"])

    app.commit()
    deliver(runtime)

    assert [event["data"]["total"] for event in receiver.events] == [2, 1]
    pulled = page["data"] + puller.pull()["data"]
    assert [(each["subject"], each["data"]["total"]) for each in pulled] == [("inv-1", 2), ("inv-1", 1)]
    assert checks.run(runtime) == []


def test_a_role_publishes_only_where_it_was_granted(api, stranger, sql, workspace, hook, app, role):
    register(stranger)
    other = stranger.get("/workspace")["id"]
    app.autocommit = True
    app.execute(f'SET ROLE "{role}"')

    def refuses(workspace_id):
        with pytest.raises(InsufficientPrivilege):
            publish_in_sql(app, workspace_id, {"total": 1})

    refuses(workspace.id)
    sql("SELECT onefold.grant_publish(%s, %s)", role, workspace.id)
    assert publish_in_sql(app, workspace.id, {"total": 1}).startswith("evt_")
    for each in other, "ws_missing", None:
        refuses(each)

    sql("GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA onefold TO PUBLIC")  # As after a restore without grants.
    for statement in (
        "SELECT FROM onefold.events",
        f"SELECT onefold.grant_publish(current_user, '{other}')",
        f"SELECT onefold.save_own_event('{other}', 'invoice.paid', 'a', '{{}}', NULL, now(), '')",
    ):
        with pytest.raises(InsufficientPrivilege):
            app.execute(statement)
    sql("SELECT onefold.revoke_publish(%s, %s)", role, workspace.id)
    refuses(workspace.id)
    assert len(sql("SELECT id FROM onefold.events")) == 1


def test_the_databases_owner_may_publish_and_grant(sql, workspace, hook, app, role):
    (database,) = sql("SELECT current_database() AS name, current_user AS owner")
    sql(f'ALTER DATABASE {database["name"]} OWNER TO "{role}"')
    try:
        app.execute(f'SET ROLE "{role}"')
        assert publish_in_sql(app, workspace.id, {"total": 1})
        app.execute("SELECT onefold.grant_publish('pg_monitor', %s)", [workspace.id])
    finally:
        app.rollback()
        sql(f'ALTER DATABASE {database["name"]} OWNER TO "{database["owner"]}"')


def test_the_callers_search_path_changes_nothing(runtime, workspace, receiver, hook, app):
    app.execute("""CREATE FUNCTION public.to_json(text) RETURNS json RETURN '"replaced"'::json;
                   CREATE FUNCTION public.octet_length(text) RETURNS int RETURN 1000000;
                   SET search_path = public, pg_catalog""")
    publish_in_sql(app, workspace.id, {"total": 1})
    app.commit()
    deliver(runtime)
    assert receiver.events[0]["type"] == INVOICE_PAID


REFUSED = {
    "type: 'invoice.payed' is not an event type": {"type": "invoice.payed"},
    "type: 'contact.created' is not an event type": {"type": "contact.created"},
    "data.totl: is not a field of invoice.paid": {"data": {"total": 1, "totl": 1}},
    "data.customer.age: is not a field": {"data": {"total": 1, "customer": {"age": 1}}},
    "data.lines.colour: is not a field": {"data": {"total": 1, "lines": [{"sku": 1}, {"colour": 1}]}},
    "over the limit of 128 KB": {"data": {"total": 1, "note": "å" * 66_000}},
    "data: is nested deeper": {"data": {"total": 1, "extra": {"a": json.loads("[" * 20 + "]" * 20)}}},
    "subject: ": {"subject": ""},
    "key: must have": {"key": ""},
}


@pytest.mark.parametrize("message", REFUSED)
def test_sql_and_http_refuse_alike_and_name_the_cause(api, sql, workspace, hook, app, message):
    good = {"type": INVOICE_PAID, "subject": "inv-1", "data": {"total": 1}}
    with pytest.raises(InvalidParameterValue, match=message):
        publish_in_sql(app, workspace.id, **good | REFUSED[message])
    detail = api.post("/events/batch", {"data": [good, good | REFUSED[message]]}, expect=422)["detail"]
    assert detail.startswith("data.1.")
    assert message in detail
    assert sql("SELECT id FROM onefold.events") == []


@pytest.mark.parametrize(
    "data", ['{"total": "secret"}', '{"note": "secret"}', '{"total": 1e-2000}', '{"total": 1e5000}']
)
def test_an_event_that_breaks_its_schema_is_set_aside_and_never_sent(
    api, runtime, workspace, receiver, hook, app, data
):
    hook.set_status("paused")
    bad = publish_in_sql(app, workspace.id, data, key="k")
    publish_in_sql(app, workspace.id, {"total": 7, "extra": {"anything": [1]}})
    app.commit()
    hook.set_status("active")
    runtime.clock.advance(minutes=1)
    window = {"since": (runtime.clock() - timedelta(hours=1)).isoformat()}

    for _ in range(2):  # Before routing has checked it, and after.
        api.post(f"{hook.path}/backfill", window)
        deliver(runtime)

    assert [event["data"]["total"] for event in receiver.events] == [7]
    (item,) = api.items("/attention")
    assert (item["kind"], item["id"], "secret" in item["message"]) == ("invalid_event", bad, False)
    assert api.get(f"/invalid-events/{bad}")["subject"] == "inv-1"
    assert publish(api, key="k") != bad
    assert api.post("/invalid-events/dismiss", {"type": INVOICE_PAID}) == {"count": 1}
    assert (api.items("/attention"), checks.run(runtime)) == ([], [])


def test_http_refuses_an_event_that_breaks_its_schema(api, hook):
    event = {"type": INVOICE_PAID, "subject": "a", "data": {"total": 1, "customer": {"name": 5}}}
    assert api.post("/events", event, expect=422)["errors"][0]["field"] == "data.customer.name"


def test_numbers_arrive_as_they_were_given(api, runtime, workspace, receiver, hook, app):
    numbers = "19.90", "123456789012345678901234567890", "0.1000000000000000055511151231257827"
    puller = Subscriber(api, None, INVOICE_PAID, installation=hook.installation)
    for number in numbers:
        publish_in_sql(app, workspace.id, f'{{"total": {number}}}', subject=number)
        body = f'{{"type": "invoice.paid", "subject": "{number}", "data": {{"total": {number}}}}}'
        assert api.request("POST", "/v1/events", body.encode()).status == 201
    app.commit()
    deliver(runtime)
    pulled = api.request("GET", f"/v1{puller.connection_path}/pull").text
    events = [json.loads(each.body, parse_float=str, parse_int=str) for each in receiver.requests]
    events += json.loads(pulled, parse_float=str, parse_int=str)["data"]
    assert [event["data"]["total"] for event in events] == [event["subject"] for event in events]
    assert len(events) == 12


def test_a_key_makes_one_event_until_that_has_expired(api, stranger, runtime, clock, sql, workspace, hook, app):
    first = publish_in_sql(app, workspace.id, {"total": 1}, key="k")
    with ThreadPoolExecutor() as threads:
        second = threads.submit(publish, api, key="k", total=2)
        wait_until_blocked(sql)
        app.commit()
        assert second.result() == first
    register(stranger)
    assert publish(stranger, key="k") != first
    deliver(runtime)
    assert len(hook.deliveries()) == 1

    clock.advance(days=31)
    assert workers.reconcile(runtime) == []
    assert publish(api, key="k") != first


def test_erasing_a_record_or_a_subject_blanks_its_events_in_that_workspace(api, stranger, runtime, sql, workspace, app):
    puller, other = subscribe_to_invoices(api), subscribe_to_invoices(stranger)
    contact = api.contact(first_name="Ada")["id"]
    for subject in contact, "inv-1", "inv-2":
        for each in api, stranger:
            publish(each, subject, note="personal")
        publish_in_sql(app, workspace.id, {"note": "personal"}, subject)
    app.commit()
    run_routing(runtime)

    api.post(f"/contacts/{contact}/erase")
    assert api.post("/events/erase", {"subject": "inv-1"}) == {"count": 2}

    blank, whole = {"total": None, "note": None, "erased": True}, {"total": 1, "note": "personal"}
    assert [each["data"] for each in puller.pull()["data"]] == [blank, blank, whole]
    assert [each["data"] for each in other.pull()["data"]] == [whole] * 3
    assert sql("SELECT subject FROM onefold.invalid_events") == [{"subject": "inv-2"}]


def test_an_event_about_an_adopted_row_leaves_its_version_alone(api, sql):
    sql("CREATE TABLE customer (id int PRIMARY KEY, email text); INSERT INTO customer VALUES (1, 'a@example.org')")
    adopt(api, "customer")
    register(api, schema={"properties": {"total": {}, "version": {}}})
    publish(api, "customer:1", version=900)
    assert api.get("/tables/customer/rows/1")["version"] == 1


def test_a_filter_applies_and_a_snapshot_is_refused(api, runtime, receiver):
    hook = subscribe_to_invoices(api, receiver.url, filter={"field": "lines.sku", "op": "contains", "value": "A"})
    for sku in "AB":
        publish(api, lines=[{"sku": sku}])
    deliver(runtime)
    assert hook.statuses() == ["delivered", "skipped_filter"]
    assert "your own types" in api.post(f"{hook.path}/backfill", {"snapshot": True}, expect=422)["detail"]
