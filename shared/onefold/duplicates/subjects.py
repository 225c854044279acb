"""Reads stored records as `Subject`s: just the parts of a record that matching compares."""

import re
from collections.abc import Iterator
from decimal import Decimal
from operator import itemgetter
from typing import Any

from onefold.duplicates.matching.contacts import CONTACTS
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.names import clean_salutation
from onefold.duplicates.matching.organizations import ORGANIZATIONS
from onefold.duplicates.matching.ruled import with_rules
from onefold.duplicates.rules import KindRules
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Source

PROFILES = {"contact": CONTACTS, "organization": ORGANIZATIONS}
PAGE_ROWS = 20_000
#: The custom fields in which an import leaves "Jr.", from a file that has a column for it.
_SUFFIX_KEY = re.compile(r"(?:name[ _-]?)?suffix", re.IGNORECASE)
#: Those in which it leaves "Mrs": from a column for it, or with the full name as it was typed.
_SALUTATION_KEY = re.compile(
    r"(?:name[ _-]?)?prefix|salutation|title|anrede|civilit[eé]|(?:(?:full|contact|display)[ _-]?)?name", re.IGNORECASE
)


def subject_of(record: Record) -> Subject:
    """An email or date that an import found invalid and kept in `custom` counts too: it is often one slip away."""
    get = record.get
    address, custom, ruled = get("address") or {}, get("custom"), get("ruled")
    first_name, last_name = get("first_name"), get("last_name")
    if first_name and not last_name and " " in first_name:
        first_name, last_name = first_name.rsplit(" ", 1)  # A whole name in one field.
    birth_date, emails, suffix, salutation = get("birth_date"), tuple(get("emails", ())), None, None
    if custom:
        birth_date = birth_date or next(iter(_texts(custom.get("birth_date_as_typed"))), None)
        emails += tuple(_texts(custom.get("emails_as_typed")))
        suffix = next(_texts_under(_SUFFIX_KEY, custom), None)
        salutation = clean_salutation(*_texts_under(_SALUTATION_KEY, custom)) or None
    return Subject(
        get("id", ""),
        first_name,
        last_name,
        get("name"),
        birth_date,
        get("job_title"),
        address.get("street"),
        address.get("city"),
        address.get("postal_code"),
        emails,
        tuple(get("phones", ())),
        tuple(get("domains", ())),
        tuple(map(itemgetter("id"), organizations)) if (organizations := get("organizations")) else (),
        suffix,
        get("tenant"),
        tuple(map(_as_texts, ruled)) if ruled else (),
        salutation,
    )


class Reader:
    """Reads one kind's records, and knows how they are compared under the workspace's matching rules."""

    def __init__(self, source: Source, rules: KindRules) -> None:
        self.source, self.rules = source, rules
        self.profile = with_rules(PROFILES[source.matched_as], rules.must_agree, rules.identifiers)

    def pages(self, tx: Tx, after: str | None = None) -> Iterator[list[Subject]]:
        """Every record, in the order of their ids."""
        pages = self.source.pages_to_match(tx, PAGE_ROWS, self.rules.fields, after)
        return (list(map(subject_of, page)) for page in pages)

    def load(self, tx: Tx, ids: list[str]) -> list[Subject]:
        return list(map(subject_of, self.source.load_to_match(tx, ids, self.rules.fields))) if ids else []


def _as_texts(value: Any) -> tuple[str, ...]:
    """Any JSON value as texts, so that 12, 12.0 and "12" are one. A list gives one for each of its members."""
    if isinstance(value, list | tuple):
        return tuple(text for each in value for text in _as_texts(each))
    if isinstance(value, float | Decimal):
        return (str(value).rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", str(value)) else str(value),)
    if isinstance(value, dict):
        return (str(sorted((key, _as_texts(each)) for key, each in value.items())),) if value else ()
    return () if value is None else (str(value),)


def _texts_under(keys: re.Pattern[str], custom: dict[str, Any]) -> Iterator[str]:
    return (text for key in filter(keys.fullmatch, custom) for text in _texts(custom[key]))


def _texts(value: Any) -> list[str]:
    """The strings in a custom field, which may hold any JSON value."""
    return [each for each in (value if isinstance(value, list) else [value or None]) if isinstance(each, str)]
