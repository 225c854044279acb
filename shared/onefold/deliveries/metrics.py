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
# Response times are counted in a histogram, whose bands are narrow enough for a band's middle to be within 9% of them.
BANDS_PER_DOUBLING = 4
UNTIMED = -1  # The band of pulled deliveries, for which no request is made.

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


def add(tx: Tx, results: Mapping[tuple[str, str, str, int | None], int]) -> None:
    """Takes a count for each (workspace, connection, new status, milliseconds taken or None if it was pulled)."""
    counts: Counter[tuple[str, str, str, int]] = Counter()
    for (workspace_id, connection_id, outcome, milliseconds), count in results.items():
        counts[workspace_id, connection_id, outcome, _band(milliseconds)] += count
    hour = _hour_of(tx.now)
    rows = [
        dict(zip(_KEY, key, strict=True), slot=hour.hour, hour=hour, count=count)
        for key, count in sorted((+counts).items())  # In one order, so that two workers cannot deadlock.
    ]
    if rows:  # A row's slot is its hour of the day, so today's counts replace yesterday's and the table never grows.
        tx.run(
            f"""INSERT INTO onefold.delivery_tallies AS t ({_COLUMNS})
                SELECT {_COLUMNS} FROM {rows_of("delivery_tallies")}
                ON CONFLICT (workspace_id, connection_id, slot, outcome, band) DO UPDATE
                SET hour = excluded.hour,
                    count = excluded.count + CASE WHEN t.hour = excluded.hour THEN t.count ELSE 0 END""",
            rows=Json(rows),
        )


def last_day(tx: Tx, connection_id: str | None = None) -> list[HourlyCounts]:
    """The counts of each hour, ending with this one."""
    starts = [_hour_of(tx.now) - timedelta(hours=ago) for ago in reversed(range(HOURS))]
    hours = {start: HourlyCounts(start) for start in starts}
    rows = tx.rows(
        f"""SELECT hour, outcome, band, sum(count)::bigint AS count FROM onefold.delivery_tallies
            WHERE {in_workspace()} {"AND connection_id = %(connection_id)s" if connection_id else ""}
              AND hour BETWEEN %(first)s AND %(now)s
            GROUP BY hour, outcome, band""",
        connection_id=connection_id,
        first=starts[0],
    )
    for row in rows:
        hours[row["hour"]].outcomes[row["outcome"]] += row["count"]
        if row["band"] != UNTIMED:
            hours[row["hour"]].bands[row["band"]] += row["count"]
    return list(hours.values())


def total(hours: list[HourlyCounts]) -> HourlyCounts:
    whole = HourlyCounts(hours[0].start)
    for hour in hours:
        whole.outcomes += hour.outcomes
        whole.bands += hour.bands
    return whole


def _band(milliseconds: int | None) -> int:
    return UNTIMED if milliseconds is None else round(math.log2(max(milliseconds, 1)) * BANDS_PER_DOUBLING)


def _hour_of(time: datetime) -> datetime:
    return time.replace(minute=0, second=0, microsecond=0)
