"""Reads the cells that may hold several values: emails, phones, domains and tags.

`own` says that the row is from Onefold's own export, whose values are already clean and are separated by semicolons.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from onefold.duplicates.matching.channels import hosts_pages
from onefold.imports.cells import OWN_SEPARATOR, as_list, is_placeholder, whole_number
from onefold.imports.values.phones import MAX_PHONE_LENGTH, NeedsCountry, read_phone
from onefold.imports.values.split_values import with_objects_joined
from onefold.records.values import clean_domain, clean_email

MAX_TAG_LENGTH = 200
MAX_DOMAIN_LENGTH = 253

# A bare comma may be a slip for a dot, as in "ann,lee@example.com", so it splits only where every side is valid.
_BETWEEN_ADDRESSES = re.compile(r":::|[;|\n]|, ")
_NAMED_ADDRESS = re.compile(r'(?:"[^"@]*"|[^<>@;"]{0,100})\s?<([^<>\s]+@[^<>\s]+)>')
# A comma separates phones, unless it comes before an extension or is in a spreadsheet's 4,72212E+09.
_BETWEEN_PHONES = re.compile(r":::|[|\n]|[;,](?! ?(?:ext|x)|\d{1,15}E\+)| / (?=\+)", re.I)
_BETWEEN_TAGS = re.compile(r":::|[;,|\n]")
_GOOGLE_GROUPS = ("* mycontacts", "* my contacts")  # Google puts every contact in this group.


@dataclass(slots=True)
class Item:
    text: str
    expected: str | None = None  # What the text should have been, if it is invalid.
    warning: str | None = None


def emails(value: Any, from_own_export: bool) -> Iterator[Item]:
    if isinstance(value, str) and "<" in value and len(value) < 2_000:
        value = _NAMED_ADDRESS.sub(r"\1;", value)
    return _addresses(value, _email, "an email address")


def _email(text: str) -> str:
    return clean_email(text.removeprefix("mailto:"))


def domains(value: Any, from_own_export: bool) -> Iterator[Item]:
    return _addresses(value, _domain, "a domain")


def _domain(text: str) -> str:
    if len(domain := clean_domain(text)) > MAX_DOMAIN_LENGTH:
        raise ValueError("is too long")
    if hosts_pages(domain) and re.search(r"[^/]/[^/]", text):
        raise ValueError("is a page on a social network or the like")  # Its host alone would be every firm's.
    return domain


def _addresses(value: Any, clean: Callable[[str], str], what: str) -> Iterator[Item]:
    for text in as_list(value, _BETWEEN_ADDRESSES):
        try:
            yield from [Item(clean(each)) for each in text.replace(",", " ").split()]
        except ValueError:
            if not is_placeholder(text):
                yield Item(text, expected=what)


def phones(value: Any, from_own_export: bool, country: str | None) -> Iterator[Item]:
    if type(value) is not str or value[:1] in "[{":
        value = with_objects_joined(value)
    for text in as_list(value, OWN_SEPARATOR if from_own_export else _BETWEEN_PHONES):
        try:
            phone = (
                text if from_own_export and len(text) <= MAX_PHONE_LENGTH else read_phone(whole_number(text), country)
            )
        except NeedsCountry:
            yield Item(text, warning="is kept as typed: nothing says its country. Give one with --country.")
            continue
        if phone:
            yield Item(phone)
        elif not is_placeholder(text):
            yield Item(text, expected="a phone number")


def tags(value: Any, from_own_export: bool) -> Iterator[Item]:
    for text in as_list(value, OWN_SEPARATOR if from_own_export else _BETWEEN_TAGS):
        if len(text) > MAX_TAG_LENGTH:
            yield Item(text, expected=f"a tag of up to {MAX_TAG_LENGTH} characters")
        elif from_own_export or text.lower() not in _GOOGLE_GROUPS:
            yield Item(text)
