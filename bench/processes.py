"""What a process and those below it use, from /proc (so on Linux). One that has just ended counts for nothing."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in _read(pid, f"task/{thread.name}/children").split():
                yield from family(int(child))


def without_postgres(pids: Iterable[int]) -> list[int]:
    return [pid for pid in pids if "postgres" not in _read(pid, "comm")]


def peak_megabytes(pids: Iterable[int]) -> int:
    """Of the largest."""
    return max(_kilobytes(pids, "status", "VmHWM"), default=0) // 1024


def total_megabytes(pids: Iterable[int]) -> int:
    """Now, counting once what they share."""
    return sum(_kilobytes(pids, "smaps_rollup", "Pss")) // 1024


def cpu_seconds(pids: Iterable[int]) -> float:
    """Used so far, also by their children that have ended."""
    ticks = (int(part) for pid in pids for part in _read(pid, "stat").rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def _kilobytes(pids: Iterable[int], file: str, figure: str) -> Iterator[int]:
    return (int(found) for pid in pids for found in re.findall(rf"(?m)^{figure}:\s+(\d+)", _read(pid, file)))


def _read(pid: int, file: str) -> str:
    try:
        return Path(f"/proc/{pid}/{file}").read_text()
    except OSError:
        return ""
