"""What differs between contacts and organizations, so that all other code can serve both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from onefold.models import Input, parse
from onefold.records import models
from onefold.records.models import Record

KindName = Literal["contact", "organization"]


@dataclass(frozen=True)
class RecordKind:
    name: KindName
    id_prefix: str
    input: type[Input]
    edit: type[Input]
    output: type[Input]

    @cached_property
    def plural(self) -> str:
        """The table, and the path in the API."""
        return f"{self.name}s"

    @cached_property
    def column(self) -> str:
        """The column by which our other tables point at such a record."""
        return f"{self.name}_id"

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.input.model_fields)

    def validate(self, data: Any) -> Record:
        """Every field, cleaned, with blanks for those not given; or `Invalid`."""
        return parse(self.input, data).model_dump()

    def is_blank(self, record: Record) -> bool:
        return not any(record[field] for field in self.fields)


CONTACT = RecordKind("contact", "contact", models.ContactFields, models.ContactEdit, models.Contact)
ORGANIZATION = RecordKind(
    "organization", "org", models.OrganizationFields, models.OrganizationEdit, models.Organization
)
KINDS: dict[str, RecordKind] = {kind.name: kind for kind in (CONTACT, ORGANIZATION)}


def kind_of(id: str) -> RecordKind:
    """An id that is neither counts as a contact's, and is then simply not found."""
    return ORGANIZATION if id.startswith(f"{ORGANIZATION.id_prefix}_") else CONTACT


def stored_id(kind: str, id: str) -> str:
    """A record's id in those of our tables that hold the ids of every kind, such as aliases and the audit log.

    An adopted row's key says nothing about its table, so it gets its kind and a colon before it.
    """
    return id if kind in KINDS else f"{kind}:{id}"


def public_id(kind: str, stored: str) -> str:
    return stored.removeprefix(f"{kind}:")


def blanked(kind: str, record: Record) -> Record:
    """A copy of a record, or an event's data, without its values. Its ids, version and times stay."""
    if kind in KINDS:
        return record | KINDS[kind].validate({})
    kept = ("id", "version", "changed_fields", "merge_id", "absorbed_ids")
    return {field: value if field in kept else None for field, value in record.items()}


def display_name(record: Record) -> str:
    name = record.get("name") or " ".join(filter(None, (record.get("first_name"), record.get("last_name"))))
    return str(name or next(iter(record.get("emails") or record.get("domains") or ()), record["id"]))
