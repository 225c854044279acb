"""Tells whether a change committed before or after some moment, without waiting for any open transaction.

An event is numbered when it is written, and its transaction may commit much later. So a mark takes a number from the
same sequence, and also notes which unrouted events have committed. An unrouted event that the mark did not note
committed after it. If that event's number or timestamp says otherwise, it is late: it counts as having happened at the
last mark that it missed. That number is its `commit_seq`; every other event's is its own.
"""

from onefold.runtime import Tx

_HIGHEST_SEQ = 2**63 - 2


def make(tx: Tx) -> int:
    """Returns the mark's number.

    The number is drawn before the outbox is read, in a statement of its own. Otherwise a change could be missed by
    this mark, and yet commit before another mark that gets a lower number.
    """
    seq: int = tx.value("SELECT nextval('onefold.event_seq')")
    tx.run(
        """INSERT INTO onefold.marks (seq, made_at, unrouted)
           SELECT %(seq)s, %(now)s, coalesce(range_agg(int8range(seq, seq + 1)), '{}')
           FROM (SELECT seq FROM onefold.outbox UNION ALL SELECT seq FROM onefold.unroutable_events) unrouted""",
        seq=seq,
    )
    return seq


def may_be_late(event: str) -> str:
    """SQL for a quick test of an event's row, which is false for nearly all and true for every late one."""
    return f"""({event}.seq < (SELECT max(seq) FROM onefold.marks)
                OR {event}.occurred_at < (SELECT max(made_at) FROM onefold.marks))"""


def commit_seq(seq: str) -> str:
    """SQL for the `commit_seq` of the event with this number, once it is routed or `record_late` has seen it."""
    return f"coalesce((SELECT late.commit_seq FROM onefold.late_events late WHERE late.seq = {seq}), {seq})"


def record_late(tx: Tx, first: int = 0, last: int = _HIGHEST_SEQ) -> None:
    """Records which of the outbox's events, from `first` to `last`, are late. The caller holds the routing lock."""
    tx.run(
        """WITH missed AS (
               -- For each mark, the numbers that it did not note and that the next mark, if there is one, did.
               SELECT seq, made_at, (%(span)s::int8multirange - unrouted)
                                    * lead(unrouted, 1, %(span)s::int8multirange) OVER (ORDER BY seq) AS seqs
               FROM onefold.marks
           )
           INSERT INTO onefold.late_events (seq, commit_seq, committed_by, workspace_id, type, occurred_at)
           SELECT DISTINCT ON (o.seq) o.seq, greatest(o.seq, mark.seq), %(now)s, e.workspace_id, e.type, e.occurred_at
           FROM missed mark, unnest(mark.seqs) span,
                LATERAL (SELECT seq FROM onefold.outbox WHERE seq >= lower(span) AND seq < upper(span) OFFSET 0) o,
                LATERAL (SELECT workspace_id, type, occurred_at FROM onefold.events WHERE seq = o.seq LIMIT 1) e
           WHERE o.seq < mark.seq OR e.occurred_at < mark.made_at
           ORDER BY o.seq, mark.seq DESC
           ON CONFLICT DO NOTHING""",
        span=f"{{[{first},{last}]}}",
    )


def late_among(tx: Tx, first: int, last: int) -> dict[int, int]:
    """The `commit_seq` of each late event from `first` to `last`, by its number."""
    record_late(tx, first, last)
    rows = tx.rows(
        "SELECT seq, commit_seq FROM onefold.late_events WHERE seq BETWEEN %(first)s AND %(last)s",
        first=first,
        last=last,
    )
    return {row["seq"]: row["commit_seq"] for row in rows}


def renew(tx: Tx) -> None:
    """Makes a mark, so that a long transaction is known to be late, and removes the marks that are no longer needed.

    A mark is needed while it is the last one that some unrouted event missed.
    """
    tx.run(
        """DELETE FROM onefold.marks WHERE seq = ANY(ARRAY(
               SELECT seq FROM (
                   SELECT seq, lead(unrouted) OVER (ORDER BY seq) - unrouted AS committed_before_the_next
                   FROM onefold.marks WHERE seq <= %(newest)s
               ) mark
               WHERE NOT committed_before_the_next && (SELECT unrouted FROM onefold.marks WHERE seq = %(newest)s)
           ))""",
        newest=make(tx),
    )
