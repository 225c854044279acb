"""Erases a contact or an adopted row: removes its personal data, and that of all it absorbed, from every copy we keep.

Ids stay, as do times, versions and the names of changed fields, so history and deliveries keep their shape. Each domain
does its own part, in its `erasure.py`.
"""

from collections.abc import Callable

from onefold import audit, sources
from onefold.deliveries import erasure as deliveries
from onefold.duplicates import erasure as duplicates
from onefold.merges import erasure as merges
from onefold.merges.planning import plans
from onefold.models import Model
from onefold.records import erasure as records
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.built_in import CONTACTS
from onefold.workspaces import idempotency


class Erasure(Model):
    erased_ids: list[str]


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


def _erase(tx: Tx, source: Source, id: str, with_copies: Callable[[list[Record]], None]) -> Erasure:
    deleted = source.remove_for_erasure(tx, id)
    ids = [id, *source.aliases_of(tx, id)]
    stored_ids = source.stored_ids(ids)
    records.blank_events(tx, source.name, stored_ids, with_copies)
    with_copies([*deleted, *merges.erase(tx, stored_ids)])
    deliveries.erase(tx, stored_ids)
    duplicates.erase(tx, source, ids)
    idempotency.forget_answers_about(tx, stored_ids)
    audit.record(tx, f"{source.name}.erased", stored_ids[0], absorbed_ids=ids[1:])
    return Erasure(erased_ids=ids)
