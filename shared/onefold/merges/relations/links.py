"""Memberships and child organizations. These rows are also fields of records, so they move by `records.writes`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from onefold.db import Row
from onefold.errors import Conflict
from onefold.merges.group import Group
from onefold.merges.models import DroppedValue
from onefold.merges.relations.base import Relation, Survey
from onefold.records import writes
from onefold.records.kinds import CONTACT, ORGANIZATION
from onefold.runtime import Tx
from onefold.sources.base import Source


class ContactMemberships(Relation):
    """When contacts merge. Memberships are one of a contact's fields, so writing the survivor is what moves them."""

    name = "memberships"

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        links = [
            {"contact_id": record["id"], "organization_id": link["id"], "role": link["role"]}
            for record in group.records
            for link in record["organizations"]
        ]
        return _collapse(links, group, moving="contact_id", other="organization_id")


class Members(Relation):
    """When organizations merge. Each member whose link moves gets a new version and an event."""

    name = "memberships"

    def query(self, source: Source) -> str:
        return """SELECT contact_id, organization_id, role FROM onefold.memberships WHERE organization_id = ANY(%(ids)s)
                  ORDER BY organization_id <> %(survivor)s, organization_id, contact_id"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        survey = _collapse(rows, group, moving="organization_id", other="contact_id")
        moved = _moved_links(rows, group, "contact_id", "organization_id")
        return replace(survey, identity=rows, dropped_values=list(_lost_roles(rows)), moved_links=moved)

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        members = {link["contact_id"] for link in survey.identity if link["organization_id"] != group.survivor_id}
        leads_to = dict.fromkeys(group.absorbed_ids, group.survivor_id)
        # Members are locked only now. One may have been erased since it was read, and its role must not be recorded.
        if writes.relink(tx, CONTACT, members, leads_to, merge_id=merge_id) < len(members):
            raise Conflict(f"Changed since the plan was made: {self.name}.", code="stale")


class Children(Relation):
    name = "child organizations"

    def query(self, source: Source) -> str:
        return """SELECT id, parent_id FROM onefold.organizations WHERE parent_id = ANY(%(ids)s) AND id <> ALL(%(ids)s)
                  ORDER BY id"""

    def survey(self, tx: Tx, group: Group, rows: list[Row]) -> Survey:
        return Survey(
            rows,
            moved=sum(child["parent_id"] != group.survivor_id for child in rows),
            moved_links=_moved_links(rows, group, "id", "parent_id"),
        )

    def apply(self, tx: Tx, group: Group, survey: Survey, merge_id: str) -> None:
        children = [child["id"] for child in survey.identity if child["parent_id"] != group.survivor_id]
        leads_to = dict.fromkeys(group.absorbed_ids, group.survivor_id)
        writes.relink(tx, ORGANIZATION, children, leads_to, merge_id=merge_id)


def role_field(contact_id: str) -> str:
    """The name under which a member's role is among a plan's dropped values."""
    return f"members.{contact_id}.role"


def _moved_links(rows: list[Row], group: Group, id: str, target: str) -> list[Row]:
    """Only where several are absorbed. With one, the audit entries of the records that move say enough."""
    if len(group.absorbed) == 1:
        return []
    return [{"id": row[id], "from": row[target]} for row in rows if row[target] != group.survivor_id]


def _lost_roles(links: Iterable[Row]) -> Iterator[DroppedValue]:
    """A member of several of the organizations keeps the first role that any of these links has."""
    kept: dict[str, str] = {}
    for link in links:
        if link["role"] and kept.setdefault(link["contact_id"], link["role"]) != link["role"]:
            field = role_field(link["contact_id"])
            yield DroppedValue(field=field, record_id=link["organization_id"], value=link["role"])


def _collapse(links: Iterable[Row], group: Group, *, moving: str, other: str) -> Survey:
    """Of several links to the same `other` record, only the first stays. The survivor's links must come first."""
    survey, linked = Survey(), set()
    for link in links:
        if link[other] in linked:
            survey.dropped[link[moving], link[other]] = link
        else:
            linked.add(link[other])
            survey.moved += link[moving] != group.survivor_id
    return survey
