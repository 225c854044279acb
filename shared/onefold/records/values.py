"""Cleans single values, and says when two are the same thing written differently."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from datetime import date
from functools import lru_cache, partial
from typing import Any, TypeVar

from onefold.jsontext import to_json

T = TypeVar("T")

MAX_EMAIL_LENGTH = 254

_PLAIN_MAILBOX = re.compile(r"[a-z0-9_+'-]+(?:\.[a-z0-9_+'-]+)*")
_PLAIN_DOMAIN = re.compile(r"(?:(?=[^.]{1,63}\.)[a-z0-9]+(?:-[a-z0-9]+)*\.)+(?P<ending>[a-z]+)")
_WEB_ADDRESS = re.compile(r"(?:https?://)?(?P<host>[\w-]+(?:\.[\w-]+)+)\.?(?::\d+)?(?:[/?#]\S*)?")
_PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")
_BIRTH_DATE = re.compile(r"(?P<year>[0-9]{4}|-)-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})")


def clean_email(email: str) -> str:
    """The address in lower case, or ValueError."""
    email = email.strip().lower()
    if len(email) > MAX_EMAIL_LENGTH:
        raise ValueError(f"is longer than {MAX_EMAIL_LENGTH} characters")
    mailbox, at, domain = email.rpartition("@")
    if not (at and _PLAIN_MAILBOX.fullmatch(mailbox)):
        return _validated_email(email)
    # The validator is slow, so it sees only what it might refuse or rewrite, and that repeats from address to address.
    if plain := _PLAIN_DOMAIN.fullmatch(domain):
        _email_domain(f"a.{plain['ending']}")
        return email
    return f"{mailbox}@{_email_domain(domain)}"


@lru_cache(maxsize=50_000)
def _email_domain(domain: str) -> str:
    return _validated_email(f"a@{domain}").removeprefix("a@")


def _validated_email(email: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    try:
        if "." in email.rpartition("@")[2]:
            return validate_email(email, check_deliverability=False, test_environment=True).normalized
    except EmailNotValidError:
        pass
    raise ValueError("is not a valid email address")


def clean_domain(domain: str) -> str:
    """The host of a domain or web address, in lower case, or ValueError."""
    if match := _WEB_ADDRESS.fullmatch(domain.strip().lower()):
        return match["host"]
    raise ValueError("is not a valid domain")


def clean_birth_date(text: str) -> str:
    if match := _BIRTH_DATE.fullmatch(text):
        try:
            date(2000 if match["year"] == "-" else int(match["year"]), int(match["month"]), int(match["day"]))
        except ValueError:
            pass
        else:
            return text
    raise ValueError("is not a date such as 1984-03-09, or --03-09 without the year")


def domain_identity(domain: str) -> str:
    return domain.removeprefix("www.")


def external_id_identity(external_id: dict[str, str]) -> str:
    """An id keeps its letter case: Salesforce tells records apart by case alone."""
    return to_json([external_id["source"].casefold(), external_id["id"]]).decode()


def name_identity(name: str) -> str:
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name).translate(_PLAIN_PUNCTUATION)
    return " ".join(name.casefold().split())


def unique(values: Iterable[T], identity: Callable[[T], Hashable] = lambda value: value) -> list[T]:
    """The first of each group of values with one identity, in their order."""
    if isinstance(values, list) and len(values) < 2:
        return values[:]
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


_E164 = re.compile(r"\+[0-9]+")
_WORDS = re.compile(r"(?i)\b(?!(?:x|ext|extn|extension)(?![a-z]))[^\W\d_]")
_PHONE_PUNCTUATION = re.compile(r"[\s()./-]")


WITHOUT_REPEATS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "emails": partial(unique, identity=str.lower),
    "phones": unique_phones,
    "domains": partial(unique, identity=domain_identity),
    "tags": partial(unique, identity=str.casefold),
    "external_ids": partial(unique, identity=external_id_identity),
}


def adds_the_year(field: str, value: Any, other: Any) -> bool:
    """Whether the other is the same birthday with its year, as 1984-03-14 is to --03-14."""
    return field == "birth_date" and other is not None and value != other and value == f"-{other[4:]}"


def is_blank(value: Any) -> bool:
    """0 and false are values."""
    return value is None or (isinstance(value, str | list | dict) and not value)


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it. Python's own would call 0 and false, or 1 and true, the same."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
