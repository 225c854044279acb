"""Splits a vCard file into cards and their properties, and decodes the values.

The parsers on PyPI give up on a whole card at its first departure from the standard, and phones and mail programs
depart from it often. Here a fault costs at most the property that has it.
"""

import binascii
import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from onefold.imports.formats.encodings import encoding_of
from onefold.imports.formats.tables import Row, Table
from onefold.imports.formats.text import MAX_LINE_LENGTH, too_long
from onefold.imports.options import Unreadable

MAX_PARTS = 50_000  # Properties, their parameters and their values.
SAMPLE_CARDS = 200  # How far ahead to look for text by which to tell an encoding that the file does not name.

_MEDIA = {"PHOTO", "LOGO", "SOUND", "KEY", "X-MS-CARDPICTURE"}
_COMMON = {"N", "FN", "TEL", "EMAIL", "ADR", "LABEL", "ORG", "TITLE", "BDAY", "NOTE", "URL", "REV", "UID", *_MEDIA}
_PROPERTY = re.compile(r'(?:([\w-]++)\.)*+([\w-]++)((?:;(?:"[^"]*+"|[^:;])*+)*+):', re.ASCII)
_BOUNDARY = re.compile(r"(\s*+)(?:[\w-]++\.)?(BEGIN|END)\s*+:\s*+VCARD\s*+", re.I)
_JOINED_FILES = re.compile(r"END:VCARD\ufeff?BEGIN:VCARD\s*", re.I)


class Parameters(NamedTuple):
    types: frozenset[str]  # Such as WORK and FAX. Version 2.1 writes them without `TYPE=`.
    preference: int  # From 1, the most preferred, to 101 for none.
    charset: str | None
    is_quoted_printable: bool
    is_base64: bool


@dataclass(slots=True)
class Property:
    group: str  # Apple ties a property to its label with a prefix, as in `item1.TEL`.
    name: str
    parameters: Parameters
    lines: list[str]
    value: str = ""  # Decoded, but with its backslashes.


@dataclass(slots=True)
class Card:
    line: int
    properties: list[Property] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    length: int = 0
    parts: int = 0

    def add(self, line: str, after_blank: bool) -> None:
        self.length += len(line)
        self.parts += line.count(":") + line.count(";") + line.count(",")
        if self.length > MAX_LINE_LENGTH:
            raise too_long(f"The card on line {self.line}")
        if self.parts > MAX_PARTS:
            raise Unreadable(f"The card on line {self.line} is over the limit of {MAX_PARTS:,} properties and values.")
        last = self.properties[-1] if self.properties else None
        start = _PROPERTY.match(line)
        if start and not (last and _is_cut_short(last) and not after_blank and not _is_surely_property(start)):
            group, name, parameters = start.groups("")
            read = _parameters if len(parameters) < 200 else _parameters.__wrapped__
            self.properties.append(Property(group.upper(), name.upper(), read(parameters), [line[start.end() :]]))
        elif last and (line[0] in " \t" or _is_cut_short(last) or last.parameters.is_base64 or last.name in _MEDIA):
            last.lines.append(line)
        elif last and last.name in ("NOTE", "LABEL", "ADR"):  # Its line breaks were not escaped.
            last.lines.append(f" \n{line}")
        else:
            self.properties.append(Property("", "UNREADABLE LINE", _parameters(""), [line]))
            self.warnings.append("A line of the card is no property. It is kept in custom.")


def read_cards(lines: Iterable[str], table: Table, named_encoding: str | None) -> Iterator[Card]:
    """`lines` has any bytes that are not UTF-8 as surrogates, since each property may have an encoding of its own."""
    cards, fallback = _cards(lines, table), named_encoding
    while card := next(cards, None):
        if not fallback and (sample := _undecodable(card)):
            ahead = _take_some(cards)
            fallback = encoding_of(io.BytesIO(b"\n".join(chain(sample, *map(_undecodable, ahead)))))
            table.encoding, cards = fallback, chain(ahead, cards)
        card.properties = [each for each in card.properties if each.name not in _MEDIA]
        for each in card.properties:
            if (value := _decoded(each, named_encoding)) is None:
                encoding = _charset_of_escapes(each) or fallback or "utf-8"
                value = _bytes(each).decode(encoding, errors="replace")
                if "\ufffd" in value:
                    card.warnings.append(f"{each.name[:80]}: some of it is not {encoding} text, and reads as \ufffd.")
            each.value = value
        yield card


def _cards(lines: Iterable[str], table: Table) -> Iterator[Card]:
    open_cards: list[Card] = []  # Version 2.1 writes an assistant's card inside the manager's, after `AGENT:`.
    indent, after_blank = "", False
    for number, line in _numbered(lines):
        boundary = _BOUNDARY.fullmatch(line)
        if boundary and boundary[2].upper() == "BEGIN":
            if open_cards and not (len(open_cards) == 1 and _awaits_agent(open_cards[0])):
                yield _unfinished(open_cards.pop())
            open_cards.append(Card(number))
            indent = boundary[1]
        elif not open_cards:
            table.skip([Row(number, [line.encode(errors="surrogateescape").decode(errors="replace")])])
        elif boundary:
            yield open_cards.pop()
        elif line.strip() or len(line) > len(indent) + 1:
            open_cards[-1].add(line.removeprefix(indent), after_blank)
        after_blank = not line
    yield from map(_unfinished, open_cards)


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start=1):
        if _JOINED_FILES.fullmatch(line):
            yield from ((number, "END:VCARD"), (number, "BEGIN:VCARD"))
        else:
            yield number, line.rstrip("\r\n")


def _awaits_agent(card: Card) -> bool:
    return any(last.name == "AGENT" and last.lines == [""] for last in card.properties[-1:])


def _unfinished(card: Card) -> Card:
    card.warnings.append("The card has no END:VCARD, so some of it may be missing.")
    return card


def _is_cut_short(property: Property) -> bool:
    """In quoted-printable, `=` ends a line that goes on. Android also writes it where nothing follows."""
    return property.parameters.is_quoted_printable and property.lines[-1].rstrip().endswith("=")


def _is_surely_property(start: re.Match[str]) -> bool:
    """A note may go on with `Tel: 555`, but not in capitals and with no space."""
    return (start[2] in _COMMON or start[2].startswith("X-")) and not start.string.startswith(" ", start.end())


@lru_cache(maxsize=1_024)  # A file has few different ones.
def _parameters(text: str) -> Parameters:
    types: set[str] = set()
    preference, charset = 101, None
    for parameter in text.upper().replace('"', "").split(";"):
        name, _, value = (part.strip() for part in parameter.rpartition("="))
        if name == "CHARSET":
            charset = _codec(value)
        elif name == "PREF":
            preference = int(value) if value.isdecimal() and len(value) < 4 else 1
        elif name in ("", "TYPE", "ENCODING"):
            types.update(map(str.strip, value.split(",")))
    preference = 1 if "PREF" in types else preference
    return Parameters(frozenset(types), preference, charset, "QUOTED-PRINTABLE" in types, bool(types & {"B", "BASE64"}))


def _codec(charset: str) -> str | None:
    """Programs that say Latin-1, Shift JIS or GB2312 write Windows' larger versions of them."""
    with suppress(LookupError, ValueError):
        b"a".decode(charset, errors="replace")  # Refuses the codecs that are not for text, such as zlib.
        name = codecs.lookup(charset).name
        return {"iso8859-1": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030", "ascii": None}.get(name, name)
    return None


def _decoded(property: Property, named_encoding: str | None) -> str | None:
    """None if the value is in none of the encodings that are known for it."""
    parameters = property.parameters
    encodings: tuple[str | None, ...]
    if parameters.is_quoted_printable or parameters.is_base64:
        encodings = (parameters.charset, "utf-8")
    elif len(property.lines) == 1 and property.lines[0].isascii() and not parameters.charset:
        return property.lines[0]
    elif (parameters.charset or "").startswith("iso2022"):  # Its bytes would pass for UTF-8 too.
        encodings = (parameters.charset, "utf-8")
    else:  # A file that was saved again as UTF-8 still has its old CHARSET parameters.
        encodings = ("utf-8", named_encoding or parameters.charset)
    for encoding in filter(None, encodings):
        with suppress(UnicodeError):
            return _bytes(property).decode(encoding)
    return "" if parameters.is_base64 else None  # A picture or the like, under a name of the program's own.


def _charset_of_escapes(property: Property) -> str | None:
    """Escaped bytes stay in the encoding that the property names, whatever the file has been saved in since."""
    return property.parameters.charset if property.parameters.is_quoted_printable else None


def _bytes(property: Property) -> bytes:
    first, *rest = (line.encode(errors="surrogateescape") for line in property.lines)
    if property.parameters.is_quoted_printable:
        return binascii.a2b_qp(_joined_quoted_printable([first, *rest]))
    if property.parameters.is_base64:
        with suppress(binascii.Error):
            return binascii.a2b_base64(b"".join([first, *rest]))
    return first + b"".join(line[1:] for line in rest)


def _joined_quoted_printable(lines: list[bytes]) -> bytes:
    """A space after a soft line break is part of the value, unless the writer indents all its continued lines."""
    all_indented = all(line.startswith((b" ", b"\t")) for line in lines[1:])
    is_indent = all_indented and (len(lines) > 2 or not any(b" " in line.strip() for line in lines))
    parts, after_soft_break = [], True
    for number, line in enumerate(lines):
        inside_a_letter = re.match(rb"\s=[89AB]", line) and re.search(rb"=[C-F].=$", lines[number - 1][-4:])
        if number and (is_indent or inside_a_letter or not after_soft_break):
            line = line[1:]
        # An ordinary fold may also fall just after the = of an escape, and then the two hex digits follow.
        following = lines[number + 1] if number + 1 < len(lines) else b""
        is_cut_escape = is_indent and re.match(rb"\s[0-9A-F]{2}(?:=|$)", following)
        after_soft_break = line.rstrip().endswith(b"=") and not is_cut_escape
        parts.append(line.rstrip()[:-1] if after_soft_break else line)
    return b"".join(parts)


def _undecodable(card: Card) -> list[bytes]:
    return [
        _bytes(each)
        for each in card.properties
        if each.name not in _MEDIA and not _charset_of_escapes(each) and _decoded(each, None) is None
    ]


def _take_some(cards: Iterator[Card]) -> list[Card]:
    taken, length = [], 0
    for card in cards:
        taken.append(card)
        length += card.length
        if len(taken) == SAMPLE_CARDS or length > MAX_LINE_LENGTH:
            break
    return taken
