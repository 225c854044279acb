"""Text reduced to what two spellings of one thing have in common."""

import re

from anyascii import anyascii
from rapidfuzz.distance import OSA

#: No name or street needs more, and comparing costs the square of the length.
MAX_LETTERS = 200

_WORD = re.compile(r"[a-z0-9]+")
_PLACEHOLDERS = frozenset({"unknown", "n a", "none", "tbd", "not provided", "not available", "no name"})


def words(text: str | None) -> list[str]:
    """Lower-case ASCII words: "O'Brien-Núñez" gives obrien and nunez, and a placeholder such as "N/A" gives none."""
    found = _WORD.findall(anyascii((text or "")[:MAX_LETTERS]).lower().replace("'", ""))
    return [] if " ".join(found) in _PLACEHOLDERS else found


def phrase(text: str | None) -> str:
    return " ".join(words(text))


def is_typo(a: str, b: str) -> bool:
    """Whether two texts are a slip apart: one edit when short, two from 8 letters and three from 16."""
    longest = len(a) if len(a) > len(b) else len(b)  # This runs millions of times, and `max` is slower.
    allowed = 1 if longest < 8 else 2 if longest < 16 else 3
    return longest > 2 and OSA.distance(a, b, score_cutoff=allowed) <= allowed
