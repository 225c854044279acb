"""The first step of a pass: the whole file is read, and its rows stored, before any record is touched.

So a file that is broken or ambiguous anywhere is refused with nothing half done, and the rest of the pass can carry on
from any row, whatever the format.
"""

import io
from collections.abc import Callable

from onefold.edges import Files
from onefold.imports.cells import as_text, tidy
from onefold.imports.columns.mapping import check_mapping, choose_kind, map_columns
from onefold.imports.formats import Row, Table, open_table
from onefold.imports.jobs import storage
from onefold.imports.models import Import, Layout
from onefold.imports.options import Options, Unreadable
from onefold.imports.values.dates import DateEvidence

# Rows can be far larger than their file, where cells share a long text or objects lack most of the keys.
MAX_STORED_BYTES = 4 * 1024**3


def read_file(files: Files, upload: Import, pieces: str, country: str | None, report: Callable[[int], None]) -> Layout:
    """Stores the rows in the folder `pieces`, and reports the bytes read every few megabytes."""
    options = upload.options
    file = storage.Upload(files, upload, report)
    table = open_table(io.BufferedReader(file, 64 * 1024), options)
    dates = DateEvidence()
    piece_ends: list[int] = []
    count = stored_bytes = 0
    for rows, content in storage.in_pieces(table.rows):
        stored_bytes += len(content)
        if stored_bytes > MAX_STORED_BYTES:
            raise Unreadable("Written out, the file's rows are over the limit of 4 GB. Split it.")
        files.put(f"{pieces}/{len(piece_ends)}", content)
        count += len(rows)
        piece_ends.append(count)
        dates.observe(_birth_dates(table, rows, options))
        report(file.position)

    kind = choose_kind(table.header, options)
    layout = Layout(
        format=table.format,
        encoding=table.encoding,
        kind=kind,
        columns=map_columns(table.header, kind, options),
        date_order=options.date_order,
        country=options.country or country,
        rows=count,
        skipped=table.skipped,
        piece_ends=piece_ends,
    )
    try:
        if layout.columns:  # With none, every line of the file is broken, and its rejection says how.
            check_mapping(layout.columns, kind, options)
        if not count:
            raise Unreadable("The file has a header and no rows.")
        for column in layout.columns:
            if column.field == "birth_date" and not layout.date_order:
                layout.date_order = dates.order(column.name)
    except Unreadable as error:
        error.layout = layout
        raise
    return layout


def _birth_dates(table: Table, rows: list[Row], options: Options) -> list[tuple[int, str]]:
    columns = map_columns(table.header, options.kind or "contact", options)
    return [
        (row.line, tidy(as_text(row.cells[column.position])))
        for column in columns
        if column.field == "birth_date"
        for row in rows
        if column.position < len(row.cells) and not row.fault
    ]
