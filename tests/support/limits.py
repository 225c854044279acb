"""Runs into the operating system's limits for real."""

import resource
from contextlib import contextmanager


@contextmanager
def no_files_left():
    """In the block, this process can open no file and no socket. Those that are open go on working."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
