"""Makes the deliveries of events to subscriptions. Routing, backfills and snapshots all end here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.deliveries.queue import positions
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json
from onefold.runtime import Tx


@dataclass(eq=False, slots=True)
class Terms:
    """A subscription as it applies to some changes. The caller holds a lock that keeps its consent from changing."""

    key: int
    connection_id: str
    event_type: str
    filter: dict[str, Any] | None
    cut_off: bool = False  # It has lost consent since those changes, so their deliveries fail.


Offer = tuple[Terms, int]  # With the number of an event.


def make_deliveries(tx: Tx, offers: Sequence[Offer]) -> Counter[str]:
    """Takes offers in the order of their events, and returns how many deliveries it made in each status."""
    if not offers:
        return Counter()
    statuses = _statuses(tx, offers)
    waiting = (terms.connection_id for (terms, _), status in zip(offers, statuses, strict=True) if status == "pending")
    last_places = positions.reserve(tx, Counter(waiting))

    # Grouped by subscription, the rows travel as two arrays of numbers and land side by side in the indexes.
    groups: dict[tuple[int, str], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for (terms, seq), status in zip(offers, statuses, strict=True):
        place = 0
        if status == "pending":
            place = last_places[terms.connection_id] = last_places[terms.connection_id] + 1
        seqs, places = groups[terms.key, status]
        seqs.append(seq)
        places.append(place)
    return _insert(tx, groups)


def _statuses(tx: Tx, offers: Sequence[Offer]) -> list[str]:
    filtered = {terms for terms, _ in offers if terms.filter}
    filters = {terms: read_filter(terms.filter, terms.event_type) for terms in filtered}
    events = _parsed(tx, {seq for terms, seq in offers if terms.filter}) if filters else {}

    def status(terms: Terms, seq: int) -> str:
        if terms.filter and filters[terms].holds(events[seq]) is not True:
            return "skipped_filter"
        return "failed" if terms.cut_off else "pending"

    return [status(terms, seq) for terms, seq in offers]


def _parsed(tx: Tx, seqs: set[int]) -> dict[int, Any]:
    rows = tx.rows(
        f"SELECT seq, body FROM onefold.events WHERE seq = {any_of('seqs', 'bigint')}", seqs=Json(list(seqs))
    )
    return {row["seq"]: from_json(row["body"]) for row in rows}


def _insert(tx: Tx, groups: dict[tuple[int, str], tuple[list[int], list[int]]]) -> Counter[str]:
    rows = tx.rows(
        """WITH made AS (
               INSERT INTO onefold.deliveries
                   (subscription_key, event_seq, place, status, error, created_at, updated_at)
               SELECT g.key, each.seq, each.place, g.status,
                      CASE g.status WHEN 'failed' THEN
                          (SELECT cut_off_reason FROM onefold.subscriptions WHERE key = g.key)
                      END,
                      %(now)s, %(now)s
               FROM json_to_recordset(%(groups)s)
                        AS g (key bigint, status onefold.delivery_status, seqs bigint[], places bigint[]),
                    unnest(g.seqs, g.places) AS each (seq, place)
               ON CONFLICT DO NOTHING RETURNING status
           )
           SELECT status::text, count(*) FROM made GROUP BY made.status""",
        groups=Json(
            [
                {"key": key, "status": status, "seqs": seqs, "places": places}
                for (key, status), (seqs, places) in groups.items()
            ]
        ),
    )
    return Counter({row["status"]: row["count"] for row in rows})
