"""One module for each area of the console, which adds its routes to the router when it is imported here."""

from onefold.console.pages import (  # noqa: F401
    access,
    audit,
    batches,
    connections,
    deliveries,
    duplicates,
    events,
    imports,
    integrations,
    keys,
    merges,
    overview,
    records,
    recreations,
    reference,
    review,
    review_sheets,
    subscriptions,
    tables,
)
