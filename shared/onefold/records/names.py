"""Splits a person's full name into a first and a last name."""

import re

_HONORIFIC = re.compile(r"(?:mr|mrs|ms|miss|mx|dr|prof|sir|rev|herr|frau|mme|mlle|sr|sra)\.?", re.I)
_NAME_SUFFIX = re.compile(r"(?:(?:jr|sr|ii|iii|iv|ph\.?d|m\.?d|mba|cpa|esq|pmp|cfa)\.?[, ]*){1,4}", re.I)


def is_honorific(text: str) -> bool:
    return _HONORIFIC.fullmatch(text) is not None


def split_name(name: str, first: str, last: str) -> tuple[str, str]:
    """The first and last name, of which the row may already have given either."""
    if not name or (first and last):
        return first, last
    if known := (first or last).casefold().split():  # The missing part is the full name without the known part.
        rest = " ".join(word for word in name.replace(",", " ").split() if word.casefold() not in known)
        return (first, rest) if first else (rest, last)
    before, _, after = (part.strip() for part in name.partition(","))
    if after and not _NAME_SUFFIX.fullmatch(after):
        return after, before
    words = name.split()
    if len(words) > 2 and is_honorific(words[0]):
        del words[0]
    # Which words of "José Núñez Prat" are the surname cannot be known, so all but the first are taken.
    return words[0], " ".join(words[1:])
