"""The table that every format is read into: a header, and rows of cells."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from onefold.imports.cells import tidy
from onefold.imports.options import MAX_COLUMNS, Unreadable

JSON_LINES = "JSON Lines"
VCARD = "vCard"

MAX_HEADER_LENGTH = 500_000  # The names are repeated in each record's `custom`, and shown with the import.
MAX_SKIPPED_SHOWN = 100


class Row(NamedTuple):
    line: int
    cells: list[Any]  # Text, except that JSON and vCard give lists, numbers and the like.
    fault: str | None = None  # Why the row cannot be read, if so.
    warnings: Sequence[str] = ()
    is_organization: bool = False  # A company's vCard, which may stand among people's.


@dataclass
class Table:
    format: str
    encoding: str | None
    header: list[str] = field(default_factory=list)  # In JSON Lines and vCard, it grows while the rows are read.
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    skipped: list[str] = field(default_factory=list)  # Titles and footers, so that nothing is left out silently.
    skipped_count: int = 0
    header_line: int | None = None  # 0 if a grid has no header.
    warnings: list[tuple[int, str]] = field(default_factory=list)  # About the whole file, each with a line.

    def skip(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if filled := filled_cells(row):
                self.skipped_count += 1
                if len(self.skipped) < MAX_SKIPPED_SHOWN:
                    self.skipped.append(f"line {row.line}: {' '.join(tidy(' '.join(filled)).split())[:80]}")

    def warn(self, line: int, reason: str) -> None:
        self.warnings.append((line, reason))

    def row_of(self, line: int, values: dict[str, Any]) -> Row:
        """Turns an object into a row. Each key gets a column the first time that it appears."""
        if new_keys := values.keys() - self.header:
            self.header += [key for key in values if key in new_keys]
            check_header(self.header)
        return Row(line, [values.get(key) for key in self.header])


def check_header(header: Sequence[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise too_wide("The file")
    if sum(map(len, header)) > MAX_HEADER_LENGTH:
        raise Unreadable(f"Together, the columns' names are over the limit of {MAX_HEADER_LENGTH:,} characters.")


def too_wide(what: str) -> Unreadable:
    return Unreadable(f"{what} is over the limit of {MAX_COLUMNS:,} columns.")


def filled_cells(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row.cells)))
