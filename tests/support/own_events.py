"""Registers and publishes the application's own events."""

from psycopg.types.json import Jsonb

from tests.support.subscribers import Subscriber, install

INVOICE_PAID = "invoice.paid"
INVOICE = {
    "type": "object",
    "properties": {
        "total": {"type": "number"},
        "note": {"type": "string"},
        "customer": {"type": "object", "properties": {"name": {"type": "string"}, "iban": {"type": "string"}}},
        "lines": {"type": "array", "items": {"type": "object", "properties": {"sku": {}, "cost": {}}}},
        "extra": {"type": "object"},
    },
    "required": ["total"],
}


def register(api, type=INVOICE_PAID, schema=INVOICE, expect=201):
    return api.post("/event-types", {"type": type, "description": "It was paid.", "schema": schema}, expect=expect)


def subscribe_to_invoices(api, url=None, **options):
    register(api)
    return Subscriber(api, url, INVOICE_PAID, installation=install(api, [INVOICE_PAID]), **options)


def publish(api, subject="inv-1", key=None, **data):
    """Over HTTP."""
    event = {"type": INVOICE_PAID, "subject": subject, "data": {"total": 1} | data, "key": key}
    return api.post("/events", event, expect=201)["id"]


def publish_each(api, subjects):
    """One event for each subject, whose `total` counts from 0."""
    events = [{"type": INVOICE_PAID, "subject": each, "data": {"total": n}} for n, each in enumerate(subjects)]
    api.post("/events/batch", {"data": events}, expect=201)


def publish_in_sql(connection, workspace_id, data, subject="inv-1", key=None, type=INVOICE_PAID):
    """`data` is a dict, or JSON as text."""
    arguments = [workspace_id, type, subject, data if isinstance(data, str) else Jsonb(data), key]
    return connection.execute("SELECT onefold.publish(%s, %s, %s, %s, %s)", arguments).fetchone()[0]
