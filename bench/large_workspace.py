"""A workspace of any size, made quickly.

Up to 10,000 made-up contacts are imported, delivered to two webhooks, left waiting for a puller, missed by a paused
subscription, and scanned. Some are then merged, and some kept apart. Their rows are copied in SQL, under new ids, until
the workspace has its full size.
"""

import argparse
import csv
import hashlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import psycopg
from duplicate_sets import people
from harness import Server, scratch_folder, serving_from
from merges import attach

from onefold.client import Onefold
from onefold.db.migrate import MIGRATIONS
from onefold_cli.commands.duplicates import scan
from onefold_cli.commands.imports import import_file
from onefold_cli.commands.merge import plan_batch, run_batch

SEED_CONTACTS = 10_000
GONE_EVERY = 50
KEY_FILE = "bench.key"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--contacts", type=int, default=1_000_000, help="before the merges, which absorb a ninth")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the workspaces here once, and run on copies")


@contextmanager
def served(contacts: int, keep: Path | None) -> Iterator[tuple[Server, Onefold]]:
    with data_folder(contacts, keep) as data, serving_from(data) as server:
        yield server, Onefold(server.url, (data / KEY_FILE).read_text(), retries=0)


@contextmanager
def data_folder(contacts: int, keep: Path | None) -> Iterator[Path]:
    """A throwaway folder of a server that is not running. One that is kept serves only as long as its schema does."""
    schema = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(MIGRATIONS.glob("*.sql")))).hexdigest()
    with scratch_folder() as scratch:
        data, kept = scratch / "data", (keep or scratch) / f"{contacts}-{schema[:8]}"
        if not kept.exists():
            with serving_from(data) as server:
                (data / KEY_FILE).write_text(make(server, contacts).key)
            kept.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(data, kept)
        yield shutil.copytree(kept, data) if keep else kept


def make(server: Server, contacts: int) -> Onefold:
    """Each contact has three deliveries, of which one waits to be pulled. Every ten have a merge, a note and a task."""
    api, seeded = server.workspace(), min(contacts, SEED_CONTACTS)
    groups = seed(server, api, seeded)
    attach(server, api, [id for (id,) in server.watcher.execute("SELECT id FROM onefold.contacts")][::10], each=1)
    run_batch(api, plan_batch(api, groups[: seeded // 10]))
    for group in groups[-seeded // 100 :]:
        api.post("/v1/not-duplicates", {"record_ids": group["record_ids"][:2]})
    server.settle()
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
    for destination in webhook, {"kind": "pull"}, webhook, webhook:
        connection = {"connection_id": api.post("/v1/connections", installation | destination)["id"]}
        subscriptions.append(api.post("/v1/subscriptions", connection | {"event_type": "contact.created"})["id"])
    api.patch(f"/v1/subscriptions/{subscriptions[0]}", {"version": 1, "status": "paused"})

    rows = people(contacts)
    with tempfile.NamedTemporaryFile("w", suffix=".csv", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name != "entity"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
        file.flush()
        import_file(api, Path(file.name))
    groups = scan(api, "contact")
    for id in subscriptions[2:]:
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

    def rehashed(column: str) -> str:
        return f"md5({column}::text || n)::uuid"

    later = {"event_seq": "event_seq + n * 1000000", "place": "place + n * 1000000"}
    changes = {
        "contacts": {"id": renamed("id")},
        "organizations": {"id": renamed("id")},
        "memberships": {"contact_id": renamed("contact_id")},
        "lookups": {"record_id": renamed("record_id")},
        "absorbed_lookups": {"record_id": renamed("record_id")},
        "imported_rows": {"key": rehashed("key"), "record_id": renamed("record_id")},
        "field_times": {"id": renamed("id")},
        "notes": {"id": renamed("id"), "contact_id": renamed("contact_id")},
        "tasks": {"id": renamed("id"), "contact_id": renamed("contact_id")},
        "not_duplicates": {name: renamed(name) for name in ("id", "record_id", "other_record_id")},
        "missed_changes": {"event_seq": later["event_seq"]},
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
        "duplicate_parts": {"id": renamed("id"), "group_id": renamed("group_id")},
        "delivery_tallies": {"slot": "(slot + 24 - n % 24) % 24", "hour": "hour - n % 24 * interval '1 hour'"},
    }
    with server.connect() as connection:
        connection.execute("SET session_replication_role = replica")  # The copies need no check of their keys.
        for table, changed in changes.items():
            columns = [each.name for each in connection.execute(f"SELECT * FROM onefold.{table} LIMIT 0").description]
            with indexed_afterwards(connection, table):
                connection.execute(
                    f"""INSERT INTO onefold.{table} SELECT {", ".join(changed.get(each, each) for each in columns)}
                        FROM generate_series(1, {copies}) n, LATERAL (SELECT * FROM onefold.{table} OFFSET 0) copied
                        {"ON CONFLICT DO NOTHING" if table == "delivery_tallies" else ""}"""
                )
        connection.execute("SELECT setval('onefold.event_seq', max(seq)) FROM onefold.events")
        connection.execute(f"UPDATE onefold.lines SET last_place = last_place + {copies} * 1000000")


@contextmanager
def indexed_afterwards(connection: psycopg.Connection, table: str) -> Iterator[None]:
    """Building an index is several times as fast as filling it row by row."""
    plain = """SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
               WHERE indrelid = %s::regclass AND NOT indisunique"""
    with connection.transaction():
        indexes = connection.execute(plain, [f"onefold.{table}"]).fetchall()
        for name, _ in indexes:
            connection.execute(f"DROP INDEX {name}")
        yield
        for _, definition in indexes:
            connection.execute(definition)
