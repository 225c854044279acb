"""Fixtures for all tests: a real Postgres, and in it a database and a workspace for each test."""

import json
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo
from typer.testing import CliRunner

from onefold.client import ApiError, Onefold
from onefold.db import Database
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault
from onefold.workspaces.service import create_workspace
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.postgres import embedded_postgres
from onefold_cli.main import build_app
from tests.faults.proxy import Proxy
from tests.support.api import Api
from tests.support.databases import Databases
from tests.support.edges import Clock, RecordedAnnouncer, RecordedNudges, RecordedWorkflows
from tests.support.receivers import Receiver

# Nothing that a test runs may leave this machine, or use the settings of whoever runs it.
for name in [name for name in os.environ if name.startswith(("ONEFOLD_", "AWS_"))]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    CDK_DISABLE_CLI_TELEMETRY="true",
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

QUICK_POSTGRES = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "128MB", "autovacuum": "off"}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


def pytest_make_parametrize_id(val, argname):
    """Each worker must give a test the same name, and the bytes of an archive hold the time at which it was made."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def _own_home(tmp_path_factory):
    """No command that a test runs may find the data, or the running server, of whoever runs the tests."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data-home"))


@pytest.fixture(scope="session")
def databases():
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="onefold-test-"))
        yield Databases(stack.enter_context(embedded_postgres(Path(folder), QUICK_POSTGRES)))


@pytest.fixture
def database_url(databases):
    """A migrated database with no rows in it."""
    with databases.borrowed() as url:
        yield url


@pytest.fixture
def sql(database_url):
    """Runs a statement as the database's owner would, committed at once, and returns its rows as dicts."""
    with psycopg.connect(database_url, autocommit=True, row_factory=psycopg.rows.dict_row) as connection:

        def run(statement, *parameters):
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

        yield run


@pytest.fixture
def database_proxy(database_url):
    """Another way to the database, at its `url`, which can cut a connection at a commit."""
    with tempfile.TemporaryDirectory() as folder, Proxy(Path(folder), database_url) as running:
        yield running


@pytest.fixture
def as_service_role(sql, runtime, database_url):
    """Onefold connects as a role that has rights in its own schema only."""
    role = f"service_{sql('SELECT current_database() AS name')[0]['name']}"
    sql(f"""CREATE ROLE {role}; GRANT USAGE ON SCHEMA onefold TO {role};
            GRANT ALL ON ALL TABLES IN SCHEMA onefold TO {role};
            GRANT ALL ON ALL FUNCTIONS IN SCHEMA onefold TO {role};
            GRANT ALL ON ALL SEQUENCES IN SCHEMA onefold TO {role}""")
    runtime.database.close()
    runtime.database = Database(make_conninfo(database_url, options=f"-c role={role}"))
    return role


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def runtime(database_url, clock):
    """Nothing runs in the background: nudges and workflow starts are recorded, and the test calls the workers."""
    database = Database(database_url)
    runtime = Runtime(
        settings=Settings(database_url=database_url, egress_allow="127.0.0.0/8"),
        database=database,
        vault=Vault(lambda: "a key for tests"),
        nudges=RecordedNudges(),
        workflows=RecordedWorkflows(),
        files=DatabaseFiles(database),
        announcer=RecordedAnnouncer(),
        clock=clock,
    )
    yield runtime
    runtime.database.close()


@pytest.fixture
def workspace(runtime):
    return create_workspace(runtime, "Test")


@pytest.fixture
def api(runtime, workspace):
    """The API, with the workspace's admin key."""
    return Api(runtime, workspace.key)


@pytest.fixture
def stranger(runtime):
    """The API, with another workspace's admin key."""
    return Api(runtime, create_workspace(runtime, "Another").key)


@pytest.fixture
def onefold(api, clock, monkeypatch):
    """Runs a command, whose HTTP client hands each request to the API in this process."""

    def send(client, method, path, content=None, *, query=None, headers=None):
        given = {name: value for name, value in (query or {}).items() if value is not None}
        answer = api.with_key(client.key).request(method, f"{path}?{urlencode(given)}", content)
        if answer.status >= 300:
            raise ApiError(answer.status, answer.text.encode())
        return answer.text.encode()

    monkeypatch.setattr(Onefold, "send", send)
    app, settings = build_app(), {"ONEFOLD_URL": "http://127.0.0.1:9", "ONEFOLD_KEY": api.key}

    def run(line, *more, exit_code=0, input=None, **variables):
        words = [*line.split(), *map(str, more)]
        result = CliRunner().invoke(app, words, input=input, env=settings | variables, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return run


@pytest.fixture
def transaction(runtime, workspace):
    """`with transaction() as tx:` for calling domain functions, from any thread."""
    return partial(runtime.transaction, workspace.id, "key_test")
