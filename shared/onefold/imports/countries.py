"""Reads the name of a country, in English or in one of the usual other languages, into its code."""

import gettext
import re
from functools import cache, lru_cache

import pycountry
from anyascii import anyascii

_EVERYDAY_NAMES = {
    "GB": "UK, Great Britain, Britain, England, Scotland, Wales, Northern Ireland",
    "US": "America",
    "NL": "Holland, The Netherlands",
    "RU": "Russia",
    "TR": "Turkey",
    "KR": "Korea",
    "AE": "UAE",
}
_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl", "nb_NO", "da", "sv", "fi", "pl", "cs", "ja", "zh_CN")


@lru_cache(maxsize=1_024)
def country_code(name: str) -> str | None:
    """`NO` for "NO", "NOR", "Norway" or "Norge"."""
    return _english_names().get(_letters(name)) or _translated_names().get(_letters(name))


@cache
def _english_names() -> dict[str, str]:
    names = {name: code for code, listed in _EVERYDAY_NAMES.items() for name in listed.split(",")}
    for country in pycountry.countries:
        names |= {name: country.alpha_2 for key, name in dict(country).items() if key not in ("flag", "numeric")}
    return {_letters(name): code for name, code in names.items()}


@cache
def _translated_names() -> dict[str, str]:
    languages = [gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [language]) for language in _LANGUAGES]
    return {_letters(to.gettext(country.name)): country.alpha_2 for to in languages for country in pycountry.countries}


def _letters(name: str) -> str:
    return re.sub(r"[^a-z]", "", anyascii(name).lower())
