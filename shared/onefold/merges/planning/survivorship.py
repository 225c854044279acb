"""Works out the survivor's fields from the participants'. Nothing here touches the database."""

from collections.abc import Sized
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from onefold.jsontext import to_json
from onefold.merges.group import Group
from onefold.merges.models import Candidate, Conflict, Decision, DroppedValue, HiddenConflict
from onefold.records import field_times, values
from onefold.records.field_times import CUSTOM
from onefold.records.models import Record
from onefold.records.ranks import Ranking
from onefold.sources.base import Result

NamedRule = Literal["survivor", "newest", "oldest", "longest"]
Rule = NamedRule | dict[str, list[Any]]
"""As it is stored. A ranking is `{"rank": [...]}`."""


@dataclass
class Survivor(Result):
    conflicts: list[Conflict] = field(default_factory=list)
    hidden_conflicts: list[HiddenConflict] = field(default_factory=list)
    dropped: list[DroppedValue] = field(default_factory=list)
    source_dates: dict[str, dict[str, datetime]] = field(default_factory=dict)
    """Those of each participant that has any."""


class FieldValue(NamedTuple):
    """One record's value of a field. These sort by when they were set, and then by when their records were created."""

    set_at: datetime
    id_length: int  # So that the key 10 comes after 9.
    record_id: str
    value: Any


def survivor_of(group: Group, choices: dict[str, str], rules: dict[str, Rule], times: dict[str, Any]) -> Survivor:
    """`times` has the stored `field_times` of each record that has any."""
    source, survivor = group.source, Survivor(group.records)

    survivor.source_dates = {id: dates for id in times if (dates := field_times.source_dates(times[id]))}
    united_dates = field_times.widest(survivor.source_dates.values())
    # A value with no time of its own goes by these dates. So when they change, every value must be given its time.
    if dates_change := united_dates != survivor.source_dates.get(group.survivor_id, {}):
        survivor.set_at |= united_dates

    # A custom field's rule holds in any letter case, since two files seldom agree on that.
    folded = {name.casefold(): rule for name, rule in rules.items() if source.custom_field and name.startswith(CUSTOM)}

    def rule_of(name: str) -> Rule:
        return rules.get(name) or folded.get(name.casefold(), "survivor")

    def value_of(record: Record, name: str) -> FieldValue:
        id = record["id"]
        set_at = source.time_of(record, name, times.get(id, {}), earliest=rule_of(name) == "oldest")
        return FieldValue(set_at, len(id), id, source.value_of(record, name, group.ids))

    def pick(name: str) -> Any:
        by_id = {record["id"]: value_of(record, name) for record in group.records}
        own = by_id[group.survivor_id]
        candidates = [each for each in by_id.values() if not values.is_blank(each.value)]
        if not candidates and name not in choices:
            return source.blank_result(group.records, name)
        candidates.sort(key=lambda each: (each is own, each), reverse=True)
        rule = rule_of(name)
        reason: Decision
        winner, reason = (by_id[choices[name]], "choice") if name in choices else _winner(group, name, candidates, rule)
        losers = [each for each in candidates if each is not winner and not _is_kept(name, each.value, winner.value)]
        donor = group.records[group.ids.index(winner.record_id)]
        if not (values.same(winner.value, own.value) and source.is_stored_alike(donor, group.survivor, name)):
            survivor.taken_from[name] = winner.record_id
        if name in source.hidden:
            if losers or name in survivor.taken_from:
                ids = [each.record_id for each in candidates]
                conflict = HiddenConflict(field=name, record_ids=ids, winner_id=winner.record_id, decided_by=reason)
                survivor.hidden_conflicts.append(conflict)
        elif losers:
            _note_conflict(survivor, name, candidates, losers, winner, reason)
        # Where several records agree on the value, it gets the time by which the rule would favour it.
        agreeing = [each.set_at for each in candidates if each not in losers]
        set_at = (min if rule == "oldest" else max)(agreeing, default=winner.set_at)
        if name not in source.opt_outs and (dates_change or set_at != own.set_at):
            survivor.set_at[name] = set_at
        return winner.value

    for name in source.fields:
        if name in source.lists:
            survivor.fields[name] = source.lists[name]([item for record in group.records for item in record[name]])
        elif name == source.custom_field:
            keys = values.unique(key for record in group.records for key in record[name])
            survivor.fields[name] = {key: pick(CUSTOM + key) for key in keys}
        else:
            survivor.fields[name] = pick(name)
    source.complete(survivor)
    survivor.dropped += (
        DroppedValue(field=name, record_id=id, value=value) for name, id, value in source.lost_in_lists(survivor)
    )
    return survivor


def _winner(group: Group, name: str, candidates: list[FieldValue], rule: Rule) -> tuple[FieldValue, Decision]:
    """The value that stays, and why. `candidates` has the survivor's first, and then the newest."""
    if is_opt_out := group.source.opt_outs.get(name):
        return max(candidates, key=lambda each: is_opt_out(each.value)), "opt_out"
    if isinstance(rule, dict):
        if name not in group.source.hidden:  # It may have been hidden since the rule was set.
            ranking = Ranking(rule["rank"])
            places = [ranking.place_of(each.value) for each in candidates]
            if min(places) < max(places):
                return candidates[places.index(min(places))], "rank"
        rule = "survivor"
    winner = _by_rule(candidates, rule)
    reason: Decision = "newest" if rule == "survivor" and winner.record_id != group.survivor_id else rule
    if with_year := [each for each in candidates if values.adds_the_year(name, winner.value, each.value)]:
        winner = _by_rule(with_year, rule)
    return winner, reason


def _by_rule(candidates: list[FieldValue], rule: NamedRule) -> FieldValue:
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
    survivor: Survivor,
    name: str,
    candidates: list[FieldValue],
    losers: list[FieldValue],
    winner: FieldValue,
    why: Decision,
) -> None:
    def candidate(each: FieldValue) -> Candidate:
        return Candidate(record_id=each.record_id, value=each.value)

    listed = [candidate(each) for each in candidates]
    survivor.conflicts.append(Conflict(field=name, candidates=listed, winner=candidate(winner), decided_by=why))
    survivor.dropped += (DroppedValue(field=name, record_id=each.record_id, value=each.value) for each in losers)


def _length(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_length(part) for part in value.values() if part is not None)
    return len(value) if isinstance(value, Sized) and not isinstance(value, list) else len(to_json(value))
