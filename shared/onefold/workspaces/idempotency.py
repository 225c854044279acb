"""Idempotency keys: a repeated request gets the answer that was saved for the first.

A request claims its key, does its work and saves its answer in one transaction, so none of them exists alone. Only work
that calls the network, as a test event does, commits halfway. A repeat then finds a claim with no answer, and waits.
"""

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from time import sleep
from typing import NamedTuple

from onefold.db.conditions import in_workspace, without_index
from onefold.errors import Conflict, Invalid
from onefold.ids import ID_SUFFIX
from onefold.runtime import Runtime, Tx

KEPT_FOR = timedelta(hours=24)
SWEEP_ROWS = 50_000
ABANDONED_AFTER = timedelta(seconds=30)  # No request lives longer, so the process that made the claim has died.
PAUSE_SECONDS = 0.1
MAX_PAUSES = 200  # The total wait is longer than a test event can take, and shorter than a request's limit.

UNANSWERED = ""  # The `sealed_body` of a claim. That of an erased answer is null.
ANYONE = "anyone"

_CONTACT_ID = re.compile(f"contact_{ID_SUFFIX}")
_SUBSCRIPTION_OF_DELIVERY = re.compile(f'"subscription_id":"(subscription_{ID_SUFFIX})"')
_NAMES_NO_ID = re.compile(f'text/html|import_{ID_SUFFIX}|"(?:survivor|record)_id":"(?!(?:contact|org)_{ID_SUFFIX}")')


class Answer(NamedTuple):
    text: str
    is_repeat: bool


def once(tx: Tx, path: str, idempotency_key: str, body: bytes, work: Callable[[], str]) -> Answer:
    """Does `work`, unless this credential already did under this path and key. A refusal is not saved.

    Call this before any other statement of the transaction.
    """
    request_key = hashlib.sha256(f"{tx.actor} {path} {idempotency_key}".encode(errors="replace")).hexdigest()
    body_hash = hashlib.sha256(body).hexdigest()
    for _ in range(MAX_PAUSES):
        if _claim(tx, request_key, body_hash):
            return Answer(_save(tx, request_key, work()), is_repeat=False)
        if (saved := _saved_answer(tx, request_key, body_hash)) is not None:
            return Answer(saved, is_repeat=True)
        tx.commit()  # Frees the row, which the first request needs in order to save its answer.
        sleep(PAUSE_SECONDS)
    raise Conflict("The first request with this Idempotency-Key is still under way. Try again.", code="under_way")


def _claim(tx: Tx, request_key: str, body_hash: str) -> bool:
    """Whether this request must do the work. If another request's claim is not committed yet, this waits for it.

    Either way the row is then locked, so the sweep cannot take it.
    """
    claimed = tx.count(
        """INSERT INTO onefold.saved_responses AS saved
               (workspace_id, request_key, body_hash, sealed_body, contact_ids, created_at)
           VALUES (%(workspace)s, %(key)s, %(body_hash)s, %(unanswered)s, '{}', %(now)s)
           ON CONFLICT (workspace_id, request_key) DO UPDATE
           SET body_hash = excluded.body_hash, sealed_body = excluded.sealed_body,
               contact_ids = excluded.contact_ids, created_at = excluded.created_at
           WHERE saved.created_at <= %(expired)s
              OR saved.sealed_body = %(unanswered)s AND saved.created_at <= %(abandoned)s""",
        key=request_key,
        body_hash=body_hash,
        unanswered=UNANSWERED,
        expired=tx.now - KEPT_FOR,
        abandoned=tx.now - ABANDONED_AFTER,
    )
    return bool(claimed)


def _save(tx: Tx, request_key: str, answer: str) -> str:
    tx.run(
        f"""UPDATE onefold.saved_responses SET sealed_body = %(sealed)s, contact_ids = %(contact_ids)s
           WHERE {in_workspace()} AND request_key = %(key)s""",
        key=request_key,
        sealed=tx.runtime.vault.seal(answer),
        contact_ids=_contacts_in(answer) + list(set(_SUBSCRIPTION_OF_DELIVERY.findall(answer))),
    )
    return answer


def _saved_answer(tx: Tx, request_key: str, body_hash: str) -> str | None:
    """None while the first request is still waiting for the network."""
    (saved,) = tx.rows(
        f"""SELECT body_hash, sealed_body FROM onefold.saved_responses
           WHERE {in_workspace()} AND request_key = %(key)s""",
        key=request_key,
    )
    if saved["sealed_body"] is None:
        raise Conflict("This request was carried out, and its answer has since been erased.", code="erased")
    if saved["body_hash"] != body_hash:
        raise Invalid("Idempotency-Key", "was already used with another body", code="idempotency_key_reused")
    return None if saved["sealed_body"] == UNANSWERED else tx.runtime.vault.open(saved["sealed_body"])


def forget_answers_about(tx: Tx, contact_ids: list[str]) -> None:
    """Erases the saved answers that mention these contacts. The rows stay, so that a repeat cannot make them again.

    The hash of the request goes too, since it could confirm a guess at the contact's fields.
    """
    _forget(tx, [*contact_ids, ANYONE])


def forget_answers_about_deliveries(tx: Tx, subscription_ids: list[str]) -> None:
    """Erases the saved answers that show a delivery of these subscriptions, once its fields may no longer be seen."""
    _forget(tx, subscription_ids)


def _forget(tx: Tx, ids: list[str]) -> None:
    tx.run(
        f"""UPDATE onefold.saved_responses SET sealed_body = NULL, body_hash = ''
            WHERE {without_index(in_workspace())} AND contact_ids && %(ids)s::text[]""",
        ids=ids,
    )


def sweep(runtime: Runtime) -> None:
    with runtime.transaction() as tx:
        tx.run(
            """WITH expired AS MATERIALIZED (
                   SELECT workspace_id, request_key FROM onefold.saved_responses WHERE created_at <= %(since)s
                   LIMIT %(limit)s FOR UPDATE SKIP LOCKED
               )
               DELETE FROM onefold.saved_responses saved USING expired
               WHERE (saved.workspace_id, saved.request_key) = (expired.workspace_id, expired.request_key)""",
            since=tx.now - KEPT_FOR,
            limit=SWEEP_ROWS,
        )


def _contacts_in(answer: str) -> list[str]:
    """The contacts that an answer mentions.

    An import's sample rows have no ids, an adopted row's key is not recognisable, and a page of the console may show
    anything. So any erasure clears those.
    """
    return [ANYONE] if _NAMES_NO_ID.search(answer) else list(set(_CONTACT_ID.findall(answer)))
