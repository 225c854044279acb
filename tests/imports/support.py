"""Imports through the API, and files to import."""

import csv
import io
from datetime import date
from pathlib import Path

import openpyxl

from onefold.imports.jobs.reading import read_file
from onefold.imports.jobs.storage import part_name
from onefold.imports.jobs.worker import work
from onefold.imports.models import Import
from onefold.imports.options import Options
from onefold.imports.values.row_parser import RowParser
from onefold.runtime import Deadline

SAMPLES = Path(__file__).parent / "samples"
TODAY = date(2026, 6, 1)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def counts(**given):
    return {"created": 0, "updated": 0, "unchanged": 0, "rejected": 0, "warnings": 0} | given


def people(count):
    return "ID,First Name,Last Name,Email,Company\n" + "".join(
        f"{n},Ann,Lee{n},ann{n}@example.com,Firm {n % 3}\n" for n in range(1, count + 1)
    )


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_workbook(*sheets, edit=lambda sheet: None):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, start=1):
        sheet = workbook.create_sheet(f"Sheet {number}")
        for row in rows:
            sheet.append(row)
        edit(sheet)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


class Importer:
    def __init__(self, api):
        self.api = api

    def upload(self, content, **options):
        """Returns the import's path."""
        content = as_bytes(content)
        made = self.api.post("/imports", {"filename": "file.csv", "size": len(content), "options": options}, expect=201)
        path, size = f"/imports/{made['id']}", made["part_size"]
        for start in range(0, len(content), size):
            self.api.put(f"{path}/parts/{start // size + 1}", content[start : start + size], expect=204)
        return path

    def finish(self, path, action="run"):
        self.api.post(f"{path}/{action}", expect=202)
        work(self.api.runtime, Deadline(600))
        return self.api.get(path)

    def attempt(self, content, **options):
        return self.finish(self.upload(content, **options))

    def run(self, content, **options):
        """Returns the counts of an import that must succeed."""
        result = self.attempt(content, **options)
        assert result["status"] == "succeeded", result["failure"]
        return result["counts"]

    def contacts(self):
        return self.api.items("/contacts", limit=1000)

    def organizations(self):
        return self.api.items("/organizations", limit=1000)

    def pages(self, path, **query):
        page = self.api.get(path, **query)
        text = page["content"]
        while page["next_cursor"]:
            page = self.api.get(path, cursor=page["next_cursor"], **query)
            text += page["content"]
        return text


class MemoryFiles(dict):
    put = dict.__setitem__
    get = dict.__getitem__


def read(content, **options):
    """The layout of a file and its parsed rows, with no database."""
    content = as_bytes(content)
    upload = Import.model_construct(id="import", size=len(content), options=Options(**options))
    files = MemoryFiles({part_name("import", 1): content})
    layout = read_file(files, upload, "pieces", None, lambda _: None)
    lines = [line for number in range(len(layout.piece_ends)) for line in files[f"pieces/{number}"].split(b"\n")]
    return layout, RowParser(layout, TODAY).parse_all(lines)


def records(content, **options):
    """What each row would put in a record, or why it is rejected."""
    return [
        parsed.rejection or {key: value for key, value in parsed.sample().items() if key != "line"}
        for parsed in read(content, **options)[1]
    ]


def parse_cells(cells, **options):
    """The record and warnings of one row. A surname is added so that the row is not rejected, and left out again."""
    [parsed] = read(as_csv([["Last Name", *cells], ["Lee", *cells.values()]]), **options)[1]
    return {key: value for key, value in parsed.sample().items() if key not in ("line", "last_name")}, parsed.warnings
