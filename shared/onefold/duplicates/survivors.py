"""Which record of a group is suggested as the survivor.

It is decided each time that a group is read, so a new rule or an edit needs no new scan.
"""

from collections.abc import Callable
from typing import Any

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.records import field_times
from onefold.records.ranks import Ranking
from onefold.runtime import Tx
from onefold.sources.base import Source

BY_AGE = ("oldest", "newest")
CRITERIA = f"SELECT criteria FROM onefold.survivor_rules WHERE {in_workspace()} AND kind = %(kind)s"
FIELD_RULES = f"SELECT rules FROM onefold.survivorship_rules WHERE {in_workspace()} AND kind = %(kind)s"


def put_first(tx: Tx, source: Source, groups: list[Row]) -> list[Row]:
    """The groups with their members in order of preference. Those that nothing tells apart keep the scan's order."""
    if not (ids := [id for group in groups for id in group["record_ids"]]):
        return groups
    gone, by_rules = source.gone_from_their_source(tx, ids), _sort_key(tx, source, ids)
    ordered = []
    for group in groups:
        names = dict(zip(group["record_ids"], group["names"], strict=True))
        members = sorted(names, key=lambda id: (id in gone, by_rules(id)))
        ordered.append(
            group | {"record_ids": members, "names": list(map(names.get, members)), "survivor_id": members[0]}
        )
    return ordered


def _sort_key(tx: Tx, source: Source, ids: list[str]) -> Callable[[str], list[Any]]:
    found = tx.row(f"SELECT ({CRITERIA}) AS criteria, ({FIELD_RULES}) AS rules", kind=source.name) or {}
    # An adopted table may have lost or hidden a column since the rule was set.
    criteria = [each for each in found["criteria"] or () if each in BY_AGE or source.shows_one_value(each)]
    if not criteria:
        return lambda id: []
    rules = found["rules"] or {}
    rankings = {name: Ranking(rules[name]["rank"] if isinstance(rules.get(name), dict) else ()) for name in criteria}
    records, times = source.load(tx, ids), field_times.load(tx, ids)

    def place(id: str, criterion: str) -> Any:
        if criterion not in BY_AGE:
            return rankings[criterion].place_of(source.value_of(records[id], criterion, []))
        created, modified = source.dates_of(records[id], times.get(id, {}))
        return created if criterion == "oldest" else -modified.timestamp()

    # Of two records with one time, the one with the later id is the newer.
    by_age = next((each for each in criteria if each in BY_AGE), None)
    in_order = sorted(records, key=lambda id: (len(id), id), reverse=by_age == "newest") if by_age else []
    tie_breaks = {id: position for position, id in enumerate(in_order)}
    keys = {id: [False, *(place(id, each) for each in criteria), tie_breaks.get(id, 0)] for id in records}
    return lambda id: keys.get(id, [True])  # A record that was merged or deleted just now comes last.
