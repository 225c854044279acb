"""Keeps what the latest scan learned about a workspace, so that checking one record can weigh it the same way."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace
from onefold.duplicates.matching.fields import Profile
from onefold.duplicates.matching.model import Frequencies, Model
from onefold.runtime import Tx
from onefold.sources.base import Source

#: Before any scan, a workspace's records are counted only this far.
COUNTED_RECORDS = 5000


def replace(tx: Tx, source: Source, scan_id: str, model: Model, frequencies: Frequencies) -> None:
    tx.run(
        f"""WITH old AS (
               DELETE FROM onefold.duplicate_models WHERE {in_workspace()} AND kind = %(kind)s
               RETURNING scan_id
           )
           DELETE FROM onefold.common_values WHERE scan_id = (SELECT scan_id FROM old)""",
        kind=source.name,
    )
    stored = asdict(model) | {"populations": frequencies.populations}
    row = {"workspace_id": tx.workspace_id, "kind": source.name, "scan_id": scan_id, "model": stored}
    tx.insert("duplicate_models", [row])
    add_common(tx, scan_id, ((hash_of(scan_id, *key), holders) for key, holders in frequencies.holders.items()))


def add_common(tx: Tx, scan_id: str, holders_by_hash: Iterable[tuple[int, int]]) -> None:
    tx.insert("common_values", ({"scan_id": scan_id, "hash": hash, "holders": n} for hash, n in holders_by_hash))


def load(tx: Tx, source: Source, profile: Profile, keys: Iterable[tuple[str, str]]) -> tuple[Model, Frequencies]:
    """The model, with the frequencies of these (field, key) pairs. Before any scan, the priors."""
    row = tx.row(
        f"""SELECT scan_id, model::text FROM onefold.duplicate_models
           WHERE {in_workspace()} AND kind = %(kind)s""",
        kind=source.name,
    )
    stored = json.loads(row["model"]) if row else {}  # The weights are floats, and `from_json` would give Decimals.
    populations = stored.pop("populations", {})
    if not row:
        return Model.prior(profile, source.count(tx, COUNTED_RECORDS)), Frequencies({}, {})
    by_hash = {hash_of(row["scan_id"], *key): key for key in keys}
    # Each is looked up by itself. The statistics know nothing of a new scan, so a list would be tried on all its rows.
    common = tx.rows(
        """SELECT hash, holders FROM json_array_elements_text(%(hashes)s) wanted, LATERAL (
               SELECT hash, holders FROM onefold.common_values
               WHERE scan_id = %(scan_id)s AND hash = wanted::bigint OFFSET 0
           ) common""",
        scan_id=row["scan_id"],
        hashes=Json(list(by_hash)),
    )
    holders = {by_hash[each["hash"]]: each["holders"] for each in common}
    return Model(**stored).fitted_to(profile), Frequencies(populations, holders)


def hash_of(scan_id: str, field: str, key: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{scan_id} {field} {key}".encode(), digest_size=8).digest(), signed=True)
