"""Some of a file's rows, from which to tell what its columns hold."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from onefold.imports.cells import as_text, is_placeholder, tidy
from onefold.imports.models import Column

ROWS_AT_A_TIME = 200
MAX_ROWS = 600
MAX_VALUES = 100  # Of one column.
MAX_CELL_LENGTH = 500

# The statuses that mean an opt-out in a column of any name, and some bytes that each of them has.
UNSUBSCRIBED = re.compile(
    r"unsubscribed?|opt(?:ed)?[ _-]?out|do[ _]not[ _](?:e-?mail|contact)|a[bf]gemeld(?:et)?|uitgeschreven"
    r"|d[ée]s(?:abonn[ée]|inscrit)e?|dad[oa] de baja|disiscritt[oa]",
    re.I,
)
_SIGNS = (
    *(b"unsubscribe", b"opted", b"optout", b"opt out", b"opt-out", b"opt_out", b"do not", b"do_not"),
    *(b"gemeld", b"uitgeschr", b"sabonn", b"sinscrit", b"de baja", b"disiscr"),
)


class Samples:
    def __init__(self) -> None:
        self.rows: list[list[str]] = []
        self.with_opt_outs: set[int] = set()  # The positions of the columns in which any row says "unsubscribed".
        self._values: dict[int, list[str]] = {}

    def add(self, rows: Sequence[list[Any]], as_json: bytes) -> None:
        """Takes rows from all through the file, since a column may be blank at the top."""
        for cells in rows[:: len(rows) // ROWS_AT_A_TIME + 1]:
            self.rows.append(["" if cell is None else tidy(as_text(cell)[:MAX_CELL_LENGTH]) for cell in cells])
        if len(self.rows) > MAX_ROWS:
            del self.rows[1::2]
        # One opt-out among a million rows counts, so all are searched. The bytes show quickly if that is needless.
        lowered = as_json.lower()
        if any(sign in lowered for sign in _SIGNS):
            short = {each for cells in rows for each in enumerate(cells) if type(each[1]) is str and len(each[1]) < 20}
            self.with_opt_outs.update(position for position, text in short if UNSUBSCRIBED.fullmatch(text.strip()))

    def cells(self, column: Column) -> list[str]:
        """One for each row, perhaps blank."""
        return [row[column.position] if column.position < len(row) else "" for row in self.rows]

    def values(self, column: Column) -> list[str]:
        """Those that are not blank. Call it only once all rows have been added."""
        if column.position not in self._values:
            values = [cell for cell in self.cells(column) if not is_placeholder(cell)]
            self._values[column.position] = values[:: len(values) // MAX_VALUES + 1]
        return self._values[column.position]

    def share(self, column: Column, test: Callable[[str], object]) -> float:
        """Of the column's values, from 0 to 1."""
        values = self.values(column)
        return sum(1 for value in values if test(value)) / len(values) if values else 0

    def varies(self, column: Column) -> bool:
        """People have their own names, emails and phones. A few that repeat are more likely the staff's."""
        values = self.values(column)
        return len(set(values)) * 3 > len(values)
