"""A file that is past a limit gets a quick refusal that names it, and never fills the memory."""

import io
import json
import tracemalloc
import zipfile
from itertools import chain, repeat

import pytest

from onefold.imports.formats import workbooks
from onefold.imports.jobs import reading
from onefold.imports.jobs.storage import part_name
from onefold.imports.models import PART_BYTES, Import
from onefold.imports.options import Options, Unreadable
from tests.imports.support import MemoryFiles, as_workbook, read, records

MILLION = 1_000_000
MAIN = b'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
SHEET, STRINGS, STYLES = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml", "xl/styles.xml"
STRINGS_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
HEADER = b'<row><c t="inlineStr"><is><t>Name</t></is></c></row>'


def workbook_with(parts):
    """A workbook with these parts, each given in chunks."""
    content = io.BytesIO()
    plain = zipfile.ZipFile(io.BytesIO(as_workbook([["Name"], ["Ann"]])))
    listed = f'<Override PartName="/{STRINGS}" ContentType="{STRINGS_TYPE}"/></Types>'.encode()
    usual = {name: [plain.read(name).replace(b"</Types>", listed)] for name in plain.namelist()}
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in ({STRINGS: strings()} | usual | parts).items():
            with archive.open(name, "w") as part:
                part.writelines(chunks)
    return content.getvalue()


def sheet(*chunks, after=b""):
    start = b'<worksheet %b><dimension ref="A1"/><sheetData>%b' % (MAIN, HEADER)
    return chain([start], chunks, [b"</sheetData>%b</worksheet>" % after])


def strings(*chunks):
    return chain([b"<sst %b>" % MAIN], chunks, [b"</sst>"])


def megabytes(count):
    return repeat(b"x" * MILLION, count)


OVERSIZED = {
    "a row of millions of cells": (
        lambda: workbook_with({SHEET: sheet(b"<row>", b"<c><v>1</v></c>" * 2 * MILLION, b"</row>")}),
        "2,000 columns",
    ),
    "a cell far to the right": (
        lambda: workbook_with({SHEET: sheet(b'<row><c r="ZZZ2"><v>1</v></c></row>')}),
        "2,000 columns",
    ),
    "a huge cell": (
        lambda: workbook_with({SHEET: sheet(b'<row><c t="str"><v>', *megabytes(100), b"</v></c></row>")}),
        "8,000,000 characters",
    ),
    "a huge shared text": (
        lambda: workbook_with({STRINGS: strings(b"<si><t>", *megabytes(100), b"</t></si>")}),
        "8,000,000 characters",
    ),
    "a long text that each cell of a row shares": (
        lambda: workbook_with(
            {
                STRINGS: strings(b"<si><t>", *megabytes(1), b"</t></si>"),
                SHEET: sheet(b"<row>", b'<c t="s"><v>0</v></c>' * 200, b"</row>"),
            }
        ),
        "8,000,000 characters",
    ),
    "a row far down": (
        lambda: workbook_with({SHEET: sheet(b'<row r="4000000000"><c><v>1</v></c></row>')}),
        "1,048,576 rows",
    ),
    "elements that are no rows": (lambda: workbook_with({SHEET: sheet(after=b"<a/>" * 3 * MILLION)}), "XML elements"),
    "shared texts in a sheet": (
        lambda: workbook_with({SHEET: sheet(after=b"<si>%b</si>" % (b"<a/>" * 1000) * 1000)}),
        "XML elements",
    ),
    "elements that never end": (lambda: workbook_with({SHEET: sheet(b"<a>" * 3 * MILLION)}), "XML elements"),
    "huge styles": (lambda: workbook_with({STYLES: [b"<styleSheet>", *megabytes(100), b"</styleSheet>"]}), "50 MB"),
    "a CSV row of millions of cells": (lambda: "Name\n" + ("Ann" + "," * 2 * MILLION + "\n") * 10, "2,000 columns"),
    "a CSV row of many lines": (lambda: "Name\n" + f'"{"x" * 99_999}\n",' * 100, "8,000,000 characters"),
    "a CSV cell of many lines": (lambda: 'Name\n"' + f"{'x' * 99_999}\n" * 100 + '"', "8,000,000 characters"),
    "a huge column name": (lambda: f"Name,{'x' * MILLION}\nAnn,a\n", "500,000 characters"),
    "huge keys": (lambda: "".join(f'{{"{n}{"x" * 300_000}": 1}}\n' for n in range(9)), "500,000 characters"),
    "a huge key over many others": (
        lambda: json.dumps({"x" * 600_000: dict.fromkeys(range(500), 1)}),
        "500,000 characters",
    ),
    "a card of many properties": (
        lambda: "BEGIN:VCARD\nVERSION:3.0\n" + "TEL:1\n" * 50_000 + "END:VCARD\n",
        "50,000 properties",
    ),
    "a property of many parameters": (
        lambda: f"BEGIN:VCARD\nVERSION:3.0\nTEL{';a=b' * 50_000}:1\nEND:VCARD\n",
        "50,000 properties",
    ),
}


def read_parts(content, report=lambda _: None):
    content = content.encode() if isinstance(content, str) else content
    starts = enumerate(range(0, len(content), PART_BYTES), start=1)
    files = MemoryFiles({part_name("import", n): content[start : start + PART_BYTES] for n, start in starts})
    upload = Import.model_construct(id="import", size=len(content), options=Options())
    return reading.read_file(files, upload, "pieces", None, report)


@pytest.mark.parametrize("case", OVERSIZED)
def test_the_refusal_names_the_limit(case):
    make, limit = OVERSIZED[case]
    with pytest.raises(Unreadable, match=f"over the limit of.* {limit}"):
        read_parts(make())


@pytest.mark.parametrize("case", ["a row of millions of cells", "a huge cell", "a huge shared text"])
def test_the_refusal_comes_before_the_memory_fills(case):
    content = OVERSIZED[case][0]()
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable):
            read_parts(content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 80 * MILLION


def test_a_workbook_may_not_define_entities():
    part = [b'<!DOCTYPE sst [<!ENTITY a "aaaa">]>', *strings(b"<si><t>&a;</t></si>")]
    with pytest.raises(Unreadable, match="damaged"):
        read(workbook_with({STRINGS: part}))


def test_formatted_blank_cells_to_the_edge_of_a_sheet_are_no_columns():
    row = b'<row><c t="str"><v>Ann</v></c>%b</row>' % (b'<c s="0"/>' * 16_383)
    assert records(workbook_with({SHEET: sheet(row)})) == [{"first_name": "Ann"}]


def test_blank_cells_count_towards_a_sheets_limit(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 100_000)
    with pytest.raises(Unreadable, match="100,000 cells"):
        read(workbook_with({SHEET: sheet(b'<row><c r="XFD1"/></row>' * 10)}))


def test_a_small_file_cannot_grow_into_endless_rows(monkeypatch):
    monkeypatch.setattr(reading, "MAX_STORED_BYTES", MILLION)
    with pytest.raises(Unreadable, match="limit of 4 GB"):
        read(json.dumps(dict.fromkeys(range(2000), 1)) + "\n{}" * 200)


def test_reading_reports_even_while_it_finds_no_rows():
    """Each report lets the worker check its time limit."""
    reports = []
    with pytest.raises(Unreadable, match="is empty"):
        read_parts((" " * 99_999 + "\n") * 100, reports.append)
    assert reports
