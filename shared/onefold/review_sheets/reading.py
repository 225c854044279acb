"""Reads the decisions in a review sheet, however a spreadsheet saved it. Nothing here touches the database."""

import gzip
import io
import re
import zlib
from collections import defaultdict
from typing import BinaryIO, get_args

from onefold.errors import Invalid, TooLarge
from onefold.ids import ID_SUFFIX
from onefold.imports import cells
from onefold.imports.formats.opening import open_table
from onefold.imports.formats.tables import Table
from onefold.imports.options import Options, Unreadable
from onefold.models import parse
from onefold.records.kinds import KINDS, kind_of, stored_id
from onefold.records.source_ids import is_source_id
from onefold.review_sheets import checksums
from onefold.review_sheets.mistakes import Mistakes, check_groups
from onefold.review_sheets.models import Decision, Sheet, SheetGroup, SheetOptions, SheetRow

COLUMNS = ("group", "decision", "id", "checksum")
MAX_UNZIPPED_BYTES = 32 * 1024**2
MAX_GROUP_LENGTH, MAX_ID_LENGTH = 200, 500

_DECISIONS: dict[str, Decision] = {word: word for word in get_args(Decision)}
_OWN_ID = re.compile(f"(?:{'|'.join(kind.id_prefix for kind in KINDS.values())})_{ID_SUFFIX}")
_CHECKSUM = re.compile(checksums.PATTERN)
_ROW_OF_A_GROUP = re.compile(rf"\b(?:\d+ [01][.,]\d|\d+ 1 |{_OWN_ID.pattern})")


def read_upload(content: bytes, options: SheetOptions) -> Sheet:
    """A request has room for a few megabytes, so a larger sheet may come in gzip."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_UNZIPPED_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise Invalid("file", "is a damaged gzip file") from None
        if len(content) > MAX_UNZIPPED_BYTES:
            raise TooLarge("The sheet is over the limit of 32 MB. Use `onefold merge --from FILE`, which has none.")
    return read(io.BytesIO(content), options)


def read(file: BinaryIO, options: SheetOptions) -> Sheet:
    """Raises `Invalid`, with the line of each mistake."""
    reader = _RowReader(options.kind)
    by_name: dict[str, list[SheetRow]] = defaultdict(list)
    # The mapping makes these names count when the header is looked for.
    how = parse(Options, options.model_dump(exclude={"kind"}) | {"mapping": dict.fromkeys(COLUMNS, "ignore")})
    try:
        table = open_table(file, how)
        positions = _positions(table)
        for line, row_cells, *_ in table.rows:
            name, *texts = (cells.as_text(row_cells[at] or "") if at < len(row_cells) else "" for at in positions)
            if row := reader.row(line, name := cells.tidy(name).casefold(), *texts):
                by_name[name].append(row)
    except Unreadable as error:
        raise Invalid("file", str(error)) from None
    reader.mistakes.raise_if_any()

    groups = [SheetGroup.model_construct(group=name, rows=rows) for name, rows in by_name.items()]
    decided = [group for group in groups if any(row.decision for row in group.rows)]
    check_groups(decided)
    decided = [group for group in decided if any(row.decision in ("merge", "apart") for row in group.rows)]
    return Sheet.model_construct(kind=reader.kind, groups=decided, undecided=len(groups) - len(decided))


def _positions(table: Table) -> list[int]:
    names = [name.casefold() for name in table.header]
    if any(map(_ROW_OF_A_GROUP.search, table.skipped)):
        raise Unreadable("Some rows stand above the header. Was it sorted with them? Move it back to the top.")
    for name in COLUMNS:
        if names.count(name) != 1:
            problem = f"{'more than one' if name in names else 'no'} column {name!r}"
            raise Unreadable(f"It has {problem}. Keep {', '.join(COLUMNS)} as Onefold wrote them.")
    return list(map(names.index, COLUMNS))


class _RowReader:
    def __init__(self, kind: str | None) -> None:
        self.kind = kind
        """Unless it is given, the first id tells it."""
        self.mistakes = Mistakes()

    def row(self, line: int, group: str, decision: str, id: str, checksum: str) -> SheetRow | None:
        """None for a row that has a mistake, and for a note that someone wrote between the rows."""
        decision, checksum = cells.tidy(decision).casefold(), cells.tidy(checksum).lower()
        if not (decision or checksum or (group and id.strip())):
            return None
        try:
            if decision and decision not in _DECISIONS:
                raise ValueError(f"{decision[:40]!r} is not a decision. Write keep, merge or apart, or leave it blank.")
            if not 0 < len(group) <= MAX_GROUP_LENGTH:
                raise ValueError(f"The group {'is too long' if group else 'is missing'}.")
            if checksum and not _CHECKSUM.fullmatch(checksum):
                raise ValueError("The checksum is not as it was written. Have the row's cells moved?")
            id = self._id(id, checksum)
        except ValueError as error:
            self.mistakes.add(line, str(error))
            return None
        return SheetRow.model_construct(line=line, id=id, decision=_DECISIONS.get(decision), checksum=checksum or None)

    def _id(self, cell: str, checksum: str) -> str:
        text = cells.tidy(cell)
        if not 0 < len(text) <= MAX_ID_LENGTH:
            raise ValueError(f"The id {'is too long' if text else 'is missing'}.")
        if self.kind and self.kind not in KINDS:
            # A key of an adopted table may be any text, so the checksum says which reading of the cell is right.
            readings = [cells.unguard(cell), text, cells.whole_number(text)] if checksum else [text]
        elif is_source_id(text):
            return text
        elif _OWN_ID.fullmatch(text):
            readings, kind = [text], kind_of(text).name
            if kind != (self.kind or kind):
                raise ValueError(f"{text} is not the id of any {self.kind}.")
            self.kind = kind
        else:
            advice = "" if self.kind else " For an adopted table, give its name with --kind."
            raise ValueError(f"{text[:80]!r} is not a record's id. Was it edited or cut short?{advice}")
        for id in readings:
            if not checksum or checksums.fits_id(checksum, stored_id(self.kind, id)):
                return id
        raise ValueError(f"{text[:80]!r} is not the id that was written on this row. Was it edited, or sorted alone?")
