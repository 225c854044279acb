"""The fields of a contact and of an organization. Inside Onefold a record is a dict with exactly these keys."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, StringConstraints

from onefold.models import Input, Label, Model, RecordId
from onefold.records import values

MAX_RECORD_BYTES = 128 * 1024
MAX_CUSTOM_DEPTH = 8
MAX_PHONES = 100

Record = dict[str, Any]

Text = Annotated[
    Annotated[str, StringConstraints(strip_whitespace=True)] | None, AfterValidator(lambda text: text or None)
]


class Address(Input):
    street: Text = None
    city: Text = None
    region: Text = None
    postal_code: Text = None
    country: Text = None


class ExternalId(Input):
    source: Label
    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Membership(Input):
    id: RecordId = Field(description="The organization")
    role: Text = None


def _within_depth(custom: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [custom]
    for _ in range(MAX_CUSTOM_DEPTH + 1):
        children = (child for each in level for child in (each.values() if isinstance(each, dict) else each))
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return custom
    raise ValueError(f"has a value nested more than {MAX_CUSTOM_DEPTH} deep")


def _without_repeats(field: str) -> AfterValidator:
    return AfterValidator(values.WITHOUT_REPEATS[field])


def _unique_ids(ids: list[ExternalId]) -> list[ExternalId]:
    return values.unique(ids, lambda each: values.external_id_identity(vars(each)))


Email = Annotated[str, AfterValidator(values.clean_email)]
Domain = Annotated[str, StringConstraints(max_length=2000), AfterValidator(values.clean_domain)]
Phone = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
BirthDate = Annotated[str, AfterValidator(values.clean_birth_date), Field(examples=["1984-03-09", "--03-09"])]

Emails = Annotated[list[Email], _without_repeats("emails")]
Domains = Annotated[list[Domain], _without_repeats("domains")]
Phones = Annotated[list[Phone], Field(max_length=MAX_PHONES), _without_repeats("phones")]
Tags = Annotated[list[Label], _without_repeats("tags")]
ExternalIds = Annotated[list[ExternalId], AfterValidator(_unique_ids)]
AddressOrNone = Annotated[
    Address | None, AfterValidator(lambda each: each if each and any(vars(each).values()) else None)
]
Custom = Annotated[dict[str, Any], AfterValidator(_within_depth)]


class ContactFields(Input):
    first_name: Text = None
    last_name: Text = None
    emails: Emails = Field(default_factory=list)
    phones: Phones = Field(default_factory=list)
    job_title: Text = None
    birth_date: BirthDate | None = None
    address: AddressOrNone = None
    organizations: list[Membership] = Field(default_factory=list)
    tags: Tags = Field(default_factory=list)
    external_ids: ExternalIds = Field(default_factory=list)
    email_opt_out: StrictBool = False
    custom: Custom = Field(default_factory=dict)


class OrganizationFields(Input):
    name: Text = None
    domains: Domains = Field(default_factory=list)
    phones: Phones = Field(default_factory=list)
    address: AddressOrNone = None
    parent_id: RecordId | None = None
    tags: Tags = Field(default_factory=list)
    external_ids: ExternalIds = Field(default_factory=list)
    custom: Custom = Field(default_factory=dict)


class Stored(Model):
    id: str
    version: int = Field(description="Grows with each change")
    created_at: datetime
    updated_at: datetime


class Contact(ContactFields, Stored):
    pass


class Organization(OrganizationFields, Stored):
    pass


class ContactUpsert(ContactFields, ExternalId):
    """The contact with this source's `id` gets the fields that are given."""


class OrganizationUpsert(OrganizationFields, ExternalId):
    """The organization with this source's `id` gets the fields that are given."""


class Versioned(Input):
    version: int | None = Field(None, strict=True, description="If given, the edit is refused unless this is current")


class ContactEdit(ContactFields, Versioned):
    """Each field that is given replaces the stored one whole."""


class OrganizationEdit(OrganizationFields, Versioned):
    """Each field that is given replaces the stored one whole."""
