"""Merges, through a real server: beside django-super-deduper and Tryton, far from the database, and at scale."""

import argparse
import json
import random
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import stopwatch
import tables
from harness import Server, python_peer, serving, spread
from latency import serving_at_a_distance
from processes import peak_megabytes
from stopwatch import seconds

from onefold.client import Onefold
from onefold.ids import new_id
from onefold_cli.commands.merge import plan_batch, run_batch

TRYTON = "trytond[postgresql]==8.2.*", "trytond_party==8.2.*", "psycopg[binary]"
MILLISECONDS_BETWEEN_ZONES = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--scale", action="store_true", help="large merges and a large batch, with no peer")
    parser.add_argument("--latency", type=float, metavar="MS", help="batches with this round trip to Postgres, no peer")
    stopwatch.add_option(parser)
    options = parser.parse_args()
    if options.cpu and not options.scale:
        parser.error("--cpu needs --scale, since the peers are timed by the clock")
    if options.latency is None:
        with serving() as running:
            at_scale(running) if options.scale else beside_peers(running, options.pairs, options.runs)
    if not options.scale:
        at_a_distance(options.latency or MILLISECONDS_BETWEEN_ZONES, options.pairs, options.runs)


def beside_peers(server: Server, pairs: int, runs: int) -> None:
    """They take turns, since the machine's speed drifts."""
    tryton = [python_peer("tryton", *TRYTON), Path(__file__).parent / "peers" / "tryton_merges.py", str(pairs)]
    peers, ours = defaultdict(list), defaultdict(list)
    for run in range(runs):
        peers["django-super-deduper"].append(tables.django_merges_a_second(server, pairs))
        ours["Onefold, contacts"].append(pairs / execute_pairs(server, pairs))
        ours["Onefold, an adopted table"].append(pairs / tables.execute_pairs(server, f"customer_{run}", pairs))
        peers["Tryton party.replace"].append(float(subprocess.check_output(tryton, env=server.database_for_peer())))
        ours["Onefold, merge --duplicates"].append(pairs / merge_duplicates(server, pairs))
    print(f"{pairs:,} pair merges, 10 related rows a record; the median of {runs} runs, and its ratio to each peer's")
    for label, rates in peers.items():
        print(f"  {label:29} {spread(rates)}")
    for label, rates in ours.items():
        ratios = (f"{statistics.median(rates) / statistics.median(theirs):.2f}x" for theirs in peers.values())
        print(f"  {label:29} {spread(rates)}  {'  '.join(ratios)}")


def at_a_distance(milliseconds: float, pairs: int, runs: int) -> None:
    rates = defaultdict(list)
    with serving_at_a_distance(milliseconds) as server:
        for run in range(runs):
            rates["Onefold, contacts"].append(pairs / execute_pairs(server, pairs))
            rates["Onefold, an adopted table"].append(pairs / tables.execute_pairs(server, f"customer_{run}", pairs))
    print(f"{pairs:,} pair merges, with {milliseconds:g} ms added to each round trip; the median of {runs} runs")
    for label, each in rates.items():
        print(f"  {label:29} {spread(each)}")


def execute_pairs(server: Server, pairs: int) -> float:
    api = server.workspace()
    time_batch(server, api, pairs)
    return server.seconds_of_merging(api)


def time_batch(server: Server, api: Onefold, pairs: int) -> float:
    batch = plan_batch(api, [{"record_ids": pair} for pair in make_pairs(server, api, pairs)])
    server.settle()
    elapsed = seconds(lambda: require(run_batch(api, batch)["totals"]["succeeded"] == pairs))
    require_merged(server, api, pairs)
    return elapsed


def merge_duplicates(server: Server, pairs: int) -> float:
    api, printed = server.workspace(), []
    make_pairs(server, api, pairs)
    server.settle()
    command = "merge", "--duplicates", "--min-score", 0.9, "--yes", "--json"
    elapsed = seconds(lambda: printed.append(server.command(api, *command)))
    require(json.loads(printed[0]) == {"succeeded": pairs, "failed": 0})
    require_merged(server, api, pairs)
    return elapsed


def at_scale(server: Server) -> None:
    api = server.workspace()
    time_one_merge(server, api, "50 records", [id for pair in make_pairs(server, api, 25) for id in pair])

    (pair,) = make_pairs(server, api, 1)
    attach(server, api, pair[1:], each=50_000)
    time_one_merge(server, api, "100,000 notes and tasks", pair)

    (pair,) = make_pairs(server, api, 1)
    with server.connect() as connection:
        connection.execute("CREATE TABLE deals (who text REFERENCES onefold.contacts, n int, PRIMARY KEY (who, n))")
        connection.execute("INSERT INTO deals SELECT %s, generate_series(1, 100000)", [pair[1]])
        time_one_merge(server, api, "100,000 rows of a user's table", pair)
        connection.execute("DROP TABLE deals")

    firms = [api.post("/v1/organizations", {"name": name})["id"] for name in ("Fjordlys", "Fjordlys AS")]
    create(api, [{"first_name": str(n), "organizations": [{"id": firms[1]}]} for n in range(100_000)])
    time_one_merge(server, api, "100,000 members, each with its event", firms)

    for pairs in 1000, 10_000:
        with serving() as fresh:
            elapsed = time_batch(fresh, fresh.workspace(), pairs)
            largest = peak_megabytes(fresh.python_processes())
            print(f"A batch of {pairs:,} pairs: {elapsed:.1f} s; largest process {largest} MB")


def time_one_merge(server: Server, api: Onefold, label: str, ids: list[str]) -> None:
    server.settle()
    plan, merge = {}, {}

    def execute() -> None:
        started = api.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
        merge.update(api.wait(f"/v1/merges/{started['id']}", until=lambda state: state["finished_at"]))

    planning = seconds(
        lambda: plan.update(api.post("/v1/merge-plans", {"survivor_id": ids[0], "absorbed_ids": ids[1:]}))
    )
    merging = seconds(execute)
    require(merge["status"] == "succeeded")
    print(f"{label}: planned in {planning:.2f} s ({len(json.dumps(plan)):,} bytes), merged in {merging:.2f} s")


def make_pairs(server: Server, api: Onefold, pairs: int) -> list[list[str]]:
    """Each pair is one person twice, with fields to unite, a blank to fill and a conflict to settle."""
    generator = random.Random(pairs)

    def word() -> str:
        return "".join(generator.choice("bdfgklmnprstv") + generator.choice("aeiou") for _ in range(4))

    contacts = []
    for _ in range(pairs):
        first, last = word(), word()
        person = {"first_name": first.title(), "last_name": last.title(), "emails": [f"{first}.{last}@example.com"]}
        contacts.append(person | {"job_title": "Buyer", "tags": ["fair"]})
        phone = f"+47 22 {generator.randrange(10**6):06}"
        contacts.append(
            person | {"job_title": "Owner", "phones": [phone], "emails": [*person["emails"], f"{last}@example.org"]}
        )
    ids = create(api, contacts)
    attach(server, api, ids, each=5)
    return [ids[n : n + 2] for n in range(0, len(ids), 2)]


def create(api: Onefold, contacts: list[dict]) -> list[str]:
    batches = (api.post("/v1/contacts/batch", {"data": contacts[n : n + 1000]}) for n in range(0, len(contacts), 1000))
    return [contact["id"] for batch in batches for contact in batch["data"]]


def attach(server: Server, api: Onefold, ids: list[str], each: int) -> None:
    """Gives each contact that many notes and as many tasks. This is set-up, so it goes straight to the tables."""
    workspace = api.get("/v1/workspace")["id"]
    with server.connect() as connection:
        for table, columns, values in ("notes", "text", ["Met at the fair"]), ("tasks", "title, done", ["Call", False]):
            statement = (
                f"COPY onefold.{table} (id, workspace_id, contact_id, created_by, created_at, {columns}) FROM STDIN"
            )
            with connection.cursor().copy(statement) as copy:
                for id in ids * each:
                    copy.write_row([new_id(table[:-1]), workspace, id, "bench", "now", *values])


def require_merged(server: Server, api: Onefold, pairs: int) -> None:
    """One contact is left of each pair, with the notes and tasks of both."""
    counting = "SELECT count(*) FROM onefold.{} WHERE workspace_id = %s"
    workspace = [api.get("/v1/workspace")["id"]]
    for table, rows in ("contacts", pairs), ("notes", 10 * pairs), ("tasks", 10 * pairs):
        require(server.watcher.execute(counting.format(table), workspace).fetchone() == (rows,))


def require(condition: bool) -> None:
    if not condition:
        sys.exit("The run is void: not every merge succeeded.")


if __name__ == "__main__":
    main()
