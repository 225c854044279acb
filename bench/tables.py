"""An adopted table: adopting, and what Onefold's triggers cost the application."""

import argparse
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import psycopg
from harness import Server, python_peer, seconds, serving, spread, transactions_a_second
from psycopg.conninfo import make_conninfo
from webhooks import graphile_schema

from onefold.client import Onefold
from onefold_cli.commands.merge import run_batch

DJANGO = "django==5.2.*", "django-super-deduper==0.1.*", "psycopg[binary]"
WRITERS, ROWS_WRITTEN, ROWS_INSERTED = 16, 100_000, 20_000

SHOP = """
    DROP TABLE IF EXISTS notes, orders, customer;
    CREATE TABLE customer (
        id serial PRIMARY KEY, first_name text, last_name text, email text, phone text, job_title text,
        password_hash text, created_at timestamptz NOT NULL DEFAULT now());
    CREATE TABLE orders (id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer, total numeric(10, 2));
    CREATE TABLE notes (id serial PRIMARY KEY, customer_id int NOT NULL REFERENCES customer, text text);
    -- Each pair is one person twice, with a blank to fill and a conflict to settle.
    INSERT INTO customer (first_name, last_name, email, phone, job_title, password_hash)
    SELECT initcap(left(word, 7)), initcap(right(word, 9)), word || '@example.com',
           CASE WHEN n % 2 = 1 THEN '+4722' || 100000 + n END, (ARRAY['Buyer', 'Owner'])[1 + n % 2], md5(n::text)
    FROM generate_series(0, {rows} - 1) n, translate(md5((n / 2)::text), '0123456789', 'aeiouklmnr') word;
    INSERT INTO orders (customer_id, total) SELECT id, 19.90 FROM customer, generate_series(1, {each});
    INSERT INTO notes (customer_id, text) SELECT id, 'Met at the fair' FROM customer, generate_series(1, {each});
    CREATE INDEX ON orders (customer_id);
    CREATE INDEX ON notes (customer_id);
"""

ADD_JOB = """
    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM graphile_worker.add_job('customer_updated', to_json(NEW)); RETURN NULL; END $$;
    CREATE TRIGGER tell AFTER UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION tell()
"""

ONE_ROW_UPDATE = f"""\\set id random(1, {ROWS_WRITTEN})
UPDATE customer SET job_title = md5(random()::text) WHERE id = :id;
"""


def main() -> None:
    parts = {"adopt": adopting, "events": writing, "aliases": following_aliases}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=5, help="of writing, in each run")
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        with serving() as server:
            parts[name](server, options)


def django_merges_a_second(server: Server, pairs: int) -> float:
    command = [python_peer("django", *DJANGO), Path(__file__).parent / "peers" / "django_merges.py", str(pairs)]
    environment = server.database_for_peer()
    with psycopg.connect(make_conninfo(server.database_url, dbname=environment["PGDATABASE"]), autocommit=True) as peer:
        make_shop(peer, 2 * pairs, related=10)
        rate = float(subprocess.check_output(command, env=environment))
        require_merged(peer, pairs)
    return rate


def execute_pairs(server: Server, kind: str, pairs: int) -> float:
    api = server.workspace()
    make_shop(server.watcher, 2 * pairs, related=10)
    adopt(server, api, "--name", kind)
    groups = [{"survivor_id": str(2 * n + 1), "absorbed_ids": [str(2 * n + 2)]} for n in range(pairs)]
    batch = api.post("/v1/merge-batches", {"kind": kind, "groups": groups[:1000]})
    for start in range(1000, pairs, 1000):
        batch = api.post(f"/v1/merge-batches/{batch['id']}/groups", {"groups": groups[start : start + 1000]})
    server.settle()
    run_batch(api, batch)
    require_merged(server.watcher, pairs)
    return server.seconds_of_merging(api)


def adopting(server: Server, options: argparse.Namespace) -> None:
    make_shop(server.watcher, 1_000_000, related=0)
    api = server.workspace()
    times = []
    for _ in range(options.runs):
        times.append(seconds(lambda: adopt(server, api, "--events")))
        server.watcher.execute("SELECT onefold.unadopt('customer')")
    print(f"`onefold adopt --events` on a million rows, from start to exit: {statistics.median(times):.2f} s")


def writing(server: Server, options: argparse.Namespace) -> None:
    """The cases take turns, since the machine's speed drifts. No worker of either side drains its queue meanwhile."""
    api, rates = server.workspace(), defaultdict(list)
    peer_url = make_conninfo(server.database_url, dbname=graphile_schema(server))
    with psycopg.connect(peer_url, autocommit=True) as peer:
        make_shop(peer, ROWS_WRITTEN, related=0)
        peer.execute(ADD_JOB)
    make_shop(server.watcher, ROWS_WRITTEN, related=0)

    def measure(label: str, url: str = server.database_url) -> None:
        server.settle()
        with server.routing_held():
            rates[label].append(transactions_a_second(url, ONE_ROW_UPDATE, WRITERS, options.seconds))

    for _ in range(options.runs):
        measure("No trigger")
        adopt(server, api, "--events")
        measure("Onefold, no subscriber")
        subscription, last_event = subscribe(api), newest_event(server)
        measure("Onefold, a subscriber")
        if newest_event(server) - last_event < rates["Onefold, a subscriber"][-1] * options.seconds * 0.9:
            sys.exit("The run is void: not every update made an event.")
        api.delete(f"/v1/subscriptions/{subscription}")
        server.watcher.execute("SELECT onefold.unadopt('customer')")
        measure("Graphile Worker's add_job", peer_url)
    print(f"One-row updates by {WRITERS} writers, with prepared statements; the median of {options.runs} runs")
    for label, each in rates.items():
        print(f"  {label:26} {spread(each)}  {statistics.median(each) / statistics.median(rates['No trigger']):.0%}")


def following_aliases(server: Server, options: argparse.Namespace) -> None:
    make_shop(server.watcher, ROWS_INSERTED, related=0)
    server.watcher.execute("ALTER TABLE customer ADD deleted_at timestamptz")

    def measure(label: str) -> None:
        insert = "INSERT INTO orders (customer_id) SELECT id FROM customer"
        times = [seconds(lambda: server.watcher.execute(insert)) for _ in range(options.runs)]
        print(f"  {label:27} {statistics.median(times):.2f} s")

    print(f"One insert of {ROWS_INSERTED:,} rows that each point at another row; the median of {options.runs} runs")
    measure("With a foreign key alone")
    adopt(server, server.workspace(), "--mark", "deleted_at")
    measure("And the trigger of --mark")


def make_shop(connection: psycopg.Connection, customers: int, related: int) -> None:
    connection.execute(SHOP.format(rows=customers, each=related // 2))
    connection.execute("VACUUM ANALYZE")
    connection.execute("CHECKPOINT")


def adopt(server: Server, api: Onefold, *options: str) -> None:
    server.command(api, "adopt", "customer", "--data", server.data, "--yes", *options)


def subscribe(api: Onefold) -> str:
    type = "customer.updated"
    integration = api.post("/v1/integrations", {"name": "Mirror", "events": [type]})["id"]
    installation = api.post("/v1/installations", {"integration_id": integration, "accepted_events": [type]})["id"]
    connection = api.post("/v1/connections", {"installation_id": installation, "kind": "pull"})["id"]
    return api.post("/v1/subscriptions", {"connection_id": connection, "event_type": type})["id"]


def newest_event(server: Server) -> int:
    return server.watcher.execute("SELECT coalesce(max(seq), 0) FROM onefold.events").fetchone()[0]


def require_merged(connection: psycopg.Connection, pairs: int) -> None:
    """One customer is left of each pair, with the other's phone, and the orders and notes of both."""
    counts = connection.execute(
        "SELECT count(*), count(phone), (SELECT count(*) FROM orders), (SELECT count(*) FROM notes) FROM customer"
    )
    if counts.fetchone() != (pairs, pairs, 10 * pairs, 10 * pairs):
        sys.exit("The run is void: not every merge succeeded.")


if __name__ == "__main__":
    main()
