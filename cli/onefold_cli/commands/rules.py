"""`matching-rules`, `survivorship-rules` and `scan-schedule`: how duplicates are found and merged, and when."""

from typing import Annotated, Any

import typer

from onefold import rule_lines
from onefold.errors import Invalid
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


def survivorship_rules(
    kind: AnyKindOption = None,
    rank: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=BEST,NEXT", help="The value that is listed first stays.")
    ] = None,
    rule: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=RULE", help="The newest, oldest or longest value stays.")
    ] = None,
    survivor: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD|oldest|newest", help="What makes a record the one to keep. The first counts most."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the kind's rules.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show which record and which values survive a merge, or replace one kind's rules. Options may be repeated."""
    if clear and (rank or rule or survivor):
        raise CommandError("--clear goes with no --rank, --rule or --survivor.")
    try:
        by_field = rule_lines.read(rule or [], rank or [])
    except Invalid as error:
        raise CommandError(error.detail) from None
    with connect() as api:
        if clear or by_field or survivor:
            kind = "contact" if kind is None else kind
            wanted: dict[str, Any] = {kind: by_field} if clear or by_field else {}
            wanted |= {"survivor": {kind: survivor or []}} if clear or survivor else {}
            rules = api.put("/v1/survivorship-rules", wanted)
        else:
            rules = api.get("/v1/survivorship-rules")
    criteria = rules.pop("survivor", {})
    rules = _of_kind(rules, kind)
    if as_json:
        output.print_json(rules | {"survivor": {name: criteria.get(name, []) for name in rules}})
        return
    rows = [
        [
            name,
            ", then ".join(criteria.get(name, ["none"])),
            *("; ".join(part) or "none" for part in rule_lines.write(each)),
        ]
        for name, each in rules.items()
    ]
    output.table(["Kind", "Survivor", "Rules", "Rankings"], rows)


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
