"""The steps of docs/upgrading.md, with the real commands, on each release's own backup of a database that was busy."""

import json
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from onefold.client import Onefold
from tests.db.recording import IMPORTED_ROWS
from tests.e2e.machine import Machine
from tests.e2e.processes import eventually

RELEASES = Path(__file__).with_name("releases")
PAGE = Path(__file__).parents[2] / "docs" / "upgrading.md"
MIGRATIONS = "SELECT name, checksum FROM onefold.migrations ORDER BY name"
TIMES = """SELECT table_name,
                  string_agg(format('%1$I = %1$I + current_setting(''test.shift'')::interval', column_name), ', ')
           FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
           WHERE table_schema = 'onefold' AND data_type = 'timestamp with time zone'
             AND table_name NOT IN ('contacts', 'organizations')  -- Their times are in the plans' fingerprints.
           GROUP BY 1"""


def command(start):
    """The arguments of the page's one command that starts so."""
    (line,) = re.findall(rf"(?m)^onefold ({start}.*)", PAGE.read_text())
    return shlex.split(line, comments=True)


def as_if_stopped_two_minutes_ago(database, release, receiver):
    """Its retries are then due, and nothing is old enough to be given up."""
    shift = (datetime.now(UTC) - datetime.fromisoformat(release["now"])).total_seconds() - 120
    database.execute(f"SET session_replication_role = replica; SET test.shift = '{shift} seconds'")
    for table, assignments in database.execute(TIMES).fetchall():
        database.execute(f"UPDATE onefold.{table} SET {assignments}")
    database.execute("UPDATE onefold.connections SET url = %s || id WHERE kind = 'webhook'", [f"{receiver.url}/"])
    database.execute("RESET session_replication_role")


@pytest.mark.parametrize("backup", sorted(RELEASES.glob("*.zip")), ids=lambda file: file.stem)
def test_work_in_flight_is_finished_exactly_once_and_there_is_a_way_back(databases, tmp_path, receiver, backup):
    release = json.loads(backup.with_suffix(".json").read_text())
    work, url = release["in_flight"], databases.create("template0")
    machine = Machine(tmp_path, ONEFOLD_DATABASE_URL=url, ONEFOLD_DATA=str(tmp_path / "data"))
    machine.run("restore", backup)
    with psycopg.connect(url, autocommit=True) as database:
        as_if_stopped_two_minutes_ago(database, release, receiver)
        migrations = database.execute(MIGRATIONS).fetchall()

    machine.run(*command("backup"))
    with machine.serve(tmp_path / "data") as server, server.connect() as database:
        api, path = Onefold(server.url, work["key"]), f"/v1/merge-plans/{work['approved_plan']['id']}/execute"
        merge = api.post(path, {"fingerprint": work["approved_plan"]["fingerprint"]})["id"]
        for job in f"merges/{merge}", f"imports/{work['import']}", f"duplicate-scans/{work['scan']}":
            ended = api.wait(f"/v1/{job}", until=lambda job: job["finished_at"])
            assert ended["status"] == "succeeded", (job, ended["failure"])
        batch = api.wait(f"/v1/merge-batches/{work['batch']}", until=lambda batch: batch["status"] == "finished")
        assert (batch["totals"]["succeeded"], batch["totals"]["failed"]) == (3, 0)
        assert api.get(f"/v1/imports/{work['import']}")["counts"]["created"] == IMPORTED_ROWS
        survivors, absorbed = zip(*work["pairs"], strict=True)
        assert sorted(id for (id,) in database.execute("SELECT visitor FROM public.visits")) == sorted(survivors)

        created = sorted([*(each["id"] for each in api.items("/v1/contacts")), *absorbed])
        assert len(created) == 2 + 8 + IMPORTED_ROWS

        def received():
            ours = [each for each in receiver.requests if each.path.endswith(work["webhook"]["id"])]
            return sorted(each.verify(work["webhook"]["secret"])["data"]["id"] for each in ours)

        eventually(lambda: len(received()) >= len(created))
        pulled = Onefold(server.url, work["puller"]["key"]).get(
            f"/v1/connections/{work['puller']['id']}/pull", limit=1000
        )
        assert sorted([*work["acknowledged"], *(event["data"]["id"] for event in pulled["data"])]) == created
        machine.run(*command("check"))
    assert received() == created

    machine.run(*command("restore"), ONEFOLD_DATABASE_URL=(earlier := databases.create("template0")))
    with psycopg.connect(earlier) as database:
        assert database.execute(MIGRATIONS).fetchall() == migrations
