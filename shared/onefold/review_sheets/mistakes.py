"""The mistakes in a review sheet. Any one of them refuses the whole sheet, and each is named by its line."""

from collections.abc import Iterable

from onefold.errors import FieldError, Invalid
from onefold.models import MAX_ERRORS_SHOWN
from onefold.review_sheets import checksums
from onefold.review_sheets.models import MAX_GROUP_ROWS, SheetGroup


class Mistakes:
    def __init__(self) -> None:
        self._by_line: dict[int, str] = {}

    def add(self, line: int, message: str) -> None:
        self._by_line.setdefault(line, message)

    def raise_if_any(self) -> None:
        if shown := sorted(self._by_line.items())[:MAX_ERRORS_SHOWN]:
            first, *more = (FieldError(field=f"line {line}", message=message) for line, message in shown)
            raise Invalid(first["field"], first["message"], *more)


def check_groups(groups: Iterable[SheetGroup]) -> None:
    """Refuses decisions that contradict each other, or that do not say enough."""
    mistakes = Mistakes()
    lines: dict[str, int] = {}
    for group in groups:
        name, rows = group.group, group.rows
        kept, merged, apart = ([row for row in rows if row.decision == each] for each in ("keep", "merge", "apart"))
        if len(kept) > 1:
            mistakes.add(kept[1].line, f"Group {name} already has a keep, on line {kept[0].line}.")
        if merged and not kept:
            mistakes.add(merged[0].line, f"Group {name} has no keep to merge this record into.")
        if apart and len(rows) == 1:
            mistakes.add(apart[0].line, f"Group {name} has no other row to keep this record apart from.")
        if len(rows) > MAX_GROUP_ROWS:
            mistakes.add(rows[MAX_GROUP_ROWS].line, f"Group {name} has more than the limit of {MAX_GROUP_ROWS} rows.")
        written_in = {row.line: checksums.group_in(row.checksum) for row in rows if row.checksum}
        first = next(iter(written_in), 0)
        for line in (line for line in written_in if written_in[line] != written_in[first]):
            cause = "Were only some columns sorted? To move a row on purpose, clear its checksum."
            mistakes.add(line, f"This record was not written in the same group as the one on line {first}. {cause}")
        for row in rows:
            if row.id in lines:
                mistakes.add(row.line, f"This record is on line {lines[row.id]} too.")
            lines.setdefault(row.id, row.line)
    mistakes.raise_if_any()
