"""Erases a contact: deletes it, and removes its personal data, and that of all it absorbed, from every copy we keep.

Ids stay, as do times, versions and the names of changed fields, so history and deliveries keep their shape. Each domain
does its own part, in its `erasure.py`.
"""

from onefold import audit
from onefold.deliveries import erasure as deliveries
from onefold.duplicates import erasure as duplicates
from onefold.merges import erasure as merges
from onefold.merges.planning import plans
from onefold.models import Model
from onefold.records import aliases
from onefold.records import erasure as records
from onefold.runtime import Tx
from onefold.workspaces import idempotency


class Erasure(Model):
    erased_ids: list[str]


def erase_contact(tx: Tx, id: str) -> Erasure:
    """Also for a contact that was deleted earlier. Whatever refuses a deletion refuses this."""
    from onefold.imports.erasure import ImportErasure  # It loads the matcher, which other requests need not wait for.

    plans.stop_planning(tx)
    imports = ImportErasure(tx)
    imports.lock()
    deleted = records.delete(tx, id)

    # Imports are shown every copy of the contact, so that they can keep out any id or email that it ever had.
    ids = [id, *aliases.aliases_of(tx, id)]
    records.blank_events(tx, ids, imports.recognise)
    imports.recognise([*deleted, *merges.erase(tx, ids)])
    deliveries.erase(tx, ids)
    imports.erase(ids)
    duplicates.erase(tx, ids)
    idempotency.forget_answers_about(tx, ids)
    audit.record(tx, "contact.erased", id, absorbed_ids=ids[1:])
    return Erasure(erased_ids=ids)
