"""Telling apart names that are the same once they are written in ASCII, as 张伟 and 章薇 both are Zhang Wei."""

import re
import unicodedata
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from onefold.duplicates.matching.fields import Comparison, Field, Holders, Level, difference, no_keys
from onefold.duplicates.matching.text import MAX_LETTERS, is_typo, words

OTHER_WRITING = difference("The names sound alike, but are written differently", 0.01, ceiling=0.01, review=True)
#: This weighs nothing, since forms and keyboards often drop accents. It is only a sign for a caution.
ONE_ACCENTED = Level("Same first name, apart from accents", 1, floor=1, least=1)

#: In these a character is a word or a syllable, so that another character makes another name and not a typo.
_SYLLABIC = ("CJK", "HANGUL")
_BETWEEN_WORDS = re.compile(r"[\s,.()/&・·«»“”\"-]+")


class Word(NamedTuple):
    written: str
    ascii: str
    script: str


def clean_writing(*texts: str | None) -> frozenset[Word]:
    """The words that are not in ASCII. One that is may stand for any of its written forms, and so differs from none."""
    text = " ".join([each[:MAX_LETTERS] for each in texts if each])
    if text.isascii():
        return frozenset()
    parts = _BETWEEN_WORDS.split(unicodedata.normalize("NFKD", text).casefold())
    return frozenset(
        Word(part, "".join(words(unicodedata.normalize("NFC", part))), _script(part))
        for part in parts
        if not part.isascii()
    )


def compare_writing(a: frozenset[Word], b: frozenset[Word], _: Holders) -> Comparison:
    return (OTHER_WRITING if any(_differ(one, other) for one, other in product(a - b, b - a)) else None), ""


def _differ(a: Word, b: Word) -> bool:
    if a.script != b.script:
        return False
    if a.script in _SYLLABIC:
        return a.ascii == b.ascii or is_typo(a.ascii, b.ascii)
    # Nuñez is Núñez with an accent left out. Thùy and Thúy have different accents, and are two names.
    return a.ascii == b.ascii and not _is_within(a.written, b.written) and not _is_within(b.written, a.written)


def _is_within(short: str, long: str) -> bool:
    rest = iter(long)
    return all(letter in rest for letter in short)


def _script(word: str) -> str:
    return unicodedata.name(max(filter(str.isalpha, word), default=" "), "").partition(" ")[0]


def clean_accents(first_name: str | None) -> str:
    name = (first_name or "")[:MAX_LETTERS]
    if name.isascii():
        return name and "plain"
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFC", name)))
    return "plain" if letters.isascii() else "accented" if _script(letters) == "LATIN" else ""


def writing_field(reads: tuple[str, ...], prepare: Callable[[str | None], str | None] = lambda text: text) -> Field:
    return Field(
        "writing",
        reads=reads,
        clean=lambda *texts: clean_writing(*map(prepare, texts)),
        keys=no_keys,
        compare=compare_writing,
        levels=(OTHER_WRITING,),
        finds_candidates=False,
    )


WRITING = writing_field(("first_name", "last_name"))
ACCENTS = Field(
    "accents",
    reads=("first_name",),
    clean=clean_accents,
    keys=no_keys,
    compare=lambda a, b, _: (None if a == b else ONE_ACCENTED, ""),
    levels=(ONE_ACCENTED,),
    finds_candidates=False,
)
