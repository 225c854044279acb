"""Importing a file: upload it in parts, check and correct the preview, run it, and download the rejects."""

import re
from contextlib import suppress

from onefold.console.display import versions
from onefold.console.display.formats import as_json, count
from onefold.console.replies import File, Redirect, View, download_part
from onefold.console.requests import Fields, Request
from onefold.console.routing import CONSOLE, url
from onefold.errors import Conflict
from onefold.imports.attachments import columns as attachments
from onefold.imports.columns import mapping
from onefold.imports.columns.choices import chosen_fields
from onefold.imports.jobs import id_columns, problems, service
from onefold.imports.models import Import, NewImport
from onefold.imports.options import FileKind, Options
from onefold.paging import PageQuery
from onefold.records.kinds import KINDS
from onefold.workspaces.keys import EDITORS, READERS

PROBLEMS_SHOWN = 10

routes = CONSOLE.section("imports")

_OPTION = re.compile(r"--(kind|source|encoding|sheet|country|date-order|header-line|sync)(?: NAME)?")
_MAP_HINT = re.compile(r"with --map, as in --map '[^']*'")


@routes.get("/imports", READERS)
def list_imports(request: Request) -> View:
    sources = {kind: sorted(id_columns.by_source(request.tx, kind)) for kind in KINDS}
    return View("imports/list.html", page=service.list_imports(request.tx, request.page_query), sources=sources)


@routes.post("/imports", EDITORS)
def create_import(request: Request) -> File:
    """Tells the page's script where to send the parts, and what to do then."""
    upload = service.create(request.tx, request.form.parse(NewImport, size=request.form.whole_number("size")))
    parts = [url("upload_part", upload.id, number=number + 1) for number in range(upload.part_count)]
    steps = {"partSize": upload.part_size, "parts": parts, "then": url("preview_import", upload.id)}
    return File(as_json(steps), "application/json")


@routes.post("/imports/<id>/parts", EDITORS)
def upload_part(request: Request, id: str) -> File:
    service.upload_part(request.tx, id, request.query.whole_number("number"), request.body)
    return File("", "text/plain")


@routes.get("/imports/<id>", READERS)
def show_import(request: Request, id: str) -> View:
    upload, first_few = service.get(request.tx, id), PageQuery(limit=PROBLEMS_SHOWN)
    return View(
        "imports/show.html",
        upload=upload,
        seen=versions.of(upload.options),
        choices=_fields_of(upload.layout.kind) if upload.layout else [],
        rejects=problems.list_problems(request.tx, id, first_few, rejected=True).data,
        warnings=problems.list_problems(request.tx, id, first_few, rejected=False).data,
        reworded=reworded,
        days_kept=service.KEPT_FOR.days,
    )


@routes.post("/imports/<id>/preview", EDITORS)
def preview_import(request: Request, id: str) -> Redirect:
    """Saves any corrections that the form holds, and previews the file with them."""
    upload = service.get(request.tx, id)
    _require_unchanged_options(upload, request.form)
    options, dropped = _options(upload, request.form)
    service.set_options(request.tx, id, options)
    service.preview(request.tx, id)
    message = f"Your choice for {count(dropped, 'column')} no longer applies. Check the columns again."
    return Redirect(url("show_import", id), message if dropped else "")


@routes.post("/imports/<id>/run", EDITORS)
def run_import(request: Request, id: str) -> Redirect:
    upload = service.get(request.tx, id)
    if upload.options.sync and service.is_preview_old(request.tx, upload):  # It would tag each newer record as gone.
        service.preview(request.tx, id)
        return Redirect(url("show_import", id), "The preview was old, so nothing was synced. Check the new counts.")
    started = service.run(request.tx, id)
    # This is checked after starting, because `run` locks the import. A refusal rolls the start back.
    _require_unchanged_options(started, request.form)
    return Redirect(url("show_import", id))


@routes.post("/imports/<id>/cancel", EDITORS)
def cancel_import(request: Request, id: str) -> Redirect:
    with suppress(Conflict):  # It has just ended, and its page says how.
        service.cancel(request.tx, id)
    return Redirect(url("show_import", id))


@routes.post("/imports/<id>/delete", EDITORS)
def delete_import(request: Request, id: str) -> Redirect:
    service.delete(request.tx, id)
    return Redirect(url("list_imports"), "The file was deleted. Any records that it made stay.")


@routes.get("/imports/<id>/warnings", READERS)
def list_warnings(request: Request, id: str) -> View:
    page = problems.list_problems(request.tx, id, request.page_query, rejected=False)
    return View("imports/warnings.html", upload=service.get(request.tx, id), page=page, reworded=reworded)


@routes.get("/imports/<id>/rejects", READERS)
def download_rejects(request: Request, id: str) -> File:
    page = problems.rejects_file(request.tx, id, request.page(PageQuery, limit=1000))
    return download_part(page.content, page.next_cursor)


def reworded(message: str) -> str:
    """The importer's messages name command-line options. This names the form's fields in their place."""
    message = _MAP_HINT.sub("under Columns", message)
    return _OPTION.sub(lambda option: f"“{option[1].replace('-', ' ').capitalize()}”", message)


def _fields_of(kind: FileKind) -> list[str]:
    return mapping.fields_of(kind) if kind in mapping.KINDS else attachments.fields_of(kind)


def _require_unchanged_options(upload: Import, form: Fields) -> None:
    versions.require_unchanged(upload.options, form, "The columns or options have changed")


def _options(upload: Import, form: Fields) -> tuple[Options, int]:
    """The form's options, and how many of the choices of columns no longer apply under them."""
    chosen, before, after = _chosen(upload, form), upload.options, form.parse(Options)
    kept = chosen
    if (before.sheet, before.header_line) != (after.sheet, after.header_line):
        kept = {}
    elif before.encoding != after.encoding:
        kept = {name: field for name, field in chosen.items() if name.isascii()}
    if before.kind != after.kind:
        names = [column.name for column in upload.layout.columns] if upload.layout else []
        fields = _fields_of(attachments.kind_of(names, after) or mapping.choose_kind(names, after))
        kept = {name: field for name, field in kept.items() if field.removeprefix("address.") in fields}
    return form.parse(Options, mapping=kept), len(chosen) - len(kept)


def _chosen(upload: Import, form: Fields) -> dict[str, str]:
    """Only corrected columns join the mapping, because a chosen column loses its rank among others of its field."""
    if not upload.layout:
        return upload.options.mapping
    columns = upload.layout.columns
    chosen = chosen_fields([column.name for column in columns], upload.options.mapping)
    for column in columns:
        if (field := form[f"column.{column.position}"]) not in ("", column.field):
            chosen[column.position] = field
    return {columns[position].name: field for position, field in chosen.items()}
