"""Decides how many of a batch's merges run side by side, each in a thread with a connection of its own.

A merge spends much of its time waiting for the database, and more the further away that is. Others fill that time.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from onefold import sources
from onefold.errors import Refusal
from onefold.merges.planning.planner import Planner
from onefold.records.references import ReferencingTable
from onefold.runtime import Runtime, Tx

MAX_THREADS = 12
BATCHES_WITH_THREADS = 2
"""In the whole database, and only one of a workspace. Any other batch uses one thread meanwhile."""
EXTRA_CONNECTIONS = BATCHES_WITH_THREADS * MAX_THREADS
"""The most that all batches together use beyond one each: their further threads', and those that hold their claims."""

PLANS_WORTH_A_THREAD = 25  # Opening a connection and preparing its statements costs as much as several merges.
THREADS_NEARBY = 3  # With no distance to the database: one is in Python, one in Postgres, and one waits for the disk.
ROUND_TRIP_SECONDS_PER_THREAD = 0.0005
"""Each such part of a round trip makes a merge wait about as long as Python needs for another."""


@contextmanager
def threads_for(runtime: Runtime, batch_id: str) -> Iterator[int]:
    """The number of threads that the batch may use until the block ends."""
    with runtime.transaction(autocommit=True) as tx:
        (batch,) = tx.rows(
            """SELECT workspace_id, kind, (
                   SELECT count(*) FROM (
                       SELECT FROM onefold.merge_plans WHERE batch_id = %(id)s AND awaits_batch
                       ORDER BY id LIMIT %(limit)s
                   ) plans
               ) AS waiting FROM onefold.merge_batches WHERE id = %(id)s""",
            id=batch_id,
            limit=MAX_THREADS * PLANS_WORTH_A_THREAD,
        )
        if (threads := batch["waiting"] // PLANS_WORTH_A_THREAD) > 1:
            threads = min(threads, THREADS_NEARBY + int(_round_trip_seconds(tx) / ROUND_TRIP_SECONDS_PER_THREAD))
    if threads > 1 and _groups_are_independent(runtime, batch["workspace_id"], batch["kind"]):
        with runtime.transaction() as claim:
            places = (claim.try_lock(f"batch with threads {n}") for n in range(BATCHES_WITH_THREADS))
            if claim.for_workspace(batch["workspace_id"]).try_lock("batch with threads") and any(places):
                claim.stay_open_while_idle()
                yield threads
                return
    yield 1


def _round_trip_seconds(tx: Tx) -> float:
    """The least of a few, since a busy machine makes some look long."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        tx.ping()
        times.append(time.perf_counter() - began)
    return min(times)


def _groups_are_independent(runtime: Runtime, workspace_id: str, kind: str) -> bool:
    """Whether no merge can change a row that another of the batch reads or writes. If one can, their order matters.

    Groups share no record. But records may point at each other, one of the user's rows may point at records of two
    groups, a change may cascade to such a row, and the user's own functions may do anything.
    """
    # If the table is locked or no longer adopted, the merges say so themselves.
    with suppress(Refusal), runtime.transaction(workspace_id) as tx:
        planner = Planner(tx, sources.find(tx, kind))
        joins_two_records = (
            table.holds_the_records or len(table.references) > 1 or table.references[0].is_array
            for table in planner.references
        )
        if planner.source.has_hierarchy or planner.runs_users_code or any(joins_two_records):
            return False
        return not any(_moving_cascades(tx, table) for table in planner.references)
    return False


def _moving_cascades(tx: Tx, table: ReferencingTable) -> bool:
    """Whether a foreign key changes further rows when the table's rows are pointed at the survivor."""
    return bool(
        tx.value(
            """SELECT true FROM pg_constraint
               WHERE confrelid = ANY(onefold.with_partitions(%(oid)s::oid)::oid[]) AND confupdtype IN ('c', 'n', 'd')
                 AND onefold.column_names(confrelid, confkey) && %(columns)s::text[] LIMIT 1""",
            oid=table.oid,
            columns=table.columns,
        )
    )
