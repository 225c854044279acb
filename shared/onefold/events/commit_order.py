"""Tells whether a change committed before or after some moment, without waiting for any open transaction.

An event is numbered when it is written, and its transaction may commit much later. A watermark records a moment: it
takes a number from the same sequence, and lists the unrouted events that have committed so far. So if an unrouted
event is missing from that list, it committed after the watermark. Such an event is late if its number or timestamp is
earlier than the watermark's. A late event counts as having happened at the last watermark that it missed, whose number
is its `commit_seq`. For an event that is not late, the `commit_seq` is its own number.
"""

from collections.abc import Collection, Mapping

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.events import outbox
from onefold.runtime import Tx

_HIGHEST_SEQ = 2**63 - 2

# A quick test of a row of `events`, which is true for every late event and false for nearly all others.
MAY_BE_LATE = """(events.seq < (SELECT max(seq) FROM onefold.watermarks)
                  OR events.occurred_at < (SELECT max(made_at) FROM onefold.watermarks))"""


def add_watermark(tx: Tx) -> int:
    """Returns the watermark's number.

    The number is drawn before the outbox is read, in a statement of its own. Otherwise a change could be missed by
    this watermark, and yet commit before another one that gets a lower number.
    """
    seq: int = tx.value("SELECT nextval('onefold.event_seq')")
    tx.run(
        """INSERT INTO onefold.watermarks (seq, made_at, unrouted)
           SELECT %(seq)s, %(now)s, coalesce(range_agg(int8range(seq, seq + 1)), '{}')
           FROM (SELECT seq FROM onefold.outbox UNION ALL SELECT seq FROM onefold.unroutable_events) unrouted""",
        seq=seq,
    )
    return seq


def commit_seq(seq: str) -> str:
    """SQL for the `commit_seq` of the event with this number, once it is routed or `record_late` has seen it."""
    return f"coalesce((SELECT late.commit_seq FROM onefold.late_events late WHERE late.seq = {seq}), {seq})"


def record_late(tx: Tx, workspace_ids: Collection[str], first: int = 0, last: int = _HIGHEST_SEQ) -> None:
    """Records which of their unrouted events, from `first` to `last`, are late.

    The caller holds their routing locks, so no watermark that matters to them is still uncommitted.
    """
    tx.run(
        f"""WITH missed AS (
               -- For each watermark, the numbers that it does not list and that the next one, if there is one, does.
               SELECT seq, made_at, (%(span)s::int8multirange - unrouted)
                                    * lead(unrouted, 1, %(span)s::int8multirange) OVER (ORDER BY seq) AS seqs
               FROM onefold.watermarks
           )
           INSERT INTO onefold.late_events (seq, commit_seq, committed_by, workspace_id, type, occurred_at)
           SELECT DISTINCT ON (o.seq) o.seq, greatest(o.seq, missed.seq), %(now)s, e.workspace_id, e.type, e.occurred_at
           -- With plain joins, Postgres reads the whole outbox or all events to find the few in these spans.
           FROM missed, unnest(missed.seqs) span, unnest(%(workspace_ids)s::text[]) AS workspace (id),
                LATERAL (
                    SELECT seq FROM onefold.outbox
                    WHERE {outbox.of_workspace("workspace.id")} AND seq >= lower(span) AND seq < upper(span)
                    ORDER BY workspace_id, seq OFFSET 0
                ) o,
                LATERAL (SELECT workspace_id, type, occurred_at FROM onefold.events WHERE seq = o.seq LIMIT 1) e
           WHERE o.seq < missed.seq OR e.occurred_at < missed.made_at
           ORDER BY o.seq, missed.seq DESC
           ON CONFLICT DO NOTHING""",
        span=f"{{[{first},{last}]}}",
        workspace_ids=list(workspace_ids),
    )


def late_among(tx: Tx, workspace_ids: Mapping[int, str]) -> dict[int, int]:
    """Takes the workspaces of unrouted events, by their numbers. Returns the `commit_seq` of those that are late."""
    record_late(tx, set(workspace_ids.values()), min(workspace_ids), max(workspace_ids))
    select = f"SELECT seq, commit_seq FROM onefold.late_events WHERE seq = {any_of('seqs', 'bigint')}"
    return {row["seq"]: row["commit_seq"] for row in tx.rows(select, seqs=Json(list(workspace_ids)))}


def advance_watermark(tx: Tx) -> None:
    """Adds a watermark, so that a long transaction is known to be late, and removes those that are no longer needed.

    A watermark is needed while it is the last one that some unrouted event missed.
    """
    tx.run(
        """DELETE FROM onefold.watermarks WHERE seq IN (
               SELECT seq FROM (
                   SELECT seq, lead(unrouted) OVER (ORDER BY seq) - unrouted AS committed_before_next
                   FROM onefold.watermarks WHERE seq <= %(newest)s
               ) watermark
               WHERE NOT committed_before_next && (SELECT unrouted FROM onefold.watermarks WHERE seq = %(newest)s)
           )""",
        newest=add_watermark(tx),
    )
