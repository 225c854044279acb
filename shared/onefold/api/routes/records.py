"""Contacts and organizations. Each endpoint that both kinds have is declared once."""

from typing import Any, Generic, TypeVar

from pydantic import Field

from onefold import erasure, history
from onefold.api.routing import API
from onefold.audit import AuditEntry
from onefold.models import Input, Model
from onefold.paging import Page, PageQuery
from onefold.records import aliases, attachments, deletion, reads, writes
from onefold.records.attachments import ATTACHMENTS, Attached, Attachment
from onefold.records.kinds import CONTACT, ORGANIZATION, RecordKind
from onefold.records.models import ContactUpsert, OrganizationUpsert, Record
from onefold.runtime import Tx
from onefold.sources.built_in import BUILT_IN
from onefold.web.routing import Existing
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

MAX_BATCH_RECORDS = 1000

T = TypeVar("T")

routes = API.section("Records")


class Batch(Input, Generic[T]):
    data: list[T] = Field(max_length=MAX_BATCH_RECORDS)


class Aliases(Model):
    id: str
    aliases: list[str] = Field(description="The id of every record that this one has absorbed")


def generic(container: Any, item: type[Model]) -> Any:
    """`container[item]`, for a type that is known only when the code runs."""
    return container[item]


def declare_records(kind: RecordKind, filters: type[reads.RecordQuery]) -> None:
    many, one = f"/{kind.plural}", f"/{kind.plural}/<id>"

    @routes.post(many, EDITORS, status=201, name=f"create_{kind.name}", body=kind.input, returns=kind.output)
    def create(tx: Tx, body: Input) -> Record:
        return writes.create(tx, kind, [body.model_dump()])[0]

    @routes.post(
        f"{many}/batch",
        EDITORS,
        status=201,
        name=f"create_{kind.plural}",
        body=generic(Batch, kind.input),
        returns=generic(Batch, kind.output),
    )
    def create_batch(tx: Tx, body: Batch[Input]) -> dict[str, list[Record]]:
        """All or nothing."""
        return {"data": writes.create(tx, kind, body.model_dump()["data"])}

    @routes.get(
        many,
        READERS,
        name=f"list_{kind.plural}",
        query=filters,
        returns=generic(reads.RecordPage, kind.output),
        autocommit=True,
    )
    def list_all(tx: Tx, query: reads.RecordQuery) -> Page[Record]:
        """Oldest first, unless `sort` says otherwise."""
        return reads.list_records(tx, kind, query)

    @routes.get(one, READERS, name=f"get_{kind.name}", returns=kind.output, autocommit=True)
    def get(tx: Tx, id: str) -> Record:
        """An absorbed id answers with its survivor."""
        return reads.get(tx, kind, id)

    @routes.patch(one, EDITORS, name=f"edit_{kind.name}", body=kind.edit, returns=kind.output)
    def edit(tx: Tx, id: str, body: Input) -> Record:
        """Through an absorbed id, this needs the survivor's `version`."""
        fields = body.model_dump(include=body.model_fields_set)
        version = fields.pop("version", None)
        return writes.edit(tx, kind, [writes.Edit(id, fields, version)])[0]

    @routes.delete(one, EDITORS, name=f"delete_{kind.name}")
    def delete(tx: Tx, id: str) -> None:
        """Refused for an absorbed id, a record on hold, and a record that one of your own tables points at."""
        deletion.delete(tx, kind, id)

    @routes.get(f"{one}/history", READERS, name=f"list_{kind.name}_history")
    def list_history(tx: Tx, id: str, query: PageQuery) -> Page[AuditEntry]:
        """Newest first, with the history of every record that this one absorbed."""
        return history.with_names(tx, BUILT_IN[kind.name].history(tx, id, query))

    @routes.get(f"{one}/aliases", READERS, name=f"get_{kind.name}_aliases")
    def get_aliases(tx: Tx, id: str) -> Aliases:
        id = reads.get(tx, kind, id)["id"]
        return Aliases(id=id, aliases=aliases.aliases_of(tx, id))

    for attachment in ATTACHMENTS:
        declare_attachments(kind, attachment)


def declare_upserts(kind: RecordKind, model: type[Input]) -> None:
    def upsert_all(tx: Tx, bodies: list[Input]) -> list[tuple[Record, bool]]:
        from onefold.imports.upsert import Upsert, upsert  # It loads the importer, which other requests do not need.

        given = (body.model_dump(include=body.model_fields_set) for body in bodies)
        return [*upsert(tx, kind, [Upsert(fields.pop("source"), fields.pop("id"), fields) for fields in given])]

    path = f"/{kind.plural}"

    @routes.post(f"{path}/upsert", EDITORS, status=201, name=f"upsert_{kind.name}", body=model, returns=kind.output)
    def upsert_one(tx: Tx, body: Input) -> Record:
        """Creates the record (201), or edits the one that has the source's id (200). Two at once make one record.

        Lists and `custom` keep what was added in Onefold or by other sources, and an opt-out is never cleared.
        """
        [(record, created)] = upsert_all(tx, [body])
        return record if created else Existing(record)

    @routes.post(
        f"{path}/batch-upsert",
        EDITORS,
        name=f"upsert_{kind.plural}",
        body=generic(Batch, model),
        returns=generic(Batch, kind.output),
    )
    def upsert_batch(tx: Tx, body: Batch[Input]) -> dict[str, list[Record]]:
        """In order, and all or nothing."""
        return {"data": [record for record, _ in upsert_all(tx, body.data)]}


def declare_attachments(kind: RecordKind, attachment: Attachment) -> None:
    many = f"/{kind.plural}/<record_id>/{attachment.plural}"
    one, name, output = f"{many}/<id>", f"{kind.name}_{attachment.name}", attachment.output
    owner = BUILT_IN[kind.name].owner

    @routes.post(many, EDITORS, status=201, name=f"add_{name}", body=attachment.input, returns=output)
    def add(tx: Tx, record_id: str, body: Input) -> Attached:
        return attachments.add(tx, owner(tx, record_id, lock=True), attachment, body)

    @routes.get(many, READERS, name=f"list_{name}s", returns=generic(Page, output))
    def list_all(tx: Tx, record_id: str, query: PageQuery) -> Page[Attached]:
        return attachments.list_for(tx, owner(tx, record_id), attachment, query)

    @routes.get(one, READERS, name=f"get_{name}", returns=output)
    def get(tx: Tx, record_id: str, id: str) -> Attached:
        return attachments.get(tx, owner(tx, record_id), attachment, id)

    @routes.delete(one, EDITORS, name=f"remove_{name}")
    def remove(tx: Tx, record_id: str, id: str) -> None:
        attachments.remove(tx, owner(tx, record_id, lock=True), attachment, id)

    if attachment.edit:

        @routes.patch(one, EDITORS, name=f"edit_{name}", body=attachment.edit, returns=output)
        def edit(tx: Tx, record_id: str, id: str, body: Input) -> Attached:
            return attachments.edit(
                tx, owner(tx, record_id, lock=True), attachment, id, body.model_dump(exclude_unset=True)
            )


@routes.post("/contacts/<id>/erase", ADMINS)
def erase_contact(tx: Tx, id: str) -> erasure.Erasure:
    """Deletes the contact, removes its personal data and that of all it absorbed from every copy, and says so.

    Subscribers get `contact.deleted` with `erased`, also for a contact that was deleted earlier.
    The workspace's uploaded import files are deleted. Once it has answered, no request with the erased data starts.
    """
    return erasure.erase_contact(tx, id)


declare_records(CONTACT, reads.ContactQuery)
declare_upserts(CONTACT, ContactUpsert)
declare_records(ORGANIZATION, reads.OrganizationQuery)
declare_upserts(ORGANIZATION, OrganizationUpsert)
