"""Measures actions in a small workspace and in a large one, to show which of them grow with it.

They run in this process, so the figures are Onefold's and Postgres's alone. Beside the time stands the number of pages
that Postgres touched, which shows a scan whatever the machine is doing.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import large_workspace
import stopwatch
from harness import Server

from onefold.client import Onefold
from onefold.db import Database
from onefold.logs import log
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.folder import DataFolder
from tests.support.edges import RecordedAnnouncer, RecordedNudges, RecordedWorkflows
from tests.support.pages import pages_read

SMALL = 1000
REPEATS = 3
METRICS_TOKEN = "a-token-for-the-benchmarks-metrics"

Figures = dict[str, tuple[float, int]]
"""Milliseconds and pages, by action."""
Measure = Callable[[Server, Onefold], dict[str, Figures]]


def add_options(parser: argparse.ArgumentParser) -> None:
    large_workspace.add_options(parser)
    stopwatch.add_option(parser)
    parser.add_argument("--show", type=int, default=10, help="how many of the slowest of each group to print")


def compare(measure: Measure, options: argparse.Namespace) -> None:
    def at(contacts: int) -> dict[str, Figures]:
        with large_workspace.served(contacts, options.keep) as (server, client):
            return measure(server, client)

    log.setLevel("WARNING")
    small, large = at(SMALL), at(options.contacts)
    print(f"{'':58}{f'{SMALL:,} contacts':>25}{f'{options.contacts:,}':>25}")
    for group in small:
        report(group, small[group], large[group], options.show)


def report(group: str, small: Figures, large: Figures, show: int) -> None:
    """Prints the slowest, and those whose pages grew the most."""
    medians = (statistics.median(milliseconds for milliseconds, _ in each.values()) for each in (small, large))
    print(f"{f'{len(large)} {group}, the median':58}", *(f"{each:9,.1f} ms{'':12}" for each in medians))
    slowest = sorted(large, key=large.get, reverse=True)
    grown = sorted(large, key=lambda name: small[name][1] - large[name][1])
    for name in dict.fromkeys(slowest[:show] + [name for name in grown[: show // 2] if large[name][1]]):
        cells = (each[name] for each in (small, large))
        print(f"  {name:56}", *(f"{ms:9,.1f} ms {f'{pages:,} p' if pages else '':>11}" for ms, pages in cells))


@contextmanager
def quiet_runtime(server: Server) -> Iterator[Runtime]:
    """It wakes none of the server's workers."""
    settings = Settings(egress_allow="127.0.0.0/8", metrics_token=METRICS_TOKEN)
    with closing(Database(server.database_url)) as database:
        edges = RecordedNudges(), RecordedWorkflows(), DatabaseFiles(database), RecordedAnnouncer()
        yield Runtime(settings, database, Vault(DataFolder(server.data).vault_key), *edges)


def timed(runtime: Runtime, prepare: Callable[[], Callable[[], object]]) -> tuple[float, int]:
    """The median milliseconds and pages of the action that `prepare` returns, each time on things of its own."""
    return median_of([timed_once(runtime, prepare()) for _ in range(REPEATS)])


def timed_once(runtime: Runtime, action: Callable[[], object]) -> tuple[float, int]:
    times = []
    pages = pages_read(runtime, lambda: times.append(1000 * stopwatch.exact_seconds(action)))
    return times[0], pages


def median_of(runs: list[tuple[float, int]]) -> tuple[float, int]:
    times, pages = zip(*runs, strict=True)
    return statistics.median(times), round(statistics.median(pages))
