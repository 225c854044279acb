"""Release 0.1 kept the filters of removed subscriptions."""

import json
from dataclasses import replace

import pytest

from onefold.db import Database
from onefold.db.migrate import migrate
from tests.db.test_releases import RELEASES, load
from tests.support.subscribers import run_routing

FILTER = {"field": "first_name", "op": "eq", "value": "Nobody"}


@pytest.mark.parametrize("unrouted", [False, True], ids=["all routed", "a change from before the removal unrouted"])
def test_the_upgrade_purges_them_and_loses_no_change(databases, runtime, tmp_path, unrouted):
    release = json.loads((RELEASES / "0.1.json").read_text())
    rows = release["rows"]
    for subscription in rows["subscriptions"]:
        subscription["filter"] = FILTER
    (removed,) = (each for each in rows["subscriptions"] if each["removed_at"])
    delivery = next(each for each in rows["deliveries"] if each["subscription_key"] == removed["key"])
    if unrouted:
        rows["deliveries"].remove(delivery)
        rows["outbox"].append({"seq": delivery["event_seq"]})
    runtime = replace(runtime, database=Database(databases.create("template0")))
    load(runtime, release, tmp_path)

    migrate(runtime.database)
    if unrouted:
        run_routing(runtime)
    with runtime.transaction() as tx:
        filters = {row["id"]: row["filter"] for row in tx.rows("SELECT id, filter FROM onefold.subscriptions")}
        status = tx.value(
            """SELECT status::text FROM onefold.deliveries
               WHERE subscription_key = %(subscription_key)s AND event_seq = %(event_seq)s""",
            **delivery,
        )
    runtime.database.close()
    assert filters.pop(removed["id"]) is None
    assert list(filters.values()) == [FILTER] * (len(rows["subscriptions"]) - 1) != []
    assert status == ("skipped_filter" if unrouted else delivery["status"])
