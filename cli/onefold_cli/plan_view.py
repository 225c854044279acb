"""Shows a merge plan: the records side by side with the result, then what moves and what stands in the way."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from onefold.jsontext import readable_json
from onefold_cli import output
from onefold_cli.kinds import BUILT_IN, count_records
from onefold_cli.output import Part

Plan = dict[str, Any]

MOST_SIDE_BY_SIDE = 4


def show_plan(plan: Plan, *, stderr: bool = False) -> None:
    line = output.note if stderr else output.say
    records = plan["participants"]
    side_by_side = len(records) <= MOST_SIDE_BY_SIDE
    names = ["Survivor", *(f"Absorbed {n}" if len(records) > 2 else "Absorbed" for n in range(1, len(records)))]
    if side_by_side:
        output.table([], zip(names, (record["id"] for record in records), strict=True), stderr=stderr, indent=2)
        line()
        output.table(["", *names, "Result"], _side_by_side(plan), stderr=stderr, indent=2)
    else:
        line(f"  {plan['survivor_id']} absorbs {count_records(len(records) - 1, plan['kind'])}.")
        output.table(["", "Result", "Dropped"], _result_and_dropped(plan), stderr=stderr, indent=2)
    for each in plan["hidden_conflicts"]:
        line(f"  {each['field']}: ", (f"hidden, and differs. The value of {each['winner_id']} stays", "yellow"))
    for each in plan["dropped"] if plan["kind"] in BUILT_IN else ():
        if each["field"].startswith(("organizations.", "members.")):
            line(f"  {each['field']}: ", (f"{each['value']} (dropped)", "red"))
    if plan["more_dropped"]:
        line((f"  {output.count(plan['more_dropped'], 'more role')} dropped", "red"))
    for move in plan["moves"]:
        collapsed = f", and {move['collapsed']:,} dropped as repeats" if move["collapsed"] else ""
        line(f"  {move['table']}: {output.count(move['moved'], 'row')} moved{collapsed}")
        for key in move["collapsed_examples"] if "." in move["table"] else ():  # One of the user's own tables.
            line("    ", (f"{', '.join(f'{name}={value}' for name, value in key.items())} (dropped)", "red"))
    for decision in plan["not_duplicates"]:
        pair, day = " and ".join(decision["record_ids"]), decision["created_at"][:10]
        line(("  Marked as not duplicates: ", "bold yellow"), f"{pair}, by {decision['created_by']} on {day}")
    for blocker in plan["blockers"]:
        line(("  Blocked: ", "bold red"), blocker["message"])


def show_recreation(plan: Plan, *, stderr: bool = False) -> None:
    line, kind = output.note if stderr else output.say, plan["kind"]
    line((f"A new {kind}", "bold"), f", from the snapshot of {plan['absorbed_id']}")
    cells = _cells(kind, plan["record"]).items()
    output.table([], ([(field, "dim"), text] for field, text in cells if text), stderr=stderr, indent=2)
    for what, number in plan["moves"].items():
        line(f"  {what}: {number:,} from the survivor")
    line(("The survivor", "bold"), f", {plan['survivor_id']}", "" if plan["survivor_changes"] else ", keeps its values")
    if changes := plan["survivor_changes"]:
        rows = (
            [each["field"], *(_text(kind, each["field"], each[when]) for when in ("before", "after"))]
            for each in changes
        )
        output.table(["", "Now", "Afterwards"], rows, stderr=stderr, indent=2)
    line(("This does not come back", "bold yellow"))
    for each in plan["cannot_bring_back"]:
        line(f"  {each}")


def _side_by_side(plan: Plan) -> Iterator[list[Part]]:
    dropped = {(each["field"], each["record_id"]) for each in plan["dropped"]}
    columns = [(record["id"], _cells(plan["kind"], record)) for record in plan["participants"]]
    results = _cells(plan["kind"], plan["result"])
    for field in columns[0][1] | results if plan["kind"] not in BUILT_IN else results:
        row: list[Part] = [
            (f"{cells[field]} (dropped)", "red") if (field, id) in dropped else cells.get(field, "")
            for id, cells in columns
        ]
        if results.get(field) or any(row):
            # An adopted table's generated column is in its rows, but Postgres computes its result.
            yield [(field, "dim"), *row, (results[field], "green") if field in results else ("(computed)", "dim")]


def _result_and_dropped(plan: Plan) -> Iterator[list[Part]]:
    by_field = defaultdict(list)
    for each in plan["dropped"]:
        by_field[each["field"]].append(each["value"])
    for field, result in _cells(plan["kind"], plan["result"]).items():
        dropped = dict.fromkeys(_text(plan["kind"], field, value) for value in by_field[field])
        if result or dropped:
            yield [(field, "dim"), (result, "green"), (" | ".join(dropped), "red")]


def _cells(kind: str, record: dict[str, Any]) -> dict[str, str]:
    fields = {name: value for name, value in record.items() if name != "id"}
    if kind in BUILT_IN:
        fields |= {f"custom.{key}": value for key, value in fields.pop("custom").items()}
    return {name: _text(kind, name, value) for name, value in fields.items()}


def _text(kind: str, field: str, value: Any) -> str:
    """An adopted table's column may be called `address` or `tags`, and hold anything."""
    match field if kind in BUILT_IN else "", value:
        case _, None:
            return ""
        case _, str():
            return str(value)
        case "email_opt_out", _:
            return "yes" if value else "no"
        case "address", _:
            return ", ".join(filter(None, value.values()))
        case "external_ids", _:
            return ", ".join(f"{each['source']}:{each['id']}" for each in value)
        case "organizations", _:
            return ", ".join(f"{each['id']} ({each['role']})" if each["role"] else each["id"] for each in value)
        case "emails" | "phones" | "domains" | "tags", _:
            return ", ".join(value)
    return readable_json(value)
