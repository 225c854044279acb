"""Links to organizations: a contact's memberships, and an organization's parent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

from onefold.errors import Invalid
from onefold.records import aliases, reads, source_ids
from onefold.records.kinds import ORGANIZATION
from onefold.records.models import Record
from onefold.runtime import Tx


def united(memberships: Iterable[Record]) -> list[Record]:
    """One link for each organization, in the order of their ids, with the first role that any link to it has."""
    roles: dict[str, str | None] = {}
    for link in memberships:
        roles[link["id"]] = roles.get(link["id"]) or link["role"]
    return [{"id": id, "role": roles[id]} for id in sorted(roles)]


def linked_ids(fields: Record) -> list[str]:
    return (
        [fields["parent_id"]] if fields.get("parent_id") else [link["id"] for link in fields.get("organizations", ())]
    )


def resolved(tx: Tx, batch: Sequence[Record]) -> Sequence[Record]:
    """The same fields, with each link leading to a live organization. The caller holds the hierarchy lock."""
    ids = {id for fields in batch for id in linked_ids(fields)}
    if not ids:
        return batch
    holders = source_ids.holders(tx, ORGANIZATION, ids)
    leads_to = holders | aliases.follow(tx, ids - holders.keys(), partial(reads.live_ids, tx, ORGANIZATION))
    if unknown := ids - leads_to.keys():
        field = "parent_id" if any(fields.get("parent_id") for fields in batch) else "organizations"
        raise Invalid(field, f"there is no {ORGANIZATION.name} {min(unknown)}")
    return [fields | redirected(fields, leads_to) for fields in batch]


def redirected(fields: Record, leads_to: Mapping[str, str | None]) -> Record:
    """A record's link field, with some organizations replaced or, for None, removed."""
    if fields.get("parent_id"):
        return {"parent_id": leads_to.get(fields["parent_id"], fields["parent_id"])}
    if not fields.get("organizations"):
        return {}
    targets = [(leads_to.get(link["id"], link["id"]), link) for link in fields["organizations"]]
    targets.sort(key=lambda pair: pair[0] != pair[1]["id"])  # A link that does not move is first, so its role wins.
    return {"organizations": united(link | {"id": target} for target, link in targets if target)}


def is_below(tx: Tx, id: str, others: Collection[str]) -> bool:
    """Whether the organization is one of the others, or anywhere below one."""
    ancestors = tx.column(
        """WITH RECURSIVE above (id) AS (
               SELECT %(id)s::text COLLATE "C"
               UNION SELECT parent_id FROM onefold.organizations JOIN above USING (id)
           )
           SELECT id FROM above WHERE id IS NOT NULL""",
        id=id,
    )
    return any(ancestor in others for ancestor in ancestors)
