"""All the work on a batch's rows that needs no database, and so can be done while the batch before is written."""

from datetime import date
from typing import NamedTuple

from onefold.imports.models import Layout
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import checksums, matching
from onefold.imports.rows.matching import Clues
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.imports.values.row_parser import RowParser


class Readable(NamedTuple):
    parsed: ParsedRow
    clues: Clues
    giving: set[int]  # The checksums of its values.


class Prepared(NamedTuple):
    parsed_rows: list[ParsedRow]
    readable: list[Readable]


class Preparer:
    def __init__(self, layout: Layout, source: str | None, today: date) -> None:
        self._parser = RowParser(layout, today)
        self._source = source or DEFAULT_SOURCE
        self._system = matching.system_of(layout)

    def prepare(self, stored_rows: list[bytes]) -> Prepared:
        prepared = Prepared(self._parser.parse_all(stored_rows), [])
        for parsed in prepared.parsed_rows:
            if not parsed.rejection:
                clues = matching.clues_of(parsed, self._source, self._system)
                prepared.readable.append(Readable(parsed, clues, checksums.of_row(parsed, clues.system)))
        return prepared
