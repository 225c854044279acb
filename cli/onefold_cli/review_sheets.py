"""Review sheets, for `duplicates --csv` and `merge --from`."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onefold.client import Onefold
from onefold.errors import Invalid
from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.kinds import BUILT_IN, kind_option

if TYPE_CHECKING:
    from onefold.review_sheets.models import Sheet, SheetGroup

GROUPS_PER_REQUEST = 500
ROWS_PER_REQUEST = 5000


def write_sheet(api: Onefold, kind: str, min_score: float, excel: bool) -> None:
    """Writes the latest scan's groups to standard output."""
    rows = 0
    sys.stdout.buffer.write("\ufeff".encode() if excel else b"")
    for page in api.pages("/v1/review-sheet", kind=kind, min_score=min_score, limit=None):
        sys.stdout.buffer.write(page["content"].encode())
        rows += page["rows"]
    sys.stdout.buffer.flush()
    output.note(f"Wrote {output.count(rows, 'row')}. Under `decision`, write keep, merge or apart, or leave it blank.")
    output.note(f"Then: onefold merge --from FILE{'' if kind in BUILT_IN else kind_option(kind)}")


def read_sheet(file: Path, **options: str | None) -> "Sheet":
    """The file is read here and not by the server, so it may have any size."""
    # Imported late, since other commands need not wait for the readers to load.
    from onefold.models import parse
    from onefold.review_sheets.models import SheetOptions
    from onefold.review_sheets.reading import read

    try:
        return read(io.BytesIO(file.read_bytes()), parse(SheetOptions, options))
    except Invalid as error:
        *others, last = (f"{file.name}, {each['field']}: {each['message']}" for each in error.errors)
        for mistake in others:
            output.note(("Error: ", "bold red"), mistake)
        raise CommandError(f"{last.replace(', file: ', ': ', 1)} Nothing was done.") from None


def plan_sheet(api: Onefold, sheet: "Sheet") -> tuple[Any, list[str]]:
    """Returns the draft batch, or None if there is nothing to do, and the groups that were left out."""
    batch_id, done, left_out = None, 0, []
    with output.progress("Planning") as update:
        for groups in _in_requests(sheet.groups):
            planned = api.post("/v1/review-sheet/plan", {"kind": sheet.kind, "batch_id": batch_id, "groups": groups})
            batch_id, done = planned["batch_id"], done + len(groups)
            left_out += planned["left_out"]
            update(done, len(sheet.groups))
    for each in left_out:
        output.note((f"Group {each['group']} is left out. ", "yellow"), f"Line {each['line']}: {each['reason']}")
    if sheet.undecided:
        output.note(f"{output.count(sheet.undecided, 'group')} with no merge or apart will stay as before.")
    return batch_id and api.get(f"/v1/merge-batches/{batch_id}"), [each["group"] for each in left_out]


def _in_requests(groups: list["SheetGroup"]) -> Iterator[list[dict[str, Any]]]:
    request: list[dict[str, Any]] = []
    rows = 0
    for group in groups:
        request.append(group.model_dump())
        rows += len(group.rows)
        if len(request) == GROUPS_PER_REQUEST or rows >= ROWS_PER_REQUEST:
            yield request
            request, rows = [], 0
    if request:
        yield request
