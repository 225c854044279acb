"""The search for erased values must find them, or the harness would test less than it reports."""

from types import SimpleNamespace

from tests.faults import verdict
from tests.support.subscribers import Subscriber, deliver


def test_marks_are_found_in_tables_and_in_webhooks_sent_after_the_erasure(api, sql, runtime, receiver):
    Subscriber(api, receiver.url)
    contact = api.contact(tags=["m1", "m2", "m30"])
    api.post(f"/contacts/{contact['id']}/notes", {"text": "m4"})
    deliver(runtime)
    sent_at = int(receiver.requests[0].headers["webhook-timestamp"])
    site = SimpleNamespace(rows=lambda statement: [tuple(row.values()) for row in sql(statement)])

    erased = {"m1": sent_at - 5, "m2": sent_at, "m3": 0, "m4": 0}
    assert set(verdict.traces_of_the_erased(site, erased, receiver.requests)) == {
        *(f"{mark} was erased, and is still in {table}" for mark in ("m1", "m2") for table in ("contacts", "events")),
        "m4 was erased, and is still in notes",
        "m1 was sent 5 s after its erasure",
    }
