"""Reads vCard 2.1, 3.0 and 4.0, as a table with a column for each property."""

from collections.abc import Iterator
from typing import Any

import vobject

from onefold.imports.cells import tidy
from onefold.imports.formats.tables import Row, Table
from onefold.imports.formats.text import MAX_LINE_LENGTH, Text, is_comment, too_long
from onefold.imports.options import Unreadable

MAX_PARTS = 50_000  # Properties, their parameters and their values. vobject takes about 700 bytes for each.

_COLUMNS = {"FN": "Full Name", "TITLE": "Job Title", "BDAY": "Birthday", "NOTE": "Notes", "UID": "UID"}
_LISTS = {"EMAIL": "Email", "TEL": "Phone", "CATEGORIES": "Categories"}
_NAME = {
    "family": "Last Name",
    "given": "First Name",
    "additional": "Middle Name",
    "prefix": "Prefix",
    "suffix": "Suffix",
}
_ADDRESS = {"city": "City", "region": "Region", "code": "Postal Code", "country": "Country"}
# What describes the card and not the person, and pictures and sounds, which no record could hold.
_LEFT_OUT = {"VERSION", "PRODID", "REV", "PHOTO", "LOGO", "SOUND", "KEY", "X-ABLABEL", "X-ABADR"}


def card_rows(text: Text, table: Table) -> Iterator[Row]:
    for line, card in _cards(text):
        try:
            yield table.row_of(line, _values(vobject.readOne(card, allowQP=True)))
        except (vobject.base.VObjectError, ValueError, LookupError) as error:
            yield Row(line, [card], f"The card cannot be read: {getattr(error, 'msg', error)}")


def _cards(text: Text) -> Iterator[tuple[int, str]]:
    """Each card's first line number and text. They are parsed apart, so that a broken one does not stop the rest."""
    start, length, parts = 0, 0, 0
    card: list[str] = []
    for number, line in enumerate(text.lines(), start=1):
        if line[:11].upper() == "BEGIN:VCARD" and card:
            yield start, "".join(card)
            card, length, parts = [], 0, 0
        if line[:8].upper().startswith(("BEGIN:", "END:", "VERSION:")):
            line = line.rstrip()
        if line.strip() and (card or not is_comment(line)):
            start = start if card else number
            card.append(line.rstrip("\r\n") + "\n")
            length += len(line)
            parts += sum(map(line.count, ":;,"))
        if length > MAX_LINE_LENGTH:
            raise too_long(f"The card on line {start}")
        if parts > MAX_PARTS:
            raise Unreadable(f"The card on line {start} is over the limit of {MAX_PARTS:,} properties and values.")
    yield start, "".join(card)


def _values(card: Any) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, lines in card.contents.items():
        if (name := name.upper()) in _LEFT_OUT:
            continue
        for number, line in enumerate(sorted(lines, key=lambda line: "PREF" not in _types(line)), start=1):
            nth = f" {number}" if number > 1 else ""
            if name == "N":
                values |= {column: _text(getattr(line.value, part)) for part, column in _NAME.items()}
            elif name == "ADR":
                values |= _address(line.value, f"Address{nth} - ")
            elif name == "ORG":
                company, *units = [line.value] if isinstance(line.value, str) else line.value
                values |= {f"Company{nth}": _text(company), f"Department{nth}": _text(units, ", ")}
            elif name == "TEL" and "FAX" in _types(line):
                values["Fax"] = _text([values.get("Fax", ""), line.value], ", ")
            elif name in _LISTS:
                items = line.value if isinstance(line.value, list) else [line.value]
                values.setdefault(_LISTS[name], []).extend(map(_text, items))
            else:
                values[_COLUMNS.get(name, name) + nth] = _text(getattr(line, "value", ""), ", ")
    return values


def _address(address: Any, prefix: str) -> dict[str, str]:
    street = _text([_text(part, ", ") for part in (address.street, address.extended, address.box)], ", ")
    parts = {prefix + column: _text(getattr(address, part), ", ") for part, column in _ADDRESS.items()}
    return {prefix + "Street": street, **parts}


def _types(line: Any) -> str:
    params = getattr(line, "params", {})
    return " ".join([*params, *params.get("TYPE", ()), *getattr(line, "singletonparams", ())]).upper()


def _text(value: Any, separator: str = " ") -> str:
    if isinstance(value, list):
        return separator.join(filter(None, map(_text, value)))
    return "" if isinstance(value, bytes) else tidy(str(value))
