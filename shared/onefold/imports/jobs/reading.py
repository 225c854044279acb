"""The first step of a pass: the whole file is read, and its rows stored, before any record is touched.

So a file that is broken or ambiguous anywhere is refused with nothing half done, and the rest of the pass can carry on
from any row, whatever the format.
"""

import io
import re
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial

from onefold.edges import Files
from onefold.imports import own_files
from onefold.imports.attachments import columns as attachments
from onefold.imports.cells import as_text, tidy
from onefold.imports.columns.contents import Contents
from onefold.imports.columns.mapping import check_mapping, choose_kind, map_columns
from onefold.imports.columns.name_parts import NAME_FIELDS
from onefold.imports.columns.samples import Samples
from onefold.imports.formats.opening import open_table
from onefold.imports.formats.tables import VCARD, Row
from onefold.imports.jobs import storage
from onefold.imports.models import Column, Import, Layout, Problem
from onefold.imports.options import FileKind, Options, Unreadable
from onefold.imports.values import source_dates
from onefold.imports.values.dates import DateEvidence
from onefold.imports.values.phones import could_be_dialled
from onefold.records.kinds import KINDS, KindName

# Rows can be far larger than their file, where cells share a long text or objects lack most of the keys.
MAX_STORED_BYTES = 4 * 1024**3
_DATES = ("birth_date", *attachments.DATES)

_YEAR_FIRST = re.compile(r"\d{4}-").match


def read_file(files: Files, upload: Import, pieces: str, country: str | None, report: Callable[[int], None]) -> Layout:
    """Stores the rows in the folder `pieces`, and reports the bytes read every few megabytes."""
    file = storage.Upload(files, upload, report)
    table = open_table(io.BufferedReader(file, 64 * 1024), upload.options)
    options = upload.options = own_files.apply_legend(table, upload.options)
    country = options.country or country
    dates, created_and_modified, samples = DateEvidence(), DateEvidence(), Samples()
    piece_ends: list[int] = []
    count = company_cards = stored_bytes = 0
    for rows, content in storage.in_pieces(table.rows):
        stored_bytes += len(content)
        if stored_bytes > MAX_STORED_BYTES:
            raise Unreadable("Written out, the file's rows are over the limit of 4 GB. Split it.")
        files.put(f"{pieces}/{len(piece_ends)}", content)
        count += len(rows)
        piece_ends.append(count)
        if attachment := attachments.kind_of(table.header, options):
            by_name = attachments.map_columns(table.header, attachment, options)
        else:
            by_name = map_columns(
                table.header, "organization" if options.kind == "organization" else "contact", options
            )
        dates.observe(_cells(rows, [column for column in by_name if column.field in _DATES]))
        created_and_modified.observe(_cells(rows, source_dates.columns_of(by_name).values()))
        if table.format == VCARD:
            company_cards += sum(row.is_organization for row in rows)
        else:
            samples.add([row.cells for row in rows if not row.fault], content)
        report(file.position)

    kind: FileKind
    if attachment := attachments.kind_of(table.header, options):
        kind, columns = attachment, attachments.map_columns(table.header, attachment, options)
    elif table.format == VCARD:  # Its properties say what they hold.
        kind = "organization" if 0 < count == company_cards else "contact"
        columns = map_columns(table.header, kind, options)
    else:
        kind, columns = _kind_and_columns(table.header, samples, options)
        if table.header_line and options.header_line is None and _has_only_guessed_names(columns):
            advice = "If it is a person's row, say with --header-line 0 that the file has no header."
            table.warn(table.header_line, f"This line was read as the header, though no name in it is known. {advice}")
        for warning in Contents(columns, kind, samples, options).warnings(partial(could_be_dialled, country=country)):
            table.warn(table.header_line or 1, warning)
    layout = Layout(
        format=table.format,
        encoding=table.encoding,
        kind=kind,
        header_line=table.header_line,
        columns=columns,
        date_order=options.date_order,
        serial_dates=not dates.has_six_digits,
        country=country,
        rows=count,
        company_cards=company_cards if kind == "contact" else 0,
        skipped=table.skipped,
        skipped_count=table.skipped_count,
        warnings=[Problem(line=line, reason=reason) for line, reason in table.warnings],
        piece_ends=piece_ends,
    )
    try:
        _check(layout, options)
        for column in layout.columns:
            if column.field in _DATES and not layout.date_order:
                with suppress(Unreadable) if table.format == VCARD else nullcontext():  # One card must not stop all.
                    layout.date_order = dates.order(column.name)
    except Unreadable as error:
        error.layout = layout
        raise
    layout.source_date_order = created_and_modified.proven_order() or layout.date_order
    return layout


def _kind_and_columns(header: list[str], samples: Samples, options: Options) -> tuple[KindName, list[Column]]:
    def columns_of(kind: KindName) -> list[Column]:
        columns = map_columns(header, kind, options)
        Contents(columns, kind, samples, options).recognise()
        return columns

    kind = choose_kind(header, options)
    if kind == "organization" and not options.kind:
        # `Company` may be the only known name in a file of people.
        guessed = {column.field for column in columns_of("contact") if column.guessed}
        kind = "contact" if "emails" in guessed and guessed & {"full_name", "first_name"} else kind
    return kind, columns_of(kind)


def _has_only_guessed_names(columns: list[Column]) -> bool:
    """A header is told from a row by its known names, or by having no email or phone where the rows do."""
    return all(each.field == "custom" or (each.guessed and each.field in NAME_FIELDS) for each in columns)


def _check(layout: Layout, options: Options) -> None:
    if layout.format == VCARD and not layout.rows:
        raise Unreadable(f"The file has no card to import. Left out, {'; '.join(layout.skipped[:3])}.")
    if layout.kind not in KINDS:
        attachments.check_mapping(layout.columns, layout.kind, options)
    elif layout.columns:  # With none, every line of the file is broken, and its rejection says how.
        check_mapping(layout.columns, layout.record_kind, options)
    if not layout.rows:
        raise Unreadable("The file has a header and no rows.")


def _cells(rows: list[Row], columns: Iterable[Column]) -> list[tuple[int, str]]:
    return [
        (row.line, tidy(as_text(row.cells[column.position])))
        for column in columns
        for row in rows
        if column.position < len(row.cells) and not row.fault
        if not _YEAR_FIRST(str(row.cells[column.position]))  # Most are, and they show nothing. This saves time.
    ]
