"""Contacts and organizations: finding one, its page, its form, and its notes, tasks and holds."""

import re
from collections import Counter
from contextlib import suppress

from onefold import erasure, sources
from onefold.audit import reading
from onefold.console.display import record_form
from onefold.console.display.formats import as_json
from onefold.console.replies import File, Redirect, Reply, View, download_part
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.errors import Conflict, Invalid, NotFound, found
from onefold.exports import export
from onefold.ids import ID_SUFFIX
from onefold.models import parse
from onefold.paging import PageQuery
from onefold.records import aliases, attachments, deletion, reads, source_ids, writes
from onefold.records.attachments import ATTACHMENTS, TASK, Attachment
from onefold.records.kinds import CONTACT, KINDS, ORGANIZATION, RecordKind, display_name, kind_of
from onefold.records.models import Record
from onefold.recreation import trail
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

ITEMS_SHOWN = 20  # A record's page shows this many items of each list, and links to the rest.
COUNTED_AT_ONCE = 10_000

routes = CONSOLE.section("records")


@routes.get("/records", READERS)
def list_records(request: Request) -> Reply:
    """An id in the sidebar's search opens its record. The list's own search names its kind, and stays."""
    tx, kind, words = request.tx, _kind(request), request.query["q"].strip()
    if "kind" not in request.query and (id := _record_with_id(tx, words)):
        return Redirect(url("show_record", id))
    query = _list_query(request, kind)
    page = reads.list_records(tx, kind, query)
    is_whole = not (query.cursor or page.next_cursor)
    total = len(page.data) if is_whole else reads.count(tx, kind, query, at_most=COUNTED_AT_ONCE + 1)
    return View("records/list.html", kind=kind, page=page, sort=query.sort, total=total, most=COUNTED_AT_ONCE)


@routes.get("/record-count", READERS)
def count_records(request: Request) -> View:
    """A long list fetches this after it has loaded, so that it need not wait for the count."""
    kind = _kind(request)
    total = reads.count(request.tx, kind, _list_query(request, kind))
    return View("records/total.html", kind=kind, total=total, most=total)


@routes.get("/export", READERS)
def export_records(request: Request) -> File:
    page = export.export(request.tx, request.query.parse(export.ExportQuery))
    return download_part(page.content, page.next_cursor)


@routes.get("/organization-names", READERS)
def suggest_organizations(request: Request) -> File:
    """Suggests names in the record form. The id is added to a name that several organizations share."""
    matches = reads.list_records(request.tx, ORGANIZATION, request.page(reads.RecordQuery, limit=ITEMS_SHOWN)).data
    uses = Counter(display_name(each).casefold() for each in matches)
    names = [
        each["name"] if uses[(each["name"] or "").casefold()] == 1 else f"{display_name(each)} ({each['id']})"
        for each in matches
    ]
    return File(as_json(names), "application/json")


@routes.get("/new-record", EDITORS)
def show_new_record(request: Request) -> View:
    kind = _kind(request)
    texts = record_form.texts_of(request.tx, kind, kind.validate({}))
    return View("records/form.html", kind=kind, record=None, texts=texts)


@routes.post("/new-record", EDITORS)
def create_record(request: Request) -> Redirect:
    kind = _kind(request)
    fields = kind.validate(record_form.changed_fields(request.tx, kind, kind.validate({}), request.form))
    _refuse_blank(kind, fields)
    (record,) = writes.create(request.tx, kind, [fields])
    return Redirect(url("show_record", record["id"]), f"The {kind.name} was created.")


@routes.get("/records/<id>", READERS)
def show_record(request: Request, id: str) -> Reply:
    tx, kind, first_few = request.tx, kind_of(id), PageQuery(limit=ITEMS_SHOWN)
    source = sources.of_record(tx, id)
    try:
        record = reads.get(tx, kind, id)
    except NotFound:
        return _show_deleted(request, kind, id)
    if record["id"] != id:
        return Redirect(url("show_record", record["id"]), "That record was merged into this one.")
    related = {}
    if kind is ORGANIZATION:
        related["members"] = reads.list_records(tx, CONTACT, reads.ContactQuery(organization_id=id, limit=ITEMS_SHOWN))
        related["children"] = reads.list_records(tx, kind, reads.OrganizationQuery(parent_id=id, limit=ITEMS_SHOWN))
    owner, absorbed = _owner(request, id), aliases.aliases_of(tx, id)
    return View(
        "records/show.html",
        kind=kind,
        record=record,
        attached={each.plural: attachments.list_for(tx, owner, each, first_few, newest=True) for each in ATTACHMENTS},
        aliases=absorbed,
        recreated=trail.recreated(tx, absorbed),
        history=source.history(tx, id, first_few),
        **related,
    )


@routes.get("/records/<id>/matches", READERS)
def show_matches(request: Request, id: str) -> View:
    """The record's page fetches this after it has loaded, so that it need not wait for the matcher."""
    from onefold.duplicates.check import check

    record = reads.get(request.tx, kind_of(id), id)
    return View("records/matches.html", record=record, matches=check(request.tx, kind_of(id), record))


@routes.get("/records/<id>/edit", EDITORS)
def show_record_form(request: Request, id: str) -> View:
    kind = kind_of(id)
    record = reads.get(request.tx, kind, id)
    texts = record_form.texts_of(request.tx, kind, record)
    return View("records/form.html", kind=kind, record=record, texts=texts, was_absorbed=record["id"] != id)


@routes.post("/records/<id>/edit", EDITORS)
def edit_record(request: Request, id: str) -> Redirect:
    tx, kind = request.tx, kind_of(id)
    record = _unchanged_record(request, kind, id)
    edit = parse(kind.edit, record_form.changed_fields(tx, kind, record, request.form))
    if fields := edit.model_dump(include=edit.model_fields_set):
        _refuse_blank(kind, record | fields)
    writes.edit(tx, kind, [writes.Edit(id, fields, record["version"])])
    return Redirect(url("show_record", id), "Saved.")


@routes.post("/records/<id>/delete", EDITORS)
def delete_record(request: Request, id: str) -> Redirect:
    kind = kind_of(id)
    if _is_deleted(request.tx, kind, id):
        return Redirect(url("show_record", id), f"The {kind.name} had already been deleted.")
    _unchanged_record(request, kind, id)
    deletion.delete(request.tx, kind, id)
    return Redirect(url("show_record", id), f"The {kind.name} was deleted.")


@routes.post("/records/<id>/erase", ADMINS)
def erase_contact(request: Request, id: str) -> Redirect:
    if not _is_deleted(request.tx, CONTACT, id):
        _unchanged_record(request, CONTACT, id)
    erasure.erase_contact(request.tx, id)
    return Redirect(url("show_record", id), "The contact was erased.")


@routes.get("/records/<id>/history", READERS)
def list_history(request: Request, id: str) -> Reply:
    if _is_deleted(request.tx, kind_of(id), id):
        return Redirect(url("show_record", id))
    page = sources.of_record(request.tx, id).history(request.tx, id, request.page_query)
    return View("records/more.html", record=reads.get(request.tx, kind_of(id), id), what="history", page=page)


@routes.get("/records/<id>/attached/<what>", READERS)
def list_attached(request: Request, id: str, what: str) -> View:
    page = attachments.list_for(request.tx, _owner(request, id), _attachment(what), request.page_query, newest=True)
    return View("records/more.html", record=reads.get(request.tx, kind_of(id), id), what=what, page=page)


@routes.post("/records/<id>/attached/<what>", EDITORS)
def attach(request: Request, id: str, what: str) -> Redirect:
    attachment = _attachment(what)
    _refuse_deleted(request.tx, kind_of(id), id)
    attachments.add(request.tx, _owner(request, id, lock=True), attachment, request.form.parse(attachment.input))
    return Redirect(url("show_record", id), f"The {attachment.name} was added.")


@routes.post("/records/<id>/attached/<what>/<attached_id>/remove", EDITORS)
def detach(request: Request, id: str, what: str, attached_id: str) -> Redirect:
    attachment, owner = _attachment(what), _owner(request, id, lock=True)
    try:
        attachments.remove(request.tx, owner, attachment, attached_id)
    except NotFound:
        return Redirect(_page_of_list(request, id, what), f"That {attachment.name} was already gone.")
    return Redirect(_page_of_list(request, id, what), f"The {attachment.name} was removed.")


@routes.post("/records/<id>/tasks/<task_id>", EDITORS)
def tick_task(request: Request, id: str, task_id: str) -> Redirect:
    owner = _owner(request, id, lock=True)
    try:
        attachments.edit(request.tx, owner, TASK, task_id, {"done": bool(request.form["done"])})
    except NotFound:
        return Redirect(_page_of_list(request, id, TASK.plural), "That task has been removed.")
    return Redirect(_page_of_list(request, id, TASK.plural))


def _record_with_id(tx: Tx, text: str) -> str | None:
    """An id that several records have leads to none, so that the list shows them all."""
    kind = kind_of(text)
    if re.fullmatch(f"{kind.id_prefix}_{ID_SUFFIX}", text):
        return text if reads.live_ids(tx, kind, [text]) or deletion.entry_of(tx, kind, text) else None
    with suppress(Conflict):
        return source_ids.holders(tx, CONTACT, [text]).get(text)
    return None


def _list_query(request: Request, kind: RecordKind) -> reads.RecordQuery:
    return request.page(reads.ContactQuery if kind is CONTACT else reads.OrganizationQuery, total=False)


def _show_deleted(request: Request, kind: RecordKind, id: str) -> Reply:
    tx = request.tx
    if survivor := aliases.survivors(tx, [id]).get(id):
        return Redirect(url("show_record", survivor), "That record was merged into this one.")
    return View(
        "records/deleted.html",
        kind=kind,
        id=id,
        deleted=found(deletion.entry_of(tx, kind, id), kind.name, id),
        erased=reading.latest(tx, id, f"{kind.name}.erased"),
        name=reading.kept_names(tx, [id]).get(id),
        history=reading.entries_about(tx, [id, *aliases.aliases_of(tx, id)], request.page_query),
    )


def _page_of_list(request: Request, id: str, what: str) -> str:
    """The page that sent this form: the record's own, or one of the whole list's."""
    if "cursor" in request.form:
        return url("list_attached", id, what, **request.form.filled(["cursor", "trail"]))
    return url("show_record", id)


def _refuse_blank(kind: RecordKind, record: Record) -> None:
    """The API stores such a record, since a program may fill it in later. A person has pressed too soon."""
    if kind.is_blank(record):
        raise Invalid(kind.name, "every field is blank. Fill in at least one, such as the name")


def _is_deleted(tx: Tx, kind: RecordKind, id: str) -> bool:
    """An absorbed record counts as deleted only once its survivor is."""
    return deletion.entry_of(tx, kind, aliases.survivors(tx, [id]).get(id, id)) is not None


def _refuse_deleted(tx: Tx, kind: RecordKind, id: str) -> None:
    if _is_deleted(tx, kind, id):
        raise Conflict(f"Nothing was saved, because the {kind.name} has been deleted since you opened this page.")


def _unchanged_record(request: Request, kind: RecordKind, id: str) -> Record:
    """The record, unless it has been changed, merged or deleted since the page that sent this form was drawn."""
    _refuse_deleted(request.tx, kind, id)
    record = reads.get(request.tx, kind, id)
    if (record["id"], record["version"]) != (id, request.form.whole_number("version")):
        raise Conflict(f"The {kind.name} has changed since you opened this page. Reload it to see how.")
    return record


def _kind(request: Request) -> RecordKind:
    name = request.query["kind"] or CONTACT.name
    return found(KINDS.get(name), "kind of record called", name)


def _owner(request: Request, id: str, *, lock: bool = False) -> attachments.Owner:
    return sources.of_record(request.tx, id).owner(request.tx, id, lock=lock)


def _attachment(plural: str) -> Attachment:
    return found({each.plural: each for each in ATTACHMENTS}.get(plural), "list of", plural)
