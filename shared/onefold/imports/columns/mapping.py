"""Decides which kind of record a file holds, and which field each of its columns fills."""

from collections import Counter
from collections.abc import Iterable, Sequence

from onefold.imports.cells import MAX_KEYWORD_LENGTH
from onefold.imports.columns.choices import chosen_fields, distinct_names
from onefold.imports.columns.known_names import (
    ADDRESS_FIELDS,
    ALIASES,
    BIRTH_PARTS,
    PHONE_PARTS,
    Alias,
    consent_field,
    look_up,
    normalized_name,
)
from onefold.imports.columns.name_parts import NAME_FIELDS, ROLES, is_role_alone, read_by_parts
from onefold.imports.models import Column
from onefold.imports.options import Options, Unreadable
from onefold.records.kinds import KindName

KINDS: tuple[KindName, ...] = ("contact", "organization")
IDENTIFYING: dict[KindName, set[str]] = {
    "contact": {"first_name", "last_name", "full_name", "emails", "phones"},
    "organization": {"name", "domains"},
}
# A second column for one of these goes to `custom`: it may hold another system's ids, or dates in another order.
ONE_COLUMN_ONLY = ("id", "birth_date", *BIRTH_PARTS, "organization_id", "parent_id")


def fields_of(kind: KindName) -> list[str]:
    """Everything that a column can be mapped to."""
    parts = (*PHONE_PARTS, *BIRTH_PARTS) if kind == "contact" else PHONE_PARTS
    return [*sorted({*ALIASES[kind], *parts} - {"ignore"}), "custom", "ignore"]


def known_columns(header: Sequence[str], options: Options) -> int:
    """How much a row looks like a header: the count of different names in it that we, or the user, can map."""
    chosen = {normalized_name(name) for name in options.mapping}
    return len({name for name in header if normalized_name(name) in chosen or _is_known(name)})


def _is_known(name: str) -> bool:
    if not any(map(str.isalpha, name)):
        return False
    if any(look_up(kind, name) for kind in KINDS):
        return True
    reading = read_by_parts("contact", name[:MAX_KEYWORD_LENGTH])
    return reading is not None and not is_role_alone(reading)


def choose_kind(header: Sequence[str], options: Options) -> KindName:
    if options.kind:
        return "organization" if options.kind == "organization" else "contact"
    as_contact, as_organization = ({column.field for column in map_columns(header, kind, options)} for kind in KINDS)
    has_company_fields = "name" in as_organization and as_organization & {"domains", "parent", "parent_id"}
    if has_company_fields:  # A company's row may go on to give its "Primary Contact Email".
        listed = {alias.field for name in header if (alias := look_up("contact", name))} | {*options.mapping.values()}
        as_contact -= {"emails", "job_title"} - listed
    if as_contact & {"first_name", "last_name", "emails", "job_title", "birth_date"} or "name" not in as_organization:
        return "contact"
    if "full_name" not in as_contact:
        return "organization"
    # "Name" fits both. Beside a company column it is a person's; beside a domain or a parent, a company's.
    return "organization" if has_company_fields and "organization" not in as_contact else "contact"


def map_columns(header: Sequence[str], kind: KindName, options: Options) -> list[Column]:
    names = distinct_names(header)
    chosen = chosen_fields(names, options.mapping)
    columns = []
    for position, (given, name) in enumerate(zip(header, names, strict=True)):
        consent = consent_field(given[:MAX_KEYWORD_LENGTH]) if kind == "contact" else None
        alias = look_up(kind, given) or Alias(consent or "custom")
        if field := chosen.get(position):
            alias = Alias(field.removeprefix("address."), (), alias.address)
        columns.append(Column(position=position, name=name, **alias._asdict()))
    _read_by_parts([each for each in columns if each.position not in chosen], columns, kind)
    _read_in_context([column for column in columns if column.rank], {column.field for column in columns})
    _join_addresses(columns)
    for field in ONE_COLUMN_ONLY:
        for column in in_order(column for column in columns if column.field == field)[1:]:
            column.field = "custom"
    return columns


def in_order(columns: Iterable[Column]) -> list[Column]:
    """The preferred column first, wherever it stands in the file."""
    return sorted(columns, key=lambda column: column.rank)


def check_mapping(columns: Sequence[Column], kind: KindName, options: Options) -> None:
    names = {normalized_name(column.name) for column in columns}
    for name, field in options.mapping.items():
        if normalized_name(name) not in names:
            raise Unreadable(f"The file has no column {name!r} to map. Its columns are {_listed(columns)}.")
        if field.removeprefix("address.") not in fields_of(kind):
            raise Unreadable(f"{name!r} cannot be mapped to {field!r}. The fields are {', '.join(fields_of(kind))}.")
    if not any(column.field in IDENTIFYING[kind] | {"id"} for column in columns):
        example = "last_name" if kind == "contact" else "name"
        raise Unreadable(
            f"No column names a {kind}: the file has {_listed(columns)}. "
            f"Say which does with --map, as in --map 'COLUMN={example}', or choose another --kind or --header-line."
        )


def _read_by_parts(open_columns: list[Column], columns: list[Column], kind: KindName) -> None:
    """Fills the fields that no listed name does. Of `Buyer Email` and `Attendee Email`, only one is the row's own."""
    unknown = [column for column in open_columns if column.field == "custom"]
    found = [(each, reading) for each in unknown if (reading := read_by_parts(kind, each.name[:MAX_KEYWORD_LENGTH]))]
    listed = {column.field for column in columns}
    plain = listed | {reading.alias.field for _, reading in found if not reading.role}
    # The row is about whomever it says the most of.
    said = Counter(role for role, _ in {(each.role, each.alias.field) for _, each in found if not is_role_alone(each)})
    roles = {reading.role for _, reading in found} - {""}
    own_role = min(roles, key=lambda role: (-said[role], ROLES.index(role)), default="")
    has_names = any(reading.alias.field in NAME_FIELDS for _, reading in found if not is_role_alone(reading))
    # With a `Name` as well as a `Guest Name`, the guest is another person, and so `Guest Phone` is not the row's.
    if not plain.isdisjoint(NAME_FIELDS) and any(
        each.role == own_role and each.alias.field in NAME_FIELDS and not is_role_alone(each) for _, each in found
    ):
        own_role = ""
    for column, reading in found:
        field = reading.alias.field
        if reading.role:
            rivals = next((group for group in (NAME_FIELDS, ADDRESS_FIELDS) if field in group), (field,))
            fits = reading.role == own_role and plain.isdisjoint(rivals) and not (has_names and is_role_alone(reading))
        elif is_role_alone(reading) and kind == "contact":
            fits = listed.isdisjoint(NAME_FIELDS) and not has_names
        else:
            fits = field in ("emails", "phones", "domains") or field not in listed
        if fits:
            column.field, column.rank, column.address = reading.alias


def _read_in_context(guessed: list[Column], fields: set[str]) -> None:
    """A few names mean different things in different files, and the other columns tell which."""
    names = {normalized_name(column.name) for column in guessed}
    counts = Counter(column.field for column in guessed)
    for column in guessed:
        name = normalized_name(column.name)
        if name in ("title", "account") and counts[column.field] > 1:
            column.field = "custom"  # In Outlook, "Ms." and an account number.
        elif name == "company" and "relatedcompany" in names:
            column.field = "custom"  # In Odoo, the user's own company.
        elif name == "name" and "vorname" in names and "last_name" not in fields:
            column.field = "last_name"
        elif name in ("nom", "nombre", "nome") and len({"first_name", "last_name"} & fields) == 1:
            column.field = "full_name"


def _join_addresses(columns: list[Column]) -> None:
    """Columns that only qualify different parts ("Mailing Street", "City") are one address, not several."""
    parts = [column for column in columns if column.field in ADDRESS_FIELDS]
    qualifiers = {column.address for column in parts}
    repeats = Counter(field for field, _ in {(column.field, column.address) for column in parts})
    if len(qualifiers - {""}) == 1 and max(repeats.values()) == 1:
        for column in parts:
            column.address = ""


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(repr(column.name[:40]) for column in columns[:12]) + (" and more" if len(columns) > 12 else "")
