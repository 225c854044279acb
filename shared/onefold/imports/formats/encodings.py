"""Which encoding a file is in."""

import codecs
import re
from typing import BinaryIO

import chardet

NAME_IT = "Name its encoding with --encoding (such as cp1252, cp1250, mac_roman, shift_jis), or save it as UTF-8."

# What spreadsheets and address books save in, by their system and language.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{number}" for number in (*range(1250, 1258), 850, 874, 932, 949)),
    *("mac_roman", "iso8859-9", "koi8-r", "euc-jp", "gb18030", "big5"),
)
# A few Western names fit several encodings about as well (Muñoz or Muńoz, Benoît or Benoīt), so the commoner is taken.
_HOW_COMMON = {"cp1252": 2, "cp1257": 0.6}
# ®, ™ and an em dash, where English sets them. As part of a word, they would pass for another encoding's letters.
_SIGN = re.compile(rb"(?<=[A-Za-z]{2})(?:[\xae\x99](?![A-Za-z\x80-\xff])|\x97(?=[A-Za-z]{2}))")
_BETWEEN_WORDS = re.compile(rb'[\s,;"]+')
_SAMPLE_BYTES = 256 * 1024


def encoding_of(file: BinaryIO) -> str:
    """Its usual name, which Python knows too. Plain ASCII, or a file that fits no encoding, is read as UTF-8."""
    block = _first_block_beyond_ascii(file)
    sample = _accented_words(block)
    guesses = chardet.detect_all(
        sample,
        max_bytes=len(sample) or 1,
        include_encodings=_ENCODINGS,
        empty_input_encoding="utf-8" if block.isascii() else "cp1252",
        ignore_threshold=True,
        prefer_superset=True,
        compat_names=False,
    )
    found = max(guesses, key=lambda guess: guess["confidence"] * _HOW_COMMON.get(guess["encoding"] or "", 1))
    name = (found["encoding"] or "utf-8").removesuffix("-sig").upper()
    return re.sub(r"^CP(?=125\d)", "Windows-", name)


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def _accented_words(block: bytes) -> bytes:
    """The emails and English headers around them would outweigh them. UTF-16, which is full of NULs, is not cut."""
    if b"\0" in block:
        return block
    words = _BETWEEN_WORDS.split(_SIGN.sub(b" ", block))
    return b" ".join(word for word in words if not word.isascii())


def _first_block_beyond_ascii(file: BinaryIO) -> bytes:
    """The first accent may be far down. In a file with none, this is the first block."""
    first = block = file.read(_SAMPLE_BYTES)
    while block and block.isascii():
        block = file.read(_SAMPLE_BYTES)
    # Cut between characters: after a plain letter, or at any even place in UTF-16.
    while block[-1:] >= b"\x80" and len(block) < 2 * _SAMPLE_BYTES and (more := file.read(4)):
        block += more
    return block or first
