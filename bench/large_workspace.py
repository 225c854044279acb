"""A workspace of any size, made quickly.

Up to 10,000 made-up contacts are imported, delivered to two webhooks, left waiting for a puller, scanned, and some of
them merged. Their rows are then copied in SQL, under new ids, until the workspace has its full size.
"""

import csv
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

from duplicate_sets import people
from harness import Server

from onefold.client import Onefold
from onefold_cli.commands.duplicates import scan
from onefold_cli.commands.imports import import_file
from onefold_cli.commands.merge import plan_batch, run_batch

SEED_CONTACTS = 10_000
GONE_EVERY = 50


def make(server: Server, contacts: int) -> Onefold:
    """There are three deliveries for each contact, of which one waits to be pulled, and a merge for every ten."""
    api, seeded = server.workspace(), min(contacts, SEED_CONTACTS)
    groups = seed(server, api, seeded)
    run_batch(api, plan_batch(api, groups[: seeded // 10]))
    multiply(server, contacts // seeded - 1)
    server.settle()
    return api


def seed(server: Server, api: Onefold, contacts: int) -> list[dict]:
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    integration = api.post("/v1/integrations", {"name": "Billing", "events": ["contact.created"]})
    consent = {"integration_id": integration["id"], "accepted_events": ["contact.created"]}
    installation = {"installation_id": api.post("/v1/installations", consent)["id"]}
    webhook, subscriptions = {"url": f"http://127.0.0.1:{receiver.server_port}", "max_in_flight": 2}, []
    for destination in {"kind": "pull"}, webhook, webhook:
        connection = {"connection_id": api.post("/v1/connections", installation | destination)["id"]}
        subscriptions.append(api.post("/v1/subscriptions", connection | {"event_type": "contact.created"})["id"])

    rows = people(contacts)
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name != "entity"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        import_file(api, Path(file.name))
    groups = scan(api, "contact")
    for id in subscriptions[1:]:
        api.wait(f"/v1/deliveries?subscription_id={id}&status=pending&limit=1", until=lambda page: not page["data"])
    return groups


class Receiver(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    numbers = count()

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(
            b"HTTP/1.1 %d \r\nContent-Length: 0\r\n\r\n" % (200 if next(self.numbers) % GONE_EVERY else 410)
        )


def multiply(server: Server, copies: int) -> None:
    def renamed(column: str) -> str:
        """Changes the start of the id's time."""
        return f"overlay({column} PLACING lpad(n::text, 4, '0') FROM strpos({column}, '_') + 1)"

    def all_renamed(column: str) -> str:
        return f"ARRAY(SELECT {renamed('each')} FROM unnest({column}) each)"

    later = {"event_seq": "event_seq + n * 1000000", "place": "place + n * 1000000"}
    changes = {
        "contacts": {"id": renamed("id")},
        "organizations": {"id": renamed("id")},
        "memberships": {"contact_id": renamed("contact_id")},
        "lookups": {"record_id": renamed("record_id")},
        "audit": {"id": renamed("id"), "subject_id": renamed("subject_id")},
        "audit_fields": {"id": renamed("id")},
        "events": {
            "seq": "seq + n * 1000000",
            "id": renamed("id"),
            "record_id": renamed("record_id"),
            "occurred_at": "occurred_at - n * interval '12 hours'",
            "body": r"""regexp_replace(body, '("merge_id":"merge_)....', '\1' || lpad(n::text, 4, '0'))""",
        },
        "aliases": {"id": renamed("id"), "record_id": renamed("record_id"), "merge_id": renamed("merge_id")},
        "merge_plans": {
            "id": renamed("id"),
            "survivor_id": renamed("survivor_id"),
            "absorbed_ids": all_renamed("absorbed_ids"),
            "merge_id": renamed("merge_id"),
            "batch_id": "NULL",
        },
        "merge_participants": {"record_id": renamed("record_id"), "plan_id": renamed("plan_id"), "batch_id": "NULL"},
        "merges": {"id": renamed("id"), "plan_id": renamed("plan_id")},
        "merge_jobs": {"merge_id": renamed("merge_id")},
        "deliveries": later,
        "delivery_attempts": later,
        "duplicate_groups": {"id": renamed("id"), "record_ids": all_renamed("record_ids")},
        "delivery_tallies": {"slot": "(slot + 24 - n % 24) % 24", "hour": "hour - n % 24 * interval '1 hour'"},
    }
    with server.connect() as connection:
        connection.execute("SET session_replication_role = replica")  # The copies need no check of their keys.
        for table, changed in changes.items():
            columns = [each.name for each in connection.execute(f"SELECT * FROM onefold.{table} LIMIT 0").description]
            connection.execute(
                f"""INSERT INTO onefold.{table} SELECT {", ".join(changed.get(each, each) for each in columns)}
                    FROM generate_series(1, {copies}) n, LATERAL (SELECT * FROM onefold.{table} OFFSET 0) copied
                    {"ON CONFLICT DO NOTHING" if table == "delivery_tallies" else ""}"""
            )
        connection.execute("SELECT setval('onefold.event_seq', max(seq)) FROM onefold.events")
        connection.execute(f"UPDATE onefold.lines SET last_place = last_place + {copies} * 1000000")
