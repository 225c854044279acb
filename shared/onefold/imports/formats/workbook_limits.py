"""Bounds what openpyxl may hold in memory. A small workbook can unpack to gigabytes, and openpyxl has no limits.

It streams the rows of a sheet and the texts that cells share, but builds each of those whole, and keeps everything
else. So each part of the archive is measured on its way to openpyxl, which never sees the bytes past a limit.
"""

import io
import zipfile
from contextlib import suppress
from typing import IO, Any, BinaryIO
from xml.parsers import expat

from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHEET_MAIN_NS

from onefold.imports.formats.tables import too_wide
from onefold.imports.formats.text import too_long
from onefold.imports.options import Unreadable

MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_SHARED_BYTES = 200 * 1024**2  # Of the text that cells share, which is all held in memory.
MAX_SHARED_TEXTS = 5_000_000
MAX_ROWS = 1_048_576  # As in Excel.
MAX_PARTS_READ = 5_000  # Each sheet takes two or three, and any number of sheets may name one part.
# For one row or shared text. A row of Excel's 16,384 columns fits, and so do 8,000,000 characters of any script.
MAX_ITEM_ELEMENTS = 100_000
MAX_ITEM_BYTES = 32 * 1024**2
# For the rest of a part: styles, links, merged ranges and the like.
MAX_OTHER_ELEMENTS = 500_000
MAX_OTHER_BYTES = 50 * 1024**2

DAMAGED = "The workbook is damaged or incomplete. Save or download it again."

_ROW, _SHARED_TEXT = f"{SHEET_MAIN_NS} row", f"{SHEET_MAIN_NS} si"
_END_TAG_BYTES = len("</x:row>")
_CHUNK_BYTES = 1024**2  # Not small: expat reads an unfinished tag from its start again with each chunk.


def over_limit(limit: str) -> Unreadable:
    return Unreadable(f"The workbook is over the limit of {limit}. Save it as CSV.")


class LimitedReader(ExcelReader):
    """Opens the workbook `wb` as `openpyxl.load_workbook` does, with an archive that enforces the limits."""

    archive: "_LimitedArchive"

    def __init__(self, file: BinaryIO, *, formulas: bool) -> None:
        super().__init__(file, read_only=True, data_only=not formulas, keep_links=False)
        self.archive = _LimitedArchive(file)
        if not any(name.startswith("xl/") for name in self.archive.namelist()):
            raise Unreadable("The file is a zip archive, not an xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        if sum(part.file_size for part in self.archive.infolist()) > MAX_UNPACKED_BYTES:  # zipfile reads no more.
            raise over_limit("2 GB unpacked")
        self.read()

    def read_strings(self) -> None:
        self.archive.streamed_element = _SHARED_TEXT
        super().read_strings()
        self.archive.streamed_element = _ROW


class _LimitedArchive(zipfile.ZipFile):
    streamed_element = _ROW
    _parts_read = 0

    def open(self, name: Any, *arguments: Any, **options: Any) -> IO[bytes]:
        self._parts_read += 1
        if self._parts_read > MAX_PARTS_READ:
            raise over_limit(f"{MAX_PARTS_READ:,} sheets and other parts")
        if self.streamed_element == _SHARED_TEXT and self.getinfo(name).file_size > MAX_SHARED_BYTES:
            raise over_limit("200 MB of text")
        part = _MeasuredPart(super().open(name, *arguments, **options), self.streamed_element)
        return io.BufferedReader(part, _CHUNK_BYTES)


class _MeasuredPart(io.RawIOBase):
    """An item is one of the elements that openpyxl streams: a row, or a shared text."""

    def __init__(self, part: IO[bytes], item: str) -> None:
        self._part = part
        self._item: str | None = item
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartDoctypeDeclHandler = self._refuse_doctype
        self._bytes = self._bytes_in_items = 0
        self._items = self._other_elements = 0
        self._in_item = False
        self._item_start = self._item_elements = 0

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        """A part that is read whole has no items, whatever its elements are called."""
        self._item = None
        return b"".join(iter(lambda: self.read(_CHUNK_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        chunk = self._part.read(len(buffer))
        self._bytes += len(chunk)
        with suppress(expat.ExpatError):  # It may be a picture. If it is broken XML, openpyxl will say so.
            self._parser.Parse(chunk)
        if self._in_item and self._bytes - self._item_start > MAX_ITEM_BYTES:
            raise too_long(self._what())
        if not self._in_item and self._bytes - self._bytes_in_items > MAX_OTHER_BYTES:
            raise over_limit("50 MB for styles, links and the like")
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def _start(self, name: str, attributes: object) -> None:
        if self._in_item:
            self._item_elements += 1
            if self._item_elements > MAX_ITEM_ELEMENTS:
                raise (too_wide if self._item == _ROW else too_long)(self._what())
        elif name == self._item:
            self._in_item, self._item_start, self._item_elements = True, self._parser.CurrentByteIndex, 0
            self._items += 1
            most, things = (MAX_ROWS, "rows") if name == _ROW else (MAX_SHARED_TEXTS, "different texts")
            if self._items > most:
                raise over_limit(f"{most:,} {things}")
        else:
            self._other_elements += 1
            if self._other_elements > MAX_OTHER_ELEMENTS:
                raise over_limit(f"{MAX_OTHER_ELEMENTS:,} XML elements for styles, links and the like")

    def _end(self, name: str) -> None:
        if name == self._item and self._in_item:
            self._bytes_in_items += self._parser.CurrentByteIndex + _END_TAG_BYTES - self._item_start
            self._in_item = False

    def _refuse_doctype(self, *declaration: object) -> None:
        """No workbook has one, and its entities would let a few bytes stand for many."""
        raise Unreadable(DAMAGED)

    def _what(self) -> str:
        return "A row of the workbook" if self._item == _ROW else "A cell of the workbook"
