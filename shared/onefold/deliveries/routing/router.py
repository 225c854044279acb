"""The routing worker: takes each workspace's events from the outbox in order, and has them made into deliveries.

Workspaces take turns, a batch each. Only one router at a time works on a workspace, and a router passes over a
workspace that is locked, so any number of them can run side by side and none waits for another.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import psycopg
from psycopg.types.json import Json

from onefold.db import Row
from onefold.deliveries.routing.matching import route_events
from onefold.events import commit_order, outbox
from onefold.integrations import flow
from onefold.integrations.filters import past_filters
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime, Tx

EVENTS_AT_ONCE = 1000
FEW_EVENTS = 20  # Workspaces with no more than this share a batch, so that a thousand of them need few transactions.
MARGIN_SECONDS = 2.0
POLL_SECONDS = 0.025  # The pause while every workspace with events is locked.
ROW_LOCK_WAIT = "100ms"  # For a connection's queue, which an acknowledgement or a replay locks for a moment.
RETRY_SECONDS = 0.5  # For a workspace whose queue stayed locked for longer.


@dataclass
class _Pass:
    """Goes through a workspace's events in order of number, up to the newest that had committed when it began.

    It never turns back, so it does not reread the rows that it has deleted. An event with a lower number that commits
    meanwhile waits for the next pass. A later change to the same record cannot overtake it, being numbered beyond this
    pass's end.
    """

    workspace_id: str
    last: int
    has_few_events: bool
    after: int = 0
    not_before: float = 0.0  # By the monotonic clock.


def route(runtime: Runtime, deadline: Deadline) -> datetime | None:
    """Routes the outbox's events until none is left, and returns None. If time runs out first, it returns now."""
    if not _take_turns(runtime, deadline, lambda: _new_passes(runtime)):
        return runtime.clock()
    with runtime.transaction(autocommit=True) as tx:
        past_filters.purge(tx)
    return None


def route_one_pass(runtime: Runtime, workspace_id: str, deadline: Deadline, before: int | None) -> bool:
    """Routes the events that have committed, or those of them numbered before `before`. False if time runs out."""
    passes = _new_passes(runtime)
    if not (only := passes.get(workspace_id)):
        return True
    only.last = min(only.last, before or only.last)
    return _take_turns(runtime, deadline, lambda: {workspace_id: only} if only.after < only.last else {})


def _take_turns(runtime: Runtime, deadline: Deadline, new_passes: Callable[[], dict[str, _Pass]]) -> bool:
    """It asks for new passes after each round, so a workspace waits for one batch of each busy one at most."""
    passes: dict[str, _Pass] = {}
    while passes := new_passes() | passes:
        ready = [each for each in passes.values() if each.not_before <= time.monotonic()]
        for group in list(_groups(ready)) or [[]]:
            if deadline.remaining() < MARGIN_SECONDS:
                return False
            if group:
                _route_next_batch(runtime, group, max(1, EVENTS_AT_ONCE // len(group)))
            else:
                time.sleep(POLL_SECONDS)
        passes = {id: each for id, each in passes.items() if each.after < each.last}
    return True


def _groups(passes: Sequence[_Pass]) -> Iterator[Sequence[_Pass]]:
    small, size = [each for each in passes if each.has_few_events], max(1, EVENTS_AT_ONCE // FEW_EVENTS)
    yield from (small[start : start + size] for start in range(0, len(small), size))
    yield from ([each] for each in passes if not each.has_few_events)


def _new_passes(runtime: Runtime) -> dict[str, _Pass]:
    """One for each workspace with unrouted events. It hops along the index, from one workspace's newest to the next."""
    select = f"SELECT workspace_id, seq FROM onefold.outbox WHERE {outbox.BY_WORKSPACE}"
    newest_first = "ORDER BY workspace_id DESC, seq DESC"
    with runtime.transaction(autocommit=True) as tx:
        rows = tx.rows(
            f"""WITH RECURSIVE newest AS (
                    ({select} {newest_first} LIMIT 1)
                    UNION ALL
                    SELECT next.workspace_id, next.seq
                    FROM newest, LATERAL ({select} AND workspace_id < newest.workspace_id {newest_first} LIMIT 1) next
                )
                SELECT workspace_id, seq AS last, (
                    SELECT seq FROM onefold.outbox WHERE {outbox.of_workspace("newest.workspace_id")}
                    {newest_first} OFFSET {FEW_EVENTS} LIMIT 1
                ) IS NULL AS has_few_events FROM newest"""
        )
    return {row["workspace_id"]: _Pass(**row) for row in rows}


def _route_next_batch(runtime: Runtime, passes: Sequence[_Pass], limit: int) -> None:
    """Takes up to `limit` events of each pass. A batch that fails is split until the bad event is alone."""
    events: list[Row] = []
    try:
        with runtime.transaction() as tx:
            locked = _lock_workspaces(tx, passes)
            events = _unrouted(tx, locked, limit) if locked else []
            routed = route_events(tx, events) if events else []
    except Exception as error:
        is_blocked = isinstance(error, psycopg.errors.LockNotAvailable)
        if not is_blocked and (not events or isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)):
            raise  # The database is at fault, not an event.
        if len(passes) > 1:
            for half in passes[::2], passes[1::2]:
                _route_next_batch(runtime, half, limit)
        elif is_blocked:
            passes[0].not_before = time.monotonic() + RETRY_SECONDS
            passes[0].has_few_events = False  # So that it no longer holds up a shared batch.
        elif len(events) > 1:
            _route_next_batch(runtime, passes, len(events) // 2)
        else:
            _set_aside(runtime, events[0], error)
            passes[0].after = events[0]["seq"]
    else:
        with_events = {event["workspace_id"] for event in events}
        reached = {event["workspace_id"]: event["seq"] for event in routed}
        for each in locked:
            each.after = reached.get(each.workspace_id, each.after) if each.workspace_id in with_events else each.last


def _lock_workspaces(tx: Tx, passes: Sequence[_Pass]) -> list[_Pass]:
    """Returns the passes whose workspaces it could lock, and puts the others off for a moment."""
    tx.run(f"SET LOCAL lock_timeout = '{ROW_LOCK_WAIT}'")
    locked = flow.try_lock_routing(tx, [each.workspace_id for each in passes])
    for each in passes:
        if each.workspace_id not in locked:
            each.not_before = time.monotonic() + POLL_SECONDS
    return [each for each in passes if each.workspace_id in locked]


def _unrouted(tx: Tx, passes: Sequence[_Pass], limit: int) -> list[Row]:
    """Every workspace's first event comes before any second one, because a batch may be cut short."""
    return tx.rows(
        f"""SELECT unrouted.seq, pass.id AS workspace_id, type, own, correlation_id,
                   {commit_order.MAY_BE_LATE} AS may_be_late
            FROM json_to_recordset(%(passes)s) AS pass (id text, after bigint, last bigint), LATERAL (
                SELECT seq FROM onefold.outbox
                WHERE {outbox.of_workspace("pass.id")} AND seq > pass.after AND seq <= pass.last
                ORDER BY workspace_id, seq LIMIT %(limit)s
            ) unrouted LEFT JOIN LATERAL (
                SELECT seq, type, own, correlation_id, occurred_at FROM onefold.events WHERE seq = unrouted.seq LIMIT 1
            ) events ON true
            ORDER BY row_number() OVER (PARTITION BY pass.id ORDER BY unrouted.seq), unrouted.seq""",
        passes=Json([{"id": each.workspace_id, "after": each.after, "last": each.last} for each in passes]),
        limit=limit,
    )


def _set_aside(runtime: Runtime, event: Row, error: Exception) -> None:
    """Moves an event out of the outbox, so that it blocks no other, until an operator has it routed again."""
    log_fault("An event could not be routed", error, event_seq=event["seq"], correlation_id=event["correlation_id"])
    with runtime.transaction(event["workspace_id"]) as tx:
        tx.run(
            """WITH taken AS (DELETE FROM onefold.outbox WHERE seq = %(seq)s RETURNING seq)
               INSERT INTO onefold.unroutable_events (seq, workspace_id, error, created_at)
               SELECT seq, %(workspace)s, %(error)s, %(now)s FROM taken
               ON CONFLICT DO NOTHING""",
            seq=event["seq"],
            error=type(error).__name__,
        )
