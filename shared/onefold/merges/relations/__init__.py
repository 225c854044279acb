"""Applications: everything that points at records takes part in a merge through this one mechanism."""

from onefold.merges.relations.base import Application, Survey
from onefold.merges.relations.checks import Check
from onefold.merges.relations.holds import Holds
from onefold.merges.relations.links import Children, ContactMemberships, Members
from onefold.merges.relations.not_duplicates import NotDuplicates
from onefold.merges.relations.tables import Table, user_tables
from onefold.records.attachments import NOTE, TASK
from onefold.records.kinds import CONTACT, RecordKind
from onefold.records.references import Reference
from onefold.runtime import Tx

__all__ = ["Application", "Survey", "applications_for"]


def applications_for(tx: Tx, kind: RecordKind, references: list[Reference], checks: list[str]) -> list[Application]:
    ours = [
        Table(each.plural, Reference(0, f"onefold.{each.plural}", (kind.column,)), ("id",)) for each in (NOTE, TASK)
    ]
    links = [ContactMemberships()] if kind is CONTACT else [Children(), Members()]
    return [Holds(), NotDuplicates(), *ours, *links, *user_tables(tx, references), *map(Check, checks)]
