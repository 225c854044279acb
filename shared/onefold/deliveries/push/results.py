"""What an attempt does to its delivery, and the one statement that records a batch of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from psycopg.types.json import Json

from onefold.db import Row
from onefold.db.conditions import any_of
from onefold.deliveries import metrics
from onefold.deliveries.batch_logs import log_batch
from onefold.deliveries.destinations.adapter import OWN_FAULT, Outcome
from onefold.deliveries.push import retry_policy
from onefold.deliveries.queue.claims import Claim
from onefold.integrations import subscriptions
from onefold.runtime import Runtime, Tx


class Result(NamedTuple):
    claim: Claim
    outcome: Outcome
    started_at: datetime
    milliseconds: int
    status: Literal["delivered", "retrying", "dead"]
    next_attempt_at: datetime | None


def judge(claim: Claim, outcome: Outcome, started_at: datetime, seconds: float, runtime: Runtime) -> Result:
    milliseconds = round(seconds * 1000)
    if outcome.error is None:
        return Result(claim, outcome, started_at, milliseconds, "delivered", None)
    now, waits = runtime.clock(), runtime.settings.retry_waits
    if outcome.is_own_fault:
        return Result(claim, outcome, started_at, milliseconds, "retrying", now + retry_policy.OWN_FAULT_WAIT)
    again = None if outcome.permanent else retry_policy.next_attempt_at(claim.attempt, now, waits, outcome.retry_after)
    return Result(claim, outcome, started_at, milliseconds, "retrying" if again else "dead", again)


def settle(tx: Tx, results: Sequence[Result]) -> None:
    """Takes each connection's results in the order they finished. The caller has renewed those connections' leases."""
    if not results:
        return
    locked = tx.rows(
        f"""SELECT id, key, workspace_id, installation_id, connection_id, event_type, status, consecutive_dead,
                  removed_at
           FROM onefold.subscriptions WHERE key = {any_of("keys", "bigint")} ORDER BY key FOR NO KEY UPDATE""",
        keys=Json(list({result.claim.subscription_key for result in results})),
    )
    settled = [results[index] for index in sorted(tx.value(_SETTLE, results=Json(_rows(results)), own_fault=OWN_FAULT))]

    deaths = defaultdict(list)
    for result in settled:
        if result.status != "retrying":
            deaths[result.claim.subscription_key].append(result.status == "dead")
    for subscription in locked:
        subscriptions.count_outcomes(tx, subscription, deaths[subscription["key"]])
    metrics.add(tx, _tally(locked, settled))

    counts = Counter[str](result.status for result in settled)
    tx.after_commit(lambda: log_batch("Settled attempts", counts, (each.claim.correlation_id for each in settled)))


def _tally(locked: Sequence[Row], settled: Sequence[Result]) -> Counter[tuple[str, str, str, int | None]]:
    owners = {each["key"]: (each["workspace_id"], each["connection_id"]) for each in locked}
    return Counter(
        (*owners[each.claim.subscription_key], each.status, each.milliseconds)
        for each in settled
        if each.outcome.error != OWN_FAULT
    )


def _rows(results: Sequence[Result]) -> list[dict[str, object]]:
    return [
        {
            "index": index,
            "key": claim.subscription_key,
            "seq": claim.event_seq,
            "place": claim.place,
            "number": claim.attempt,
            "started_at": started_at,
            "ms": milliseconds,
            "http": outcome.status,
            "error": outcome.error,
            "response": "" if claim.was_erased else outcome.response,
            "status": status,
            "again": next_attempt_at,
        }
        for index, (claim, outcome, started_at, milliseconds, status, next_attempt_at) in enumerate(results)
    ]


# Every request that was made is kept. Its delivery changes only if it is still as it was claimed: one that was retried
# meanwhile has a new place, and the old answer says nothing about the new round. A fault of our own is no attempt:
# it is neither kept nor counted, and only sets the delivery's error and timer.
_SETTLE = """
    WITH result AS MATERIALIZED (
        SELECT index, key, seq, place, number, started_at, ms, http, error, response, status, again,
               error IS DISTINCT FROM %(own_fault)s AS is_attempt
        FROM json_to_recordset(%(results)s) AS result (
            index int, key bigint, seq bigint, place bigint, number smallint, started_at timestamptz, ms int,
            http smallint, error text, response text, status onefold.delivery_status, again timestamptz
        )
    ), kept AS (
        INSERT INTO onefold.delivery_attempts
            (subscription_key, event_seq, place, number, started_at, duration_ms, status, error, response)
        SELECT key, seq, place, number, started_at, ms, http, error, response FROM result WHERE is_attempt
    ), settled AS (
        UPDATE onefold.deliveries d
        SET status = result.status, attempts = d.attempts + result.is_attempt::int, next_attempt_at = result.again,
            response_status = result.http, error = result.error, updated_at = %(now)s
        FROM result
        WHERE d.ctid = (SELECT ctid FROM onefold.deliveries WHERE subscription_key = result.key AND event_seq = seq)
          AND (d.place, d.attempts + 1) = (result.place, result.number) AND d.status IN ('pending', 'retrying')
        RETURNING result.index
    )
    SELECT coalesce(json_agg(index), '[]') FROM settled
"""
