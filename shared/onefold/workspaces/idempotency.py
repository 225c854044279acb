"""A repeated request gets the first answer. The answer commits with the work, so neither exists alone."""

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta

from onefold.db.sets import ours
from onefold.errors import Conflict, Invalid
from onefold.ids import ID_SUFFIX
from onefold.runtime import Runtime, Tx

KEPT_FOR = timedelta(hours=24)
SWEEP_ROWS = 50_000

ANYONE = "anyone"

_CONTACT_ID = re.compile(f"contact_{ID_SUFFIX}")
_IMPORT_ID = re.compile(f"import_{ID_SUFFIX}")


def once(tx: Tx, path: str, idempotency_key: str, body: bytes, work: Callable[[], str]) -> str:
    """Does `work`, unless this credential already did under this path and key. A refusal is not saved."""
    request_key = hashlib.sha256(f"{tx.actor} {path} {idempotency_key}".encode(errors="replace")).hexdigest()
    body_hash = hashlib.sha256(body).hexdigest()
    tx.lock(request_key)  # A repeat that overtakes the first request waits here for its answer.
    saved = tx.row(
        """SELECT body_hash, sealed_body FROM onefold.saved_responses
           WHERE workspace_id = %(workspace)s AND request_key = %(key)s AND created_at > %(since)s""",
        key=request_key,
        since=tx.now - KEPT_FOR,
    )
    if saved and saved["body_hash"] != body_hash:
        raise Invalid("Idempotency-Key", "was already used with another body", code="idempotency_key_reused")
    if saved and saved["sealed_body"] is None:
        raise Conflict("This request was carried out, and its answer has since been erased.", code="erased")
    if saved:
        return tx.runtime.vault.open(saved["sealed_body"])
    answer = work()
    tx.run(
        """INSERT INTO onefold.saved_responses
           VALUES (%(workspace)s, %(key)s, %(body_hash)s, %(sealed)s, %(contact_ids)s, %(now)s)
           ON CONFLICT (workspace_id, request_key) DO UPDATE
           SET body_hash = excluded.body_hash, sealed_body = excluded.sealed_body,
               contact_ids = excluded.contact_ids, created_at = excluded.created_at""",
        key=request_key,
        body_hash=body_hash,
        sealed=tx.runtime.vault.seal(answer),
        contact_ids=_contacts_in(answer),
    )
    return answer


def forget_answers_about(tx: Tx, contact_ids: list[str]) -> None:
    """The rows stay, so that repeating the request that made a contact does not make it again."""
    tx.run(
        f"""UPDATE onefold.saved_responses SET sealed_body = NULL
            WHERE {ours("saved_responses")} AND contact_ids && %(ids)s::text[]""",
        ids=[*contact_ids, ANYONE],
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
    """An import shows its file's name and first rows, and no id says whose they are."""
    return [ANYONE] if _IMPORT_ID.search(answer) else list(set(_CONTACT_ID.findall(answer)))
