"""Comparing postal addresses: the street, and the place that it lies in."""

import re
from typing import NamedTuple

from rapidfuzz.distance import Indel

from onefold.duplicates.matching.fields import Comparison, Field, Holders, Level, commoner, difference, rarest
from onefold.duplicates.matching.text import is_typo, phrase, words
from onefold.duplicates.matching.vocabulary import STREET_FILLERS, STREET_SPELLINGS

SAME_ADDRESS = Level("Same street address", 0.62, typical=1e-5)
NEAR_ADDRESS = Level("Nearly the same street address", 0.20, typical=1e-5)
SAME_STREET = Level("Same street, with no number to compare", 0.03, typical=1e-3, spread=0.3)

SAME_PLACE = Level("Same city and postal code", 0.70, typical=1 / 300, least=0.5)
SAME_POSTAL_CODE = Level("Same postal code", 0.8, typical=1 / 300, least=0.6)
CODE_ONLY = Level("Same postal code, but another city", 0.05, typical=1 / 300)
SAME_CITY = Level("Same city", 0.75, typical=1 / 20, least=0.5)
CITY_TYPO = Level("Nearly the same city", 0.08, typical=1 / 20, spread=0.3)
CITY_ONLY = Level("Same city, but another postal code", 0.08, typical=1 / 20)
NEAR_POSTAL_CODE = Level("Nearly the same postal code", 0.02, typical=1 / 300, spread=10, floor=0.002)

ALIKE = 0.8
NEXT_DOOR = 10
#: A postal code longer than this marks out a street or two, and not a district.
SHORT_CODE = 5
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)$")
#: "3450-54 West 79th" is number 3450. A short first number is left alone: in "12-345 Main" it is a flat's.
_NUMBER_RANGE = re.compile(r"^\s*(\d{3,})\s*[-/&]\s*\d+\b")
_DIRECTIONS = frozenset("nsew")


class Street(NamedTuple):
    number: str
    #: The words that tell this street from others, in order.
    words: tuple[str, ...]
    #: All but the number, without spaces, which typos move about.
    text: str
    direction: str

    @property
    def site(self) -> str:
        """The building, whatever the floor or the directions that follow."""
        return f"{self.number} {self.words[0]}"


class Elsewhere(NamedTuple):
    """The levels for two addresses that are not the same."""

    number_typo: Level
    number: Level
    in_part: Level
    street: Level


class Place(NamedTuple):
    city: str
    postal_code: str


def clean_street(text: str | None) -> Street | None:
    parts = [STREET_SPELLINGS.get(part, part) for part in words(text and _NUMBER_RANGE.sub(r"\1", text))]
    number = _take_house_number(parts)
    parts = [_ORDINAL.sub("", part) if part[0].isdigit() else part.replace("strasse", "str") for part in parts]
    if not parts:
        return None
    telling = tuple([part for part in parts if part not in STREET_FILLERS] or parts)
    return Street(number, telling, "".join(parts), parts[0] if parts[0] in _DIRECTIONS else "")


def _take_house_number(parts: list[str]) -> str:
    """Remove and return the first number that is not a flat's, nor an ordinal as in "5th Avenue"."""
    for index, part in enumerate(parts):
        if part[0].isdigit() and not _ORDINAL.search(part) and (index == 0 or parts[index - 1] != "apt"):
            return parts.pop(index)
    return ""


def compare_streets(a: Street, b: Street, holders: Holders, elsewhere: Elsewhere) -> Comparison:
    if a.number == b.number and a.text == b.text:
        return (SAME_ADDRESS, a.site) if a.number else (SAME_STREET, rarest(a.words, holders))
    shared = set(a.words).intersection(b.words)
    if not _is_one_street(a, b, shared):
        telling = [word for word in shared if len(word) > 3]
        return (elsewhere.in_part, rarest(telling, holders)) if telling else (elsewhere.street, "")
    if a.number and a.number == b.number:
        opposite = a.direction and b.direction and a.direction != b.direction
        if not opposite:
            return NEAR_ADDRESS, commoner(a.site, b.site, holders)
    key = rarest(shared, holders) if shared else commoner(a.words[0], b.words[0], holders)
    if not (a.number and b.number):
        return SAME_STREET, key
    mistyped = a.number != b.number and (is_typo(a.number, b.number) or _are_next_door(a.number, b.number))
    return (elsewhere.number_typo if mistyped else elsewhere.number), key


def _are_next_door(a: str, b: str) -> bool:
    """A large building has several numbers."""
    return len(a) > 2 and a.isdigit() and b.isdigit() and abs(int(a) - int(b)) <= NEXT_DOOR


def _is_one_street(a: Street, b: Street, shared: set[str]) -> bool:
    first_a, first_b = a.words[0], b.words[0]
    if first_a == first_b or (first_a in shared and first_b in shared):
        return True
    if first_a.isdigit() and first_b.isdigit():
        return False  # 53rd Street is not a typo for 54th.
    if a.number and a.number == b.number and (first_a in shared or first_b in shared):
        return True
    return is_typo(first_a, first_b) or Indel.normalized_similarity(a.text, b.text) >= ALIKE


def clean_place(city: str | None, postal_code: str | None) -> Place | None:
    code = "".join(words(postal_code))
    if len(code) == 9 and code.isdigit():
        code = code[:5]  # ZIP+4.
    place = Place(phrase(city), code.lstrip("0"))  # Spreadsheets drop the leading zeros.
    return place if any(place) else None


def place_keys(place: Place) -> list[str]:
    return [*place, "/".join(place)] if all(place) else [place.city or place.postal_code]


def compare_places(a: Place, b: Place, holders: Holders, elsewhere: Level) -> Comparison:
    """City and postal code are one piece of evidence, since either one largely gives away the other."""
    have_cities, have_codes = a.city and b.city, a.postal_code and b.postal_code
    one_city = have_cities and _is_one_city(a.city, b.city)
    if have_codes and a.postal_code == b.postal_code:
        if one_city:
            return SAME_PLACE, commoner("/".join(a), "/".join(b), holders)
        return (CODE_ONLY if have_cities else SAME_POSTAL_CODE), a.postal_code
    near = have_codes and _are_near(a.postal_code, b.postal_code)
    if one_city and not (near and len(a.postal_code) > SHORT_CODE):
        level = CITY_ONLY if have_codes else SAME_CITY if a.city == b.city else CITY_TYPO
        return level, commoner(a.city, b.city, holders)
    if near:
        return NEAR_POSTAL_CODE, commoner(a.postal_code, b.postal_code, holders)
    return (elsewhere if have_cities or have_codes else None), ""


def _is_one_city(a: str, b: str) -> bool:
    return a == b or Indel.normalized_similarity(a, b) >= ALIKE or a.startswith(f"{b} ") or b.startswith(f"{a} ")


def _are_near(a: str, b: str) -> bool:
    """A typo apart, or long codes that differ only at the end, as those of neighbouring streets do."""
    return is_typo(a, b) or (len(a) > SHORT_CODE and a[:-2] == b[:-2])


def _street_field(elsewhere: Elsewhere, *, sorts: bool = False) -> Field:
    return Field(
        "street",
        reads=("street",),
        clean=clean_street,
        keys=lambda street: {street.site, *street.words},
        compare=lambda a, b, holders: compare_streets(a, b, holders, elsewhere),
        levels=(SAME_ADDRESS, NEAR_ADDRESS, SAME_STREET, *elsewhere),
        as_text=lambda street: "".join(street.words) + street.number,
        sorts=sorts,
        shareable=True,
    )


def _place_field(elsewhere: Level) -> Field:
    return Field(
        "place",
        reads=("city", "postal_code"),
        clean=clean_place,
        keys=place_keys,
        compare=lambda a, b, holders: compare_places(a, b, holders, elsewhere),
        levels=(SAME_PLACE, SAME_POSTAL_CODE, CODE_ONLY, SAME_CITY, CITY_TYPO, CITY_ONLY, NEAR_POSTAL_CODE, elsewhere),
        as_text="".join,
    )


# People move house. An organization at another address is far more often a branch.
HOME = _street_field(
    Elsewhere(
        Level("Same street, with nearly the same number", 0.01, typical=1e-3, spread=0.1),
        Level("Same street, but another number", 0.01, typical=1e-3),
        Level("Part of the street address is the same", 0.01, typical=1e-2, spread=2),
        difference("Different street addresses", 0.12),
    )
)
SITE = _street_field(
    Elsewhere(
        Level("Same street, with nearly the same number", 0.002, floor=0.005, ceiling=0.1, review=True),
        Level("Same street, but another number", 0.001, typical=1e-3, floor=0.2, ceiling=0.004, review=True),
        Level("Part of the street address is the same", 0.002, floor=0.1, ceiling=0.004, review=True),
        difference("Different street addresses", 0.01, ceiling=0.01, review=True),
    ),
    sorts=True,
)
MOVED_AWAY = difference("Different places", 0.1)
HOME_PLACE = _place_field(MOVED_AWAY)
SITE_PLACE = _place_field(difference("Different places", 0.015, ceiling=0.1, review=True))
