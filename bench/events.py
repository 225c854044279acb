"""The application's own events beside Graphile Worker: publishing from SQL, and delivery in batches and in order."""

import argparse
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from functools import partial

import receivers
from deliveries import (
    CHANGES,
    PEER_CONCURRENCY,
    PER_SECOND,
    STEADY_CHANGES,
    SUBSCRIPTIONS,
    WARM_UP_CHANGES,
    show,
    show_lateness,
)
from harness import Server, serving, spread, transactions_a_second
from psycopg.conninfo import make_conninfo
from receivers import Nginx
from webhooks import OWN_TYPE, Onefold, graphile, graphile_schema, own_data

BATCH_SIZE = 100
PLAIN, PEER = "Onefold", "Graphile Worker, recording"
SETTINGS = {
    PLAIN: {},
    f"In batches of {BATCH_SIZE}": {"batch_size": BATCH_SIZE},
    "Ordered": {"ordered": True},
    "Ordered, in batches": {"ordered": True, "batch_size": BATCH_SIZE},
    "With one field withheld": {},
}


def main() -> None:
    parts = {each.__name__: each for each in (publish, latency, deliver)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of publishing, in each run")
    parser.add_argument("--subjects", type=int, default=CHANGES, help="among which the delivered events are shared")
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        with serving() as server:
            print(f"{parts[name].__doc__} (load {os.getloadavg()[0]:.1f})")
            parts[name](server, options)


def publish(server: Server, options: argparse.Namespace) -> None:
    """One event of 1 KB in each transaction, by a granted role. Neither side's workers drain their queue meanwhile"""
    workspace, data = Onefold(server).workspace_id, json.dumps(own_data(time.time()))
    server.watcher.execute(f"CREATE ROLE app; SELECT onefold.grant_publish('app', '{workspace}')")
    ours = make_conninfo(server.database_url, options="-c role=app")
    theirs = make_conninfo(server.database_url, dbname=graphile_schema(server))
    event = f"'{workspace}', '{OWN_TYPE}', random()::text, '{data}'"
    cases = {
        "add_job": (theirs, f"SELECT graphile_worker.add_job('deliver', '{data}')"),
        "publish": (ours, f"SELECT onefold.publish({event})"),
        "publish with a key": (ours, f"SELECT onefold.publish({event}, gen_random_uuid()::text)"),
    }
    for writers in 1, 16:
        rates = defaultdict(list)
        for _ in range(options.runs):
            for name, (url, statement) in cases.items():
                server.settle()
                with server.routing_held():
                    rates[name].append(transactions_a_second(url, statement, writers, options.seconds))
        for name, each in rates.items():
            ratio = statistics.median(each) / statistics.median(rates["add_job"])
            show(f"{name}, {writers} at once", f"{spread(each)}  {ratio:.2f}x")


def latency(server: Server, _: argparse.Namespace) -> None:
    """From an event's scheduled time, through its transaction, to its arrival"""
    changes = WARM_UP_CHANGES + STEADY_CHANGES
    with receivers.timed(1, 0) as quick:
        graphile(server, quick.urls, changes, PEER_CONCURRENCY, recording=True, perSecond=PER_SECOND)
        show_lateness(f"Graphile Worker, {PER_SECOND} a second", quick, changes, WARM_UP_CHANGES)
        for per_second, count, warm_up in (PER_SECOND, changes, WARM_UP_CHANGES), (5, 100, 0):
            onefold = Onefold(server)
            onefold.subscribe(quick.urls, OWN_TYPE)
            onefold.publish_steadily(count, per_second)
            onefold.wait_until_delivered(count)
            show_lateness(f"Onefold, {per_second} a second", quick, count, warm_up)


def deliver(server: Server, options: argparse.Namespace) -> None:
    """3,000 events of 1 KB from SQL to 10 subscriptions, from fan-out until the last delivery is recorded"""
    with receivers.nginx(SUBSCRIPTIONS) as nginx:
        senders = {PEER: partial(graphile, server, nginx.urls, CHANGES, PEER_CONCURRENCY, recording=True)}
        for name, settings in SETTINGS.items():
            onefold = Onefold(server, accepted_fields={OWN_TYPE: ["note"]} if "withheld" in name else {})
            onefold.subscribe(nginx.urls, OWN_TYPE, **settings)
            publish_all = partial(onefold.publish, subjects=options.subjects)
            onefold.burst(1, SUBSCRIPTIONS, publish_all)  # Starts the workers' processes.
            senders[name] = partial(onefold.burst, CHANGES, SUBSCRIPTIONS, publish_all)
        nginx.received()

        rates = defaultdict(list)
        for _ in range(options.runs):
            for name, send in senders.items():
                rates[name].append(CHANGES * SUBSCRIPTIONS / send())
                require_requests(nginx, SETTINGS.get(name, {}).get("batch_size", 1))
                server.settle()
    median = {name: statistics.median(each) for name, each in rates.items()}
    for name, each in rates.items():
        show(name, f"{spread(each)}  {median[name] / median[PEER]:.2f}x the peer, {median[name] / median[PLAIN]:.0%}")


def require_requests(nginx: Nginx, batch_size: int) -> None:
    deliveries, requests = CHANGES * SUBSCRIPTIONS, nginx.received()
    if not deliveries / batch_size <= requests <= deliveries:
        sys.exit(f"The run is void: the receiver got {requests:,} requests for {deliveries:,} deliveries.")


if __name__ == "__main__":
    main()
