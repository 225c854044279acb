"""Leaves things to try in the console after `onefold demo --keep`: duplicates, a stale merge and dead deliveries."""

from pathlib import Path

from onefold.client import Onefold
from onefold_cli import output
from onefold_cli.commands.duplicates import Group, scan
from onefold_cli.commands.imports import import_file
from onefold_cli.demo.receiver import Receiver

MORE_PEOPLE = Path(__file__).with_name("trade-show.csv")
REFUSED = 2


def leave_chores(api: Onefold, receiver: Receiver) -> None:
    """The receiver answers its first deliveries with 410, which makes them dead, and accepts them when retried."""
    receiver.subscribe(api, "contact.created", "Billing")
    receiver.to_reject = REFUSED
    import_file(api, MORE_PEOPLE)
    groups = scan(api, "contact")
    _merge_too_late(api, groups[1])
    api.wait("/v1/deliveries?status=dead", until=lambda page: len(page["data"]) == REFUSED)
    output.say(
        f"Left for you in the console: {len(groups)} groups of duplicates from {MORE_PEOPLE.name}, "
        f"a stale merge and {REFUSED} dead deliveries."
    )


def _merge_too_late(api: Onefold, group: Group) -> None:
    survivor, *absorbed = group["record_ids"]
    plan = api.post("/v1/merge-plans", {"survivor_id": survivor, "absorbed_ids": absorbed})
    api.patch(f"/v1/contacts/{survivor}", {"job_title": "Managing Director"})
    merge = api.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
    api.wait(f"/v1/merges/{merge['id']}", until=lambda merge: merge["finished_at"])
