"""Works out the survivor's fields from the participants'. Nothing here touches the database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from onefold.jsontext import to_json
from onefold.merges.group import Group
from onefold.merges.models import Candidate, Conflict, DroppedValue
from onefold.records import field_times, links, values
from onefold.records.field_times import CUSTOM, Times
from onefold.records.kinds import RecordKind
from onefold.records.models import Record

Rule = Literal["survivor", "newest", "oldest", "longest"]

OPT_OUT = "email_opt_out"

LIST_FIELDS = values.WITHOUT_REPEATS | {"organizations": links.united}
"""The fields that keep every participant's values, each with the function that removes repeats."""


@dataclass
class Survivor:
    fields: Record = field(default_factory=dict)
    set_at: Times = field(default_factory=dict)
    """The times that change: a value takes its time with it, so that a merge does not make it look new."""
    conflicts: list[Conflict] = field(default_factory=list)
    dropped: list[DroppedValue] = field(default_factory=list)


class FieldValue(NamedTuple):
    """One record's value of a field. These sort by when they were set, and then by when their records were created."""

    set_at: datetime
    record_id: str
    value: Any


def holds_one_value(kind: RecordKind, name: str) -> bool:
    """Whether a choice or a rule can decide this field."""
    return name.startswith(CUSTOM) or (name in kind.fields and name not in LIST_FIELDS and name != "custom")


def survivor_of(group: Group, choices: dict[str, str], rules: dict[str, Rule], times: dict[str, Any]) -> Survivor:
    """`times` has the stored `field_times` of each record that has any."""
    survivor = Survivor()

    def value_of(record: Record, name: str) -> FieldValue:
        set_at = field_times.time_of(record, times.get(record["id"], {}), name)
        return FieldValue(set_at, record["id"], _value(group, record, name))

    def pick(name: str) -> Any:
        by_id = {record["id"]: value_of(record, name) for record in group.records}
        candidates = [each for each in by_id.values() if not values.is_blank(each.value)]
        if not candidates and name not in choices:  # All are blank, but a custom "" or [] need not become null.
            return next((each.value for each in by_id.values() if each.value is not None), None)
        candidates.sort(key=lambda each: (each.record_id == group.survivor_id, each), reverse=True)
        rule = rules.get(name, "survivor")
        winner, reason = (by_id[choices[name]], "choice") if name in choices else _winner(group, name, candidates, rule)
        losers = [each for each in candidates if each is not winner and not _is_kept(name, each.value, winner.value)]
        if losers:
            _note_conflict(survivor, name, candidates, losers, winner, reason)
        # Where several records agree on the value, it gets the time by which the rule would favour it.
        agreeing = [each.set_at for each in candidates if each not in losers]
        set_at = (min if rule == "oldest" else max)(agreeing, default=winner.set_at)
        if name != OPT_OUT and set_at != by_id[group.survivor_id].set_at:
            survivor.set_at[name] = set_at
        return winner.value

    for name in group.kind.fields:
        if name in LIST_FIELDS:
            survivor.fields[name] = LIST_FIELDS[name]([item for record in group.records for item in record[name]])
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


def _winner(group: Group, name: str, candidates: list[FieldValue], rule: Rule) -> tuple[FieldValue, str]:
    """The value that stays, and why. `candidates` has the survivor's first, and then the newest."""
    if name == OPT_OUT:
        return max(candidates, key=lambda each: each.value), "opt_out"
    winner = _by_rule(candidates, rule)
    reason = "newest" if rule == "survivor" and winner.record_id != group.survivor_id else rule
    if with_year := [each for each in candidates if values.adds_the_year(name, winner.value, each.value)]:
        winner = _by_rule(with_year, rule)
    return winner, reason


def _by_rule(candidates: list[FieldValue], rule: Rule) -> FieldValue:
    match rule:
        case "newest":
            return max(candidates)
        case "oldest":
            return min(candidates)
        case "longest":
            return max(candidates, key=lambda each: _length(each.value))
        case "survivor":
            return candidates[0]


def _is_kept(name: str, value: Any, result: Any) -> bool:
    return values.same(value, result) or values.adds_the_year(name, value, result)


def _note_conflict(
    survivor: Survivor, name: str, candidates: list[FieldValue], losers: list[FieldValue], winner: FieldValue, why: Any
) -> None:
    def candidate(each: FieldValue) -> Candidate:
        return Candidate(record_id=each.record_id, value=each.value)

    listed = [candidate(each) for each in candidates]
    survivor.conflicts.append(Conflict(field=name, candidates=listed, winner=candidate(winner), decided_by=why))
    survivor.dropped += (DroppedValue(field=name, record_id=each.record_id, value=each.value) for each in losers)


def _dropped_roles(group: Group, fields: Record) -> Iterator[DroppedValue]:
    """Two links to one organization become one, which has room for one role."""
    kept = {link["id"]: link["role"] for link in fields.get("organizations", ())}
    for record in group.absorbed:
        for link in record.get("organizations", ()):
            if link["role"] not in (None, kept[link["id"]]):
                yield DroppedValue(field=f"organizations.{link['id']}.role", record_id=record["id"], value=link["role"])


def _length(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_length(part) for part in value.values() if part is not None)
    return len(value) if isinstance(value, str) else len(to_json(value))
