"""A database filled by a release opens whole in today's code.

Each JSON file in releases/ holds what one release's API said about its data, which is in the backup of the same name or
in the file's own `rows`. Never edit one: add a migration. docs/testing.md says how to record the next.
"""

import json
import os
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from onefold import checks
from onefold.db import Database
from onefold.db.migrate import MIGRATIONS, migrate
from onefold.jsontext import from_json
from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from onefold_cli.host import backups
from onefold_cli.host.files import DatabaseFiles
from onefold_cli.host.folder import DataFolder
from tests.db.recording import record
from tests.support.api import Api
from tests.support.receivers import Receiver
from tests.support.subscribers import deliver

RELEASES = Path(__file__).with_name("releases")


@pytest.mark.parametrize("file", sorted(RELEASES.glob("*.json")), ids=lambda file: file.stem)
def test_a_released_database_opens_whole_and_its_waiting_work_goes_on(databases, runtime, clock, tmp_path, file):
    open_and_work(databases, runtime, clock, tmp_path, file)


def open_and_work(databases, runtime, clock, tmp_path, file):
    release = json.loads(file.read_text())
    clock.now = datetime.fromisoformat(release["now"])
    database = Database(url := databases.create("template0"))
    runtime = replace(runtime, database=database, files=DatabaseFiles(database))
    if "rows" in release:
        load(runtime, from_json(file.read_text()), tmp_path)
    else:
        with backups.unpacked(file.with_suffix(".zip"), DataFolder(tmp_path)) as backup:
            backups.restore(backup, DataFolder(tmp_path), url)
    migrate(runtime.database)  # It refuses if a released migration was edited.

    api = Api(runtime, release["key"])
    for target, answer in release["answers"].items():
        assert trimmed(api.request("GET", target).json, like=answer) == answer, target
    assert checks.run(runtime) == []

    clock.now = datetime.now(clock.now.tzinfo)
    with Receiver() as receiver, Receiver() as others:
        with runtime.transaction() as tx:
            tx.run("UPDATE onefold.connections SET url = %(url)s WHERE kind = 'webhook'", url=others.url)
        api.patch(f"/connections/{release['webhook']['id']}", {"url": receiver.url})
        local_worker.work(runtime, Deadline(60))
        deliver(runtime)
    assert api.get(f"/merges/{release['queued_merge']}")["status"] == "succeeded"
    assert [request.verify(release["webhook"]["secret"])["type"] for request in receiver.requests] == [
        "contact.merged"
    ] * 2
    runtime.database.close()


def test_this_release_can_be_recorded(runtime, sql, databases, clock, tmp_path):
    name = os.environ.get("RECORD_RELEASE")
    backup = RELEASES / f"{name}.zip" if name else tmp_path / "trial.zip"
    assert not backup.with_suffix(".json").exists(), "A release is recorded once."
    record(runtime, sql, tmp_path, backup)
    open_and_work(databases, runtime, clock, tmp_path, backup.with_suffix(".json"))


def trimmed(value, like):
    """Without the fields that were added since."""
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: trimmed(value[key], like[key]) for key in like.keys() & value.keys()}
    if isinstance(value, list) and isinstance(like, list) and len(value) == len(like):
        return list(map(trimmed, value, like))
    return value


def load(runtime, release, folder):
    for name in (row["name"] for row in release["rows"]["migrations"]):
        shutil.copy(MIGRATIONS / name, folder)
    migrate(runtime.database, folder)
    with runtime.transaction() as tx:
        tx.run("SET LOCAL session_replication_role = replica")
        tx.run("DELETE FROM onefold.migrations")
        for table, rows in release["rows"].items():
            tx.insert(table, rows)
        tx.run("SELECT setval('onefold.event_seq', %(last)s)", last=release["event_seq"])
