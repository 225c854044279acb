"""Walks every route of the console with every kind of visitor."""

import re

import pytest

from onefold.api.routes import all_endpoints
from onefold.console.routing import CONSOLE, find, url
from onefold.web.routing import ANYONE
from tests.console.sample_workspace import SampleWorkspace
from tests.console.support import Console

GUARDED = {name: route for name, route in CONSOLE.routes.items() if route.roles is not ANYONE}
READS = [name for name, route in GUARDED.items() if route.method == "GET"]
WRITES = [name for name, route in GUARDED.items() if route.method == "POST"]

# The endpoint whose roles a route must have. Any route that is not here is one that every reader may use.
IN_THE_API = {
    "retry_connection": "retry_connection",
    "edit_contact": "show_new_record create_record show_record_form edit_record",
    "delete_contact": "delete_record",
    "erase_contact": "erase_contact",
    "add_contact_hold": "attach detach tick_task",
    "add_row_hold": "add_row_hold",
    "remove_row_hold": "remove_row_hold",
    "erase_row": "erase_row",
    "dismiss_table_gap": "dismiss_gap",
    "run_import": "create_import upload_part preview_import run_import cancel_import delete_import",
    "dismiss_duplicate_group": "start_scan dismiss_group forget_pair",
    "set_matching_rules": "set_matching_rules",
    "set_survivorship_rules": "set_survivorship_rules",
    "set_scan_schedule": "set_scan_schedule",
    "execute_merge_plan": "merge_records save_choice discard_plan",
    "recreate_record": "show_recreation recreate_record",
    "execute_merge_batch": "plan_batch execute_batch cancel_batch replan_batch check_sheet plan_sheet",
    "create_integration": "create_integration edit_integration remove_integration",
    "create_installation": "show_install install",
    "edit_installation": "accept_events show_fields accept_fields set_installation_status uninstall",
    "edit_connection": "create_connection edit_connection disconnect",
    "rotate_secret": "rotate_secret",
    "send_test_event": "send_test",
    "edit_subscription": "show_subscribe subscribe show_filter set_filter set_subscription_status remove_subscription",
    "replay_deliveries": "count_replay replay",
    "backfill_deliveries": "count_backfill backfill",
    "catch_up": "catch_up",
    "waive_missed": "waive",
    "retry_delivery": "retry_delivery",
    "route_events_again": "route_events_again",
    "create_key": "list_keys create_key revoke_key",
    "list_connections": "list_connections show_overview sign_out",
    "get_connection": "show_connection",
    "get_subscription": "show_subscription",
    "list_deliveries": "list_deliveries",
    "get_delivery": "show_delivery",
    "register_event_type": "register_event_type change_event_type",
    "remove_event_type": "remove_event_type",
    "publish_event": "publish_event",
    "erase_subject": "erase_subject",
    "dismiss_invalid_event": "dismiss_invalid_event dismiss_invalid_events",
}


@pytest.fixture
def contents(sql):
    """A digest of every table that a refused request must leave as it is."""
    tables = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'")
    digests = (
        f"(SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM onefold.{t['tablename']} t)" for t in tables
    )
    statement = f"SELECT ARRAY[{', '.join(digests)}]"
    return lambda: sql(statement)


def visit(console, sample, name, /, **fields):
    return console.request(GUARDED[name].method, sample.address(name), {"token": console.token} | fields)


def test_only_signing_in_needs_no_session():
    assert CONSOLE.routes.keys() - GUARDED.keys() == {"show_sign_in", "sign_in", "follow_link"}


def test_each_route_has_the_roles_of_its_endpoint():
    roles = {endpoint.name: endpoint.roles for endpoint in all_endpoints()}
    wanted = {name: roles[endpoint] for endpoint, names in IN_THE_API.items() for name in names.split()}
    assert {name: route.roles for name, route in GUARDED.items()} == dict.fromkeys(READS, roles["get_contact"]) | wanted


@pytest.mark.parametrize("role", ["admin", "operator", "editor", "reader", "integration"])
def test_a_role_sees_its_pages_is_offered_only_its_actions_and_is_refused_the_rest(role, api, sample, contents):
    owner = {"installation_id": sample.ids["installations"]} if role == "integration" else {}
    console = Console(api.runtime, api.post("/keys", {"role": role} | owner)["key"])
    before = contents()
    for name, route in GUARDED.items():
        if role not in route.roles:
            assert visit(console, sample, name).status == 403, name
        elif name in READS:
            page = console.get(sample.address(name))
            links = [("get", link) for link in re.findall(r'<a [^>]*href="(/console[^"]*)"', page.html)]
            for method, address, *_ in [*links, *(form for form in page.forms if form[1])]:
                offered, _ = find(method.upper(), address.partition("?")[0])
                assert role in offered.roles or offered.roles is ANYONE, f"{name} offers {address}"
    assert contents() == before


def test_a_revoked_key_and_a_missing_session_lead_to_signing_in(api, sample, contents):
    key = api.post("/keys", {"role": "admin"})
    revoked = Console(api.runtime, key["key"])
    api.delete(f"/keys/{key['id']}")
    before = contents()
    for console in revoked, Console(api.runtime):
        for name in GUARDED:
            page = visit(console, sample, name)
            assert (page.status, page.headers["Location"].partition("?")[0]) == (303, url("show_sign_in")), name
    assert contents() == before


def test_no_action_is_taken_without_the_sessions_own_token_or_from_another_site(api, console, sample, contents):
    another = Console(api.runtime, api.key)
    before = contents()
    for name in WRITES:
        address, honest = sample.address(name), {"token": console.token}
        for fields, headers in [
            ({}, {}),
            ({"token": another.token}, {}),
            (honest, {"Sec-Fetch-Site": "same-site"}),
            (honest, {"Origin": "https://elsewhere.example"}),
        ]:
            assert console.request("POST", address, fields, headers).status == 403, name
    assert contents() == before


def test_another_workspaces_ids_are_not_found_and_its_data_is_on_no_page(api, stranger, receiver, contents):
    sample = SampleWorkspace(api, receiver, mark="-private")
    console = Console(api.runtime, stranger.key)
    own = stranger.contact(first_name="Own")["id"]
    plausible = {
        "version": 1,
        "text": "x",
        "name": "x",
        "kind": "pull",
        "event_type": "contact.created",
        "since": "2026-01-01T00:00",
        "until": "2026-01-02T00:00",
        "statuses": "dead",
    }
    before = contents()
    for name, route in GUARDED.items():
        if "<id>" in route.path or name in ("review_records", "show_row", "show_event_type"):
            status = {"set_installation_status": "enabled", "set_subscription_status": "paused"}.get(name, "")
            assert visit(console, sample, name, status=status, **plausible).status == 404, name
        elif name in READS:
            assert "-private" not in console.get(sample.address(name)).html
    for name in "add_row_hold", "remove_row_hold", "erase_row":
        assert visit(console, sample, name, reason="x", version=1, **sample.row).status == 404, name
    console.post(url("merge_records"), expect=409, id=[own, sample.contact["id"]])
    console.post(url("merge_records"), expect=404, id=sample.compared, plan=sample.ids["merge-plans"])
    console.get(url("list_deliveries", subscription_id=sample.ids["subscriptions"]), expect=404)
    assert "-private" not in console.get(url("list_records", organization_id=sample.organization["id"])).html
    assert contents() == before


def test_markup_stays_text_and_nothing_is_inline_on_any_page(api, console, receiver):
    sample = SampleWorkspace(api, receiver, mark="""'><xmp a='""")
    api.patch("/workspace", {"name": '"><xmp>'})
    more = [url("show_merge", sample.succeeded["id"]), url("show_record", sample.organization["id"])]
    for address in [*map(sample.address, READS), *more, url("list_records", q='"><xmp>')]:
        page = console.get(address)
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        if page.headers["Content-Type"].startswith("text/html"):
            assert not re.search(r"<xmp|<style|<script(?![^>]* src=)|<[^>]* (style|on\w+)=", page.html), address


@pytest.mark.parametrize("nonsense", ["", "-1", "9" * 400], ids=["blank", "negative", "long"])
def test_nonsense_in_any_field_is_refused_and_is_never_a_fault(nonsense, console, sample):
    query = "cursor trail kind status q id survivor seen_at merged tag operation blocked since until record_id action"
    query += " key keys type"
    forms = {}
    for name in READS:
        address = sample.address(name)
        forms |= {action: fields for method, action, fields in console.get(address).forms if method == "post"}
        for field in (
            query.split()
            if name.startswith(("list", "review", "count", "show_batch", "show_row", "show_event_type"))
            else ()
        ):
            asked = f"{address}{'&' if '?' in address else '?'}{field}={nonsense}"
            assert console.request("GET", asked).status < 500, asked
    for action, fields in forms.items():
        for field in dict(fields).keys() - {"token"} if not action.endswith(("/test", "/cancel")) else ():
            assert console.request("POST", action, [*fields, (field, nonsense)]).status < 500, (action, field)
