"""Relations: everything that points at records takes part in a merge through the one interface in `base`.

`objections` has what can stop a merge: holds, "not a duplicate" decisions and the user's own checks. `links` moves
memberships and child organizations. `tables` moves the rows of notes, tasks and the user's own tables, and asks
`collisions` about any that would break a key.
"""

from onefold.merges.relations.base import Relation
from onefold.merges.relations.links import Children, ContactMemberships, Members
from onefold.merges.relations.objections import Holds, NotDuplicates
from onefold.merges.relations.tables import attachment_tables, user_tables
from onefold.records.kinds import CONTACT, ORGANIZATION
from onefold.records.references import ReferencingTable
from onefold.runtime import Tx
from onefold.sources.base import Source

_IN_OUR_TABLES: dict[str, list[Relation]] = {
    CONTACT.name: [*attachment_tables(CONTACT), ContactMemberships()],
    ORGANIZATION.name: [*attachment_tables(ORGANIZATION), Children(), Members()],
}


def relations_for(tx: Tx, source: Source, referencing: list[ReferencingTable]) -> list[Relation]:
    return [
        Holds(),
        NotDuplicates(),
        *_IN_OUR_TABLES.get(source.name, ()),
        *user_tables(tx, referencing, source.hidden),
    ]
