"""Reads vCard 2.1, 3.0 and 4.0, as a table with a column for each property."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from onefold.imports.cells import tidy
from onefold.imports.columns.mapping import known_columns
from onefold.imports.formats.card_syntax import Card, Property, read_cards
from onefold.imports.formats.tables import Row, Table
from onefold.imports.options import Options

MAX_NUMBERED = 50  # Further properties of one name share a column, so that one card cannot use up the file's columns.

_COLUMNS = {
    "FN": "Full Name",
    "TITLE": "Job Title",
    "BDAY": "Birthday",
    "NOTE": "Notes",
    "UID": "UID",
    "URL": "URL",
    "LABEL": "Address Label",
}
_LISTS = {"EMAIL": "Email", "TEL": "Phone", "CATEGORIES": "Categories"}
_NAME = ("Last Name", "First Name", "Middle Name", "Prefix", "Suffix")
_ADDRESS = ("City", "Region", "Postal Code", "Country")
_KINDS = ("KIND", "X-ADDRESSBOOKSERVER-KIND", "X-ABSHOWAS")
# What describes the card and not the person.
LEFT_OUT = {"VERSION", "PRODID", "PROFILE", "REV", "X-ABLABEL", "X-ABADR", "X-MS-OL-DESIGN", *_KINDS}
ALL_CONTACTS = ("my contacts", "mycontacts")  # Android and Google put every card in this category.
_ESCAPE = re.compile(r"""\\([\\,;:"'nN])""")


def card_rows(lines: Iterable[str], table: Table, options: Options) -> Iterator[Row]:
    for card in read_cards(lines, table, options.encoding):
        values = _values(card)
        kinds = {each.value.strip().lower() for each in card.properties if each.name in _KINDS}
        is_organization = bool(kinds & {"org", "organization", "company"}) or (not kinds and _names_only_a_firm(values))
        if kinds & {"group", "location", "device", "application"}:
            what = "a group" if "group" in kinds else "no person or organization"
            table.skip([Row(card.line, [f"{_name(values)} ({what})"])])
        elif options.kind == "organization" and not is_organization and values.get("First Name"):
            table.skip([Row(card.line, [f"{_name(values)} (a person)"])])
        else:
            if is_organization := is_organization or options.kind == "organization":
                _name_as_organization(values, card)
            yield Row(card.line, table.row_of(card.line, values).cells, None, tuple(card.warnings), is_organization)


def _values(card: Card) -> dict[str, Any]:
    by_name = defaultdict(list)
    for each in card.properties:
        if each.name not in LEFT_OUT and each.value.strip("; ") and not each.value.startswith("data:"):
            by_name[each.name].append(each)
    faxes = {each.group for each in card.properties if each.name == "X-ABLABEL" and "FAX" in each.value.upper()}
    values: dict[str, Any] = {}
    for name, properties in by_name.items():
        properties.sort(key=lambda each: each.parameters.preference)
        for number, each in enumerate(properties, start=1):
            nth = f" {min(number, MAX_NUMBERED)}" if number > 1 else ""
            if name == "TEL" and _is_fax(each, faxes):
                _add(values, "Fax", _text(each))
            elif name == "CATEGORIES":
                tags = (_text(each, part) for part in _split(each.value, ","))
                values.setdefault(_LISTS[name], []).extend(tag for tag in tags if tag.lower() not in ALL_CONTACTS)
            elif name in _LISTS:
                values.setdefault(_LISTS[name], []).append(_text(each))
            else:
                for column, text in _cells(each, nth):
                    _add(values, column, text)
    if values.get("Full Name") in (*values.get("Email", ()), *values.get("Phone", ())):
        del values["Full Name"]  # A card must have FN, so programs fill it with whatever there is.
    return values


def _is_fax(phone: Property, labelled_fax: set[str]) -> bool:
    types = phone.parameters.types
    is_typed_so = any("FAX" in each for each in types) and "CELL" not in types  # Roundcube writes HOMEFAX.
    return is_typed_so or bool(phone.group and phone.group in labelled_fax)


def _cells(property: Property, nth: str) -> Iterable[tuple[str, str]]:
    if property.name == "N" and not nth:
        return zip(_NAME, _components(property, " "), strict=False)
    if property.name == "ORG":
        company, *units = (_text(property, part) for part in _split(property.value, ";"))
        return (f"Company{nth}", company), (f"Department{nth}", _joined(units))
    if property.name == "ADR":
        box, extended, street, *place = [*_components(property, ", "), "", ""]
        parts = zip(("Street", *_ADDRESS), (_joined([street, extended, box]), *place), strict=False)
        return ((f"Address{nth} - {column}", text) for column, text in parts)
    return [(_column(property.name) + nth, _text(property))]


def _column(name: str) -> str:
    """A property such as NAME fills no field, and must not be taken for a spreadsheet's column of that name."""
    return _COLUMNS.get(name) or (f"vCard {name}" if known_columns([name], Options()) else name)


def _names_only_a_firm(values: dict[str, Any]) -> bool:
    """Most programs do not mark a company's card: they leave the person's name out, or repeat the company's."""
    first, last, full, company = map(values.get, ("First Name", "Last Name", "Full Name", "Company"))
    if not company or (first and last) or "Job Title" in values or "Birthday" in values:
        return False
    names = {first, last, full} - {None}
    return names == {company} or not (names or values.get("Email"))


def _name_as_organization(values: dict[str, Any], card: Card) -> None:
    name = values["Company"] = values.get("Company") or _name(values)
    person = _joined([values.pop("First Name", ""), values.pop("Last Name", "")], " ")
    if values.get("Full Name") == name:
        del values["Full Name"]
    if person and person != name:
        values["Person Named"] = person
        card.warnings.append("The card is a company's, so the person that it names is kept in custom, as no contact.")
    if "Email" in values:  # An organization has no emails, so they go to `custom`, as text.
        values["Email"] = _joined(values["Email"])


def _name(values: dict[str, Any]) -> str:
    return values.get("Full Name") or _joined([values.get("First Name", ""), values.get("Last Name", "")], " ")


def _add(values: dict[str, Any], column: str, text: str) -> None:
    if text:
        values[column] = f"{values[column]}, {text}" if column in values else text


def _components(property: Property, separator: str) -> list[str]:
    """The parts between semicolons, each of which may list several values."""
    return [
        _joined((_text(property, each) for each in _split(part, ",")), separator) if part else ""
        for part in _split(property.value, ";")
    ]


def _split(value: str, separator: str) -> list[str]:
    if "\\" not in value:
        return value.split(separator)
    return re.findall(rf"((?:\\.|[^{separator}])*+){separator}", f"{value} {separator}", re.DOTALL)


def _text(property: Property, part: str | None = None) -> str:
    text = property.value if part is None else part
    if "\\" in text:
        # Quoted-printable has its own way to break a line, so there `\n` is text, as in C:\new.
        breaks = {} if property.parameters.is_quoted_printable else {"n": "\n", "N": "\n"}
        text = _ESCAPE.sub(lambda escape: breaks.get(escape[1], escape[0] if escape[1] in "nN" else escape[1]), text)
    return tidy(text)


def _joined(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(filter(None, texts))
