"""Finds the contacts or organizations that share a value with a record, by a few index lookups."""

from onefold.db.conditions import in_workspace, without_index
from onefold.records import indexing
from onefold.records.kinds import CONTACT, RecordKind
from onefold.runtime import Tx
from onefold.sources.base import MOST_SHARING, Probe

#: Of the records that a lookup reads, it passes on this many of the most similar.
COMPARED = 12
MANY = 20


def find(tx: Tx, kind: RecordKind, probe: Probe) -> set[str]:
    """Where many records share a value, those with a like name or place are preferred."""
    record = probe.record
    phones = indexing.search_text({"phones": record["phones"]}).split()
    terms = [*map(indexing.email_term, record["emails"]), *map(indexing.domain_term, record["domains"])]
    parameters = {
        "words": [*(f"{stem}:*" for stem in probe.name_stems), *phones[:2]],
        "address": record.get("address"),
        "birth_date": record.get("birth_date"),
        "keys": [indexing.lookup_key(tx.workspace_id, kind, term) for term in terms],
        "searches": [*probe.name_searches, *([" | ".join(phones)] if phones else [])],
        "organization_ids": list(record["organization_ids"]),
    }
    return set(tx.column(" UNION ".join(_lookups(kind)), **parameters))


def _lookups(kind: RecordKind) -> list[str]:
    """One query for each way to find candidates. `without_index` keeps stale statistics from reading the workspace."""
    same_street = "onefold.street_start(address) = onefold.street_start(%(address)s::json)"
    # These indexes hold the workspace too. A subquery hides which one it is, so that a new one does not seem empty.
    ours = "workspace_id = (SELECT %(workspace)s::text)"

    def best(condition: str, for_each: str = "(SELECT) once") -> str:
        return f"""SELECT id FROM {for_each}, LATERAL (
            SELECT id FROM (
                SELECT id, search, address FROM onefold.{kind.plural} WHERE {condition} LIMIT {MOST_SHARING}
            ) sharing
            ORDER BY (SELECT count(*) FROM unnest(%(words)s::tsquery[]) word WHERE search @@ word)
                + coalesce((lower(address ->> 'postal_code') = lower(%(address)s::json ->> 'postal_code'))::int, 0)
                + coalesce((lower(address ->> 'city') = lower(%(address)s::json ->> 'city'))::int, 0) DESC
            LIMIT {COMPARED}
        ) closest"""

    lookups = [
        best(f"search @@ q AND {without_index(in_workspace())}", "unnest(%(searches)s::tsquery[]) q"),
        best(
            f"id IN (SELECT record_id FROM onefold.lookups WHERE key = k LIMIT {MOST_SHARING})",
            "unnest(%(keys)s::uuid[]) k",
        ),
        best(f"address IS NOT NULL AND {same_street} AND {ours}"),
    ]
    if kind is CONTACT:
        members = f"""SELECT contact_id FROM onefold.memberships WHERE organization_id = onefold.resolve(o)
                      LIMIT {MOST_SHARING}"""
        lookups += [
            best(f"birth_date = %(birth_date)s AND {ours}"),
            best(f"id IN ({members}) AND {without_index(in_workspace())}", "unnest(%(organization_ids)s::text[]) o"),
        ]
    return lookups
