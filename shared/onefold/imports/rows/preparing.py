"""All that a batch's rows need before the database does. It is done in small steps, whenever Postgres is busy."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from onefold.imports.models import Layout
from onefold.imports.options import DEFAULT_SOURCE
from onefold.imports.rows import checksums, matching
from onefold.imports.rows.matching import Clues
from onefold.imports.values.parsed_rows import Draft
from onefold.imports.values.row_parser import Drafter

STEP_ROWS = 100


class Readable(NamedTuple):
    draft: Draft
    clues: Clues
    giving: set[int]  # The checksums of its values.


class Prepared(NamedTuple):
    drafts: list[Draft]
    readable: list[Readable]


class Preparer:
    def __init__(self, layout: Layout, source: str | None, today: date) -> None:
        self._drafter = Drafter(layout, today)
        self._source = source or DEFAULT_SOURCE
        self._system = matching.system_of(layout)

    def begin(self, stored_rows: list[bytes]) -> Iterator[None]:
        """Each item that is taken does one step. `finish` does the rest."""
        self._prepared = Prepared([], [])
        self._steps = map(self._add, (stored_rows[n : n + STEP_ROWS] for n in range(0, len(stored_rows), STEP_ROWS)))
        return self._steps

    def finish(self) -> Prepared:
        for _ in self._steps:
            pass
        return self._prepared

    def _add(self, stored_rows: list[bytes]) -> None:
        for draft in self._drafter.draft_all(stored_rows):
            self._prepared.drafts.append(draft)
            if not draft.rejection:
                clues = matching.clues_of(draft, self._source, self._system)
                self._prepared.readable.append(Readable(draft, clues, checksums.of_row(draft, clues.system)))
