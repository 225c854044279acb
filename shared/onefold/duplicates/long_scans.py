"""The scans that take more than a moment. They take turns on some of the workers, and leave the rest to quick ones."""

import json
from typing import Any

from onefold.runtime import Tx

#: A full scan of more records is a long one.
QUICK_RECORDS = 10_000
#: How many may be at work at once, in all workspaces together.
AT_ONCE = 2


def state_of(tx: Tx, scan_id: str) -> dict[str, Any] | None:
    """What its last step left for the next. None if it is not known to be long."""
    state = tx.value("SELECT state::text FROM onefold.long_scans WHERE scan_id = %(id)s", id=scan_id)
    return json.loads(state) if state else None  # The weights are floats, and `from_json` would give Decimals.


def wait_for_turn(tx: Tx, scan_id: str, state: dict[str, Any]) -> None:
    tx.run(
        """INSERT INTO onefold.long_scans (scan_id, state, waits_since) VALUES (%(id)s, %(state)s, clock_timestamp())
           ON CONFLICT (scan_id) DO UPDATE SET state = excluded.state, waits_since = excluded.waits_since""",
        id=scan_id,
        state=state,
    )


def forget(tx: Tx, scan_id: str) -> None:
    """Deletes all that it kept between its steps."""
    tx.run(
        """WITH pieces AS (DELETE FROM onefold.scan_scratch WHERE scan_id = %(id)s),
                ids AS (DELETE FROM onefold.scan_numbers WHERE scan_id = %(id)s),
                unused AS (DELETE FROM onefold.common_values WHERE scan_id = %(id)s
                           AND NOT EXISTS (SELECT FROM onefold.duplicate_models WHERE scan_id = %(id)s))
           DELETE FROM onefold.long_scans WHERE scan_id = %(id)s""",
        id=scan_id,
    )
