"""Records each change of consent twice: in the workspace's audit log, and in the installation's own history.

Details hold ids, event types and the names of fields. They never hold a filter, a URL or a secret.
"""

from typing import Any

from onefold import audit
from onefold.audit import AuditEntry, ValueChange, actors
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx


def record(
    tx: Tx,
    installation_id: str,
    action: str,
    subject_id: str,
    changes: list[ValueChange] | None = None,
    /,
    **details: Any,
) -> None:
    """Only the audit log gets the old and new values."""
    id = audit.record(tx, action, subject_id, changes, **details)
    entry = {"id": id, "action": action, "subject_id": subject_id, "actor": tx.actor, "details": details}
    tx.insert("installation_history", [entry | {"installation_id": installation_id, "created_at": tx.now}])


def list_entries(tx: Tx, installation_id: str, query: PageQuery) -> Page[AuditEntry]:
    """The history can still be read after an uninstall."""
    tx.find("installations", "id", "installation", installation_id)
    select = f"""SELECT id, action, subject_id, actor, {actors.name_of("actor")} AS actor_name, details, created_at
                 FROM onefold.installation_history WHERE installation_id = %(id)s"""
    return newest_first(tx, select, query, AuditEntry.model_validate, id=installation_id)
