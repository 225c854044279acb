"""Which encoding a file is in, where that is beyond doubt."""

import re
from typing import BinaryIO

import chardet

from onefold.imports.options import Unreadable

NAME_IT = "Name its encoding with --encoding (such as cp1252, cp1250, mac_roman, shift_jis), or save it as UTF-8."

_USUAL = {
    **dict.fromkeys(("ascii", "utf-8", "utf-8-sig"), "UTF-8"),
    "utf-16": "UTF-16",
    "utf-32": "UTF-32",
    "cp1252": "Windows-1252",
}
# What else a spreadsheet saves as "CSV", by its system and language. Nearly any of these is valid as Windows-1252 too.
_OTHERS = (*(f"cp{number}" for number in (1250, 1251, 1253, 1254, 1255, 1256, 1257, 850, 932, 949)), "mac_roman", "gbk")
_MOST_ODDS = 3  # A lone Western name may fit another somewhat better: Benoît would be Benoīt.
_WORD = re.compile(rb"[A-Za-z\x80-\x9f\xa1-\xff]{3,}")
# ®, ™ and an em dash, where English sets them. As part of a word, they would pass for another encoding's letters.
_SIGN = re.compile(rb"(?<=[A-Za-z]{2})(?:[\xae\x99](?![A-Za-z\x80-\xff])|\x97(?=[A-Za-z]{2}))")
_SAMPLE_BYTES = 256 * 1024


def encoding_of(file: BinaryIO) -> str:
    sample = _first_bytes_beyond_ascii(file)
    found = chardet.detect(sample, include_encodings=_USUAL, max_bytes=len(sample), compat_names=False)["encoding"]
    if found == "cp1252":
        _refuse_if_another_fits_better(sample)
    if found not in _USUAL:
        raise Unreadable(f"The file is not text in UTF-8, UTF-16 or Windows-1252. {NAME_IT}")
    return _USUAL[found]


def _refuse_if_another_fits_better(sample: bytes) -> None:
    """Only the words with accents are weighed, or the emails and English headers around them would decide."""
    words = [word for word in _WORD.findall(_SIGN.sub(b" ", sample)) if not word.isascii()]
    guesses = chardet.detect_all(
        b"\n".join([b"", *words, b""]),
        ignore_threshold=True,
        include_encodings=("cp1252", *_OTHERS),
        compat_names=False,
    )
    best = guesses[0]
    for guess in guesses:
        if guess["confidence"] * _MOST_ODDS >= best["confidence"] and not _misread(words, guess["encoding"]):
            return
    raise Unreadable(f"The file may not be Windows-1252: {_misread(words, best['encoding'])}. {NAME_IT}")


def _misread(words: list[bytes], encoding: str | None) -> str | None:
    """The first word that the encoding reads otherwise than Windows-1252 does."""
    for word in words:
        western, other = word.decode("cp1252", "replace"), word.decode(encoding or "cp1252", "replace")
        if western != other:
            return f"{western[:40]!r} would be {other[:40]!r} in {encoding}"
    return None


def _first_bytes_beyond_ascii(file: BinaryIO) -> bytes:
    """Plain ASCII says nothing of the encoding, and the first accent may be far down."""
    while block := file.read(_SAMPLE_BYTES):
        if not block.isascii():
            # Cut between characters: after a plain letter, or at any even place in UTF-16.
            while block[-1] >= 0x80 and (more := file.read(4)) and len(block) < 2 * _SAMPLE_BYTES:
                block += more
            return block
    return b"plain"
