"""Comparing people's names."""

import re
from functools import cache, lru_cache

from anyascii import anyascii
from nicknames import NickNamer
from rapidfuzz.distance import OSA, JaroWinkler

from onefold.duplicates.matching.fields import Comparison, Field, Holders, Level, commoner, difference, no_keys, rarest
from onefold.duplicates.matching.text import MAX_LETTERS, is_typo, words
from onefold.duplicates.matching.vocabulary import COMMON_NAMES, GENERATIONS, NAME_PARTICLES, SALUTATIONS, TITLES

SAME_FIRST = Level("Same first name", 0.80, typical=1 / 300)
NICKNAME = Level("One first name is short for the other", 0.06, typical=1 / 300, vague=True)
FIRST_VARIANT = Level("One first name may be a form of the other", 0.03, typical=1 / 300, vague=True)
TWO_NICKNAMES = Level("The first names are short for the same name", 0.005, floor=0.01, vague=True, review=True)
FIRST_TYPO = Level("First names a typo apart", 0.03, typical=1 / 300, spread=0.25)
FIRST_SLIP = Level("One first name is the other, mistyped", 0.03, typical=1 / 300, spread=0.25)
FIRST_IN_PART = Level("Same first name, apart from a middle name", 0.03, typical=1 / 300, spread=0.5)
INITIAL = Level("An initial fits the first name", 0.04, floor=0.06, vague=True)
FIRST_PAIRED = Level("First names that are close, but may be two names", 0.0001, floor=0.005, review=True)
# Twins explain such pairs too, so without a `least` a large workspace can learn that no duplicate is ever one.
# With this one, similar names never count more against a pair than different names do.
FIRST_ALIKE = Level("Somewhat similar first names", 0.0004, floor=0.02, ceiling=0.1, least=0.00004, review=True)
OTHER_FIRST = difference("Different first names", 0.002, review=True)

SAME_LAST = Level("Same last name", 0.86, typical=1 / 3000)
LAST_TYPO = Level("Last names a typo apart", 0.07, typical=1 / 3000, spread=0.7)
LAST_IN_PART = Level("Part of the last name is the same", 0.03, typical=1 / 3000, spread=0.5)
LAST_INITIAL = Level("An initial fits the last name", 0.005, floor=0.06, vague=True)
LAST_ALIKE = Level("Somewhat similar last names", 0.01, floor=0.002)
OTHER_LAST = difference("Different last names", 0.02)

ONE_GENERATION = difference("Only one is marked Jr., Sr. or the like", 0.05, ceiling=0.05, review=True)
OTHER_GENERATION = difference("Different generations, such as Jr. and Sr.", 1e-6, ceiling=1e-6, review=True)

OTHER_SALUTATION = difference("Different salutations: Mr, and Mrs or Ms", 0.01, ceiling=0.01, review=True)

ONE_COUPLE = difference("Only one is a record for a couple or a family", 1e-6, ceiling=1e-6, review=True)
#: Papers also list one person's given names so.
ONE_LIST = difference("Only one lists first names, which may be two people's", 0.05, ceiling=0.05, review=True)

ALIKE = 0.84
#: A spelling is no typo if this many records have it, and the other spelling is at most this many times as common.
IN_USE = 5
#: A name, or a run of letters, that no more people than this have may be a typo.
UNUSED = 2
#: Where many bear a name, more make the same slip: up to this share of them.
SAME_SLIP = 0.01
#: Where this many have a name, the names like it would have been seen too.
WELL_ATTESTED = 10
#: Names of up to this many letters lie so close together that a slip often gives another.
SHORT = 5
_UNMARKED = "-"
_AND = r"(?:[&+/]|\b(?:and|und|og|och|et|en|и)\s)"
#: A capital E, I or Y is an initial. In a last name, as in Ortega y Gasset, no such word makes a couple.
_TWO_NAMES = re.compile(rf"\w\w\.?\s*(?:(?i:{_AND})|\b[eiy]\s)\s*\w\w")
_SECOND_NAME = re.compile(r"(?:[&+]|(?:and|und|og|och|et)\s)\s*\w+\.?\s+\w", re.IGNORECASE)
#: Familia is a last name too, so such words count only before the name.
_FAMILY = re.compile(r"^(?:famil(?:y|ie|ia|le|jen|ien)|famiglia|fam\.|rodzina|semya) | (?:family|household)$")
_SALUTATION = re.compile(rf"({'|'.join(SALUTATIONS)})(?:[. ]|$)", re.IGNORECASE | re.ASCII)
_VOWELS = re.compile("[aeiouy]")
_SOUND_ALIKES = {"ph": "f", "v": "f", "ck": "k", "c": "k", "z": "s", "y": "i", "h": "", "ie": "i", "ey": "i"}
_SPELLED_SOUND = re.compile("|".join(sorted(_SOUND_ALIKES, key=len, reverse=True)))


@lru_cache(maxsize=1 << 16)
def clean_name(text: str | None) -> str:
    """A name without titles, and without a generation unless it is nothing else: Junior is a name too."""
    parts = [part for part in words(text) if part not in TITLES]
    return " ".join([part for part in parts if part not in GENERATIONS] or parts)


def name_keys(name: str) -> set[str]:
    return {name, *_telling_parts(name)}


def compare_first_names(a: str, b: str, holders: Holders) -> Comparison:
    if len(a) == 1 or len(b) == 1:
        return (INITIAL if a[0] == b[0] else OTHER_FIRST), ""
    if a == b:
        return SAME_FIRST, a
    if " " in a or " " in b:
        return _compare_with_middle_names(a, b, holders)
    nicknames = _nicknames()
    if _is_feminine_of(a, b) or _is_feminine_of(b, a):
        return OTHER_FIRST, ""
    if b in nicknames.get(a, ()):
        # Lists of nicknames also pair names that twins are given, such as Ella and Ellen.
        return (NICKNAME if OSA.distance(a, b) > 2 else FIRST_VARIANT), commoner(a, b, holders)
    if a in nicknames and b in nicknames and _sound(a) != _sound(b):
        # Jane and June are a letter apart, but each is a name of its own.
        return (TWO_NICKNAMES if _full_names(a) & _full_names(b) else OTHER_FIRST), ""
    if is_typo(a, b):
        if _is_slip_for(a, b, holders) or _is_slip_for(b, a, holders):
            return FIRST_SLIP, commoner(a, b, holders)
        return (FIRST_PAIRED, "") if _may_be_two_names(a, b, holders) else (FIRST_TYPO, commoner(a, b, holders))
    if a.startswith(b) or b.startswith(a):
        return FIRST_VARIANT, commoner(a, b, holders)
    return (FIRST_ALIKE if _are_alike(a, b) else OTHER_FIRST), ""


def _compare_with_middle_names(a: str, b: str, holders: Holders) -> Comparison:
    (first_a, *middle_a), (first_b, *middle_b) = a.split(), b.split()
    if middle_a and middle_b and middle_a[0][0] != middle_b[0][0]:
        return (FIRST_ALIKE if {first_a, *middle_a} == {first_b, *middle_b} else OTHER_FIRST), ""
    if a.replace(" ", "") == b.replace(" ", ""):
        return FIRST_SLIP, commoner(a, b, holders)
    if is_typo(a.replace(" ", ""), b.replace(" ", "")) and first_a != first_b:
        return FIRST_TYPO, commoner(a, b, holders)
    if middle_a and middle_b and compare_first_names(middle_a[0], middle_b[0], holders)[0] is OTHER_FIRST:
        return OTHER_FIRST, ""  # Jean-Paul and Jean-Pierre.
    level, key = compare_first_names(first_a, first_b, holders)
    if level is OTHER_FIRST and (shared := _telling_parts(a) & _telling_parts(b)) and not (middle_a and middle_b):
        return FIRST_IN_PART, rarest(shared, holders)  # Known by the middle name.
    return (FIRST_IN_PART if level is SAME_FIRST else level), key


def compare_last_names(a: str, b: str, holders: Holders) -> Comparison:
    if len(a) == 1 or len(b) == 1:
        return (LAST_INITIAL if a[0] == b[0] else OTHER_LAST), ""
    if a == b:
        return SAME_LAST, a
    if is_typo(a, b):
        return LAST_TYPO, commoner(a, b, holders)
    if " " in a or " " in b:
        if is_typo(a.replace(" ", ""), b.replace(" ", "")):
            return LAST_TYPO, commoner(a, b, holders)
        if shared := _telling_parts(a) & _telling_parts(b):
            return LAST_IN_PART, rarest(shared, holders)
    return (LAST_ALIKE if _are_alike(a, b) else OTHER_LAST), ""


def clean_generation(first_name: str | None, last_name: str | None, suffix: str | None) -> str:
    """Finds Jr., Sr. or the like in any of the fields. In a name of only two words, Junior is taken as a name."""
    whole = f"{first_name or ''} {last_name or ''} {suffix or ''}"
    if whole.isascii() and whole.replace(" ", "", 2).isalpha() and not suffix:
        return _UNMARKED
    parts = words(whole)
    marks = [GENERATIONS[part] for part in parts[1:] if part in GENERATIONS]
    return marks[-1] if marks and len(parts) > 2 else _UNMARKED


def compare_generations(a: str, b: str, _: Holders) -> Comparison:
    if a == b:
        return None, ""
    return (ONE_GENERATION if _UNMARKED in (a, b) else OTHER_GENERATION), ""


def clean_couple(first_name: str | None, last_name: str | None) -> str:
    """Finds "Ida and Per" and "The Ravn family", also where a full name was split after its first word."""
    first_name, last_name = (first_name or "")[:MAX_LETTERS], (last_name or "")[:MAX_LETTERS]
    if _FAMILY.search(anyascii(f"{first_name} {last_name}").strip().lower()):
        return "several"
    if not first_name or (first_name + last_name).isalpha():
        return first_name and "one"
    if _TWO_NAMES.search(first_name) or _SECOND_NAME.match(last_name):
        return "several"
    return "list" if sum(len(name) > 1 and name not in GENERATIONS for name in _listed(first_name)) > 1 else "one"


def compare_couples(a: str, b: str, _: Holders) -> Comparison:
    if a == b:
        return None, ""
    return (ONE_LIST if "list" in (a, b) else ONE_COUPLE), ""


def _listed(first_name: str) -> list[str]:
    return list(map(clean_name, re.split("[,;]", first_name)))


def clean_salutation(*texts: str | None) -> str:
    """Of the first text that begins with one."""
    for text in texts:
        if text and (found := _SALUTATION.match(text)):
            return SALUTATIONS[found[1].lower()]
    return ""


def letter_runs(name: str) -> set[str]:
    """Every three letters in a row, with a space at each end. A mark sets them apart from whole names."""
    padded = f" {name} "
    return {f"~{padded[start : start + 3]}" for start in range(len(name))}


def _is_slip_for(typed: str, name: str, holders: Holders) -> bool:
    """Whether `typed` is no name at all, as Dnaiel is not, and so cannot be that of Daniel's twin.

    It is none if it has runs of letters that neither a known name nor the workspace's names have. The more people in
    the workspace bear the other name, the better it knows their language, and the fewer such runs it takes.
    """
    if min(len(typed), len(name)) < 4 or OSA.distance(typed, name) > 1:
        return False
    if len(typed) == len(name) and name.isalpha() and not typed.isalpha():
        return True  # A digit in place of a letter.
    unused = max(UNUSED, SAME_SLIP * holders(name))

    def in_use(key: str) -> bool:
        return key in _known_names_and_runs() or holders(key) > unused

    if in_use(typed):
        return False
    if not all(map(in_use, letter_runs(name))):
        return False  # The workspace knows too little of this language to say what is no name in it.
    unheard_of, well_attested = sum(not in_use(run) for run in letter_runs(typed)), holders(name) >= WELL_ATTESTED
    if sorted(typed) == sorted(name):
        moved = {letter for letter, other in zip(typed, name, strict=True) if letter != other}
        if moved & set("rl") and moved & set("aeiou"):  # As in Kirsten and Kristen, these often change places.
            return well_attested and unheard_of > 0
        return unheard_of >= (1 if in_use(name) and len(name) > SHORT else 2)
    # In any language, names are made from one another by changing the start, a vowel or the spelling of a sound.
    if typed[0] != name[0] or _VOWELS.sub("", typed) == _VOWELS.sub("", name) or _sound(typed) == _sound(name):
        return False
    within_long_name = len(name) > SHORT and typed[-1] == name[-1]
    return holders(name) > UNUSED and unheard_of >= (2 if well_attested or within_long_name else 3)


@cache
def _known_names_and_runs() -> set[str]:
    known = {*_nicknames(), *COMMON_NAMES}
    return known.union(*map(letter_runs, known))


def _telling_parts(name: str) -> set[str]:
    return {part for part in name.split() if len(part) > 1 and part not in NAME_PARTICLES}


def _are_alike(a: str, b: str) -> bool:
    """Several slips apart, or the same letters in another order."""
    return JaroWinkler.similarity(a, b) >= ALIKE or sorted(a) == sorted(b)


def _may_be_two_names(a: str, b: str, holders: Holders) -> bool:
    """Whether close spellings rhyme, are too short or too far apart to tell, or are both in use, as twins' may be."""
    short = len(a) == len(b) <= 3 and sorted(a) != sorted(b)
    rarer, other = sorted((holders(a), holders(b)))
    both_in_use = rarer >= max(IN_USE, other / IN_USE)
    return (a[1:] == b[1:] or short or OSA.distance(a, b) > 1 or both_in_use) and _sound(a) != _sound(b)


def _is_feminine_of(a: str, b: str) -> bool:
    """Daniela and Daniel, Maria and Mario: more often a couple or twins than a typo."""
    return a[-1] == "a" and len(a) > 4 and b in (a[:-1] + "o", a[:-1]) and b[-1] not in "aei" and b[-2] != b[-1]


@lru_cache(maxsize=1 << 12)
def _sound(name: str) -> str:
    """One spelling for Stephen and Steven, or Sarah and Sara."""
    return re.sub(r"(.)\1", r"\1", _SPELLED_SOUND.sub(lambda found: _SOUND_ALIKES[found[0]], name)).rstrip("e")


def nicknames_of(name: str) -> set[str]:
    return _nicknames().get(name, set())


@cache
def _full_names(known: str) -> set[str]:
    return {name for name in _nicknames()[known] if len(name) > len(known)}


@cache
def _nicknames() -> dict[str, set[str]]:
    """Each known first name, with the names that it is short for and that are short for it."""
    related: dict[str, set[str]] = {}
    for name, nicknames in NickNamer().nickname_lookup.items():
        for nickname in nicknames:
            related.setdefault(name, set()).add(nickname)
            related.setdefault(nickname, set()).add(name)
    return related


FIRST_NAME = Field(
    "first_name",
    reads=("first_name",),
    swapped=("last_name",),
    clean=clean_name,
    keys=lambda name: {name, *(part for part in name.split() if len(part) > 1)},  # Al and Ben are no particles here.
    compare=compare_first_names,
    levels=(
        SAME_FIRST,
        NICKNAME,
        FIRST_VARIANT,
        TWO_NICKNAMES,
        FIRST_TYPO,
        FIRST_SLIP,
        FIRST_IN_PART,
        INITIAL,
        FIRST_PAIRED,
        FIRST_ALIKE,
        OTHER_FIRST,
    ),
    common=COMMON_NAMES,
    fragments=letter_runs,
    counted_levels=(FIRST_TYPO, FIRST_SLIP, FIRST_PAIRED),
    sorts=True,
    finds_candidates=False,  # The last name's keys cover both names, since they are counted swapped as well.
)
LAST_NAME = Field(
    "last_name",
    reads=("last_name",),
    swapped=("first_name",),
    clean=clean_name,
    keys=name_keys,
    compare=compare_last_names,
    levels=(SAME_LAST, LAST_TYPO, LAST_IN_PART, LAST_INITIAL, LAST_ALIKE, OTHER_LAST),
    common=COMMON_NAMES,
    sorts=True,
)
GENERATION = Field(
    "generation",
    reads=("first_name", "last_name", "suffix"),
    clean=clean_generation,
    keys=no_keys,
    compare=compare_generations,
    levels=(ONE_GENERATION, OTHER_GENERATION),
    finds_candidates=False,
)
COUPLE = Field(
    "couple",
    reads=("first_name", "last_name"),
    clean=clean_couple,
    keys=no_keys,
    compare=compare_couples,
    levels=(ONE_COUPLE, ONE_LIST),
    finds_candidates=False,
)
SALUTATION = Field(
    "salutation",
    reads=("salutation", "first_name", "last_name"),
    clean=clean_salutation,
    keys=no_keys,
    compare=lambda a, b, _: (None if a == b else OTHER_SALUTATION, ""),
    levels=(OTHER_SALUTATION,),
    finds_candidates=False,
)
