"""The first accented names of a file that is not Unicode. They show a person whether its encoding is the right one."""

import codecs
from collections.abc import Sequence
from itertools import chain

from onefold.imports.cells import as_text
from onefold.imports.models import Layout
from onefold.imports.rows.differences import NAME_FIELDS
from onefold.imports.values.parsed_rows import ParsedRow

SHOWN = 5
MAX_LENGTH = 60


def accented_names(layout: Layout, parsed_rows: Sequence[ParsedRow]) -> list[str]:
    """Those that the layout has, and then these rows'. Other accented cells stand in where the names are too few."""
    found = dict.fromkeys(layout.accented_names)
    if layout.encoding and not codecs.lookup(layout.encoding).name.startswith("utf"):
        names = (" ".join(filter(None, map(parsed.fields.get, NAME_FIELDS))) for parsed in parsed_rows)
        cells = (as_text(cell) for parsed in parsed_rows for cell in parsed.row.cells)
        for text in chain(names, cells):
            if len(found) == SHOWN:
                break
            if not text.isascii() and not any(_excerpt(text) in each for each in found):
                found[_excerpt(text)] = None
    return list(found)


def _excerpt(text: str) -> str:
    """A long text is cut around its first accent."""
    first_accent = next(position for position, letter in enumerate(text) if not letter.isascii())
    start = 0 if first_accent < MAX_LENGTH else first_accent - MAX_LENGTH // 2
    return text[start : start + MAX_LENGTH].strip(" ").replace("\n", " ")
