"""Times an action by the clock or, with `--cpu`, by the processor time that it takes, which other work changes less."""

import argparse
import os
import time
from collections.abc import Callable
from contextlib import suppress

from processes import cpu_seconds, family, without_postgres

_counts_cpu = False


class _CountCpu(argparse.Action):
    def __call__(self, _parser: object, options: argparse.Namespace, *_: object) -> None:
        global _counts_cpu
        _counts_cpu = options.cpu = True


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cpu", action=_CountCpu, nargs=0, help="count processor time, for a machine that is shared")


def seconds(action: Callable[[], object]) -> float:
    """Processor time is that of this process and all below it, to a hundredth of a second."""
    clock = (lambda: cpu_seconds(family(os.getpid()))) if _counts_cpu else time.perf_counter
    began = clock()
    action()
    return clock() - began


def exact_seconds(action: Callable[[], object]) -> float:
    """For a short action inside this process. Processor time is that of this process and of Postgres."""
    if not _counts_cpu:
        return seconds(action)
    before, began = _used_by_postgres(), time.process_time()
    action()
    own = time.process_time() - began
    return own + sum(used - before.get(pid, 0) for pid, used in _used_by_postgres().items())


def _used_by_postgres() -> dict[int, float]:
    pids, used = set(family(os.getpid())), {}
    for pid in pids.difference(without_postgres(pids)):
        with suppress(OSError):  # It has ended.
            used[pid] = time.clock_gettime(~pid << 3 | 2)  # The id that Linux's clock_getcpuclockid(pid) gives.
    return used
