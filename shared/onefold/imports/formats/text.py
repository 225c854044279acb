"""A file's bytes as lines of text."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

from chardet import EncodingEra, detect_all

from onefold.imports.options import Unreadable

MAX_LINE_LENGTH = 8_000_000

_ENCODINGS = {
    **dict.fromkeys(("ascii", "utf-8", "utf-8-sig"), "UTF-8"),
    "utf-16": "UTF-16",
    "utf-32": "UTF-32",
    "cp1252": "Windows-1252",
}
_MOST_ODDS = 1.5  # A few Western names may fit Windows-1250 a little better: Núñez would be Núńez.
_SAMPLE_BYTES = 256 * 1024
_NAME_IT = "Name its encoding with --encoding (such as cp1252, cp1250, mac_roman, shift_jis), or save it as UTF-8."


class Text:
    def __init__(self, file: BinaryIO, encoding: str | None) -> None:
        self.encoding = encoding or _detect(file)
        self._stream = io.TextIOWrapper(file, self.encoding, newline="")

    def opening(self) -> str:
        """The first few lines that are neither blank nor asides."""
        return "".join(islice((line for line in self.lines() if line.strip() and not is_aside(line)), 2)).lstrip()

    def lines(self) -> Iterator[str]:
        """From the top, with their line ends."""
        self._stream.seek(0)
        number = 0
        try:
            for number, line in enumerate(iter(partial(self._stream.readline, MAX_LINE_LENGTH), ""), start=1):
                if len(line) == MAX_LINE_LENGTH:
                    raise Unreadable(f"Line {number} is over the limit of {MAX_LINE_LENGTH:,} characters.")
                if number == 1 and "\0" in line[:2]:
                    raise Unreadable(f"The file is not {self.encoding} text. {_NAME_IT}")
                yield line.removeprefix("\ufeff").replace("\0", "")  # Fixed-width exports pad with NUL.
        except UnicodeError:
            where = f" after line {number}" if number else ""
            raise Unreadable(f"The file is not valid {self.encoding}{where}. {_NAME_IT}") from None


def is_aside(line: str) -> bool:
    """A comment, or the fence of a code block that was copied with its contents."""
    return line.startswith(("```", "//", "# "))


def _detect(file: BinaryIO) -> str:
    sample = _first_bytes_beyond_ascii(file)
    guesses = detect_all(
        sample, ignore_threshold=True, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(sample), compat_names=False
    )
    for guess in guesses:  # The likeliest first.
        if guess["encoding"] in _ENCODINGS and guess["confidence"] * _MOST_ODDS >= guesses[0]["confidence"]:
            return _ENCODINGS[guess["encoding"]]
    raise Unreadable(f"The file is not text in UTF-8, UTF-16 or Windows-1252. {_NAME_IT}")


def _first_bytes_beyond_ascii(file: BinaryIO) -> bytes:
    """Plain ASCII says nothing of the encoding, and the first accent may be far down."""
    while block := file.read(_SAMPLE_BYTES):
        if not block.isascii():
            # Cut between characters: after a plain letter, or at any even place in UTF-16.
            while block[-1] >= 0x80 and (more := file.read(4)) and len(block) < 2 * _SAMPLE_BYTES:
                block += more
            return block
    return b"plain"
