"""The workspace itself: its settings, keys, audit log and notices."""

from onefold import audit, history
from onefold.api.routing import API
from onefold.paging import Page, PageQuery
from onefold.runtime import Tx
from onefold.workspaces import keys, notices, service
from onefold.workspaces.keys import ADMINS, READERS

routes = API.section("Workspace")


@routes.get("/workspace", READERS)
def get_workspace(tx: Tx) -> service.Workspace:
    return service.get_workspace(tx)


@routes.patch("/workspace", ADMINS)
def edit_workspace(tx: Tx, body: service.WorkspaceEdit) -> service.Workspace:
    return service.edit_workspace(tx, body)


@routes.post("/keys", ADMINS, status=201)
def create_key(tx: Tx, body: keys.KeyRequest) -> keys.NewKey:
    """The key is shown once."""
    return keys.create_requested_key(tx, body)


@routes.get("/keys", ADMINS)
def list_keys(tx: Tx, query: PageQuery) -> Page[keys.Key]:
    return keys.list_keys(tx, query)


@routes.get("/keys/<id>", ADMINS)
def get_key(tx: Tx, id: str) -> keys.Key:
    return keys.get_key(tx, id)


@routes.delete("/keys/<id>", ADMINS)
def revoke_key(tx: Tx, id: str) -> None:
    keys.revoke_key(tx, id)


@routes.get("/audit", READERS)
def list_audit_entries(tx: Tx, query: history.AuditQuery) -> Page[audit.AuditEntry]:
    """Newest first."""
    return history.list_entries(tx, query)


@routes.get("/audit/<id>", READERS)
def get_audit_entry(tx: Tx, id: str) -> audit.AuditEntry:
    return history.get_entry(tx, id)


@routes.get("/notices", READERS)
def list_notices(tx: Tx, query: PageQuery) -> Page[notices.Notice]:
    """Newest first."""
    return notices.list_notices(tx, query)
