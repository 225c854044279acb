"""Detects which encoding a file is in."""

from typing import BinaryIO

import chardet

# What spreadsheets and address books usually save in. Rarer encodings would be mistaken for these, and must be named.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{number}" for number in (*range(1250, 1257), 874, 932, 949)),
    *("koi8-r", "euc-jp", "gb18030", "big5"),
)
# A few Western names fit Windows-1250 about as well (Núñez or Núńez), so a close call goes to the commoner encoding.
_WEIGHTS = {"cp1252": 1.3}
_SAMPLE_BYTES = 256 * 1024
_STEP_BYTES = 512


def encoding_of(file: BinaryIO) -> str:
    """The encoding's usual name, which Python knows too. A file that fits no encoding is read as UTF-8."""
    sample = _sample(file)
    guesses = chardet.detect_all(
        sample, max_bytes=len(sample) or 1, include_encodings=_ENCODINGS, ignore_threshold=True, compat_names=False
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _WEIGHTS.get(guess["encoding"] or "", 1))
    name = best["encoding"] or "utf-8"
    return "UTF-8" if name in ("ascii", "utf-8-sig") else name.upper().replace("CP125", "Windows-125")


def _sample(file: BinaryIO) -> bytes:
    """Starts just before the first accent, which may be far down, because chardet judges by a sample's beginning."""
    before = b""
    while len(block := file.read(_STEP_BYTES)) == _STEP_BYTES and block.isascii():
        before = block
    return before + block + file.read(_SAMPLE_BYTES)
