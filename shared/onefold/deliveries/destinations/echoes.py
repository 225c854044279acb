"""Hides a webhook's header values in its answers, which are stored and shown to every role.

Receivers do echo them, as in "invalid token abc123", and often only a part: with no "Bearer", shortened, or cut off at
the size that is kept. So any stretch of a value is hidden, and not just the whole.
"""

import html
import json
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus

HIDDEN = "[hidden]"
STRETCH = 8  # In characters. Shorter stretches are common in any text.
SHORTEST_CUT_OFF = 3


class Echoes:
    def __init__(self, values: Iterable[str]) -> None:
        texts = {text for value in values for secret in _secrets_in(value) for text in _spellings(secret)}
        self._stretches = {text[at : at + STRETCH] for text in texts for at in range(len(text) - STRETCH + 1)}
        self._starts = {text[:length] for text in texts for length in range(SHORTEST_CUT_OFF, min(len(text), STRETCH))}
        # A short value is hidden only as a whole word, or the value "1" would garble every number.
        short = sorted((text for text in texts if len(text) < STRETCH), key=len, reverse=True)
        words = "|".join(map(re.escape, short))
        self._words = re.compile(f"(?<![0-9A-Za-z])(?:{words})(?![0-9A-Za-z])") if short else None

    def hide(self, answer: str) -> str:
        parts: list[str] = []
        shown_from = 0
        for start, end in sorted(self._find(answer)):
            if start > shown_from or not parts:  # Otherwise it joins the hidden part before it.
                parts += [answer[shown_from:start], HIDDEN]
            shown_from = max(shown_from, end)
        return "".join(parts) + answer[shown_from:]

    def _find(self, answer: str) -> Iterator[tuple[int, int]]:
        for at in range(len(answer)):
            stretch = answer[at : at + STRETCH]
            if stretch in self._stretches or stretch in self._starts:  # Only the answer's end is as short as a start.
                yield at + stretch.startswith(" "), at + len(stretch)  # The space before a token can stay.
        if self._words:
            yield from (found.span() for found in self._words.finditer(answer))


def _secrets_in(value: str) -> set[str]:
    """The value, the token after a scheme such as `Bearer`, and the password that `Basic` encodes."""
    scheme, _, token = value.rpartition(" ")
    secrets = {value, token}
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            secrets.add(password or user)  # Some APIs take their key as the user's name, with no password.
    return secrets - {""}


def _spellings(text: str) -> set[str]:
    """The text as it is, and as JSON, HTML and URLs escape it."""
    in_json = json.dumps(text)[1:-1]
    return {text, in_json, in_json.replace("/", r"\/"), html.escape(text), quote(text, safe=""), quote_plus(text)}
