"""Reads a file's bytes as lines of text."""

import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from onefold.imports.formats.encodings import encoding_of
from onefold.imports.options import Unreadable

MAX_LINE_LENGTH = 8_000_000

_ADVICE = "Name its encoding with --encoding (such as cp1252, cp1250, mac_roman, shift_jis), or save it as UTF-8."


class Text:
    def __init__(self, file: BinaryIO, encoding: str | None, errors: str = "strict") -> None:
        self.encoding = encoding or encoding_of(file)
        self._stream = io.TextIOWrapper(file, self.encoding, errors, newline="")

    def lines(self) -> Iterator[str]:
        """Each call starts again from the top. The lines keep their line ends."""
        self._stream.seek(0)
        number = 0
        try:
            for number, line in enumerate(iter(partial(self._stream.readline, MAX_LINE_LENGTH), ""), start=1):
                if len(line) == MAX_LINE_LENGTH:
                    raise too_long(f"Line {number}")
                if number == 1 and "\0" in line[:2]:
                    raise Unreadable(f"The file is not {self.encoding} text. {_ADVICE}")
                yield line.removeprefix("\ufeff").replace("\0", "")  # Fixed-width exports pad with NUL.
        except UnicodeError:
            where = f" after line {number}" if number else ""
            raise Unreadable(f"The file is not valid {self.encoding}{where}. {_ADVICE}") from None


def too_long(what: str) -> Unreadable:
    return Unreadable(f"{what} is over the limit of {MAX_LINE_LENGTH:,} characters.")


def is_comment(line: str) -> bool:
    """The fence of a Markdown code block counts too, since people copy it with the contents."""
    return line.startswith(("```", "//", "# "))
