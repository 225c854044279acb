"""Counts what goes wrong in any process of one server, for /metrics. On AWS, CloudWatch counts the same.

A count is the length of a file, to which a process appends one byte. That needs no lock, outlasts the process, and
works while the database is down. prometheus-client's own multiprocess mode leaves a file for every process that has
ever run, and maps it into memory, where a full disk kills the process that is reporting it.
"""

import logging
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from onefold.logs import log

_folder: Path | None = None


class Counter(StrEnum):
    FAULTS = "faults"
    API_ERRORS = "api_errors"


def keep_in(folder: Path) -> None:
    """Each process calls this as it starts. Until then it counts nothing."""
    global _folder
    _folder = folder
    log.addFilter(_count_if_fault)


def add_one(counter: Counter) -> None:
    if _folder:
        with suppress(OSError):  # Failing to count a fault must not be another.
            _folder.mkdir(exist_ok=True)
            with (_folder / counter).open("ab") as file:
                file.write(b".")


def read(counter: Counter) -> int:
    with suppress(FileNotFoundError):
        return (_folder / counter).stat().st_size if _folder else 0
    return 0


def _count_if_fault(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.ERROR:
        add_one(Counter.FAULTS)
    return True
