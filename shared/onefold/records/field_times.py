"""When each of a record's single values was set, which is what the survivorship rules `newest` and `oldest` go by.

Only changes are stored. A value with no time of its own dates from its record's creation, so creating costs nothing.
"""

from datetime import datetime

from onefold.records import values
from onefold.records.models import Record

CUSTOM = "custom."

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


def time_of(record: Record, stored: dict[str, str | None], name: str) -> datetime:
    """`stored` is the record's `set_at`."""
    time = stored.get(name)
    return datetime.fromisoformat(time) if time else record["created_at"]
