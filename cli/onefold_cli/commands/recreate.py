"""`onefold recreate`."""

from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.options import AnyKindOption, JsonOption, YesOption
from onefold_cli.plan_view import show_recreation


def recreate(
    id: Annotated[str, typer.Argument(metavar="ABSORBED_ID")],
    kind: AnyKindOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """After a wrong merge, make a new record from an absorbed one's snapshot, and keep it apart from the survivor."""
    with connect() as api:
        plan = api.post("/v1/recreations/plan", {"kind": kind, "absorbed_id": id})
        show_recreation(plan, stderr=as_json)
        if not yes:
            output.confirm(f"Make this new {plan['kind']}?")
        made = api.post("/v1/recreations", {name: plan[name] for name in ("kind", "absorbed_id", "fingerprint")})
    if as_json:
        output.print_json(made)
    else:
        output.say(("Recreated", "bold green"), f" as {made['id']}, and kept apart from {made['survivor_id']}.")
