"""What the faults are aimed at: `onefold serve`, its Postgres, and the proxy between them."""

import re
from contextlib import ExitStack, closing, contextmanager

import psycopg

from onefold.db import Database
from onefold.runtime import Runtime
from onefold_cli.host.postgres import embedded_postgres
from tests.e2e.machine import Machine, Server
from tests.faults.proxy import Proxy
from tests.support.edges import RecordedNudges

RETRY_WAITS = "0.5,1,2,4,8"


class Site:
    def __init__(self, folder, database_url, proxy):
        self.folder = folder
        self.database_url = database_url
        self.proxy = proxy
        self.log = folder / "server.log"
        self.machine = Machine(folder, ONEFOLD_DATABASE_URL=proxy.url, ONEFOLD_RETRY_WAITS=RETRY_WAITS)
        self.start_server(port=0)

    def start_server(self, port):
        data = self.folder / "data"
        with self.log.open("a") as log:
            process = self.machine.start("serve", "--port", port, "--data", data, stderr=log)
        with process.stdout:
            ready = re.search(r"ready at (\S+)", process.stdout.readline())
            assert ready, self.log.read_text()[-2000:]
            next(line for line in process.stdout if "Ctrl-C" in line)
        self.server = Server(process, ready[1], data)

    def kill_server(self):
        self.server.process.kill()
        self.server.process.wait()

    def postmaster(self):
        """The id of Postgres's first process."""
        return int((self.folder / "database" / "postgres" / "postmaster.pid").read_text().split()[0])

    @contextmanager
    def transaction(self):
        """A transaction in the server's workspace, past the proxy, which stays open as long as the block."""
        [(workspace_id,)] = self.rows("SELECT id FROM onefold.workspaces")
        unused = dict.fromkeys(("settings", "vault", "workflows", "files", "announcer"))
        with closing(Database(self.database_url)) as database:
            runtime = Runtime(database=database, nudges=RecordedNudges(), **unused)
            with runtime.transaction(workspace_id) as tx:
                yield tx

    def rows(self, statement):
        """Asks Postgres itself, past the proxy."""
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(statement).fetchall()


@contextmanager
def running_site(folder, postgres_settings=None):
    with ExitStack() as stack:
        url = stack.enter_context(embedded_postgres(folder / "database", postgres_settings))
        site = Site(folder, url, stack.enter_context(Proxy(folder, url)))
        stack.callback(site.kill_server)
        yield site
