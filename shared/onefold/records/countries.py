"""Reads the name of a country, in English or in one of the usual other languages, into its code.

A record keeps its country as it was typed, so whatever compares countries goes through this module.
"""

import gettext
import re
from collections import defaultdict
from functools import cache, lru_cache

from anyascii import anyascii

MAX_NAME_LENGTH = 200

_EVERYDAY_NAMES = {
    "GB": "UK, Great Britain, Britain, England, Scotland, Wales, Northern Ireland, Großbritannien",
    "US": "America, США, EE. UU., EUA",
    "NL": "Holland",
    "RU": "Russia, Россия, Russland",
    "TR": "Turkey",
    "KR": "Korea, Republic of Korea",
    "AE": "UAE",
    "CI": "Ivory Coast",
    "MO": "Macau",
    "BN": "Brunei",
    "CV": "Cape Verde",
}
_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl", "nb_NO", "da", "sv", "fi", "pl", "cs", "hu", "tr", "ru", "uk", "el")
_LANGUAGES_NOT_SPELLED_OUT = ("ja", "ko", "zh_CN")  # In Latin letters, different names of theirs become one.


def country_code(name: str) -> str | None:
    """`NO` for "no", "NOR", "Norway" or "Norge"."""
    return _country_code(name) if len(name) <= MAX_NAME_LENGTH else None


def country_identity(name: str) -> str:
    """The form in which countries are compared. A name that is not known equals only itself."""
    return country_code(name) or name


def is_country_field(path: str) -> bool:
    """Such as `address.country`, `custom.Country` or an adopted table's `country_code`."""
    return path.rpartition(".")[2].lower() in ("country", "country_code")


@lru_cache(maxsize=1_024)
def _country_code(name: str) -> str | None:
    letters = _letters(name)
    return _english_names().get(letters) or _translated_names().get(letters) or _translated_names().get(name.strip())


@cache
def _english_names() -> dict[str, str]:
    import pycountry  # Imported late, to keep cold starts short.

    names = {name: code for code, listed in _EVERYDAY_NAMES.items() for name in listed.split(",")}
    for country in pycountry.countries:
        names |= {name: country.alpha_2 for key, name in dict(country).items() if key not in ("flag", "numeric")}
    return {_letters(name): code for name, code in names.items()}


@cache
def _translated_names() -> dict[str, str]:
    """Leaves out a name that means one country in one language and another in the next."""
    import pycountry

    codes = defaultdict(set)
    for language in (*_LANGUAGES, *_LANGUAGES_NOT_SPELLED_OUT):
        translated = gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language]).gettext
        for country in pycountry.countries:
            for name in map(translated, {country.name, getattr(country, "common_name", country.name)}):
                codes[_letters(name) if language in _LANGUAGES else name].add(country.alpha_2)
    return {name: each.pop() for name, each in codes.items() if len(each) == 1}


def _letters(name: str) -> str:
    return re.sub(r"^\s*the | and |[^a-z]", "", re.sub(r"^st\.? ", "saint", anyascii(name).lower()))
