"""Records each change of consent twice: in the workspace's audit log, and in the installation's own history.

Details hold ids, event types and the names of fields. They never hold a filter, a URL or a secret.
"""

from typing import Any

from onefold import audit
from onefold.audit import AuditEntry
from onefold.db.queries import columns_of
from onefold.paging import Page, PageQuery, newest_first
from onefold.runtime import Tx


def record(tx: Tx, installation_id: str, action: str, subject_id: str, /, **details: Any) -> None:
    id = audit.record(tx, action, subject_id, **details)
    entry = {"id": id, "action": action, "subject_id": subject_id, "actor": tx.actor, "details": details}
    tx.insert("installation_history", [entry | {"installation_id": installation_id, "created_at": tx.now}])


def list_entries(tx: Tx, installation_id: str, query: PageQuery) -> Page[AuditEntry]:
    """The history can still be read after an uninstall."""
    tx.find("installations", "id", "installation", installation_id)
    select = f"SELECT {columns_of(AuditEntry)} FROM onefold.installation_history WHERE installation_id = %(id)s"
    return newest_first(tx, select, query, AuditEntry.model_validate, id=installation_id)
