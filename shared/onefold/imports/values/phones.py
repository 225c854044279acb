"""Phone numbers as E.164, and the countries that national numbers need."""

import gettext
import re
from functools import cache, lru_cache

import phonenumbers
import pycountry
from anyascii import anyascii
from phonenumbers import PhoneMetadata, PhoneNumber, ValidationResult

from onefold.records.indexing import calling_code

MAX_PHONE_LENGTH = 64

# Digits and their punctuation, then perhaps an extension. Other letters would be dialled as keypad digits.
_PHONE = re.compile(r"(?:tel:)?(?P<number>[\d+()\[\] ./\u2010-\u2015-]+)(?:[,;]? ?(?:ext\w*|x|#)[.:= ]*\d+)?", re.I)
_PUNCTUATION = re.compile(r"[ ().-]+")
_PLAIN = re.compile(r"(\+(?!0))?([0-9]{6,16})")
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
    return _plain_number(text, country) or _parsed_number(text, country)


def _parsed_number(text: str, country: str | None) -> str | None:
    try:
        number = phonenumbers.parse(text, country)
    except phonenumbers.NumberParseException:
        return None
    # Few countries' numbers keep a leading zero. Elsewhere it means that the number is from another country.
    if not _is_possible(number) or (number.italian_leading_zero and not phonenumbers.is_valid_number(number)):
        return None
    e164 = f"+{number.country_code}{phonenumbers.national_significant_number(number)}"
    return f"{e164} ext. {number.extension}" if number.extension else e164


def _plain_number(text: str, country: str | None) -> str | None:
    """Most numbers have at most a trunk prefix to remove. The parser would cost as much as all the rest of the row."""
    if not (plain := _PLAIN.fullmatch(_PUNCTUATION.sub("", text))):
        return None
    plus, digits = plain.groups()
    code = calling_code(digits[:3]) if plus else _code_of(country)
    if not code:
        return None
    national = digits[len(code) :] if plus else digits
    trunk, prefixes, lengths = _dialling(code, None if plus else country)
    if (found := trunk.match(national)) and not found.lastindex:  # With a group, the parser rewrites the number.
        national = national[found.end() :]
    return f"+{code}{national}" if len(national) in lengths and not prefixes.match(national) else None


@cache
def _code_of(country: str | None) -> str:
    return str(phonenumbers.country_code_for_region(country or "") or "")


def _is_possible(number: PhoneNumber) -> bool:
    """A number without its area code is only possible locally, and has no international form."""
    return phonenumbers.is_possible_number_with_reason(number) == ValidationResult.IS_POSSIBLE


@cache
def _dialling(code: str, country: str | None) -> tuple[re.Pattern[str], re.Pattern[str], set[int]]:
    """By the library's own data: a sure trunk prefix, whatever else the parser might take off, and the lengths."""
    region = country or phonenumbers.region_code_for_country_code(int(code))
    metadata = PhoneMetadata.metadata_for_region_or_calling_code(int(code), region)
    assert metadata
    assert metadata.general_desc
    trunk, whole = metadata.national_prefix_for_parsing, f"(?:{metadata.general_desc.national_number_pattern})$"
    abroad = [metadata.international_prefix, code] if country else []
    doubts = "|".join(filter(None, (whole, *(each for each in abroad if each != metadata.national_prefix))))
    return (
        re.compile(f"(?!{doubts})(?:{trunk or '(?!)'})"),
        re.compile("|".join(filter(None, (trunk, "0", *abroad)))),
        {n for n in metadata.general_desc.possible_length if _is_possible(PhoneNumber(int(code), 10 ** (n - 1)))},
    )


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
