"""Races with real threads and connections."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier


def at_once(*actions):
    """Runs the actions together, and returns what each returned or raised."""
    start = Barrier(len(actions))

    def run(action):
        start.wait()
        return action()

    with ThreadPoolExecutor(len(actions)) as pool:
        futures = [pool.submit(run, action) for action in actions]
    return [future.exception() or future.result() for future in futures]


def in_background(action, *arguments):
    """Starts the action and returns its future."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(action, *arguments)
    pool.shutdown(wait=False)
    return future


def wait_until(condition, seconds=60, *, despite=(), pause=0.005):
    """Returns the condition's first true value. Raising one of the errors in `despite` counts as false."""
    end = time.monotonic() + seconds
    while True:
        with suppress(despite):
            if value := condition():
                return value
        assert time.monotonic() < end, "The condition never came true."
        time.sleep(pause)


def blocked_connections(sql):
    """How many connections to the test's database are waiting for a lock."""
    return len(sql("SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"))


def wait_until_blocked(sql, connections=1):
    wait_until(lambda: blocked_connections(sql) >= connections)
