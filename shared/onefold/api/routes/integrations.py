"""Integrations, and their installations."""

from onefold.api.routing import API
from onefold.audit import AuditEntry
from onefold.history import with_names
from onefold.integrations import history, installations, manifests
from onefold.integrations.installations import Installation
from onefold.integrations.manifests import Integration
from onefold.paging import Page, PageQuery
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, READERS

routes = API.section("Integrations")


@routes.post("/integrations", ADMINS, status=201)
def create_integration(tx: Tx, body: manifests.Manifest) -> Integration:
    return manifests.register(tx, body)


@routes.get("/integrations", READERS)
def list_integrations(tx: Tx, query: PageQuery) -> Page[Integration]:
    return manifests.list_integrations(tx, query)


@routes.get("/integrations/<id>", READERS)
def get_integration(tx: Tx, id: str) -> Integration:
    return manifests.get_integration(tx, id)


@routes.patch("/integrations/<id>", ADMINS)
def edit_integration(tx: Tx, id: str, body: manifests.ManifestEdit) -> Integration:
    """A type that is added is not sent until an installation accepts it."""
    return manifests.edit_manifest(tx, id, body)


@routes.delete("/integrations/<id>", ADMINS)
def remove_integration(tx: Tx, id: str) -> None:
    """It must not be installed."""
    manifests.remove_integration(tx, id)


@routes.post("/installations", ADMINS, status=201)
def create_installation(tx: Tx, body: installations.NewInstallation) -> Installation:
    return installations.install(tx, body)


@routes.get("/installations", READERS)
def list_installations(tx: Tx, query: installations.InstallationQuery) -> Page[Installation]:
    return installations.list_installations(tx, query)


@routes.get("/installations/<id>", READERS)
def get_installation(tx: Tx, id: str) -> Installation:
    return installations.get_installation(tx, id)


@routes.patch("/installations/<id>", ADMINS)
def edit_installation(tx: Tx, id: str, body: installations.InstallationEdit) -> Installation:
    """Accepts or withdraws types, suspends or resumes. Withdrawing a type fails its waiting deliveries."""
    return installations.edit_installation(tx, id, body)


@routes.delete("/installations/<id>", ADMINS)
def uninstall(tx: Tx, id: str) -> None:
    """Every connection must be disconnected first. Its subscriptions are removed, and their deliveries stay."""
    installations.uninstall(tx, id)


@routes.get("/installations/<id>/history", READERS)
def list_installation_history(tx: Tx, id: str, query: PageQuery) -> Page[AuditEntry]:
    """Newest first."""
    return with_names(tx, history.list_entries(tx, id, query))
