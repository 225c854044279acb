"""When each of a record's single values was set, which is what the survivorship rules `newest` and `oldest` go by.

Only changes are stored. A value with no time of its own dates from its record's creation, so creating costs nothing.
If an import gave the dates that the record has in its own system, those are stored here too, and count instead.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime

from psycopg.types.json import Json

from onefold.records import values
from onefold.records.models import Record
from onefold.runtime import Tx

CUSTOM = "custom."
CREATED, MODIFIED = "@created", "@modified"  # No field has such a name.

Stored = dict[str, str | None]
"""A record's `set_at`."""

Times = dict[str, datetime | None]
"""By the name of a field, such as `job_title` or `custom.tier`. None forgets the time of a value that is gone."""

SELECT = "SELECT id, set_at FROM onefold.field_times WHERE id = ANY(%(stored_ids)s)"
DELETE = "DELETE FROM onefold.field_times WHERE id = ANY(%(ids)s)"
SAVE = """INSERT INTO onefold.field_times AS stored (id, set_at) SELECT key, value FROM jsonb_each(%(times)s::jsonb)
          ON CONFLICT (id) DO UPDATE SET set_at = jsonb_strip_nulls(stored.set_at || excluded.set_at)"""
"""Takes `Times` for each record's id. The write path runs these inside the statements that write the records."""


def of_edit(before: Record, changed: Record, now: datetime) -> Times:
    """Lists have no times, since a merge keeps all their values."""
    times: Times = {name: now for name, value in changed.items() if name != "custom" and not isinstance(value, list)}
    if "custom" in changed:
        old, new = before["custom"], changed["custom"]
        times |= {CUSTOM + key: None for key in old if key not in new}
        times |= {CUSTOM + key: now for key in new if key not in old or not values.same(old[key], new[key])}
    return times


def load(tx: Tx, ids: Iterable[str]) -> dict[str, Stored]:
    return {row["id"]: row["set_at"] for row in tx.rows(SELECT, stored_ids=list(ids))}


def time_of(record: Record, stored: Stored, name: str, *, earliest: bool) -> datetime:
    """A source's dates say only that a value was set between the two. With `earliest`, the first is taken."""
    first, second = (CREATED, MODIFIED) if earliest else (MODIFIED, CREATED)
    return (_first_of(stored, name, first, second) if stored else None) or record["created_at"]


def dates_of(record: Record, stored: Stored) -> tuple[datetime, datetime]:
    """When the record was created and when it was last modified."""
    created = _first_of(stored, CREATED, MODIFIED) or record["created_at"]
    return created, _first_of(stored, MODIFIED, CREATED) or record["updated_at"]


def source_dates(stored: Stored) -> dict[str, datetime]:
    return {which: time for which in (CREATED, MODIFIED) if (time := _first_of(stored, which))}


def widest(all_dates: Iterable[dict[str, datetime]]) -> dict[str, datetime]:
    """The source dates of a record that stands for several: the first creation and the last modification."""
    found: dict[str, datetime] = {}
    for dates in all_dates:
        for which, time in dates.items():
            found[which] = (min if which == CREATED else max)(time, found.get(which, time))
    return found


def save_source_dates(tx: Tx, given: dict[str, dict[str, datetime]]) -> None:
    """Call this once the records are written. A value that was changed just now gets the source's date for that."""
    stored, changes = load(tx, given), {}
    for id, dates in given.items():
        times = stored.get(id, {})
        new = widest([source_dates(times), dates])
        if MODIFIED in dates:
            new |= {name: dates[MODIFIED] for name in times.keys() - new.keys() if _first_of(times, name) == tx.now}
        if new != source_dates(times):
            changes[id] = new
    save(tx, changes)


def save(tx: Tx, times: Mapping[str, Mapping[str, datetime | None]]) -> None:
    if times:
        tx.run(SAVE, times=Json(times))


def _first_of(stored: Stored, *names: str) -> datetime | None:
    return next((datetime.fromisoformat(time) for name in names if (time := stored.get(name))), None)
