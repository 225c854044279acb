"""Works out the survivor's fields from the participants'. Nothing here touches the database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_json

from onefold.merges.group import Group
from onefold.merges.models import Candidate, Conflict, DroppedValue
from onefold.records import links, values
from onefold.records.kinds import Kind
from onefold.records.models import Record

Rule = Literal["survivor", "newest", "oldest", "longest"]

OPT_OUT = "email_opt_out"
CUSTOM = "custom."

UNITED = values.WITHOUT_REPEATS | {"organizations": links.united}
"""The fields that keep every participant's values, each with the function that removes repeats."""


@dataclass
class Survivor:
    fields: Record = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    dropped: list[DroppedValue] = field(default_factory=list)


def holds_one_value(kind: Kind, name: str) -> bool:
    """Whether a choice or a rule can decide this field."""
    return name.startswith(CUSTOM) or (name in kind.fields and name not in UNITED and name != "custom")


def work_out(group: Group, choices: dict[str, str], rules: dict[str, Rule]) -> Survivor:
    survivor = Survivor()
    newest_first = sorted(group.absorbed, key=_recency, reverse=True)

    def pick(name: str) -> Any:
        holders = [each for each in (group.survivor, *newest_first) if not values.is_blank(_value(group, each, name))]
        if len(holders) == 1 and name not in choices:
            return _value(group, holders[0], name)
        winner, reason = _winner(group, name, holders, choices.get(name), rules.get(name, "survivor"))
        _note_losers(survivor, group, name, holders, winner, reason)
        return _value(group, winner, name)

    for name in group.kind.fields:
        if name in UNITED:
            survivor.fields[name] = UNITED[name]([item for record in group.records for item in record[name]])
        elif name == "custom":
            keys = values.unique(key for record in group.records for key in record["custom"])
            survivor.fields[name] = {key: pick(CUSTOM + key) for key in keys}
        else:
            survivor.fields[name] = pick(name)
    survivor.dropped += _dropped_roles(group, survivor.fields)
    return survivor


def _value(group: Group, record: Record, name: str) -> Any:
    if name.startswith(CUSTOM):
        return record["custom"].get(name.removeprefix(CUSTOM))
    if name == "parent_id" and record[name] in group.ids:
        return None  # A link from one participant to another has no meaning once they are one.
    return record[name]


def _winner(group: Group, name: str, holders: list[Record], choice: str | None, rule: Rule) -> tuple[Record, Any]:
    """The record whose value stays, and why. `holders` has the survivor first, then the most recently updated."""
    if choice:
        return group.records[group.ids.index(choice)], "choice"
    if not holders:  # All are blank, but a custom "" or [] need not become null.
        return next((each for each in group.records if _value(group, each, name) is not None), group.survivor), rule
    if name == OPT_OUT:
        return max(holders, key=lambda each: each[OPT_OUT]), "opt_out"
    match rule:
        case "newest":
            return max(holders, key=_recency), rule
        case "oldest":
            return min(holders, key=lambda each: (each["created_at"], each["id"])), rule
        case "longest":
            return max(holders, key=lambda each: _length(_value(group, each, name))), rule
        case "survivor":
            return holders[0], rule if holders[0] is group.survivor else "newest"


def _note_losers(survivor: Survivor, group: Group, name: str, holders: list[Record], winner: Record, why: Any) -> None:
    def candidate(record: Record) -> Candidate:
        return Candidate(record_id=record["id"], value=_value(group, record, name))

    kept = _value(group, winner, name)
    if losers := [candidate(each) for each in holders if not values.same(_value(group, each, name), kept)]:
        candidates = [candidate(each) for each in holders]
        survivor.conflicts.append(Conflict(field=name, candidates=candidates, winner=candidate(winner), decided_by=why))
        survivor.dropped += (DroppedValue(field=name, **vars(loser)) for loser in losers)


def _dropped_roles(group: Group, fields: Record) -> Iterator[DroppedValue]:
    """Two links to one organization become one, which has room for one role."""
    kept = {link["id"]: link["role"] for link in fields.get("organizations", ())}
    for record in group.absorbed:
        for link in record.get("organizations", ()):
            if link["role"] not in (None, kept[link["id"]]):
                yield DroppedValue(field=f"organizations.{link['id']}.role", record_id=record["id"], value=link["role"])


def _recency(record: Record) -> tuple[Any, str]:
    return record["updated_at"], record["id"]


def _length(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_length(part) for part in value.values() if part is not None)
    return len(value) if isinstance(value, str) else len(to_json(value))
