"""Cleans a record's values, and says when two are the same thing written differently.

A value's identity is the form in which it is compared: `www.example.com` and `example.com` have the same one.
"""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from typing import Any, TypeVar

from onefold.jsontext import to_json
from onefold.records import salesforce_ids

T = TypeVar("T")

MAX_EMAIL_LENGTH = 254
GONE_FROM = "gone-from-"  # With the name of a source, the tag of a record that the source no longer has.
LEAP_YEAR = 2000  # Stands in for an unknown year, so that 29 February is a valid birthday.

_WEB_ADDRESS = re.compile(r"(?:https?://)?(?P<host>[\w-]+(?:\.[\w-]+)+)\.?(?::\d+)?(?:[/?#]\S*)?")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_E164 = re.compile(r"\+[0-9]+")
_WORDS = re.compile(r"(?i)\b(?!(?:x|ext|extn|extension)(?![a-z]))[^\W\d_]")  # Any word but "extension".
_PHONE_PUNCTUATION = re.compile(r"[\s()./-]")
_BIRTH_DATE = re.compile(r"(?P<year>[0-9]{4}|-)-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})")


def clean_email(email: str) -> str:
    """The address in lower case, or ValueError."""
    email = unicodedata.normalize("NFC", email.strip().lower())
    if len(email) > MAX_EMAIL_LENGTH:
        raise ValueError(f"is longer than {MAX_EMAIL_LENGTH} characters")
    from email_validator import EmailNotValidError, syntax  # Imported late, to keep cold starts short.

    # The halves are validated apart so that domains can be cached. They take most of the time, and they repeat.
    mailbox, _, domain = email.rpartition("@")
    try:
        mailbox = syntax.validate_email_local_part(mailbox)["local_part"]
        domain = _email_domain(domain)
    except EmailNotValidError:
        raise ValueError("is not a valid email address") from None
    return f"{mailbox}@{domain}"


@lru_cache(maxsize=50_000)
def _email_domain(domain: str) -> str:
    from email_validator import EmailNotValidError, syntax

    if "." not in domain:  # `test_environment` admits the domains under .test, but would admit a bare "test" too.
        raise EmailNotValidError
    return syntax.validate_email_domain_name(domain, test_environment=True)["domain"]


def clean_domain(domain: str) -> str:
    """The host of a domain or web address, in lower case, or ValueError."""
    if match := _WEB_ADDRESS.fullmatch(domain.strip().lower()):
        return match["host"]
    raise ValueError("is not a valid domain")


def clean_birth_date(text: str) -> str:
    if match := _BIRTH_DATE.fullmatch(text):
        with suppress(ValueError):
            date(LEAP_YEAR if match["year"] == "-" else int(match["year"]), int(match["month"]), int(match["day"]))
            return text
    raise ValueError("is not a date such as 1984-03-09, or --03-09 without the year")


def domain_identity(domain: str) -> str:
    return domain.removeprefix("www.")


def external_id_identity(external_id: dict[str, str]) -> str:
    """An id keeps its letter case: Salesforce tells records apart by case alone."""
    return to_json([external_id["source"].casefold(), salesforce_ids.short_form(external_id["id"])]).decode()


def name_identity(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).translate(_PLAIN_PUNCTUATION).casefold().split())


def unique(values: Iterable[T], identity: Callable[[T], Hashable] = lambda value: value) -> list[T]:
    """The first of each group of values with one identity, in their order."""
    firsts: dict[Hashable, T] = {}
    for value in values:
        firsts.setdefault(identity(value), value)
    return list(firsts.values())


def unique_phones(phones: list[str]) -> list[str]:
    """Drops other spellings of a number. A national form is a repeat of the international one that it dials."""
    if len(phones) < 2 or all(map(_E164.fullmatch, phones)):
        return unique(phones)
    import phonenumbers

    def dialled(phone: str, region: str | None) -> phonenumbers.PhoneNumber | None:
        try:
            # The parser would skip words, as in "ask for Ann", and they may be what tells two entries apart.
            return None if _WORDS.search(phone) else phonenumbers.parse(phone, region)
        except phonenumbers.NumberParseException:
            return None

    international = [number for phone in phones if (number := dialled(phone, None))]
    regions = unique(phonenumbers.region_code_for_country_code(number.country_code or 0) for number in international)

    def identity(phone: str) -> str:
        for region in regions:
            if (number := dialled(phone, region)) in international:
                return str(number)
        return _PHONE_PUNCTUATION.sub("", phone.casefold())

    return unique(phones, identity)


WITHOUT_REPEATS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "emails": partial(unique, identity=str.lower),
    "phones": unique_phones,
    "domains": partial(unique, identity=domain_identity),
    "tags": partial(unique, identity=str.casefold),
    "external_ids": partial(unique, identity=external_id_identity),
}


def adds_the_year(field: str, value: Any, other: Any) -> bool:
    """Whether the other is the same birthday with its year, as 1984-03-14 is to --03-14."""
    return field == "birth_date" and isinstance(other, str) and value != other and value == f"-{other[4:]}"


def is_blank(value: Any) -> bool:
    """Null and empty text, lists and objects are blank. 0 and false are not."""
    return value is None or (isinstance(value, str | list | dict) and not value)


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it. Python's own would call 0 and false, or 1 and true, the same."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
