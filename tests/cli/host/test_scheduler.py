import threading
from queue import Queue

import pytest

from onefold.edges import Topic
from onefold_cli.host import scheduler

PATIENCE = 30


class HeldFunction:
    """Each turn lasts until the test ends it."""

    def __init__(self):
        self.turns = Queue()

    def invoke(self, topic):
        end = threading.Event()
        self.turns.put(end)
        end.wait(PATIENCE * 2)

    def close(self, grace):
        pass


@pytest.fixture
def job():
    job = scheduler.Schedule(HeldFunction(), Topic.MERGE)
    for _ in range(2):
        threading.Thread(target=job.run, daemon=True).start()
    yield job
    job.stop()


def test_a_second_worker_passes_one_that_is_held_up(job):
    first = job.function.turns.get(timeout=PATIENCE)
    job.wake()
    job.function.turns.get(timeout=PATIENCE).set()
    first.set()


@pytest.fixture
def long_head_start(monkeypatch):
    monkeypatch.setattr(scheduler, "HEAD_START_SECONDS", 3600)


def test_a_nudge_during_the_head_start_is_answered_when_the_turn_ends(long_head_start, job):
    first = job.function.turns.get(timeout=PATIENCE)
    job.wake()
    first.set()
    job.function.turns.get(timeout=PATIENCE).set()
