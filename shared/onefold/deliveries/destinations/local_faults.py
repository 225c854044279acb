"""Tells a connection that failed because this machine ran out of something from one that the receiver failed."""

import errno
import os
import socket

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)


def raise_if_shortage(error: BaseException) -> None:
    """Raises an OSError if the lack of files or memory is among the error's causes.

    The HTTP libraries wrap the system's error in their own, and one keeps only its text, so that is what is searched.
    """
    cause: BaseException | None = error
    while cause:
        text = f"{cause} {getattr(cause, 'details', '')}"
        for code in _SHORTAGES:
            if os.strerror(code) in text:
                raise OSError(code, os.strerror(code)) from error
        cause = cause.__cause__ or cause.__context__


def raise_if_out_of_sockets() -> None:
    """For a failure that hides its cause: a lookup that can open no socket reports that the name is unknown."""
    socket.socket().close()
