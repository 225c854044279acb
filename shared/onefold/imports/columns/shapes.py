"""What a cell looks like, for when no column name says what it is. These are quick tests, not validation."""

import re

from onefold.duplicates.matching.names import nicknames_of
from onefold.duplicates.matching.text import words
from onefold.duplicates.matching.vocabulary import COMMON_NAMES, LEGAL_FORMS, NAME_PARTICLES

_EMAIL = re.compile(r"(?:mailto:)?[^\s@,;|<>:/]{1,64}@[\w-]+(?:\.[\w-]+)+")
# With a plus, an area code in brackets, as 415-555-2671, or with a leading zero and spaces.
_PHONE = re.compile(
    r"'?(?:\+ ?[1-9][\d ()./-]{6,24}|\(\d{2,5}\) ?\d[\d .-]{5,14}|(?:1[-. ])?\d{3}[-. ]\d{3}[-. ]\d{4}"
    r"|0[1-9]\d{0,3}(?: \d{2,8}){1,4})(?: ?(?:x|ext\.?) ?\d+)?",
    re.I,
)
_NAME_WORD = re.compile(r"[^\W\d_]+(?:[-'’.][^\W\d_]+)*\.?")


def is_email(text: str) -> bool:
    return len(text) < 300 and _EMAIL.fullmatch(text) is not None


def is_formatted_phone(text: str) -> bool:
    """Bare digits could be any number, so they do not count."""
    return len(text) < 64 and _PHONE.fullmatch(text) is not None and sum(map(str.isdigit, text)) >= 8


def is_name_word(text: str) -> bool:
    return len(text) < 40 and not text[:1].islower() and _NAME_WORD.fullmatch(text) is not None


def has_known_name(text: str) -> bool:
    return any(word in COMMON_NAMES or nicknames_of(word) for word in words(text[:200]))


def is_full_name(text: str) -> bool:
    """Two to five words that begin with a capital, apart from such as "van der". Many a firm or town fits too."""
    parts = [word for word in text[:200].replace(",", " ").split() if word not in NAME_PARTICLES]
    return 2 <= len(parts) <= 5 and all(map(is_name_word, parts)) and parts[-1].lower().strip(".") not in LEGAL_FORMS
