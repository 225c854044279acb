"""Salesforce spells each id in two ways: 15 characters in reports, and 18 in its API and its Data Loader.

The three extra characters say which of the 15 are capitals, so a long id is recognised whatever its source is called.
"""

import re

_SHORT = re.compile(r"[A-Za-z0-9]{15}")
_SUFFIX_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"


def long_form(id: str) -> str | None:
    """None unless the id could be one of 15 characters."""
    if not _SHORT.fullmatch(id):
        return None
    capitals = (sum(id[start + bit].isupper() << bit for bit in range(5)) for start in (0, 5, 10))
    return id + "".join(_SUFFIX_ALPHABET[each] for each in capitals)


def short_form(id: str) -> str:
    """Any id that is not a long one stays as it is."""
    return id[:15] if len(id) == 18 and long_form(id[:15]) == id else id
