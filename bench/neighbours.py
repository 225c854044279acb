"""How long workspace B's small requests take while the server is idle, and while workspace A keeps it busy.

B should stay within three times its idle time, or one second. A scenario sets A up, starts its work, and yields a
function that says whether that work goes on. A probe sets B up, and returns the action that is timed.
"""

import argparse
import csv
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path

import imports
import merges
import receivers
import tables
import webhooks
from duplicate_sets import people
from harness import Server, seconds, serving
from processes import total_megabytes

from onefold.client import ApiError, Onefold
from onefold_cli.commands.imports import import_file
from onefold_cli.commands.merge import plan_batch
from onefold_cli.host.functions import allow_many_sockets

IsBusy = Callable[[], bool]
Action = Callable[[], object]

IDLE_ROUNDS = 5
PLANNERS = 40  # More than the API answers at once.
_numbers = count()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"any of {', '.join(SCENARIOS)}")
    parser.add_argument("--share", type=float, default=1, help="of each scenario's full size")
    parser.add_argument("--rest", type=int, default=0, help="seconds to wait afterwards, and then measure the memory")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"there is no scenario called {min(unknown)}")
    allow_many_sockets()
    for name in options.scenarios or SCENARIOS:
        with serving() as server, receivers.timed(1, 0) as receiver:
            measure(server, name, options.share, receiver)
            if options.rest:
                time.sleep(options.rest)
                print(f"  The server and its Postgres then idle in {total_megabytes(server.processes())} MB")


def measure(server: Server, scenario: str, share: float, receiver: receivers.Timed) -> None:
    subscriber = webhooks.Onefold(server)
    subscriber.subscribe(receiver.urls)
    a, bystanders = server.workspace(), {name: server.workspace() for name in PROBES}

    def one_round() -> dict[str, float]:
        webhook = {"One webhook": subscriber.post_and_send(1, 1)}
        return webhook | {name: seconds(probe(bystanders[name])) for name, probe in PROBES.items()}

    one_round()  # Starts the workers.
    idle, busy = [one_round() for _ in range(IDLE_ROUNDS)], []
    print(SCENARIOS[scenario].__doc__ + (f" At {share:.0%} of that size." if share != 1 else ""))
    with SCENARIOS[scenario](server, a, share) as is_busy:
        while is_busy():
            busy.append(one_round())
            time.sleep(0.5)
    if not busy:
        raise SystemExit("The run is void: A's work ended before B's began.")
    print(f"  {f'B, in {len(busy)} rounds':22} {'idle':>8} {'median':>8} {'slowest':>8}")
    for name in idle[0]:
        usual, times = statistics.median(each[name] for each in idle), [each[name] for each in busy]
        verdict = "" if max(times) <= max(3 * usual, 1) else "  too slow"
        print(f"  {name:22} {usual:6.3f} s {statistics.median(times):6.3f} s {max(times):6.3f} s{verdict}")


# What A does


@contextmanager
def large_import(server: Server, a: Onefold, share: float) -> Iterator[IsBusy]:
    """A imports 100,000 vCards."""
    with tempfile.TemporaryDirectory(prefix="onefold-bench-") as folder, ThreadPoolExecutor(1) as pool:
        file = Path(folder, "people.vcf")
        imports.write_vcards(file, imports.LAYOUTS["hubspot"], int(100_000 * share))
        importing = pool.submit(server.command, a, "import", file)
        yield lambda: not importing.done()
        importing.result()


@contextmanager
def large_scan(server: Server, a: Onefold, share: float) -> Iterator[IsBusy]:
    """A scans 500,000 contacts."""
    rows = people(int(500_000 * share))
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name != "entity"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        del rows
        import_file(a, Path(file.name))
    server.settle()
    path = f"/v1/duplicate-scans/{a.post('/v1/duplicate-scans', {'kind': 'contact'})['id']}"
    yield lambda: not a.get(path)["finished_at"]
    require(a.get(path)["status"] == "succeeded")


@contextmanager
def large_batch(server: Server, a: Onefold, share: float) -> Iterator[IsBusy]:
    """A merges a batch of 10,000 pairs."""
    pairs = int(10_000 * share)
    batch = plan_batch(a, [{"record_ids": pair} for pair in merges.make_pairs(server, a, pairs)])
    server.settle()
    path = f"/v1/merge-batches/{batch['id']}"
    a.post(f"{path}/execute", {"fingerprint": batch["fingerprint"]})
    yield lambda: a.get(path)["status"] == "running"
    merges.require_merged(server, a, pairs)


@contextmanager
def open_migration(server: Server, a: Onefold, share: float) -> Iterator[IsBusy]:
    """For 20 s, A leaves an ALTER TABLE open on a table that points at its own, while 40 callers ask for plans."""
    tables.make_shop(server.watcher, 2, related=10)
    tables.adopt(server, a)
    end = time.monotonic() + 20 * share

    def keep_planning() -> list[float]:
        api, waits = Onefold(a.url, a.key), []

        def plan() -> None:
            try:
                api.post("/v1/merge-plans", {"kind": "customer", "survivor_id": "1", "absorbed_ids": ["2"]})
            except ApiError as error:
                require("public.orders" in str(error))
            else:
                require(False)

        while time.monotonic() < end:
            waits.append(seconds(plan))
        return waits

    with (
        server.connect() as migration,
        migration.transaction(force_rollback=True),
        ThreadPoolExecutor(PLANNERS) as pool,
    ):
        migration.execute("ALTER TABLE orders ADD note text")
        planners = [pool.submit(keep_planning) for _ in range(PLANNERS)]
        yield lambda: time.monotonic() < end
        waits = [wait for each in planners for wait in each.result()]
    print(f"  A's plans were refused by name in {statistics.median(waits):.3f} s, at most {max(waits):.3f} s")


@contextmanager
def many_connections(server: Server, _: Onefold, share: float, hanging: bool = True) -> Iterator[IsBusy]:
    """For 30 s, A has 520 connections with a backlog, to receivers that hang."""
    a = webhooks.Onefold(server)
    with receivers.timed(1, 14 if hanging else 0) as receiver:
        a.subscribe(receiver.urls * 520, **({} if hanging else {"rate_limit": 2}))
        a.change(200)
        yield for_seconds(30 * share)
        require(receiver.received() >= 256)


def many_limited_connections(server: Server, a: Onefold, share: float) -> AbstractContextManager[IsBusy]:
    """For 30 s, A has 520 connections with a backlog, each limited to 2 requests a second."""
    return many_connections(server, a, share, hanging=False)


@contextmanager
def large_filter(server: Server, _: Onefold, share: float) -> Iterator[IsBusy]:
    """A makes 30,000 changes, and has a filter of 100 lists of 1,000 names."""
    a = webhooks.Onefold(server)
    lists = [{"field": "last_name", "op": "in", "value": [f"{n}.{m}" for m in range(1000)]} for n in range(100)]
    a.subscribe([None], filter={"any": lists})
    with server.routing_held():
        a.change(int(30_000 * share))
    unrouted = "SELECT FROM onefold.outbox WHERE workspace_id = %s LIMIT 1"
    yield lambda: bool(server.watcher.execute(unrouted, [a.workspace_id]).rowcount)


@contextmanager
def open_acknowledgement(server: Server, _: Onefold, share: float) -> Iterator[IsBusy]:
    """For 10 s, A holds the lock that a pull acknowledgement takes, while changes wait for that connection."""
    a = webhooks.Onefold(server)
    ids = a.subscribe([None])
    with server.connect() as connection, connection.transaction():
        connection.execute("SELECT FROM onefold.lines WHERE connection_id = %s FOR NO KEY UPDATE", ids)
        a.change(1000)
        yield for_seconds(10 * share)


def for_seconds(duration: float) -> IsBusy:
    end = time.monotonic() + duration
    return lambda: time.monotonic() < end


SCENARIOS = {
    "hanging": many_connections,
    "limited": many_limited_connections,
    "filter": large_filter,
    "acknowledgement": open_acknowledgement,
    "import": large_import,
    "scan": large_scan,
    "batch": large_batch,
    "migration": open_migration,
}


# What B does, each in a workspace of its own


def small_import(b: Onefold) -> Action:
    content = "First Name,Email\n" + "".join(f"Ada,ada{next(_numbers)}@example.com\n" for _ in range(10))

    def run() -> None:
        path = f"/v1/imports/{b.post('/v1/imports', {'filename': 'ten.csv', 'size': len(content)})['id']}"
        b.send("PUT", f"{path}/parts/1", content.encode(), headers={"Content-Type": "application/octet-stream"})
        b.post(f"{path}/run")
        await_success(b, path)

    return run


def small_scan(b: Onefold) -> Action:
    if not b.get("/v1/contacts", limit=1)["data"]:
        merges.create(b, [{"first_name": "Ada", "emails": [f"ada{n // 2}@example.com"]} for n in range(10)])
    path = "/v1/duplicate-scans"
    return lambda: await_success(b, f"{path}/{b.post(path, {'kind': 'contact'})['id']}")


def single_merge(b: Onefold) -> Action:
    survivor, absorbed = merges.create(b, [{"first_name": "Ada"}, {"last_name": "Lovelace"}])

    def run() -> None:
        plan = b.post("/v1/merge-plans", {"survivor_id": survivor, "absorbed_ids": [absorbed]})
        merge = b.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
        await_success(b, f"/v1/merges/{merge['id']}")

    return run


def health(b: Onefold) -> Action:
    return lambda: b.get("/health")


PROBES = {"An import of 10": small_import, "A scan of 10": small_scan, "One merge": single_merge, "/health": health}


def await_success(api: Onefold, path: str) -> None:
    while (status := api.get(path)["status"]) in ("queued", "running"):
        time.sleep(0.01)
    require(status == "succeeded")


def require(condition: bool) -> None:
    if not condition:
        raise SystemExit("The run is void: a request did not end as it should.")


if __name__ == "__main__":
    main()
