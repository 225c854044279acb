"""An import's rejected rows and its warnings."""

from operator import itemgetter

from onefold.db import Row
from onefold.imports.attachments import columns as attachments
from onefold.imports.cells import as_text, csv_line
from onefold.imports.columns import mapping
from onefold.imports.formats import rejects
from onefold.imports.jobs import service
from onefold.imports.models import Import, Layout, Problem
from onefold.imports.options import Options
from onefold.imports.own_files import Legend
from onefold.paging import NUMBER_CURSOR, Page, PageQuery, TextPage, page, text_page
from onefold.records.kinds import KINDS
from onefold.runtime import Tx


def list_problems(tx: Tx, id: str, query: PageQuery, *, rejected: bool) -> Page[Problem]:
    """In the order of the file."""
    rows = _rows(tx, service.get(tx, id), query, rejected)
    return page(rows, query, Problem.model_validate, itemgetter("number"))


def rejects_file(tx: Tx, id: str, query: PageQuery) -> TextPage:
    """The rejected rows as CSV, under the file's own header, so that they can be corrected and imported."""
    upload = service.get(tx, id)
    names = [column.name for column in upload.layout.columns] if upload.layout else []
    legend = _legend(upload.layout, upload.options) if upload.layout and upload.counts.rejected else []
    header = "" if query.cursor else csv_line([*rejects.ADDED_COLUMNS, *names, *legend])

    def line(row: Row) -> str:
        cells = ["" if cell is None else as_text(cell) for cell in row["cells"]]
        cells = rejects.cells_to_write(cells, len(names))
        return csv_line([str(row["line"]), row["reason"], *cells, *[""] * (len(names) + len(legend) - len(cells))])

    return text_page(header, _rows(tx, upload, query, rejected=True), query.limit, line, "number")


def _legend(layout: Layout, options: Options) -> list[str]:
    """The column that keeps what the names alone would not tell, if there is any such thing.

    It comes last, so that the others are where a program that reads them by position expects them.
    A few rejected rows are never all that a source holds, so a sync is not kept.
    """
    names = [column.name for column in layout.columns]
    is_records = layout.kind in KINDS
    if is_records:
        unaided = mapping.map_columns(names, layout.record_kind, Options())
    else:
        unaided = attachments.map_columns(names, layout.kind, Options())
    kept = Options.model_construct(
        kind=None if is_records and mapping.choose_kind(names, Options()) == layout.kind else layout.kind,
        source=options.source,
        date_order=layout.date_order,
        country=options.country,
        mapping={
            column.name: column.field
            for column, plain in zip(layout.columns, unaided, strict=True)
            if column.field != plain.field or column.name in options.mapping
        },
    )
    return [Legend(options=kept).as_name()] if kept.model_dump(exclude_defaults=True) else []


def _rows(tx: Tx, upload: Import, query: PageQuery, rejected: bool) -> list[Row]:
    # Bounded by the counts, since the problems of an earlier pass stay until a worker begins the next.
    return tx.rows(
        """SELECT number, line, reason, cells FROM onefold.import_problems
           WHERE import_id = %(id)s AND rejected = %(rejected)s AND number > %(after)s AND number <= %(count)s
           ORDER BY number LIMIT %(limit)s""",
        id=upload.id,
        rejected=rejected,
        after=int(query.checked_cursor(NUMBER_CURSOR) or 0),
        count=upload.counts.rejected if rejected else upload.counts.warnings,
        limit=query.limit + 1,
    )
