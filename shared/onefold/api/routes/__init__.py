"""One module for each resource, which adds its endpoints to the API's router when it is imported here."""

from onefold.api.routes import (  # noqa: F401
    connections,
    deliveries,
    duplicates,
    events,
    imports,
    integrations,
    merges,
    records,
    recreations,
    review_sheets,
    subscriptions,
    tables,
    workspace,
)
from onefold.api.routing import API
from onefold.web.routing import Route


def all_endpoints() -> list[Route]:
    return list(API.routes.values())
