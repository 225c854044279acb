"""`onefold matching-rules` and `onefold scan-schedule`: how duplicates are found, and when."""

from typing import Annotated, Any

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.kinds import plural
from onefold_cli.options import AnyKindOption, JsonOption


def matching_rules(
    kind: AnyKindOption = None,
    must_agree: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Records that differ in it are never grouped.")
    ] = None,
    identifier: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Likewise, and to share it is strong evidence.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the kind's rules.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the matching rules, or replace those of one kind. Name a field as in 'custom.Tax ID'."""
    if clear and (must_agree or identifier):
        raise CommandError("--clear goes with no --must-agree or --identifier.")
    with connect() as api:
        if clear or must_agree or identifier:
            kind = "contact" if kind is None else kind
            rules = api.put(
                "/v1/matching-rules", {kind: {"must_agree": must_agree or [], "identifiers": identifier or []}}
            )
        else:
            rules = api.get("/v1/matching-rules")
    rules = _of_kind(rules, kind)
    if as_json:
        output.print_json(rules)
        return
    rows = [[name, *(", ".join(fields) or "none" for fields in each.values())] for name, each in rules.items()]
    output.table(["Kind", "Must agree", "Identifiers"], rows)


def scan_schedule(
    kind: AnyKindOption = None,
    every: Annotated[int | None, typer.Option(metavar="MINUTES", help="Check what has changed this often.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop doing so.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show or set how often the server looks for duplicates among the records that have changed."""
    if off and every is not None:
        raise CommandError("Pass one of --every and --off.")
    with connect() as api:
        if off or every is not None:
            kind = "contact" if kind is None else kind
            schedule = api.put("/v1/duplicate-schedule", {kind: every})
        else:
            schedule = api.get("/v1/duplicate-schedule")
    schedule = _of_kind(schedule, kind)
    if as_json:
        output.print_json(schedule)
        return
    for name, minutes in schedule.items():
        when = f"every {output.count(minutes, 'minute')}" if minutes else "only when someone asks"
        output.say(f"The {plural(name)} are scanned {when}.")


def _of_kind(by_kind: dict[str, Any], kind: str | None) -> dict[str, Any]:
    if kind is not None and kind not in by_kind:
        raise CommandError(f"There is no kind of record called {kind}; the kinds are {', '.join(by_kind)}.")
    return by_kind if kind is None else {kind: by_kind[kind]}
