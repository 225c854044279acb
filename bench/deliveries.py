"""Webhook deliveries, through a real server: beside Graphile Worker and PgQueuer on the same Postgres, and at scale."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import receivers
import trustme
from harness import ONEFOLD, Server, seconds, serving, spread
from processes import cpu_seconds, peak_megabytes, total_megabytes
from receivers import Nginx, Timed
from webhooks import Onefold, graphile, pgqueuer

from onefold_cli.host.functions import allow_many_sockets

CHANGES, SUBSCRIPTIONS, PEER_CONCURRENCY = 3000, 10, 64
BACKLOG_CHANGES = 100_000
SLOW_RECEIVERS, SLOW_SECONDS = 200, 0.1
PER_SECOND, STEADY_CHANGES, WARM_UP_CHANGES = 200, 2000, 400
HOSTS, AUTHORITY = 100, trustme.CA()


def main() -> None:
    scenarios = {each.__name__: each for each in (burst, slow, latency, variants, https, backlog, crowd, idle)}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {name:9}{scenario.__doc__}" for name, scenario in scenarios.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help="by default, the first three")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cap", type=int, default=2, help="open requests for each slow receiver")
    parser.add_argument("--long-transaction", action="store_true", help="keep a merge open while the backlog drains")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()
    if unknown := set(options.names) - set(scenarios):
        parser.error(f"there is no scenario {unknown.pop()}")
    allow_many_sockets()
    for name in options.names or list(scenarios)[:3]:
        with AUTHORITY.cert_pem.tempfile() as certificate, serving(ONEFOLD_RECEIVER_CA=certificate) as server:
            print(f"{scenarios[name].__doc__} (load {os.getloadavg()[0]:.1f})")
            scenarios[name](server, options)


def burst(server: Server, options: argparse.Namespace) -> None:
    """3,000 changes of 1 KB to 10 subscriptions, from fan-out until the last delivery is recorded"""
    with receivers.nginx(SUBSCRIPTIONS) as nginx:
        work = server, nginx.urls, CHANGES, PEER_CONCURRENCY
        peers = {
            "Graphile Worker, recording": partial(graphile, *work, recording=True),
            "Graphile Worker, not recording": partial(graphile, *work, recording=False),
            "PgQueuer, not recording": partial(pgqueuer, *work),
        }
        side_by_side(subscribed(server, nginx), peers, nginx, CHANGES, options)


def variants(server: Server, options: argparse.Namespace) -> None:
    """The first scenario with the posting timed too, with a filter, with a field withheld, and pulled"""
    with receivers.nginx(SUBSCRIPTIONS) as nginx:
        plain = subscribed(server, nginx)
        conditions = [
            {"field": "last_name", "op": "in", "value": ["Berg", "Solberg"]},
            {"field": "emails", "op": "exists"},
        ]
        filtered = subscribed(server, nginx, filter={"all": conditions})
        narrowed = subscribed(server, nginx, accepted_fields={"contact.created": ["first_name", "emails", "custom"]})
        puller = Onefold(server)
        senders = {
            "Onefold": partial(plain.burst, CHANGES, SUBSCRIPTIONS),
            "Graphile Worker, recording": partial(
                graphile, server, nginx.urls, CHANGES, PEER_CONCURRENCY, recording=True
            ),
            "With the posting": partial(plain.post_and_send, CHANGES, SUBSCRIPTIONS),
            "With a filter": partial(filtered.burst, CHANGES, SUBSCRIPTIONS),
            "With narrowed fields": partial(narrowed.burst, CHANGES, SUBSCRIPTIONS),
            "Pulled": partial(puller.pull, CHANGES, puller.subscribe([None] * SUBSCRIPTIONS)),
        }
        rates = {name: [] for name in senders}
        for _ in range(options.runs):
            for name, send in senders.items():
                rates[name].append(CHANGES * SUBSCRIPTIONS / send())
                require_count(nginx.received(), 0 if name == "Pulled" else CHANGES * SUBSCRIPTIONS)
                server.settle()
    ours, theirs, *_ = map(statistics.median, rates.values())
    for name, each in rates.items():
        median = statistics.median(each)
        show(name, f"{spread(each)}  {median / theirs:.2f}x the peer, {median / ours:.0%}")


def https(server: Server, options: argparse.Namespace) -> None:
    """300 changes to 100 hosts over HTTPS, and the same over HTTP"""
    changes = CHANGES * SUBSCRIPTIONS // HOSTS
    with receivers.nginx(HOSTS, AUTHORITY) as secure, receivers.nginx(HOSTS) as plain:
        authority = AUTHORITY.cert_pem.bytes().decode()
        peer = partial(graphile, server, secure.urls, changes, PEER_CONCURRENCY, recording=True, ca=authority)
        rate = side_by_side(subscribed(server, secure), {"Graphile Worker, recording": peer}, secure, changes, options)
        print("  Over HTTP:")
        show("HTTPS keeps", f"{rate / side_by_side(subscribed(server, plain), {}, plain, changes, options):.0%}")


def slow(server: Server, options: argparse.Namespace) -> None:
    """To 200 receivers that take 100 ms, at the same total concurrency"""
    changes, concurrency = min(80 * options.cap, 400), SLOW_RECEIVERS * options.cap
    with receivers.timed(SLOW_RECEIVERS, SLOW_SECONDS) as timed:
        peer = partial(graphile, server, timed.urls, changes, concurrency, recording=True)
        onefold = subscribed(server, timed, max_in_flight=options.cap)
        rate = side_by_side(onefold, {"Graphile Worker, recording": peer}, timed, changes, options)
    allowed = concurrency / SLOW_SECONDS
    show(f"{concurrency:,} at once allow", f"{allowed:,.0f}/s; Onefold reaches {rate / allowed:.0%}")


def latency(server: Server, options: argparse.Namespace) -> None:
    """From a change's scheduled time to its arrival, at a steady 200 changes a second"""
    changes = WARM_UP_CHANGES + STEADY_CHANGES
    with receivers.timed(1, 0) as quick, receivers.timed(1, 14) as stuck:
        if not options.alone:
            graphile(server, quick.urls, changes, PEER_CONCURRENCY, recording=True, perSecond=PER_SECOND)
            show_lateness("Graphile Worker, with no API", quick, changes, WARM_UP_CHANGES)
        for label, backlog in ("Onefold, through the API", 0), ("Onefold, beside a 14 s receiver", 10_000):
            onefold = Onefold(server)
            onefold.subscribe(stuck.urls if backlog else [])
            onefold.change(backlog)
            server.settle()
            onefold.subscribe(quick.urls)
            onefold.change_steadily(changes, PER_SECOND)
            onefold.wait_until_delivered(changes)
            time.sleep(0.5)  # The count above may include a few of the slow receiver's.
            show_lateness(label, quick, changes, WARM_UP_CHANGES)
        if not stuck.received():
            sys.exit("The run is void: nothing was sent to the slow receiver.")


def backlog(server: Server, options: argparse.Namespace) -> None:
    """A backlog of a million, against the rate of 30,000"""
    with receivers.nginx(SUBSCRIPTIONS) as nginx:
        onefold = subscribed(server, nginx)
        small = median_rate("30,000", onefold, nginx, options.runs)
        with long_merge(server) if options.long_transaction else nullcontext():
            rate = rate_of(partial(onefold.burst, BACKLOG_CHANGES, SUBSCRIPTIONS), nginx, BACKLOG_CHANGES)
        show("1,000,000", f"{rate:,.0f}/s  {rate / small:.0%}")
        pids = server.python_processes()
        show("Memory", f"largest process {peak_megabytes(pids)} MB, all together {total_megabytes(pids)} MB")


@contextmanager
def long_merge(server: Server) -> Iterator[None]:
    """A real merge, whose transaction a registered check keeps open until the block ends."""
    api = server.workspace()
    survivor, absorbed = (api.post("/v1/contacts", {"first_name": "Ada"})["id"] for _ in range(2))
    plan = api.post("/v1/merge-plans", {"survivor_id": survivor, "absorbed_ids": [absorbed]})
    with server.connect() as gate:
        gate.execute("""CREATE FUNCTION gate(text, text, text[]) RETURNS text SET lock_timeout = 0
                        RETURN nullif(pg_advisory_xact_lock(1)::text, '');
                        SELECT onefold.register_check('gate'), pg_advisory_lock(1)""")
        merge = api.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
        yield
        waited = gate.execute("SELECT FROM pg_locks WHERE (locktype, objid, granted) = ('advisory', 1, false)").rowcount
    if not waited or api.wait(f"/v1/merges/{merge['id']}", until=lambda state: state["finished_at"])["failure"]:
        sys.exit("The run is void: the merge did not stay open to the end, and then succeed.")


def crowd(server: Server, options: argparse.Namespace) -> None:
    """The first scenario beside 5,000 subscriptions that have nothing to send"""
    with receivers.nginx(SUBSCRIPTIONS) as nginx:
        onefold = subscribed(server, nginx)
        alone = median_rate("Alone", onefold, nginx, options.runs)
        onefold.subscribe(nginx.urls[:1] * 5000, "organization.created")
        show("Kept", f"{median_rate('Beside them', onefold, nginx, options.runs) / alone:.0%}")


def idle(server: Server, _: argparse.Namespace) -> None:
    """What doing nothing costs"""
    times = [seconds(lambda: subprocess.check_output([*ONEFOLD, "--help"])) for _ in range(11)]
    show("onefold --help", f"{statistics.median(times) * 1000:.0f} ms")
    before = cpu_seconds(server.processes())
    time.sleep(60)  # One whole round of the reconciler.
    show("An idle server, with its Postgres", f"{(cpu_seconds(server.processes()) - before) / 60:.2%} of a core")


def subscribed(
    server: Server, receiver: Nginx | Timed, accepted_fields: dict | None = None, **settings: object
) -> Onefold:
    """One change has been delivered, so the workers' processes have started, as the peers' have when timed."""
    onefold = Onefold(server, accepted_fields=accepted_fields or {})
    onefold.subscribe(receiver.urls, **settings)
    onefold.burst(1, len(receiver.urls))
    receiver.received()
    return onefold


def side_by_side(
    onefold: Onefold,
    peers: dict[str, Callable[[], float]],
    receiver: Nginx | Timed,
    changes: int,
    options: argparse.Namespace,
) -> float:
    """They take turns, so that a change in the machine's speed falls on all. Returns Onefold's median rate."""
    senders = {"Onefold": partial(onefold.burst, changes, len(receiver.urls))} | ({} if options.alone else peers)
    rates = {name: [] for name in senders}
    for _ in range(options.runs):
        for name, send in senders.items():
            rates[name].append(rate_of(send, receiver, changes))
            onefold.server.settle()
    ours = statistics.median(rates["Onefold"])
    for name, each in rates.items():
        show(name, spread(each) + (f"  Onefold is {ours / statistics.median(each):.2f}x" if name in peers else ""))
    return ours


def median_rate(label: str, onefold: Onefold, nginx: Nginx, runs: int) -> float:
    rates = [rate_of(partial(onefold.burst, CHANGES, SUBSCRIPTIONS), nginx, CHANGES) for _ in range(runs)]
    show(label, spread(rates))
    return statistics.median(rates)


def rate_of(send: Callable[[], float], receiver: Nginx | Timed, changes: int) -> float:
    elapsed, deliveries = send(), changes * len(receiver.urls)
    require_count(receiver.received(), deliveries)
    return deliveries / elapsed


def require_count(received: int, deliveries: int) -> None:
    if received != deliveries:
        sys.exit(f"The run is void: the receiver got {received:,} webhooks for {deliveries:,} deliveries.")


def show_lateness(label: str, receiver: Timed, changes: int, warm_up: int) -> None:
    lateness = receiver.lateness()
    require_count(len(lateness), changes)
    percentiles = statistics.quantiles(lateness[warm_up:], n=100)
    show(label, f"p50 {percentiles[49] * 1000:.1f} ms, p99 {percentiles[98] * 1000:.1f} ms")


def show(label: str, figures: str) -> None:
    print(f"  {label:35}{figures}")


if __name__ == "__main__":
    main()
