"""Erases a contact, an adopted row or an event's subject: removes its personal data from every copy that we keep.

A record takes with it all that it absorbed, and the application's own events that have any of them as their subject.
Ids stay, as do times, versions and the names of changed fields, so history and deliveries keep their shape. Each domain
does its own part, in its `erasure.py`.
"""

from collections.abc import Callable

from pydantic import Field

from onefold import audit, sources
from onefold.audit import erasure as audit_log
from onefold.deliveries import erasure as deliveries
from onefold.duplicates import erasure as duplicates
from onefold.merges import erasure as merges
from onefold.merges.planning import plans
from onefold.models import Input, Model
from onefold.publishing import invalid_events
from onefold.publishing.own_events import Subject
from onefold.records import erasure as records
from onefold.records.models import Record
from onefold.records.values import unique
from onefold.recreation import erasure as recreation
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.built_in import CONTACTS
from onefold.workspaces import idempotency


class Erasure(Model):
    erased_ids: list[str]


class SubjectToErase(Input):
    subject: Subject


class SubjectErasure(Model):
    count: int = Field(description="The events that were blanked, and the invalid ones that were deleted")


def erase_contact(tx: Tx, id: str) -> Erasure:
    """Also for a contact that was deleted earlier. Whatever refuses a deletion refuses this."""
    from onefold.imports.erasure import ImportErasure  # It loads the matcher, which other requests need not wait for.

    plans.stop_planning(tx)
    imports = ImportErasure(tx)
    imports.lock()
    # Imports are shown every copy of the contact, so that they can keep out any id or email that it ever had.
    erasure = _erase(tx, CONTACTS, id, imports.recognise)
    imports.erase(erasure.erased_ids)
    return erasure


def erase_row(tx: Tx, kind: str, key: str) -> Erasure:
    """Also for a table that was unadopted or dropped. Deleting the row itself is the application's job."""
    plans.stop_planning(tx)
    source = sources.find_table(tx, kind, ever=True)
    tx.run("SET LOCAL lock_timeout TO DEFAULT")  # It locks one row of the user's, and may then wait for ours.
    return _erase(tx, source, key, lambda _: None)


def erase_subject(tx: Tx, subject: str) -> SubjectErasure:
    """Only the application's own events. The audit log does not name the subject, in case that is personal data."""
    count = _erase_own_events(tx, [subject])
    deliveries.erase(tx, [subject])
    idempotency.forget_answers_about(tx, [subject])
    audit.record(tx, "subject.erased", tx.workspace_id, count=count)
    return SubjectErasure(count=count)


def _erase_own_events(tx: Tx, subjects: list[str]) -> int:
    """Invalid ones go last, because routing may be setting one aside while the others are blanked."""
    return records.blank_own_events(tx, subjects) + invalid_events.erase(tx, subjects)


def _erase(tx: Tx, source: Source, id: str, with_copies: Callable[[list[Record]], None]) -> Erasure:
    deleted = source.remove_for_erasure(tx, id)
    ids = [id, *source.aliases_of(tx, id)]
    # A recreated contact's data is also under its earlier ids, and in what was kept of the survivors that it left.
    earlier, survivors = recreation.erase(tx, source.stored_ids(ids))
    ids = unique([*ids, *earlier])
    stored_ids = source.stored_ids(ids)
    records.blank_events(tx, source.name, stored_ids, with_copies)
    _erase_own_events(tx, stored_ids)
    with_copies([*deleted, *(copy for copy in merges.erase(tx, stored_ids + survivors) if copy["id"] in ids)])
    audit_log.erase(tx, stored_ids)
    deliveries.erase(tx, stored_ids)
    duplicates.erase(tx, source, ids)
    idempotency.forget_answers_about(tx, stored_ids + survivors)
    audit.record(tx, f"{source.name}.erased", stored_ids[0], absorbed_ids=ids[1:])
    return Erasure(erased_ids=ids)
