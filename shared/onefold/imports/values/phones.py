"""Reads phone numbers into their international form (E.164), and the names of the countries that they are in."""

import gettext
import re
from functools import cache, lru_cache

import phonenumbers
import pycountry
from anyascii import anyascii

MAX_PHONE_LENGTH = 64

# Digits and their punctuation, then perhaps an extension. Other letters would be dialled as keypad digits.
_PHONE = re.compile(r"(?:tel:)?(?P<number>[\d+()\[\] ./\u2010-\u2015-]+)(?:[,;]? ?(?:ext\w*|x|#)[.:= ]*\d+)?", re.I)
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


class NeedsCountry(Exception):
    """The text looks like a national number, but nothing says of which country."""


def read_phone(text: str, country: str | None) -> str | None:
    """`+4722123456`, or `+4722123456 ext. 12`. None if the text is no phone number."""
    match = len(text) <= MAX_PHONE_LENGTH and _PHONE.fullmatch(text)
    if not match:
        return None
    if country is None and "+" not in text:
        if text.startswith("00"):
            text = "+" + text[2:]
        elif 5 <= sum(map(str.isdigit, match["number"])) <= 15:
            raise NeedsCountry
    try:
        number = phonenumbers.parse(text, country)
    except phonenumbers.NumberParseException:
        return None
    # A number without its area code is "possible locally only", and has no international form.
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    # Few countries' numbers keep a leading zero. Elsewhere it means that the number is from another country.
    if number.italian_leading_zero and not phonenumbers.is_valid_number(number):
        return None
    e164 = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return f"{e164} ext. {number.extension}" if number.extension else e164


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
