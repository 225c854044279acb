"""Reads the many ways in which a cell says whether someone may be sent email."""

import re
import unicodedata
from functools import lru_cache

from onefold.imports.columns.samples import UNSUBSCRIBED

_YES = {"true", "t", "yes", "y", "x", "on", "checked", "wahr", "ja", "vrai", "oui", "si", "sí", "sim", "tak", "да"}
_NO = {"false", "f", "no", "n", "off", "unchecked", "falsch", "nein", "nei", "nej", "faux", "non", "falso"}
_YES |= {"verdadero", "vero", "waar", "истина", "是", "はい"}
_NO |= {"nee", "não", "nie", "нет", "onwaar", "ложь", "否", "いいえ"}
# As spreadsheets in other languages save TRUE and FALSE, and those languages' yes and no.
_YES |= {"prawda", "pravda", "sant", "sand", "sann", "tosi", "igaz", "doğru", "verdadeiro", "ano", "igen", "evet"}
_NO |= {"fałsz", "nepravda", "falskt", "falsk", "usann", "epätosi", "hamis", "ne", "ei", "nem", "hayır", "yanliş"}
_REFUSED = {"out", "declined", "denied", "refused", "rejected", "disabled", "not given"}
_ZERO_OR_ONE = re.compile(r"-?[01](?:[.,]0+)?(?:e\+0+)?")
_OPTED_OUT = re.compile(
    r"unsub|opt(?:ed)?[ _-]?out|do[ _-]?not[ _-]?(?:e-?mail|mail|contact|allow|market|send)|no[ _-]?consent"
    r"|not[ _-]?(?:subscribed|allowed)|revoked|withdrawn|cleaned|suppressed|(?:\w+ as )?spam|complain|bl[ao]cklisted"
    rf"|{UNSUBSCRIBED.pattern}"
)
_OPTED_IN = re.compile(r"subscribed|opt(?:ed)?[ _-]?in|allow|not[ _-]?(?:unsub|opt(?:ed)?[ _-]?out)|never$")
_MAY_BE_OF_ANYTHING = re.compile(r"revoked|withdrawn|complaint")


@lru_cache(maxsize=1_024)  # A column has few different answers.
def yes_or_no(text: str) -> bool | None:
    word = _keyword(text)
    if _ZERO_OR_ONE.fullmatch(word):
        return "1" in word
    return True if word in _YES else False if word in _NO else None


@lru_cache(maxsize=1_024)
def says_opted_out(text: str) -> bool | None:
    """What a status in words says of consent to email. None if it says nothing."""
    word = _keyword(text)
    return True if _OPTED_OUT.match(word) else False if _OPTED_IN.match(word) else None


def may_be_of_anything(text: str) -> bool:
    """Under a plain `Status`, "Withdrawn" is more likely an application than a consent."""
    return _MAY_BE_OF_ANYTHING.match(_keyword(text)) is not None


def is_refusal(text: str) -> bool:
    """As the answer to an opt-in. As a status, such a word may be about a deal or a login."""
    return _keyword(text) in _REFUSED


def _keyword(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().rstrip(".")
