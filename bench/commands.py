"""Times every command, from start to exit, in a given workspace."""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from harness import Server
from stopwatch import seconds
from typer.main import get_command

from onefold.client import Onefold
from onefold_cli.main import build_app

# In this order, on things of their own. `> name` keeps the id that a command printed.
QUICK = """
    event-types register bench.paid {scratch}/schema.json
    event-types register bench.unused {scratch}/schema.json
    event-types list
    event-types show bench.paid
    event-types remove bench.unused --yes
    publish bench.paid invoice-1 {{"total":1}}
    publishers grant bench_publisher --data {data}
    publishers list --data {data}
    publishers revoke bench_publisher --data {data}
    invalid-events list
    invalid-events show {invalid}
    invalid-events dismiss {invalid} --yes
    integrations add Bench --event organization.deleted --url {url}
    integrations create Bench --event organization.created --event organization.updated --json > integration
    integrations list
    integrations show {integration}
    integrations edit {integration} --name Bench
    integrations types
    installations create {integration} --event organization.created --json > installation
    installations list
    installations show {installation}
    installations fields {installation} organization=name
    keys create integration --installation {installation} --json > key
    keys list
    keys revoke {key} --yes
    installations accept {installation} organization.updated
    installations withdraw {installation} organization.updated
    connections create {installation} --url {url} --json > connection
    connections list
    connections show {connection}
    connections retry {connection}
    connections edit {connection} --max-in-flight 2
    connections test {connection}
    connections rotate {connection}
    subscriptions create {connection} organization.created --json > subscription
    subscriptions list
    subscriptions show {subscription}
    subscriptions filter {subscription} null
    subscriptions try-filter {subscription} null
    subscriptions pause {subscription}
    subscriptions resume {subscription}
    subscriptions replay {subscription} --since 1s
    subscriptions backfill {subscription} --since 1s
    subscriptions catch-up {subscription}
    subscriptions waive {subscription} --yes
    subscriptions remove {subscription} --yes
    installations suspend {installation}
    installations resume {installation}
    installations history {installation}
    connections disconnect {connection} --yes
    installations uninstall {installation} --yes
    deliveries list
    deliveries show {delivery}
    deliveries retry {delivery}
    deliveries reroute
    attention
    not-duplicates {ada} {eve}
    matching-rules
    survivorship-rules
    scan-schedule
    merge {ada} {twin} --yes
    recreate {twin} --yes
    erase {ada} --yes
    import {scratch}/one.csv
    upsert shop:1 {{"last_name":"Vik"}}
    adopt shoppers --events --yes --data {data}
    unadopt shoppers --yes --data {data}
    workspace create Bench --data {data}
    workspace list --data {data}
    workspace recover {workspace} --data {data}
    console --data {data}
"""
# A scan of the contacts has a benchmark of its own.
READING_EVERYTHING = """
    export
    export --flat
    export --id-map --source import
    export --kind note
    check --data {data}
    backup {scratch}/backup.zip --data {data}
    backup {scratch}/part.zip --only-onefold --data {data}
    restore {scratch}/backup.zip --data {scratch}/restored
    duplicates --kind organization
"""
SCHEMA = {"properties": {"total": {"type": "number"}}}
WITHOUT_A_WORKSPACE = "serve", "listen", "demo"


def time_quick(server: Server, api: Onefold, receiver_url: str, repeats: int) -> dict[str, float]:
    """The median milliseconds of each."""
    _require_every_command()
    server.watcher.execute("CREATE TABLE IF NOT EXISTS shoppers (id int PRIMARY KEY, email text)")
    if not server.watcher.execute("SELECT 1 FROM pg_roles WHERE rolname = 'bench_publisher'").fetchone():
        server.watcher.execute("CREATE ROLE bench_publisher")
    times = defaultdict(list)
    for delivery in api.get("/v1/deliveries", status="delivered", limit=repeats)["data"]:
        people = {name: api.post("/v1/contacts", {"first_name": name})["id"] for name in ("ada", "twin", "eve")}
        known = {"url": receiver_url, "delivery": delivery["id"], "invalid": _invalid_event(server, api), **people}
        known["workspace"] = api.get("/v1/workspace")["id"]
        for name, elapsed in _run(server, api, QUICK, **known).items():
            times[name].append(1000 * elapsed)
    return {name: statistics.median(each) for name, each in times.items()}


def time_reading_everything(server: Server, api: Onefold) -> dict[str, float]:
    """The seconds of one run of each."""
    return _run(server, api, READING_EVERYTHING)


def _invalid_event(server: Server, api: Onefold) -> str:
    """Publishes an event that breaks its schema, and returns its id once it is set aside."""
    api.post("/v1/event-types", {"type": "bench.paid", "schema": SCHEMA})
    publish = "SELECT onefold.publish(%s, 'bench.paid', 'invoice-1', '{\"total\": true}')"
    server.watcher.execute(publish, [api.get("/v1/workspace")["id"]])
    return api.wait("/v1/attention?kind=invalid_event", until=lambda page: page["data"])["data"][0]["id"]


def _run(server: Server, api: Onefold, script: str, **known: str) -> dict[str, float]:
    times, printed = {}, []
    with tempfile.TemporaryDirectory(prefix="onefold-bench-") as scratch:
        Path(scratch, "one.csv").write_text(f"First Name,Email\nIngrid,{Path(scratch).name}@example.org\n")
        Path(scratch, "schema.json").write_text(json.dumps(SCHEMA))
        for line in script.strip().splitlines():
            command, _, kept = line.partition(" > ")
            words = [word.format(data=server.data, scratch=scratch, **known) for word in command.split()]
            name = f"onefold {_name(line)}"
            if name in times:  # The options tell it from the line before.
                name = " ".join([name, *(word for word in words if word.startswith("--") and word != "--data")])
            times[name] = seconds(lambda words=words: printed.append(server.command(api, *words)))
            if kept:
                known[kept] = json.loads(printed[-1])["id"]
    return times


def _name(line: str) -> str:
    return next((name for name in _all_names() if f"{line.strip()} ".startswith(f"{name} ")), "")


@cache
def _all_names() -> list[str]:
    commands = get_command(build_app()).commands.items()
    return [f"{name} {part}".strip() for name, each in commands for part in getattr(each, "commands", [""])]


def _require_every_command() -> None:
    timed = map(_name, (QUICK + READING_EVERYTHING).splitlines())
    if missing := set(_all_names()).difference(timed, WITHOUT_A_WORKSPACE):
        sys.exit(f"The benchmark has no line for: {', '.join(sorted(missing))}.")
