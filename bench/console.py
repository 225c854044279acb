"""Every page of the console, through a real server, in a small workspace and in a large one."""

import argparse
import statistics
import sys
import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import large_workspace
from harness import Server, serving

from onefold.client import Onefold
from onefold.console.routing import CONSOLE, find, url

TARGET_MS = 200
NOT_PAGES = {"follow_link", "download_rejects", "export_records"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contacts", type=int, default=1_000_000, help="before the merges, which absorb a ninth")
    parser.add_argument("--requests", type=int, default=20, help="for each page, after its first")
    options = parser.parse_args()
    for contacts in 1000, options.contacts:
        with serving() as server:
            report(server, large_workspace.make(server, contacts), options.requests)


def pages(api: Onefold) -> dict[str, str]:
    def first(path: str, **query: object) -> dict:
        return api.get(f"/v1/{path}", limit=1, **query)["data"][0]

    contact, dead = first("contacts"), first("deliveries", status="dead")
    subscription, group, merge, upload = map(first, ("subscriptions", "duplicates", "merges", "imports"))
    survivor, *absorbed = group["record_ids"]
    plan = api.post("/v1/merge-plans", {"survivor_id": survivor, "absorbed_ids": absorbed})
    unused = api.post("/v1/integrations", {"name": "Unused", "events": ["contact.created"]})
    yesterday = f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M}"
    return {
        "Signing in": url("show_sign_in"),
        "Overview": url("show_overview"),
        "Records": url("list_records"),
        "Records, one letter": url("list_records", q="m"),
        "Records, a name": url("list_records", q=f"{contact['first_name']} {contact['last_name']}"),
        "Records, by name": url("list_records", sort="name"),
        "Records, one letter by name": url("list_records", q="m", sort="name"),
        "Records, their count": url("count_records"),
        "Records, no match": url("list_records", q="zzyzx"),
        "A contact": url("show_record", contact["id"]),
        "Its possible duplicates": url("show_matches", contact["id"]),
        "Its form": url("show_record_form", contact["id"]),
        "Its history": url("list_history", contact["id"]),
        "Its notes": url("list_attached", contact["id"], "notes"),
        "A new record": url("show_new_record"),
        "Organizations' names": url("suggest_organizations", q="m"),
        "An organization": url("show_record", first("organizations")["id"]),
        "Tables": url("list_tables"),
        "A row": url("show_row", kind="member", key="1"),
        "Imports": url("list_imports"),
        "An import": url("show_import", upload["id"]),
        "Its warnings": url("list_warnings", upload["id"]),
        "Duplicates": url("list_groups"),
        "A review": url("review_group", group["id"]),
        "Chosen records": url("review_records", id=group["record_ids"]),
        "A plan": url("review_plan", plan["id"]),
        "Not duplicates": url("list_pairs"),
        "Merges": url("list_merges"),
        "A merge": url("show_merge", merge["id"]),
        "Its status": url("show_merge_status", merge["id"]),
        "Bulk merges": url("list_batches"),
        "A bulk merge": url("show_batch", first("merge-batches")["id"]),
        "Integrations": url("list_integrations"),
        "Installing one": url("show_install", unused["id"]),
        "An installation": url("show_installation", subscription["installation_id"]),
        "Its consent's history": url("list_installation_history", subscription["installation_id"]),
        "A connection": url("show_connection", subscription["connection_id"]),
        "A subscription": url("show_subscription", subscription["id"]),
        "A day's replay, counted": url("count_replay", subscription["id"], since=yesterday, statuses="dead"),
        "A day's backfill, counted": url("count_backfill", subscription["id"], since=yesterday),
        "Deliveries": url("list_deliveries"),
        "Deliveries, dead": url("list_deliveries", status="dead"),
        "Deliveries, none found": url("list_deliveries", status="failed"),
        "A delivery": url("show_delivery", dead["id"]),
        "Audit log": url("list_entries"),
        "Audit log, one action": url("list_entries", action="key.created"),
        "Audit log, a name": url("list_entries", q=f"{contact['first_name']} {contact['last_name']}"),
        "Audit log, a person": url("list_entries", actor="key"),
        "Audit log, a field and a person": url("list_entries", field="emails", actor="Onefold"),
        "An audit entry": url("show_entry", first("audit")["id"]),
        "API keys": url("list_keys"),
        "API reference": url("show_reference"),
    }


def require_every_page(addresses: Iterable[str]) -> None:
    timed = (find("GET", urlsplit(address).path)[0].handler.__name__ for address in addresses)
    pages = {name for name, route in CONSOLE.routes.items() if route.method == "GET"}
    if missing := pages.difference(timed, NOT_PAGES):
        sys.exit(f"The benchmark has no address for: {', '.join(sorted(missing))}.")


def report(server: Server, api: Onefold, requests: int) -> None:
    http = HTTPConnection(urlsplit(server.url).netloc)
    http.request("POST", url("sign_in"), urlencode({"key": api.key}))
    with http.getresponse() as signed_in:
        cookie = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}

    def milliseconds(address: str) -> float:
        began = time.perf_counter()
        http.request("GET", address, headers=cookie)
        with http.getresponse() as response:
            response.read()
        return 1000 * (time.perf_counter() - began) if response.status == 200 else sys.exit(f"{address} failed")

    with server.connect() as connection:
        connection.execute("CREATE TABLE member (id int PRIMARY KEY, email text)")
        connection.execute("INSERT INTO member VALUES (1, 'ann@example.com')")
        connection.execute("SELECT onefold.adopt('member', workspace_id => %s)", [api.get("/v1/workspace")["id"]])
        sizes = "SELECT (SELECT count(*) FROM onefold.contacts), (SELECT count(*) FROM onefold.deliveries)"
        print("{:,} contacts and {:,} deliveries; milliseconds".format(*connection.execute(sizes).fetchone()))
    print(f"  {'':26}{'first':>7}{'median':>8}{'worst':>7}")
    addresses = pages(api)
    require_every_page(addresses.values())
    for label, address in addresses.items():
        cold, *warm = (milliseconds(address) for _ in range(requests + 1))
        verdict = "" if statistics.median(warm) < TARGET_MS else f"  over {TARGET_MS}"
        print(f"  {label:26}{cold:7.0f}{statistics.median(warm):8.0f}{max(warm):7.0f}{verdict}", flush=True)


if __name__ == "__main__":
    main()
