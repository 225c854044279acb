"""Tells a file's format from its contents, and hands it to that format's reader."""

import re
from itertools import islice
from typing import BinaryIO

from onefold.imports.formats.delimited import read_delimited
from onefold.imports.formats.json_lines import json_rows
from onefold.imports.formats.tables import JSON_LINES, VCARD, Table
from onefold.imports.formats.text import Text, is_comment
from onefold.imports.formats.vcards import card_rows
from onefold.imports.options import Options, Unreadable

_NOT_TABLES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*|....ftyp(?:hei|avif)|BM....\0\0": "a picture",
    rb"%PDF-": "a PDF",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a": "a compressed archive",
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml|table))": "a web page or XML",
}
# A title or a mail's headers may come first, but no line of a table.
_STARTS_WITH_A_CARD = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:#|//)[^\r\n]*+[\r\n]|[^\r\n,;\t{]*+[\r\n])*?[ \t]*+(?:\w++\.)?BEGIN ?: ?VCARD", re.I
)


def open_table(file: BinaryIO, options: Options) -> Table:
    start = file.read(4_096)
    file.seek(0)
    for signature, what in _NOT_TABLES.items():
        if re.match(signature, start, re.DOTALL):
            raise Unreadable(f"The file is {what}. Onefold reads CSV, TSV, xlsx, vCard and JSON Lines.")
    if start.startswith(b"PK\x03\x04"):
        from onefold.imports.formats.workbooks import read_workbook  # openpyxl takes 0.2 s to import.

        return read_workbook(file, options)

    if _STARTS_WITH_A_CARD.match(start):  # Its properties may each have an encoding of their own.
        return _read_cards(Text(file, "UTF-8", errors="surrogateescape"), options)

    text = Text(file, options.encoding)
    if not any(line.strip(",;\t\r\n ") for line in text.lines()):
        raise Unreadable("The file is empty.")
    opening = "".join(islice((line for line in text.lines() if line.strip() and not is_comment(line)), 2)).lstrip()
    if re.match(r"BEGIN:VCARD", opening, re.I):
        table = _read_cards(text, options)
    elif re.match(r'\[\s*[{\]]|\{\s*[\r\n]\s*"', opening):
        raise Unreadable("The file is one JSON document. Save it as JSON Lines, one object a line: jq -c '.[]' FILE.")
    elif opening.startswith("{"):
        table = _without_header(JSON_LINES, text.encoding, options)
        table.rows = json_rows(text, table, options)
    else:
        table = read_delimited(text, options)
    return table


def _read_cards(text: Text, options: Options) -> Table:
    table = _without_header(VCARD, options.encoding or text.encoding, options)
    table.rows = card_rows(text.lines(), table, options)
    return table


def _without_header(format: str, encoding: str, options: Options) -> Table:
    if options.header_line:
        raise Unreadable(f"A {format} file has no header, so leave out --header-line.")
    return Table(format, encoding)
