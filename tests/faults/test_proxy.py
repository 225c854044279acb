"""The proxy must really lose what it says, or the harness would test less than it reports."""

import time
from contextlib import suppress
from dataclasses import replace

import psycopg
import pytest

from onefold.db import Database
from onefold.merges.workflow.tasks import TransientError
from tests.support.merges import group, pipelined_transaction, run_task

TIMES_TO_PREPARE = 7


@pytest.mark.parametrize("pipelined", [False, True])
@pytest.mark.parametrize("earlier", [0, TIMES_TO_PREPARE])
@pytest.mark.parametrize(("cut", "saved"), [("before", 0), ("after", 1)])
def test_a_cut_loses_the_commit_or_only_its_reply(
    runtime, sql, database_proxy, monkeypatch, pipelined, earlier, cut, saved
):
    sql("CREATE TABLE onefold.numbers (n int)")
    proxied, sync = replace(runtime, database=Database(database_proxy.url)), psycopg.Pipeline._exit_gen
    # The message that ends a pipeline may reach the proxy well after the COMMIT.
    monkeypatch.setattr(psycopg.Pipeline, "_exit_gen", lambda self: time.sleep(0.01) or sync(self))

    def save():
        with pipelined_transaction(proxied) if pipelined else proxied.transaction() as tx:
            tx.run("INSERT INTO onefold.numbers VALUES (1)")

    for _ in range(1 + earlier):
        save()
    database_proxy.at_commit = lambda: cut
    with pytest.raises(psycopg.OperationalError):
        save()
    assert len(sql("SELECT n FROM onefold.numbers")) == 1 + earlier + saved


@pytest.mark.parametrize("cut", ["before", "after"])
@pytest.mark.parametrize("commit", range(5))
def test_a_batch_that_is_cut_at_any_commit_ends_with_no_attempt_open(api, sql, runtime, database_proxy, cut, commit):
    batch = api.post("/merge-batches", {"groups": [group(api.contact(), api.contact()) for _ in range(3)]})
    api.post(f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
    (run,) = runtime.workflows.statuses
    proxied = replace(runtime, database=Database(database_proxy.url))
    with proxied.transaction():
        cuts = iter([None] * commit + [cut])  # One queues the first attempt, and one ends each merge.
    database_proxy.at_commit = lambda: next(cuts, None)

    with suppress(TransientError):
        run_task(proxied, run)

    assert (run_task(proxied, run), list(cuts)) == ("succeeded", [])
    statuses = [merge["status"] for merge in api.items("/merges") if merge["job"]["reported_at"]]
    assert len(statuses) == 3
    assert statuses.count("failed") <= (cut == "before")
    assert statuses.count("succeeded") == len(sql("SELECT id FROM onefold.aliases"))
