"""Every page, form and download of the console, in a small workspace and in a large one.

Pages are opened on what the workspace holds. Each form is taken from its page, and sent on things of its own.
"""

import argparse
import json
import sys
from collections import defaultdict
from datetime import timedelta
from urllib.parse import urlsplit

import growth
from growth import Figures, median_of, quiet_runtime, timed, timed_once
from harness import Server

from onefold.client import Onefold
from onefold.console.routing import CONSOLE, find, url
from onefold.ids import new_id
from onefold.runtime import Deadline, Runtime
from onefold.workers import worker_for
from tests.console.support import Console, Page
from tests.support.api import Api
from tests.support.receivers import Receiver
from tests.support.samples import EVENT, FILE, Samples

NOT_TIMED = {"follow_link"}  # It needs a link from `onefold console`, and then does what signing in does.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    growth.add_options(parser)
    growth.compare(measure, parser.parse_args())


def measure(server: Server, client: Onefold) -> dict[str, Figures]:
    with quiet_runtime(server) as runtime, Receiver() as receiver:
        api = Api(runtime, client.key)
        console = TimedConsole(runtime, api.key)
        addresses = pages(api, Samples(runtime, receiver, api))
        opened = {label: timed(runtime, lambda to=to: lambda: console.get(to)) for label, to in addresses.items()}
        for _ in range(growth.REPEATS):
            for send in FORMS:
                send(console, Samples(runtime, receiver, api))
        send_scan_forms(console)
    if missing := CONSOLE.routes.keys() - {*map(route_of, addresses.values()), *console.forms, *NOT_TIMED}:
        sys.exit(f"The benchmark does not reach: {', '.join(sorted(missing))}.")
    return {"pages and downloads": opened, "forms": {name: median_of(runs) for name, runs in console.forms.items()}}


def route_of(address: str, method: str = "GET") -> str:
    return find(method, urlsplit(address).path)[0].handler.__name__


class TimedConsole(Console):
    """Keeps the figures of each form that it sends, without those of the page that follows."""

    def __init__(self, runtime: Runtime, key: str) -> None:
        self.forms: dict[str, list[tuple[float, int]]] = defaultdict(list)
        super().__init__(runtime, key)

    def request(self, method: str, address: str, *rest: object) -> Page:
        send, replies = super().request, []
        if method == "GET":
            return send(method, address, *rest)
        figures = timed_once(self.runtime, lambda: replies.append(send(method, address, *rest)))
        self.forms[route_of(address, method)].append(figures)
        return replies[0]

    def send(self, page: str, action: str, **changes: object) -> Page:
        return self.submit(self.get(page), action, **changes)

    def upload(self, address: str, content: bytes) -> str:
        """As the page's script sends a file."""
        reply = self.request(
            "POST", address, content, {"content-type": "application/octet-stream", "x-form-token": self.token}
        )
        return reply.html if reply.status == 200 else sys.exit(reply.text)


def pages(api: Api, samples: Samples) -> dict[str, str]:
    def first(path: str, **query: object) -> dict:
        return api.get(f"/{path}", limit=1, **query)["data"][0]

    contact, dead = first("contacts"), first("deliveries", status="dead")
    name = f"{contact['first_name']} {contact['last_name']}"
    subscription, group, merge, upload = map(first, ("subscriptions", "duplicates", "merges", "imports"))
    paused = next(each for each in api.items("/subscriptions") if each["status"] == "paused")
    survivor, *absorbed = group["record_ids"]
    plan = api.post("/merge-plans", {"survivor_id": survivor, "absorbed_ids": absorbed})
    yesterday = f"{api.runtime.clock() - timedelta(days=1):%Y-%m-%dT%H:%M}"
    return {
        "Signing in": url("show_sign_in"),
        "Overview": url("show_overview"),
        "Records": url("list_records"),
        "Records, one letter": url("list_records", q="m"),
        "Records, a name": url("list_records", q=name),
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
        "An export's first part": url("export_records"),
        "Tables": url("list_tables"),
        "A row": url("show_row", kind=samples.table, key=samples.row),
        "Imports": url("list_imports"),
        "An import": url("show_import", upload["id"]),
        "Its warnings": url("list_warnings", upload["id"]),
        "Its rejects": url("download_rejects", upload["id"]),
        "Duplicates": url("list_groups"),
        "What each score removes": url("list_thresholds"),
        "Rules": url("show_scan_settings"),
        "Reviewing in a spreadsheet": url("show_sheet"),
        "A sheet's first part": url("download_sheet"),
        "A review": url("review_group", group["id"]),
        "Chosen records": url("review_records", id=group["record_ids"]),
        "A plan": url("review_plan", plan["id"]),
        "Not duplicates": url("list_pairs"),
        "Merges": url("list_merges"),
        "A merge": url("show_merge", merge["id"]),
        "Its status": url("show_merge_status", merge["id"]),
        "Recreating its record": url("show_recreation", merge["outcome"]["absorbed_ids"][0]),
        "Bulk merges": url("list_batches"),
        "A bulk merge": url("show_batch", first("merge-batches")["id"]),
        "Integrations": url("list_integrations"),
        "Installing one": url("show_install", samples.integration),
        "An installation": url("show_installation", subscription["installation_id"]),
        "Its fields": url("show_fields", subscription["installation_id"]),
        "Its consent's history": url("list_installation_history", subscription["installation_id"]),
        "Connections": url("list_connections"),
        "A connection": url("show_connection", subscription["connection_id"]),
        "Subscribing": url("show_subscribe", subscription["connection_id"], event_type=EVENT),
        "A subscription": url("show_subscription", subscription["id"]),
        "One that has missed everything": url("show_subscription", paused["id"]),
        "A filter": url("show_filter", subscription["id"]),
        "A day's replay, counted": url("count_replay", subscription["id"], since=yesterday, statuses="dead"),
        "A day's backfill, counted": url("count_backfill", subscription["id"], since=yesterday),
        "Deliveries": url("list_deliveries"),
        "Deliveries, dead": url("list_deliveries", status="dead"),
        "Deliveries, none found": url("list_deliveries", status="failed"),
        "A delivery": url("show_delivery", dead["id"]),
        "Event types": url("list_event_types"),
        "An event type": url("show_event_type", type=samples.event_type),
        "Invalid events": url("list_invalid_events"),
        "An invalid event": url("show_invalid_event", samples.invalid_event),
        "Audit log": url("list_entries"),
        "Audit log, one action": url("list_entries", action="key.created"),
        "Audit log, a name": url("list_entries", q=name),
        "Audit log, a person": url("list_entries", actor="key"),
        "Audit log, a field and a person": url("list_entries", field="emails", actor="Onefold"),
        "An audit entry": url("show_entry", first("audit")["id"]),
        "API keys": url("list_keys"),
        "API reference": url("show_reference"),
    }


def id_in(page: Page) -> str:
    return urlsplit(page.address).path.rpartition("/")[2]


def send_record_forms(console: TimedConsole, samples: Samples) -> None:
    id = id_in(console.send(url("show_new_record"), url("create_record"), first_name="Ingrid"))
    console.send(url("show_record_form", id), url("edit_record", id), last_name="Vik")
    console.post(url("attach", id, "tasks"), title="Call")
    task = samples.api.get(f"/contacts/{id}/tasks")["data"][0]["id"]
    console.post(url("tick_task", id, task), done="yes")
    console.post(url("detach", id, "tasks", task))
    console.send(url("show_record", id), url("delete_record", id))
    console.post(url("erase_contact", id))


def send_row_forms(console: TimedConsole, samples: Samples) -> None:
    row = {"kind": samples.table, "key": samples.row}
    console.post(url("add_row_hold"), reason="Audit", **row)
    hold = samples.api.get(f"/tables/{samples.table}/rows/{samples.row}/holds")["data"][0]["id"]
    console.post(url("remove_row_hold", hold), **row)
    console.send(url("show_row", **row), url("erase_row"))
    console.post(url("dismiss_gap", samples.table_gap))


def send_import_forms(console: TimedConsole, samples: Samples) -> None:
    steps = json.loads(console.post(url("create_import"), filename="one.csv", size=len(FILE)).html)
    console.upload(steps["parts"][0], FILE)
    id = id_in(console.post(steps["then"]))
    worker_for("import")(console.runtime, Deadline(60))
    console.send(url("show_import", id), url("run_import", id))
    console.post(url("cancel_import", id))
    worker_for("import")(console.runtime, Deadline(60))
    console.post(url("delete_import", id))


def send_review_forms(console: TimedConsole, samples: Samples) -> None:
    api = samples.api
    merged, dismissed = (group["id"] for group in api.get("/duplicates", limit=2)["data"])
    console.send(url("review_group", dismissed), url("dismiss_group", dismissed))
    console.post(url("forget_pair", api.get("/not-duplicates", limit=1)["data"][0]["id"]))
    console.send(url("review_group", merged), url("merge_records"))
    worker_for("merge")(console.runtime, Deadline(60))
    absorbed = api.get(f"/merges/{samples.merge}")["outcome"]["absorbed_ids"][0]
    console.send(url("show_recreation", absorbed), url("recreate_record", absorbed))
    console.post(url("discard_plan", samples.plan))


def send_batch_forms(console: TimedConsole, samples: Samples) -> None:
    console.post(url("plan_batch"), kind="contact", percent=90)
    id = samples.api.get("/merge-batches", limit=1)["data"][0]["id"]
    plan = samples.api.get("/merge-plans", batch_id=id, limit=1)["data"][0]
    console.post(url("save_choice", plan["id"]), survivor=plan["absorbed_ids"][0])
    console.send(url("show_batch", id), url("execute_batch", id))
    console.post(url("cancel_batch", id))
    console.post(url("replan_batch", id))
    sheet = console.get(url("download_sheet", limit=50)).html
    checked = json.loads(console.upload(url("check_sheet"), sheet.encode()))
    console.upload(url("plan_sheet"), json.dumps({"groups": checked["groups"]}).encode())


def send_integration_forms(console: TimedConsole, samples: Samples) -> None:
    unused = samples.api.post("/integrations", {"name": "Unused", "events": [EVENT]})["id"]
    console.post(url("edit_integration", unused), name="Spare", events=EVENT, version=1)
    console.post(url("remove_integration", unused))
    installing = console.post(url("create_integration"), name="Mailing", events=EVENT)
    id = id_in(console.submit(installing, installing.address, accepted_events=EVENT))
    console.send(url("show_fields", id), url("accept_fields", id))
    console.post(url("create_connection", id), kind="webhook", url=samples.receiver.url)
    connection = samples.api.get("/connections", installation_id=id)["data"][0]["id"]
    console.send(url("show_connection", connection), url("edit_connection", connection), name="Renamed")
    for action in "rotate_secret", "retry_connection", "send_test":
        console.post(url(action, connection))
    console.post(url("subscribe", connection), event_type=EVENT)
    send_subscription_forms(console, samples.api.get("/subscriptions", connection_id=connection)["data"][0]["id"])
    console.post(url("disconnect", connection))
    for action in "accept_events", "set_installation_status", "uninstall":
        console.send(url("show_installation", id), url(action, id))
    console.post(url("retry_delivery", samples.api.get("/deliveries", status="dead", limit=1)["data"][0]["id"]))
    console.post(url("route_events_again"))


def send_subscription_forms(console: TimedConsole, id: str) -> None:
    since = f"{console.runtime.clock() - timedelta(days=1):%Y-%m-%dT%H:%M}"
    console.send(url("show_filter", id), url("set_filter", id), step="try")
    console.post(url("backfill", id), since=since)
    console.post(url("replay", id), since=since, statuses="dead")
    for action in "catch_up", "waive":
        console.post(url(action, id))
    console.send(url("show_subscription", id), url("set_subscription_status", id))
    console.post(url("remove_subscription", id))


def send_event_forms(console: TimedConsole, samples: Samples) -> None:
    type = new_id("type")
    console.post(url("register_event_type"), type=type, schema='{"properties": {"total": {"type": "number"}}}')
    console.send(url("show_event_type", type=type), url("change_event_type"), description="Paid")
    console.post(url("remove_event_type"), type=type)
    console.post(url("publish_event"), type=samples.event_type, subject="invoice-1", data='{"total": 1}')
    console.post(url("erase_subject"), subject="invoice-1")
    console.post(url("dismiss_invalid_event", samples.invalid_event))
    console.post(url("dismiss_invalid_events"), type=samples.event_type)


def send_key_forms(console: TimedConsole, samples: Samples) -> None:
    console.post(url("create_key"), role="reader")
    console.post(url("revoke_key", samples.key))
    console.post(url("sign_out"))
    console.token = console._sign_in(samples.api.key)


def send_scan_forms(console: TimedConsole) -> None:
    """These come last, and once, since the scan that they start would slow the rest and replace the groups."""
    for action in "set_survivorship_rules", "set_matching_rules", "set_scan_schedule":
        console.send(url("show_scan_settings"), url(action))
    console.post(url("start_scan"), kind="organization")


FORMS = (
    send_record_forms,
    send_row_forms,
    send_import_forms,
    send_review_forms,
    send_batch_forms,
    send_integration_forms,
    send_event_forms,
    send_key_forms,
)

if __name__ == "__main__":
    main()
