"""Relations: everything that points at records takes part in a merge through the one interface in `base`.

`objections` has what can stop a merge: holds, "not a duplicate" decisions and the user's own checks. `links` moves
memberships and child organizations. `tables` moves the rows of notes, tasks and the user's own tables, and asks
`collisions` about any that would break a key.
"""

from onefold.merges.relations.base import Relation
from onefold.merges.relations.links import Children, ContactMemberships, Members
from onefold.merges.relations.objections import Check, Holds, NotDuplicates
from onefold.merges.relations.tables import Table, user_tables
from onefold.records.attachments import NOTE, TASK
from onefold.records.kinds import CONTACT, RecordKind
from onefold.records.references import Reference
from onefold.runtime import Tx


def relations_for(tx: Tx, kind: RecordKind, references: list[Reference], checks: list[str]) -> list[Relation]:
    ours = [
        Table(each.plural, Reference(0, f"onefold.{each.plural}", (kind.column,)), ("id",)) for each in (NOTE, TASK)
    ]
    links = [ContactMemberships()] if kind is CONTACT else [Children(), Members()]
    return [Holds(), NotDuplicates(), *ours, *links, *user_tables(tx, references), *map(Check, checks)]
