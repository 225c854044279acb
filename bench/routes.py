"""Every API route, sweep and command, in a small workspace and in a large one.

Routes and sweeps are called in this process, so the figures are Onefold's and Postgres's alone. Beside the time stands
the number of pages that Postgres touched, which shows a scan whatever the machine is doing.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name

import commands
import large_workspace
from harness import Server, seconds, serving

from onefold.api.routes import all_endpoints
from onefold.db import Database
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault
from onefold.web.routing import Route
from onefold.workers import SWEEPS
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.folder import DataFolder
from tests.support.api import Api
from tests.support.edges import RecordedAnnouncer, RecordedNudges, RecordedWorkflows
from tests.support.pages import pages_read
from tests.support.receivers import Receiver
from tests.support.samples import Samples

REPEATS = 3
FILTERS = [
    "/contacts?q=m",
    "/contacts?q=example",
    "/contacts?q=zzyzx",
    "/contacts?email=nobody@example.com",
    "/organizations?q=zzyzx",
    "/contacts?sort=name",
    "/contacts?total=true",
    "/audit?action=nothing",
    "/audit?q=zzyzx",
    "/audit?field=emails&actor=key",
    "/deliveries?status=dead",
    "/deliveries?status=failed",
    "/merges?status=failed",
    "/merges?status=queued",
    "/merge-plans?status=discarded",
    "/merge-plans?blocked=true",
    "/duplicates?min_score=1",
]
ALARMS = "onefold.metrics:oldest_waiting"

Figures = dict[str, tuple[float, int]]
"""Milliseconds and pages."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--contacts", type=int, default=1_000_000)
    parser.add_argument("--show", type=int, default=10, help="how many of the slowest of each group to print")
    options = parser.parse_args()
    log.setLevel("WARNING")
    small, large = measure(1000), measure(options.contacts)
    print(f"{'':58}{'1,000 contacts':>23}{f'{options.contacts:,}':>23}")
    for group in small:
        report(group, small[group], large[group], options.show)


def report(group: str, small: Figures, large: Figures, show: int) -> None:
    """Prints the slowest, and those whose pages grew the most."""
    medians = (statistics.median(milliseconds for milliseconds, _ in each.values()) for each in (small, large))
    print(f"{f'{len(large)} {group}, the median':58}", *(f"{each:9,.1f} ms{'':10}" for each in medians))
    slowest = sorted(large, key=large.get, reverse=True)
    grown = sorted(large, key=lambda name: small[name][1] - large[name][1])
    for name in dict.fromkeys(slowest[:show] + [name for name in grown[:3] if large[name][1]]):
        cells = (each[name] for each in (small, large))
        print(f"  {name:56}", *(f"{ms:9,.1f} ms {f'{pages:,} p' if pages else '':>9}" for ms, pages in cells))


def measure(contacts: int) -> dict[str, Figures]:
    with serving() as server, Receiver() as receiver:
        client = large_workspace.make(server, contacts)
        quick = commands.time_quick(server, client, receiver.url, REPEATS)
        whole = commands.time_reading_everything(server, client)
        server.settle()
        api = Api(quiet_runtime(server), client.key)
        figures = {
            "sweeps": time_sweeps(server, api.runtime),
            "requests": time_backlog(api) | time_routes(api, receiver),
            "commands": {name: (milliseconds, 0) for name, milliseconds in quick.items()},
            "commands that read everything": {name: (1000 * elapsed, 0) for name, elapsed in whole.items()},
        }
        api.runtime.database.close()
        return figures


def time_sweeps(server: Server, runtime: Runtime) -> Figures:
    def sweep(name: str) -> Callable[[], object]:
        server.watcher.execute("DELETE FROM onefold.retention")  # Or it would wait an hour for its next round.
        return partial(resolve_name(name), runtime)

    return {name: timed(runtime, partial(sweep, name)) for name in (*SWEEPS, ALARMS)}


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
    for endpoint in sorted(all_endpoints(), key=lambda each: ("scan" in each.name, "import" in each.name)):
        figures[f"{endpoint.method} {endpoint.path}"] = timed(api.runtime, partial(sample_request, endpoint))
    return figures


def quiet_runtime(server: Server) -> Runtime:
    """It wakes none of the server's workers."""
    folder, settings = DataFolder(server.data), Settings(egress_allow="127.0.0.0/8")
    database = Database(server.database_url)
    edges = RecordedNudges(), RecordedWorkflows(), DatabaseFiles(database), RecordedAnnouncer()
    return Runtime(settings, database, Vault(folder.vault_key), *edges)


def timed(runtime: Runtime, prepare: Callable[[], Callable[[], object]]) -> tuple[float, int]:
    """The median milliseconds and pages of the action that `prepare` returns, each time on things of its own."""
    times, pages = [], []
    for _ in range(REPEATS):
        action = prepare()
        pages.append(pages_read(runtime, lambda action=action: times.append(1000 * seconds(action))))
    return statistics.median(times), round(statistics.median(pages))


if __name__ == "__main__":
    main()
