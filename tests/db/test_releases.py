"""A database filled by a release opens whole in today's code.

Each file in releases/ holds one release's rows, and what the API said about them. Never edit one: add a migration.
Write the next with `RECORD_RELEASE=0.2 ./run test tests/db/test_releases.py`.
"""

import json
import os
import re
import shutil
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from onefold import checks
from onefold.api.routes import all_endpoints
from onefold.db import Database
from onefold.db.migrate import MIGRATIONS, migrate
from onefold.imports.jobs import worker as importing
from onefold.jsontext import from_json
from onefold.merges.workflow import local_worker
from onefold.runtime import Deadline
from tests.support import merges
from tests.support.api import Api
from tests.support.receivers import Receiver
from tests.support.samples import PERSON, Samples
from tests.support.subscribers import Subscriber, deliver, run_routing

RELEASES = Path(__file__).with_name("releases")
NOT_STORED = re.compile(r"/v1/event-types.*|.*>/duplicates")  # The code works these out afresh.


@pytest.mark.parametrize("file", sorted(RELEASES.glob("*.json")), ids=lambda file: file.stem)
def test_a_released_database_opens_whole_and_its_waiting_work_goes_on(databases, runtime, clock, tmp_path, file):
    release = json.loads(file.read_text())
    clock.now = datetime.fromisoformat(release["now"])
    runtime = replace(runtime, database=Database(databases.create("template0")))
    load(runtime, from_json(file.read_text()), tmp_path)
    migrate(runtime.database)  # It refuses if a released migration was edited.

    api = Api(runtime, release["key"])
    for target, answer in release["answers"].items():
        assert trimmed(api.request("GET", target).json, like=answer) == answer, target
    assert checks.run(runtime) == []

    clock.now = datetime.now(clock.now.tzinfo)
    with Receiver() as receiver:
        api.patch(f"/connections/{release['webhook']['id']}", {"url": receiver.url})
        local_worker.work(runtime, Deadline(60))
        deliver(runtime)
    assert api.get(f"/merges/{release['queued_merge']}")["status"] == "succeeded"
    assert [request.verify(release["webhook"]["secret"])["type"] for request in receiver.requests] == [
        "contact.merged"
    ] * 2
    runtime.database.close()


def test_there_is_a_release_to_open(runtime, sql):
    if name := os.environ.get("RECORD_RELEASE"):
        (RELEASES / f"{name}.json").write_text(json.dumps(record(runtime, sql)) + "\n")
    assert list(RELEASES.glob("*.json"))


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


def record(runtime, sql):
    """One of everything, with a delivery waiting and a merge queued."""
    with Receiver() as receiver:
        samples = Samples(runtime, receiver)
        api = samples.api
        requests = [samples.request(each) for each in all_endpoints() if each.method == "GET"]
        api.post(f"/imports/{samples.upload}/run")
        importing.work(runtime, Deadline(60))
        api.delete(f"/subscriptions/{samples.subscription}")
        webhook = Subscriber(api, receiver.url, "contact.merged").connection
        custom = {"big": 2**70, "float": 1e30, "text": "Zoë"}
        merges.merge(api, api.contact(**PERSON, custom=custom), api.contact(email_opt_out=True))
        queued = merges.submit(api, api.post("/merge-plans", samples.new_group()))
        run_routing(runtime)
    replies = {each.target: each.send(api) for each in requests if not NOT_STORED.fullmatch(each.endpoint.path)}
    tables = sql(
        """SELECT table_name, string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position) AS columns
           FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name)
           WHERE table_schema = 'onefold' AND is_generated = 'NEVER' GROUP BY 1 ORDER BY 1"""
    )
    return {
        "now": runtime.clock().isoformat(),
        "key": api.key,
        "webhook": {name: webhook[name] for name in ("id", "secret")},
        "queued_merge": queued["id"],
        "event_seq": sql("SELECT last_value FROM onefold.event_seq")[0]["last_value"],
        "rows": {
            name: [row["t"] for row in sql(f"SELECT to_json(t) AS t FROM (SELECT {columns} FROM onefold.{name}) t")]
            for name, columns in (table.values() for table in tables)
        },
        "answers": {target: reply.json for target, reply in replies.items() if reply.status == 200},
    }
