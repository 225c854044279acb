"""What tells organizations apart, and which look like duplicates without being so."""

from typing import NamedTuple

from onefold.duplicates.matching.addresses import NEAR_ADDRESS, SAME_ADDRESS, SAME_STREET, SITE, SITE_PLACE
from onefold.duplicates.matching.channels import DOMAIN, PHONE, SAME_DOMAIN, SAME_PHONE
from onefold.duplicates.matching.fields import (
    Caution,
    Comparison,
    Field,
    Holders,
    Kin,
    Level,
    Profile,
    commoner,
    difference,
    rarest,
)
from onefold.duplicates.matching.legal_forms import without_legal_form
from onefold.duplicates.matching.scripts import writing_field
from onefold.duplicates.matching.text import is_typo, words
from onefold.duplicates.matching.vocabulary import NAME_FILLERS, NAME_SPELLINGS

SAME_NAME = Level("Same name", 0.66, typical=1e-8)
NAME_TYPO = Level("Names a typo apart", 0.08, typical=1e-5)
NAME_WITHIN = Level("One name is part of the other", 0.1, typical=1e-4, spread=0.1, among_kin=0.4)
WORD_WITHIN = Level("One name is a word of the other", 0.08, typical=1e-4, among_kin=0.4)
ACRONYM = Level("One name is the initials of the other", 0.01, floor=2e-4)
NAME_IN_PART = Level("The names share their most telling word", 0.03, typical=1e-3, among_kin=0.5, review=True)
NAME_ALIKE = Level("The names share a word", 0.01, typical=1e-2, spread=2, among_kin=0.1, review=True)
OTHER_NUMBER = difference("The names differ in a number", 0.001, ceiling=0.005, review=True)
OTHER_NAME = difference("Different names", 0.015, ceiling=0.15, review=True)

MAX_WORDS = 16


class Name(NamedTuple):
    words: tuple[str, ...]
    #: The words without spaces, so that "Wal Mart" is "Walmart".
    text: str

    @property
    def key(self) -> str:
        return f"={self.text}"


def clean_name(text: str | None) -> Name | None:
    """The name without its legal form and filler words: "The Acme Co., S.A." gives acme."""
    parts = words(without_legal_form(text))
    parts = [NAME_SPELLINGS.get(part, part) for part in parts if part not in NAME_FILLERS] or parts
    return Name(tuple(parts[:MAX_WORDS]), "".join(parts)) if parts else None


def compare_names(a: Name, b: Name, holders: Holders) -> Comparison:
    words_a, words_b = set(a.words), set(b.words)
    if a.text == b.text or words_a == words_b:
        return SAME_NAME, commoner(a.key, b.key, holders)
    shared, only_a, only_b = words_a & words_b, words_a - words_b, words_b - words_a
    if any(map(str.isdigit, only_a)) and any(map(str.isdigit, only_b)):
        return OTHER_NUMBER, ""
    if _is_name_typo(a, b, only_a, only_b):
        return NAME_TYPO, commoner(a.key, b.key, holders)
    for one in sorted(only_a):
        if other := next((word for word in sorted(only_b) if _is_word_typo(one, word)), None):
            shared.add(commoner(one, other, holders))
            only_a.remove(one)
            only_b.remove(other)
    if not shared:
        return (ACRONYM if _initials(a) == b.text or _initials(b) == a.text else OTHER_NAME), ""
    key = rarest(shared, holders)
    if not only_a or not only_b:
        return (NAME_WITHIN if len(shared) > 1 else WORD_WITHIN), key
    return (NAME_IN_PART if _is_telling(shared, only_a, only_b, holders) else NAME_ALIKE), key


def _is_name_typo(a: Name, b: Name, only_a: set[str], only_b: set[str]) -> bool:
    """Judged on the words that differ, so that a long name does not make "ABC" a typo for "XYZ"."""
    rest_a = "".join(word for word in a.words if word in only_a)
    rest_b = "".join(word for word in b.words if word in only_b)
    return _is_word_typo(rest_a, rest_b)


def _is_word_typo(a: str, b: str) -> bool:
    return max(len(a), len(b)) > 3 and is_typo(a, b)


def _is_telling(shared: set[str], only_a: set[str], only_b: set[str], holders: Holders) -> bool:
    """Whether what the names share outweighs what is left of at least one of them."""

    def weight(some: set[str]) -> float:
        return sum(max(holders(word), 2) ** -0.5 for word in some)

    return bool(weight(shared) >= min(weight(only_a), weight(only_b)))


def _initials(name: Name) -> str:
    return "".join([word[0] for word in name.words]) if len(name.words) > 1 else ""


NAME = Field(
    "name",
    reads=("name",),
    clean=clean_name,
    keys=lambda name: {name.key, *name.words},
    compare=compare_names,
    levels=(
        SAME_NAME,
        NAME_TYPO,
        NAME_WITHIN,
        WORD_WITHIN,
        ACRONYM,
        NAME_IN_PART,
        NAME_ALIKE,
        OTHER_NUMBER,
        OTHER_NAME,
    ),
    as_text=lambda name: name.text,
    sorts=True,
    shareable=True,
)
WRITING = writing_field(("name",), without_legal_form)

_CHAIN = {"name": 0.9, "domain": 0.9, "phone": 0.55, "place": 0.6}
_LEARNED = ("domain", "phone", "place")

ORGANIZATIONS = Profile(
    fields=(NAME, WRITING, DOMAIN, PHONE, SITE, SITE_PLACE),
    kin=(
        # Two kinds, so that "Acme North" and "Acme South" do not suggest that two called "Globex" are branches.
        Kin("branches of one name", 0.007, _CHAIN, crowds=True, doubted=lambda _: 1, learned=_LEARNED),
        Kin("named branches", 0.007, _CHAIN, crowds=True, doubted=lambda doubt: doubt - 1, learned=_LEARNED),
        Kin("sister companies", 0.003, {"domain": 0.6, "phone": 0.7, "street": 0.3, "place": 0.6}, crowds=True),
        Kin(
            "neighbours", 0.02, {"street": 1, "place": 1, "phone": 0.05, "name": 0.02}, crowds=True, learned=("phone",)
        ),
    ),
    cautions=(
        Caution(
            "Could be two branches, or two firms of one name: no domain, phone or address agrees",
            signs=NAME.levels,
            proofs=(SAME_DOMAIN, SAME_PHONE, SAME_ADDRESS, NEAR_ADDRESS, SAME_STREET),
        ),
    ),
    name=NAME,
    anchors=(SAME_ADDRESS, NEAR_ADDRESS),
)
