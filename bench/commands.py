"""Times every command, from start to exit, in a given workspace."""

import json
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from harness import Server, seconds
from typer.main import get_command

from onefold_cli.client import Client
from onefold_cli.main import build_app

# In this order, on things of their own. `> name` keeps the id that a command printed.
QUICK = """
    integrations add Bench --event organization.deleted --url {url}
    integrations create Bench --event organization.created --event organization.updated --json > integration
    integrations list
    integrations types
    installations create {integration} --event organization.created --json > installation
    installations list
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
    merge {ada} {twin} --yes
    recreate {twin} --yes
    erase {ada} --yes
    import {scratch}/one.csv
    adopt shoppers --events --yes --data {data}
    unadopt shoppers --yes --data {data}
    workspace create Bench --data {data}
    workspace list --data {data}
    console --data {data}
"""
# A million contacts are over the limit for a scan, which has a benchmark of its own.
READING_EVERYTHING = """
    export
    check --data {data}
    backup {scratch}/backup.zip --data {data}
    restore {scratch}/backup.zip --data {scratch}/restored
    duplicates --kind organization
"""
WITHOUT_A_WORKSPACE = "serve", "listen", "demo"


def time_quick(server: Server, api: Client, receiver_url: str, repeats: int) -> dict[str, float]:
    """The median milliseconds of each."""
    _require_every_command()
    server.watcher.execute("CREATE TABLE IF NOT EXISTS shoppers (id int PRIMARY KEY, email text)")
    times = defaultdict(list)
    for delivery in api.get("/v1/deliveries", status="delivered", limit=repeats)["data"]:
        people = {name: api.post("/v1/contacts", {"first_name": name})["id"] for name in ("ada", "twin", "eve")}
        for name, elapsed in _run(server, api, QUICK, url=receiver_url, delivery=delivery["id"], **people).items():
            times[name].append(1000 * elapsed)
    return {name: statistics.median(each) for name, each in times.items()}


def time_reading_everything(server: Server, api: Client) -> dict[str, float]:
    """The seconds of one run of each."""
    return _run(server, api, READING_EVERYTHING)


def _run(server: Server, api: Client, script: str, **known: str) -> dict[str, float]:
    times, printed = {}, []
    with tempfile.TemporaryDirectory(prefix="onefold-bench-") as scratch:
        Path(scratch, "one.csv").write_text(f"First Name,Email\nIngrid,{Path(scratch).name}@example.org\n")
        for line in script.strip().splitlines():
            command, _, kept = line.partition(" > ")
            words = [word.format(data=server.data, scratch=scratch, **known) for word in command.split()]
            times[f"onefold {_name(line)}"] = seconds(lambda words=words: printed.append(server.command(api, *words)))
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
