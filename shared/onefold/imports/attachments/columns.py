"""Which field each column of a file of notes or tasks fills."""

from collections.abc import Sequence

from onefold.imports.columns.choices import chosen_fields, distinct_names
from onefold.imports.columns.known_names import normalized_name
from onefold.imports.models import Column
from onefold.imports.options import AttachmentKind, Options, Unreadable

# Within a field, an earlier name is preferred where a file has several.
_SHARED = {
    "id": "id, note id, task id, activity id, engagement id",
    "record_id": "record id, parent id, related to id",
    "source": "source",
    "source_id": "source id",
    "contact_id": "contact id, associated contact id, associated contact ids, who id, person id",
    "organization_id": "organization id, company id, account id, associated company id, associated company ids",
    "email": "email, email address, contact email, person email",
    "created_at": "created at, created, create date, created date, created time, add time, activity date, date",
}
ALIASES = {
    "note": {**_SHARED, "text": "text, note, note body, body, content, note content, notes, comment, description"},
    "task": {
        **_SHARED,
        "created_at": "created at, created, create date, created date, created time, add time",
        "title": "title, task title, subject, task, task name",
        "due_on": "due on, due date, due, due date only, activity date, date",
        "done": "done, completed, is closed, task status, status",
    },
}
OWNERS = ("record_id", "source_id", "contact_id", "organization_id", "email")
DATES = ("created_at", "due_on")
MAIN_FIELD = {"note": "text", "task": "title"}


def fields_of(kind: str) -> list[str]:
    return [*sorted(ALIASES[kind]), "ignore"]


def kind_of(header: Sequence[str], options: Options) -> AttachmentKind | None:
    """Unless the user names the kind, only Onefold's own export is taken for notes or tasks."""
    if options.kind in ("note", "task"):
        return "note" if options.kind == "note" else "task"
    if options.kind or not {"record_id", "record_name"}.issubset(header):
        return None
    return "note" if "text" in header else "task" if "title" in header else None


def map_columns(header: Sequence[str], kind: str, options: Options) -> list[Column]:
    """One column for each field. A note has no custom fields, so the others are left out."""
    names = list(map(normalized_name, header))
    chosen = chosen_fields(distinct_names(header), options.mapping)
    fields = dict(chosen)
    for field, listed in ALIASES[kind].items():
        found = (n for alias in listed.split(",") for n, name in enumerate(names) if name == normalized_name(alias))
        if field not in fields.values() and (position := next((n for n in found if n not in fields), None)) is not None:
            fields[position] = field
    # In HubSpot's files, `Record ID` is the note's own, and other columns lead to its record.
    if "id" not in fields.values() and not {"contact_id", "organization_id"}.isdisjoint(fields.values()):
        fields |= {n: "id" for n in fields if names[n] == "recordid" and n not in chosen}
    return [
        Column(position=n, name=name, field=fields.get(n, "ignore"), rank=(), address="")
        for n, name in enumerate(distinct_names(header))
    ]


def check_mapping(columns: Sequence[Column], kind: str, options: Options) -> None:
    if options.sync:
        raise Unreadable(f"A sync is of contacts or organizations. Import {kind}s without --sync.")
    names, fields = {normalized_name(column.name) for column in columns}, {column.field for column in columns}
    for name, field in options.mapping.items():
        if normalized_name(name) not in names:
            raise Unreadable(f"The file has no column {name!r} to map.")
        if field not in fields_of(kind):
            raise Unreadable(f"{name!r} cannot be mapped to {field!r}. The fields are {', '.join(fields_of(kind))}.")
    for what, wanted in (
        (f"holds the {kind}", [MAIN_FIELD[kind]]),
        (f"says whose {kind} it is", OWNERS[2:] + OWNERS[:2]),
    ):
        if fields.isdisjoint(wanted):
            raise Unreadable(f"No column {what}. Say which does with --map, as in --map 'COLUMN={wanted[0]}'.")
