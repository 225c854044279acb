"""An application that publishes its own events from SQL, in transactions that may commit late or roll back."""

import time
from contextlib import suppress
from itertools import count

import psycopg

INVOICE_CHANGED = "invoice.changed"
FIELDS = ("id", "version", "payment", "iban")
INVOICES = 12  # Few, so that one invoice's events are often under way together.
LATE_SECONDS = 0.5

TABLES = """CREATE TABLE invoices (id text PRIMARY KEY, version int, payment text, iban text);
            CREATE TABLE payments (mark text PRIMARY KEY)"""
# The invoice's row stays locked until the commit, which is what puts its events in order.
PAY = """
    WITH paid AS (INSERT INTO payments VALUES (%(mark)s)), invoice AS (
        INSERT INTO invoices VALUES (%(id)s, 1, %(mark)s, 'NO93' || %(mark)s)
        ON CONFLICT (id) DO UPDATE SET version = invoices.version + 1, payment = excluded.payment RETURNING *
    )
    SELECT onefold.publish(%(workspace)s, %(type)s, id, to_jsonb(invoice)) FROM invoice
"""


class Invoices:
    """Each transaction also saves its mark in `payments`, which settles a commit that a restart left in doubt."""

    def __init__(self, site, api, ledger):
        self._site = site
        self._ledger = ledger
        self._marks = count()
        self._workspace_id = api.call("GET", "/workspace")["id"]
        schema = {"type": "object", "properties": {field: {} for field in FIELDS}}
        api.call("POST", "/event-types", {"type": INVOICE_CHANGED, "description": "It was paid.", "schema": schema})
        with psycopg.connect(site.database_url) as connection:
            connection.execute(TABLES)

    def pay_some(self, random):
        """One payment stays open while others commit, or roll back, after it."""
        late, *others = random.sample(range(INVOICES), 4)
        with suppress(psycopg.OperationalError), self._connect() as slow, self._connect() as quick:
            mark = self._pay(slow, late)
            for invoice in random.choices(others, k=4):
                self._end(random, quick, self._pay(quick, invoice))
            time.sleep(random.uniform(0, LATE_SECONDS))
            self._end(random, slow, mark)

    def _connect(self):
        return psycopg.connect(self._site.database_url)

    def _pay(self, connection, invoice):
        mark = f"p{next(self._marks)}"
        about = {"workspace": self._workspace_id, "type": INVOICE_CHANGED}
        connection.execute(PAY, about | {"id": f"invoice-{invoice}", "mark": mark})
        return mark

    def _end(self, random, connection, mark):
        if random.random() < 0.25:
            self._ledger.rolled_back.add(mark)
            connection.rollback()
        else:
            connection.commit()
            self._ledger.published.add(mark)
