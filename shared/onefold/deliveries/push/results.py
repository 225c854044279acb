"""The result of an attempt: the status that its delivery gets, and how a batch of results is recorded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries import metrics
from onefold.deliveries.batch_logs import log_batch
from onefold.deliveries.destinations.adapter import OWN_FAULT, Outcome
from onefold.deliveries.models import Status
from onefold.deliveries.push import retry_policy
from onefold.deliveries.queue import turns
from onefold.deliveries.queue.claims import Claim
from onefold.integrations import subscriptions
from onefold.runtime import Runtime, Tx


class Result(NamedTuple):
    claim: Claim
    outcome: Outcome
    connection_version: int  # When the request was made.
    started_at: datetime
    milliseconds: int
    status: Status
    next_attempt_at: datetime | None

    @property
    def may_stop_sending(self) -> bool:
        """A dead delivery may be the 50th in a row, which pauses the subscription."""
        return self.status == "dead" or self.outcome.needs_backoff


def next_status(runtime: Runtime, claim: Claim, outcome: Outcome, jitter: float) -> tuple[Status, datetime | None]:
    """The delivery's status after this attempt, and the time of its next attempt if it gets one."""
    if outcome.error is None:
        return "delivered", None
    now, waits = runtime.clock(), runtime.settings.retry_waits
    if outcome.is_own_fault:
        return "retrying", now + retry_policy.OWN_FAULT_WAIT
    if outcome.permanent or claim.attempt > len(waits):
        return "dead", None
    return "retrying", now + retry_policy.retry_wait(waits[claim.attempt - 1] * jitter, outcome, now)


def record(tx: Tx, results: Sequence[Result]) -> None:
    """Takes each connection's results in the order they finished. The caller has renewed those connections' leases."""
    if not results:
        return
    locked = _lock_subscriptions(tx, {result.claim.subscription_key for result in results})
    (recorded,) = tx.rows(_RECORD, results=Json(_rows(results)), own_fault=OWN_FAULT)
    applied = [results[index] for index in sorted(recorded["indexes"])]
    turns.start_next(tx, recorded["ended_turns"])
    _count_dead_in_a_row(tx, locked, applied)
    _add_metrics(tx, locked, applied)

    counts = Counter[str](result.status for result in applied)
    tx.after_commit(lambda: log_batch("Settled attempts", counts, (each.claim.correlation_id for each in applied)))


def _lock_subscriptions(tx: Tx, keys: set[int]) -> list[Row]:
    return tx.rows(
        f"""SELECT id, key, workspace_id, installation_id, connection_id, event_type, status, consecutive_dead,
                   removed_at
            FROM onefold.subscriptions WHERE key = {any_of("keys", "bigint")} ORDER BY key FOR NO KEY UPDATE""",
        keys=Json(list(keys)),
    )


def _count_dead_in_a_row(tx: Tx, locked: Sequence[Row], results: Sequence[Result]) -> None:
    is_dead = defaultdict(list)
    for result in results:
        if result.status != "retrying":
            is_dead[result.claim.subscription_key].append(result.status == "dead")
    for subscription in locked:
        subscriptions.count_outcomes(tx, subscription, is_dead[subscription["key"]])


def _add_metrics(tx: Tx, locked: Sequence[Row], results: Sequence[Result]) -> None:
    owners = {each["key"]: (each["workspace_id"], each["connection_id"]) for each in locked}
    attempts = (each for each in results if not each.outcome.is_own_fault)
    metrics.add(
        tx, Counter((*owners[each.claim.subscription_key], each.status, each.milliseconds) for each in attempts)
    )


def _rows(results: Sequence[Result]) -> list[dict[str, object]]:
    return [
        {
            "index": index,
            "key": claim.subscription_key,
            "seq": claim.event_seq,
            "place": claim.position,
            "number": claim.attempt,
            "started_at": started_at,
            "ms": milliseconds,
            "http": outcome.status,
            "error": outcome.error,
            "response": "" if claim.was_erased else outcome.response,
            "status": status,
            "retry_at": next_attempt_at,
        }
        for index, (claim, outcome, _, started_at, milliseconds, status, next_attempt_at) in enumerate(results)
    ]


# Saves every attempt, and returns the indexes of the results that also changed their delivery. A delivery changes only
# if it is still as it was claimed: one that a person retried meanwhile has a new position, and must be sent again.
# A fault of Onefold's own is no attempt. It is neither saved nor counted, and only sets the delivery's error and timer.
_RECORD = """
    WITH result AS (
        SELECT index, key, seq, place, number, started_at, ms, http, error, response, status, retry_at,
               error IS DISTINCT FROM %(own_fault)s AS is_attempt
        FROM json_to_recordset(%(results)s) AS result (
            index int, key bigint, seq bigint, place bigint, number smallint, started_at timestamptz, ms int,
            http smallint, error text, response text, status onefold.delivery_status, retry_at timestamptz
        )
    ), saved AS (
        INSERT INTO onefold.delivery_attempts
            (subscription_key, event_seq, place, number, started_at, duration_ms, status, error, response)
        SELECT key, seq, place, number, started_at, ms, http, error, response FROM result WHERE is_attempt
    ), applied AS (
        UPDATE onefold.deliveries d
        SET status = result.status, attempts = d.attempts + result.is_attempt::int, next_attempt_at = result.retry_at,
            response_status = result.http, error = result.error, updated_at = %(now)s
        FROM result
        WHERE (d.subscription_key, d.event_seq) = (result.key, result.seq)
          AND (d.place, d.attempts + 1) = (result.place, result.number) AND d.status IN ('pending', 'retrying')
        RETURNING result.index, d.status, d.subject_key, d.turn
    )
    SELECT coalesce(json_agg(index), '[]') AS indexes,
           coalesce(json_agg(ARRAY[subject_key, turn]) FILTER (WHERE subject_key IS NOT NULL AND status <> 'retrying'),
                    '[]') AS ended_turns
    FROM applied
"""
