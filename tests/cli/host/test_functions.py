import os
import signal
from functools import partial

import pytest

from onefold_cli.host import functions
from onefold_cli.host.functions import MAX_IDLE_BYTES, MAX_KEPT_BYTES, CrashError, Function
from tests.cli.host.handlers import evaluate, fill_memory
from tests.e2e.processes import eventually, is_running
from tests.support.races import in_background, wait_until


@pytest.fixture
def function():
    function = Function(evaluate, dict, timeout=60)
    yield function
    function.close(grace=0)


def test_a_process_is_kept_warm_between_calls(function):
    assert function.invoke(os.getpid) == function.invoke(os.getpid) != os.getpid()


def test_a_process_that_died_while_idle_fails_no_call(function):
    first = function.invoke(os.getpid)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: not is_running(first))
    assert function.invoke(os.getpid) != first


def test_a_crash_fails_its_own_call_alone(function):
    with pytest.raises(CrashError):
        function.invoke(partial(os._exit, 1))
    assert function.invoke(int) == 0


def test_a_call_that_hangs_is_ended():
    function = Function(evaluate, dict, timeout=0.05)
    with pytest.raises(TimeoutError):
        function.invoke(signal.pause)


def test_a_process_that_grew_large_gives_its_memory_back(function):
    first = function.invoke(os.getpid)
    assert function.invoke(partial(fill_memory, MAX_KEPT_BYTES)) == MAX_KEPT_BYTES
    assert not is_running(first)


def test_of_the_processes_that_a_busy_spell_left_only_a_small_one_stays(function, monkeypatch, tmp_path):
    first = function.invoke(os.getpid)
    os.mkfifo(pipe := tmp_path / "pipe")
    busy = in_background(function.invoke, pipe.read_text)
    wait_until(lambda: function._busy)
    second = function.invoke(os.getpid)
    pipe.write_text("")
    busy.result()
    assert (function.invoke(os.getpid), is_running(second)) == (first, True)

    monkeypatch.setattr(functions, "SPARE_SECONDS", 0)
    monkeypatch.setattr(functions, "MAX_IDLE_BYTES", MAX_KEPT_BYTES)
    assert (function.invoke(os.getpid), is_running(second)) == (first, False)
    monkeypatch.undo()
    function.invoke(partial(fill_memory, MAX_IDLE_BYTES))
    monkeypatch.setattr(functions, "SPARE_SECONDS", 0)
    assert function.invoke(os.getpid) != first
