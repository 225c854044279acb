"""File locks. The kernel drops one when its last holder ends, so even a kill -9 leaves none behind."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onefold_cli.errors import CommandError


class InUseError(CommandError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, *, wait: float, refusal: str = "", shared: bool = False) -> Iterator[int]:
    """Locks an existing file or folder, and yields its descriptor. A child that inherits it shares the lock."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        deadline = time.monotonic() + wait
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            if time.monotonic() >= deadline:
                raise InUseError(refusal or f"{path} is in use.")
            time.sleep(0.02)
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        with locked(path, wait=0, shared=True):
            return False
    except InUseError:
        return True
