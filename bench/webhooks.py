"""Has Onefold, or a peer, send a given number of changes to given receivers."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvloop
from harness import PEERS, Server, python_peer, seconds
from psycopg.types.json import Jsonb
from pyreqwest.client import ClientBuilder

BODY_BYTES = 1024
PADDING_BYTES = 560  # With a contact's other fields and the envelope, this makes BODY_BYTES.
OWN_TYPE = "invoice.paid"
EVENTS = ["contact.created", "organization.created", OWN_TYPE]
SCRIPTS = Path(__file__).parent / "peers"


class Onefold:
    """A new workspace on the server, set up and written to through the API."""

    def __init__(self, server: Server, **consent: object) -> None:
        self.server = server
        self.api = server.workspace()
        schema = {"properties": {"total": {"type": "number"}, "note": {"type": "string"}}, "required": ["total"]}
        self.api.post("/v1/event-types", {"type": OWN_TYPE, "schema": schema})
        integration = self.api.post("/v1/integrations", {"name": "Bench", "events": EVENTS})
        accepted = {"integration_id": integration["id"], "accepted_events": EVENTS}
        self._installation = self.api.post("/v1/installations", accepted | consent)["id"]
        self.workspace_id = self.api.get("/v1/workspace")["id"]

    def subscribe(
        self, urls: Sequence[str | None], event_type: str = "contact.created", filter: dict | None = None, **limits: int
    ) -> list[str]:
        """A URL of None makes a pull connection. Returns the connections' ids."""
        ids = []
        for url in urls:
            destination = {"kind": "webhook", "url": url} if url else {"kind": "pull"}
            ids.append(
                self.api.post("/v1/connections", {"installation_id": self._installation} | destination | limits)["id"]
            )
            self.api.post("/v1/subscriptions", {"connection_id": ids[-1], "event_type": event_type, "filter": filter})
        return ids

    def change(self, changes: int) -> None:
        for done in range(0, changes, 1000):
            self.api.post("/v1/contacts/batch", {"data": [_contact(time.time())] * min(1000, changes - done)})

    def change_steadily(self, changes: int, per_second: int) -> None:
        """A request for each change, sent at its time whether or not the earlier ones have been answered."""

        async def send_all() -> None:
            began = time.time()
            async with ClientBuilder().no_proxy().error_for_status().build() as http, asyncio.TaskGroup() as sending:
                for number in range(changes):
                    scheduled = began + number / per_second
                    while (early := scheduled - time.time()) > 0:
                        await asyncio.sleep(max(early, 0.001))
                    request = http.post(f"{self.api.url}/v1/contacts").bearer_auth(self.api.key)
                    sending.create_task(request.body_json(_contact(scheduled)).build().send())

        uvloop.run(send_all())

    def publish(self, changes: int, subjects: int) -> None:
        statement = "SELECT count(onefold.publish(%s, %s, 'invoice-' || n %% %s, %s)) FROM generate_series(1, %s) n"
        self.server.watcher.execute(statement, [self.workspace_id, OWN_TYPE, subjects, Jsonb(own_data(0)), changes])

    def publish_steadily(self, changes: int, per_second: int) -> None:
        """A transaction for each event. One that starts late counts that wait too."""
        began = time.time()
        with self.server.connect() as connection:
            for number in range(changes):
                scheduled = began + number / per_second
                time.sleep(max(0, scheduled - time.time()))
                event = [self.workspace_id, OWN_TYPE, f"invoice-{number}", Jsonb(own_data(scheduled))]
                connection.execute("SELECT onefold.publish(%s, %s, %s, %s)", event)

    def burst(self, changes: int, receivers: int, make: Callable[[int], None] | None = None) -> float:
        """Makes the changes while routing is held up. Returns the seconds from its release until all is sent."""
        before, recorded = self._delivered(), self._recorded()
        with self.server.routing_held():
            (make or self.change)(changes)
            if self._delivered() > before:
                sys.exit("The run is void: sending began before the clock.")
            self.server.watcher.execute("CHECKPOINT")
            began = time.perf_counter()
        self.wait_until_delivered(before + changes * receivers)
        elapsed = time.perf_counter() - began
        if self._recorded() - recorded != changes * receivers:
            sys.exit("The run is void: there is not one recorded attempt for each delivery.")
        return elapsed

    def post_and_send(self, changes: int, receivers: int) -> float:
        """Returns the seconds from the first request that makes the changes until all is sent."""
        wanted = self._delivered() + changes * receivers
        return seconds(lambda: (self.change(changes), self.wait_until_delivered(wanted)))

    def pull(self, changes: int, connection_ids: Sequence[str]) -> float:
        """Like `burst`, with a thread for each connection that reads pages of 1,000 and acknowledges each."""

        def read_all(id: str) -> None:
            left = changes
            while left:
                page = self.api.get(f"/v1/connections/{id}/pull", limit=1000)
                if page["data"]:
                    self.api.put(f"/v1/connections/{id}/cursor", {"cursor": page["cursor"]})
                    left -= len(page["data"])
                else:
                    time.sleep(0.05)

        with self.server.routing_held():
            self.change(changes)
            self.server.watcher.execute("CHECKPOINT")
        with ThreadPoolExecutor(len(connection_ids)) as pool:
            return seconds(lambda: list(pool.map(read_all, connection_ids)))

    def wait_until_delivered(self, wanted: int) -> None:
        progress, stalled_at = -1, 0.0
        while (delivered := self._delivered()) < wanted:
            if delivered > progress:
                progress, stalled_at = delivered, time.monotonic() + 30
            elif time.monotonic() > stalled_at:
                sys.exit(f"The run is void: it stalled at {delivered:,} of {wanted:,} deliveries.")
            time.sleep(0.01 if wanted - delivered < 5000 else 0.1)

    def _delivered(self) -> int:
        """The tally commits with the attempts that it counts."""
        counting = "SELECT sum(count) FROM onefold.delivery_tallies WHERE workspace_id = %s AND outcome = 'delivered'"
        return int(self.server.watcher.execute(counting, [self.workspace_id]).fetchone()[0] or 0)

    def _recorded(self) -> int:
        return self.server.watcher.execute("SELECT count(*) FROM onefold.delivery_attempts").fetchone()[0]


def _contact(scheduled: float) -> dict:
    custom = {"note": f"scheduled={scheduled:.6f} ".ljust(PADDING_BYTES, "x")}
    return {"first_name": "Ingrid", "last_name": "Solberg", "emails": [f"i{scheduled}@example.com"], "custom": custom}


def own_data(scheduled: float) -> dict:
    return {"total": 19.9, "note": f"scheduled={scheduled:.6f} ".ljust(BODY_BYTES - 125, "x")}


def graphile(server: Server, urls: Sequence[str], changes: int, concurrency: int, **options: object) -> float:
    """Returns the seconds from the first job's enqueueing to the last one's completion. So does `pgqueuer`."""
    command = ["node", SCRIPTS / "graphile_deliveries.cjs", _work(urls, changes, concurrency, **options)]
    return _run(server, command, NODE_PATH=str(_node_modules()), NODE_ENV="production")


def graphile_schema(server: Server) -> str:
    """Installs Graphile Worker's tables and functions in a new database, and returns its name."""
    environment = server.database_for_peer()
    subprocess.check_output([_node_modules() / ".bin" / "graphile-worker", "--schema-only"], env=environment)
    return environment["PGDATABASE"]


def _node_modules() -> Path:
    folder = PEERS / "graphile"
    if not (folder / "node_modules" / "undici").exists():
        npm = shutil.which("npm") or sys.exit("Graphile Worker needs Node.js 20 or later, and npm is not on PATH.")
        quietly = "--no-package-lock", "--no-audit", "--no-fund", "--loglevel", "error"
        subprocess.check_call([npm, "install", "--prefix", folder, *quietly, "graphile-worker@0.17", "undici@7"])
    return folder / "node_modules"


def pgqueuer(server: Server, urls: Sequence[str], changes: int, concurrency: int) -> float:
    python = python_peer("pgqueuer", "pgqueuer[asyncpg]==1.*", "aiohttp", "uvloop")
    return _run(server, [python, SCRIPTS / "pgqueuer_deliveries.py", _work(urls, changes, concurrency)])


def _work(urls: Sequence[str], changes: int, concurrency: int, **options: object) -> str:
    return json.dumps({"urls": urls, "changes": changes, "bodyBytes": BODY_BYTES, "concurrency": concurrency} | options)


def _run(server: Server, command: list, **settings: str) -> float:
    environment = server.database_for_peer()
    server.watcher.execute("CHECKPOINT")
    elapsed = float(subprocess.check_output(command, env=environment | settings))
    server.watcher.execute(f"DROP DATABASE {environment['PGDATABASE']} (FORCE)")  # Or the next run pays for its vacuum.
    return elapsed
