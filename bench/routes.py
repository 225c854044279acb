"""Every API route, sweep and command, and retention, in a small workspace and in a large one."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pkgutil import resolve_name

import commands
import growth
from growth import Figures, quiet_runtime, timed, timed_once
from harness import Server

from onefold.api.routes import all_endpoints
from onefold.client import Onefold
from onefold.deliveries import retention as event_retention
from onefold.deliveries.sweep import RETENTION_SECONDS
from onefold.merges import retention as plan_retention
from onefold.runtime import Deadline, Runtime
from onefold.web.routing import Route
from onefold.workers import SWEEPS
from tests.support.api import Api
from tests.support.receivers import Receiver
from tests.support.samples import Samples

FILTERS = [
    "/contacts?q=m",
    "/contacts?q=example",
    "/contacts?q=zzyzx",
    "/contacts?email=nobody@example.com",
    "/organizations?q=zzyzx",
    "/contacts?sort=name",
    "/contacts?sort=-updated",
    "/contacts?sort=name&q=m",
    "/contacts?sort=-name&q=zzyzx",
    "/contacts?sort=-updated&q=gmail",
    "/contacts?q=(415)%20555-0100",
    "/contacts?q=4711",
    "/contacts?total=true",
    "/contacts?total=true&q=m",
    "/audit?action=nothing",
    "/audit?q=zzyzx",
    "/audit?q=ingrid",
    "/audit?q=ingrid&action=merge.succeeded",
    "/audit?field=emails&actor=key",
    "/audit?field=nothing",
    "/audit?until=2020-01-01T00:00:00Z",
    "/attention?kind=missed_changes",
    "/export?kind=note",
    "/export?id_map=true&source=import",
    "/export?flat=true",
    "/review-sheet?min_score=0.9",
    "/deliveries?status=dead",
    "/deliveries?status=failed",
    "/merges?status=failed",
    "/merges?status=queued",
    "/merge-plans?status=discarded",
    "/merge-plans?blocked=true",
    "/duplicates?min_score=1",
]
ALARMS = "onefold.metrics:oldest_waiting"


def main() -> None:
    parts = {"requests": requests, "commands": quick_commands, "retention": retention, "whole": whole_workspace}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    growth.add_options(parser)
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        growth.compare(parts[name], options)


def requests(server: Server, client: Onefold) -> dict[str, Figures]:
    with quiet_runtime(server) as runtime, Receiver() as receiver:
        api = Api(runtime, client.key)
        return {
            "sweeps": time_sweeps(server, runtime),
            "requests": time_metrics(api) | time_backlog(api) | time_routes(api, receiver),
        }


def quick_commands(server: Server, client: Onefold) -> dict[str, Figures]:
    with Receiver() as receiver:
        quick = commands.time_quick(server, client, receiver.url, growth.REPEATS)
    return {"commands": {name: (milliseconds, 0) for name, milliseconds in quick.items()}}


def whole_workspace(server: Server, client: Onefold) -> dict[str, Figures]:
    whole = commands.time_reading_everything(server, client)
    return {"commands that read everything": {name: (1000 * elapsed, 0) for name, elapsed in whole.items()}}


def retention(server: Server, _: Onefold) -> dict[str, Figures]:
    """One minute's sweeps a year later, when everything has expired. The figures are for each 1,000 rows removed."""
    # An event stays while its delivery waits to be pulled.
    server.watcher.execute("UPDATE onefold.deliveries SET status = 'delivered' WHERE status = 'pending'")
    server.settle()
    sweeps = {
        "events": lambda runtime: event_retention.remove_expired(runtime, Deadline(RETENTION_SECONDS)),
        "merge_plans": plan_retention.sweep,
    }
    figures = {}
    with quiet_runtime(server) as today:
        runtime = replace(today, clock=lambda: today.clock() + timedelta(days=365))
        for table, sweep in sweeps.items():
            counting = f"SELECT count(*) FROM onefold.{table}"
            (before,) = server.watcher.execute(counting).fetchone()
            milliseconds, pages = timed_once(runtime, partial(sweep, runtime))
            thousands = (before - server.watcher.execute(counting).fetchone()[0]) / 1000
            figures[f"1,000 of {table}"] = milliseconds / thousands, round(pages / thousands)
    return {"kinds of expired row": figures}


def time_sweeps(server: Server, runtime: Runtime) -> Figures:
    def sweep(name: str) -> Callable[[], object]:
        server.watcher.execute("DELETE FROM onefold.retention")  # Or it would wait an hour for its next round.
        return partial(resolve_name(name), runtime)

    return {name: timed(runtime, partial(sweep, name)) for name in (*SWEEPS, ALARMS)}


def time_metrics(api: Api) -> Figures:
    def scrape() -> None:
        if (reply := api.with_key(growth.METRICS_TOKEN).request("GET", "/metrics")).status != 200:
            sys.exit(reply.text)

    return {"GET /metrics": timed(api.runtime, lambda: scrape)}


def time_backlog(api: Api) -> Figures:
    """The pull connection has a delivery waiting for each contact."""
    path = next(f"/connections/{each['id']}" for each in api.items("/connections") if each["kind"] == "pull")

    def acknowledge() -> Callable[[], object]:
        return partial(api.put, f"{path}/cursor", {"cursor": api.get(f"{path}/pull")["cursor"]})

    return {
        "A pull from a backlog": timed(api.runtime, lambda: partial(api.get, f"{path}/pull")),
        "Its acknowledgement": timed(api.runtime, acknowledge),
    }


def time_routes(api: Api, receiver: Receiver) -> Figures:
    scan = api.get("/duplicate-scans")["data"][0]["id"]

    def sample_request(endpoint: Route) -> Callable[[], object]:
        samples = Samples(api.runtime, receiver, api)
        samples.scan = scan  # Another scan would replace the groups.
        request = samples.request(endpoint)
        if endpoint.name == "dismiss_duplicate_group":
            request.body = {}
        return lambda: (reply := request.send(api)).status < 300 or sys.exit(reply.text)

    figures = {f"GET /v1{path}": timed(api.runtime, lambda path=path: partial(api.get, path)) for path in FILTERS}
    # An import or a scan that has been started would hold up, or slow down, what comes after it.
    # Matching rules withdraw the groups, and a schedule starts a scan.
    for endpoint in sorted(
        all_endpoints(), key=lambda each: [word in each.name for word in ("scan", "rules", "import")]
    ):
        figures[f"{endpoint.method} {endpoint.path}"] = timed(api.runtime, partial(sample_request, endpoint))
    return figures


if __name__ == "__main__":
    main()
