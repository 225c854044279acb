"""The survivor's notes, tasks, members and child organizations that were an absorbed record's own."""

from dataclasses import dataclass, field

from onefold.merges.relations.links import Children, Members
from onefold.records import aliases
from onefold.records.attachments import NOTE, TASK
from onefold.records.kinds import RecordKind
from onefold.recreation.trail import Trail, recreated
from onefold.runtime import Tx

_MEMBERS = "SELECT contact_id AS id, role FROM onefold.memberships WHERE organization_id = %(id)s"
_CHILDREN = "SELECT id, NULL AS role FROM onefold.organizations WHERE parent_id = %(id)s"


@dataclass
class Links:
    members: dict[str, str | None] = field(default_factory=dict)
    """With the role that each gets."""
    staying: list[str] = field(default_factory=list)
    """Those members that also belonged to another of the merged organizations, and so keep their link."""
    children: list[str] = field(default_factory=list)
    untold: int = 0
    """The links that moved in a merge whose snapshot does not say from which organization."""


def attached(tx: Tx, kind: RecordKind, survivor_id: str, family: list[str]) -> dict[str, list[str]]:
    """The ids of the notes and of the tasks. The audit log says to which record each was added."""
    return {
        each.plural: tx.column(
            f"""SELECT id FROM onefold.{each.plural} WHERE {kind.column} = %(id)s
                INTERSECT SELECT details ->> '{each.name}_id' FROM onefold.audit
                WHERE subject_id = ANY(%(family)s) AND action IN ('{each.name}.created', '{each.name}.moved')
                ORDER BY 1""",
            id=survivor_id,
            family=family,
        )
        for each in (NOTE, TASK)
    }


def linked(tx: Tx, trail: Trail) -> Links:
    """For an organization."""
    members, children = _moved(tx, trail, _MEMBERS), _moved(tx, trail, _CHILDREN)
    moved_links = trail.merge.listed(tx, "moved_links")
    if len(trail.merge.details["absorbed_ids"]) > 1:
        if not moved_links:
            return Links(untold=len(members) + len(children))
        own = set(_today(tx, [link["id"] for link in moved_links if link["from"] == trail.id]).values())
        members, children = ({id: each[id] for id in each.keys() & own} for each in (members, children))

    dropped = [
        each["row"]
        for merge in trail.merges
        for each in merge.listed(tx, "dropped_rows")
        if each["table"] == Members.name
    ]
    gone = recreated(tx, list({link["organization_id"] for link in dropped}))
    today, staying = _today(tx, [link["contact_id"] for link in dropped]), set()
    for link in dropped:
        if (id := today[link["contact_id"]]) in members and link["organization_id"] not in gone:
            staying.add(id)
            if link["organization_id"] == trail.id:
                members[id] = link["role"]
    return Links(dict(sorted(members.items())), sorted(staying), sorted(children))


def counts(attached: dict[str, list[str]], links: Links) -> dict[str, int]:
    numbers = {name: len(ids) for name, ids in attached.items()}
    numbers |= {"members": len(links.members), Children.name: len(links.children)}
    return {name: number for name, number in numbers.items() if number}


def _moved(tx: Tx, trail: Trail, linked: str) -> dict[str, str | None]:
    """Of the records that link to the survivor today, those that the merge changed, with their roles."""
    rows = tx.rows(
        f"""SELECT id, role FROM ({linked}) link WHERE EXISTS (
                SELECT FROM onefold.audit
                WHERE subject_id = ANY(link.id || ARRAY(SELECT id FROM onefold.aliases WHERE record_id = link.id))
                  AND details ->> 'merge_id' = %(merge_id)s AND subject_id <> %(survivor_id)s OFFSET 0
            )""",
        id=trail.survivor_id,
        merge_id=trail.merge.id,
        survivor_id=trail.merge.survivor_id,
    )
    return {row["id"]: row["role"] for row in rows}


def _today(tx: Tx, ids: list[str]) -> dict[str, str]:
    return {id: id for id in ids} | aliases.survivors(tx, ids)
