"""How jobs are shared among workers and workspaces. The claims are real locks, and the jobs last until told to end."""

import threading
from queue import Queue

import pytest

from onefold import jobs
from onefold.edges import Topic
from onefold.imports.jobs.worker import Imports
from onefold.jobs import Job, Jobs
from onefold.runtime import Deadline
from tests.support.races import in_background

PATIENCE = 30


class Chores(Jobs):
    """A job's first letter is its workspace."""

    topic = Topic.SCAN

    def __init__(self, names, held=()):
        self.left, self.held, self.begun, self.released = names.split(), held, Queue(), threading.Event()

    def unfinished(self, tx):
        return [Job(name, name, workspace_id=name[0]) for name in self.left]

    def run(self, claim, job, deadline):
        if job.id in self.left:
            self.begun.put(job.id)
            if job.id in self.held:
                self.released.wait(PATIENCE)
            self.left.remove(job.id)

    def fail(self, runtime, job, reason):
        raise AssertionError(reason)


def test_a_workspace_with_many_long_jobs_leaves_a_worker_for_another(runtime):
    chores, workers = Chores("a1 a2 a3 a4", held={"a1", "a2", "a3", "a4"}), []
    for expected in "a1", "a2":
        workers.append(in_background(chores.work, runtime, Deadline(60)))
        assert chores.begun.get(timeout=PATIENCE) == expected
    chores.left.append("b1")
    assert chores.work(runtime, Deadline(60)) == runtime.clock() + jobs.RETRY_AFTER
    assert (list(chores.begun.queue), chores.left) == (["b1"], ["a1", "a2", "a3", "a4"])

    chores.released.set()
    for worker in workers:
        worker.result()
    assert sorted(chores.begun.queue) == ["a3", "a4", "b1"]


@pytest.mark.parametrize("list_again", [0, 3600])
def test_workspaces_take_turns(runtime, monkeypatch, list_again):
    monkeypatch.setattr(jobs, "LIST_AGAIN_SECONDS", list_again)
    chores = Chores("a1 a2 a3 b1 b2 c1")
    assert chores.work(runtime, Deadline(60)) is None
    assert list(chores.begun.queue) == ["a1", "b1", "c1", "a2", "b2", "a3"]


@pytest.mark.parametrize(("names", "nudges"), [("a1", []), ("a1 b1", [Topic.SCAN])])
def test_a_worker_wakes_another_for_the_jobs_behind_its_own(runtime, names, nudges):
    chores = Chores(names, held={"a1"})
    worker = in_background(chores.work, runtime, Deadline(60))
    chores.begun.get(timeout=PATIENCE)
    assert runtime.nudges.sent == nudges
    chores.released.set()
    worker.result()


def test_a_workspaces_many_imports_do_not_hide_anothers(api, stranger, runtime, sql):
    *_, theirs = (each.post("/imports", {"filename": "a.csv", "size": 1})["id"] for each in [api] * 101 + [stranger])
    sql("UPDATE onefold.imports SET status = 'running', due_at = now() + (id = %s)::int * interval '1s'", theirs)
    with runtime.transaction() as tx:
        assert Imports().unfinished(tx)[1].id == theirs
