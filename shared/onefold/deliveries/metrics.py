"""How the last day's deliveries went, hour by hour: their outcomes, and how long destinations took to answer."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from psycopg.types.json import Json

from onefold.db.conditions import in_workspace
from onefold.db.queries import rows_of
from onefold.runtime import Tx

HOURS = 24
BANDS_PER_DOUBLING = 4  # So a band's middle is within 9% of every time in it.
UNTIMED = -1

_KEY = ("workspace_id", "connection_id", "outcome", "band")
_COLUMNS = ", ".join((*_KEY, "slot", "hour", "count"))


@dataclass
class HourlyCounts:
    start: datetime
    outcomes: Counter[str] = field(default_factory=Counter)
    bands: Counter[int] = field(default_factory=Counter)

    def milliseconds(self, share: float) -> float | None:
        """The time within which this share of the requests were answered."""
        left = share * self.bands.total()
        for band in sorted(self.bands):
            left -= self.bands[band]
            if left <= 0:
                return float(2 ** (band / BANDS_PER_DOUBLING))
        return None


def add(tx: Tx, settled: Mapping[tuple[str, str, str, int | None], int]) -> None:
    """Takes a count for each (workspace, connection, new status, milliseconds taken). A pulled delivery took None."""
    counts: Counter[tuple[str, str, str, int]] = Counter()
    for (workspace_id, connection_id, outcome, milliseconds), count in settled.items():
        counts[workspace_id, connection_id, outcome, _band(milliseconds)] += count
    hour = _hour_of(tx.now)
    rows = [
        dict(zip(_KEY, key, strict=True), slot=hour.hour, hour=hour, count=count)
        for key, count in sorted((+counts).items())  # In one order, so that two settlements cannot deadlock.
    ]
    if rows:
        tx.run(
            f"""INSERT INTO onefold.delivery_tallies AS t ({_COLUMNS})
                SELECT {_COLUMNS} FROM {rows_of("delivery_tallies")}
                ON CONFLICT (workspace_id, connection_id, slot, outcome, band) DO UPDATE
                SET hour = excluded.hour,
                    count = excluded.count + CASE WHEN t.hour = excluded.hour THEN t.count ELSE 0 END""",
            rows=Json(rows),
        )


def last_day(tx: Tx, connection_id: str | None = None) -> list[HourlyCounts]:
    """A tally for each hour, ending with this one."""
    starts = [_hour_of(tx.now) - timedelta(hours=ago) for ago in reversed(range(HOURS))]
    tallies = {start: HourlyCounts(start) for start in starts}
    rows = tx.rows(
        f"""SELECT hour, outcome, band, sum(count)::bigint AS count FROM onefold.delivery_tallies
            WHERE {in_workspace()} {"AND connection_id = %(connection_id)s" if connection_id else ""}
              AND hour BETWEEN %(first)s AND %(now)s
            GROUP BY hour, outcome, band""",
        connection_id=connection_id,
        first=starts[0],
    )
    for row in rows:
        tallies[row["hour"]].outcomes[row["outcome"]] += row["count"]
        if row["band"] != UNTIMED:
            tallies[row["hour"]].bands[row["band"]] += row["count"]
    return list(tallies.values())


def total(tallies: list[HourlyCounts]) -> HourlyCounts:
    whole = HourlyCounts(tallies[0].start)
    for tally in tallies:
        whole.outcomes += tally.outcomes
        whole.bands += tally.bands
    return whole


def _band(milliseconds: int | None) -> int:
    return UNTIMED if milliseconds is None else round(math.log2(max(milliseconds, 1)) * BANDS_PER_DOUBLING)


def _hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)
