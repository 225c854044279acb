"""The steps that both tours take. Each acts through the HTTP API, prints what it saw, and checks that it adds up."""

import time
from collections.abc import Callable
from typing import Any

from onefold.client import Onefold
from onefold_cli import output
from onefold_cli.commands.duplicates import SURE, Group, scan
from onefold_cli.commands.merge import plan_batch, run_batch
from onefold_cli.demo.receiver import Receiver
from onefold_cli.errors import CommandError
from onefold_cli.kinds import count_records, plural
from onefold_cli.output import count
from onefold_cli.plan_view import show_plan

SILENCE_SECONDS = 30  # How long to wait for the next webhook before giving up on the rest.


def subscribe(api: Onefold, receiver: Receiver, kind: str) -> None:
    receiver.subscribe(api, f"{kind}.merged", "Demo receiver")
    report("Subscribe", f"{receiver.url} is granted {kind}.merged.")


def find_duplicates(api: Onefold, kind: str) -> list[Group]:
    groups = scan(api, kind)
    sure = [group for group in groups if group["score"] >= SURE]
    rest = f"; {len(groups) - len(sure):,} less sure would wait for a person" if len(groups) > len(sure) else ""
    report("Scan", f"{count(len(sure), 'group')} of duplicates scored {SURE} or more{rest}.")
    return sure


def _show_example(api: Onefold, batch: dict[str, Any]) -> Any:
    """Shows a small plan that still has something to decide."""
    plans = api.get("/v1/merge-plans", batch_id=batch["id"], limit=100)["data"]
    example = min(
        plans, key=lambda plan: (len(plan["absorbed_ids"]), abs(len(plan["conflicts"]) - 2), len(plan["moves"]))
    )
    report("Plan", f"{count(batch['totals']['plans'], 'plan')} to approve, such as this one:")
    output.say()
    show_plan(example)
    output.say()
    return example


def merge(api: Onefold, kind: str, groups: list[Group], stored_ids: Callable[[], set[str]]) -> Any:
    """Plans the groups and merges them. Returns the plan that it showed."""
    before, batch = stored_ids(), plan_batch(api, groups, kind)
    example = _show_example(api, batch)
    succeeded = run_batch(api, batch)["totals"]["succeeded"]
    left = stored_ids()
    absorbed = {id for group in groups for id in group["record_ids"][1:]}
    gone = count_records(len(before) - len(left), kind)
    report("Merge", f"{count(succeeded, 'merge')} absorbed {gone}; {len(left):,} left.")
    expect("merges that succeeded", succeeded, len(groups))
    expect(f"{plural(kind)} left", len(left), len(before) - len(absorbed))
    expect(f"absorbed {plural(kind)} still listed", len(left & absorbed), 0)
    return example


def receive(receiver: Receiver, groups: list[Group]) -> None:
    with output.progress("Delivering") as update:
        arrived, last_arrival = 0, time.monotonic()
        while arrived < len(groups) and not receiver.forged and time.monotonic() - last_arrival < SILENCE_SECONDS:
            time.sleep(0.01)
            if len(receiver.events) > arrived:
                arrived, last_arrival = len(receiver.events), time.monotonic()
                update(arrived, len(groups))
    merges = [event["data"] for event in list(receiver.events.values())]
    report("Deliver", f"{count(len(merges), 'webhook')} arrived with a valid signature.")
    told = {(merge["id"], *sorted(merge["absorbed_ids"])) for merge in merges}
    planned = {(group["record_ids"][0], *sorted(group["record_ids"][1:])) for group in groups}
    expect("webhooks with a bad signature", receiver.forged, 0)
    expect("webhooks", len(merges), len(groups))
    expect("merges that no webhook told of", len(planned - told), 0)


def follow_alias(api: Onefold, records_path: str, plan: dict[str, Any]) -> None:
    path = f"{records_path}/{plan['absorbed_ids'][0]}"
    found = api.get(path)["id"]
    report("Old ids", f"GET {path}")
    report("", f"answers with its survivor, {found}.")
    expect("the absorbed id's survivor", found, plan["survivor_id"])


def conclude() -> None:
    output.say(("Every number adds up.", "bold green"))


def report(name: str, result: str) -> None:
    output.say((f"{name:<11}", "bold"), result)


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise CommandError(f"This does not add up. For {what}, the demo expected {expected} and found {found}.")
