"""Imports and exports."""

from onefold.api.routing import API
from onefold.errors import Invalid
from onefold.exports import export
from onefold.imports.jobs import problems, service
from onefold.imports.models import Import, ImportEdit, NewImport, Problem
from onefold.paging import Page, PageQuery, TextPage
from onefold.runtime import Tx
from onefold.workspaces.keys import EDITORS, READERS

routes = API.section("Imports and exports")


@routes.post("/imports", EDITORS, status=201)
def create_import(tx: Tx, body: NewImport) -> Import:
    """Next upload the file's parts, then preview or run it."""
    return service.create(tx, body)


@routes.put("/imports/<id>/parts/<number>", EDITORS, status=204)
def upload_import_part(tx: Tx, id: str, number: str, body: bytes) -> None:
    """Parts count from 1, and each but the last is `part_size` bytes. Send `Content-Type: application/octet-stream`."""
    if not (number.isascii() and number.isdigit() and len(number) < 10):
        service.get(tx, id)
        raise Invalid("number", "must be a whole number, counting from 1")
    service.upload_part(tx, id, int(number), body)


@routes.get("/imports", READERS)
def list_imports(tx: Tx, query: PageQuery) -> Page[Import]:
    """Newest first."""
    return service.list_imports(tx, query)


@routes.get("/imports/<id>", READERS)
def get_import(tx: Tx, id: str) -> Import:
    return service.get(tx, id)


@routes.patch("/imports/<id>", EDITORS)
def edit_import(tx: Tx, id: str, body: ImportEdit) -> Import:
    """Corrects the mapping or another option, and returns the import to `draft`."""
    return service.set_options(tx, id, body.options)


@routes.post("/imports/<id>/preview", EDITORS, status=202)
def preview_import(tx: Tx, id: str) -> Import:
    """Works out the layout, samples, counts and problems that a run would give, and changes no record."""
    return service.preview(tx, id)


@routes.post("/imports/<id>/run", EDITORS, status=202)
def run_import(tx: Tx, id: str) -> Import:
    """A failed or cancelled import can be run again, and doubles no row."""
    return service.run(tx, id)


@routes.post("/imports/<id>/cancel", EDITORS)
def cancel_import(tx: Tx, id: str) -> Import:
    """The rows already imported stay."""
    return service.cancel(tx, id)


@routes.delete("/imports/<id>", EDITORS)
def delete_import(tx: Tx, id: str) -> None:
    """Deletes the file and its rejects. The records that it made stay."""
    service.delete(tx, id)


@routes.get("/imports/<id>/warnings", READERS)
def list_import_warnings(tx: Tx, id: str, query: PageQuery) -> Page[Problem]:
    """The first 10,000, in the order of the file."""
    return problems.list_problems(tx, id, query, rejected=False)


@routes.get("/imports/<id>/rejects", READERS)
def list_import_rejects(tx: Tx, id: str, query: PageQuery) -> Page[Problem]:
    """In the order of the file."""
    return problems.list_problems(tx, id, query, rejected=True)


@routes.get("/imports/<id>/rejects-file", READERS)
def get_import_rejects_file(tx: Tx, id: str, query: PageQuery) -> TextPage:
    """The rejected rows as CSV, with line and reason, ready to be corrected and imported."""
    return problems.rejects_file(tx, id, query)


@routes.get("/export", READERS)
def export_records(tx: Tx, query: export.ExportQuery) -> TextPage:
    """Every record, note or task as CSV or JSON Lines, oldest first; or a source's merged ids."""
    return export.export(tx, query)
