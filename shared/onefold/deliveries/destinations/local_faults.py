"""Recognizes a request that failed because this machine ran out of files or memory, so the receiver is not blamed."""

import errno
import os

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
