"""Counts the pages that Postgres reads for an action. Unlike a time, that is the same on a busy machine."""

from contextlib import ExitStack

CONNECTIONS = 4


def pages_read(runtime, action):
    before = _pages_so_far(runtime)
    action()
    return _pages_so_far(runtime) - before


def _pages_so_far(runtime):
    """Each connection reports its own count, and an action may have used several. Only our own tables count."""
    with ExitStack() as held:
        for _ in range(CONNECTIONS):
            tx = held.enter_context(runtime.transaction(autocommit=True))
            tx.run("SELECT pg_stat_force_next_flush()")
        return tx.value(
            """SELECT sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0))::bigint
               FROM pg_statio_user_tables WHERE schemaname = 'onefold'"""
        )
