"""The audit log as people use it: searched by names, and with a name for each subject, also once that is removed."""

import re
from typing import Annotated

from pydantic import AwareDatetime, Field, StringConstraints

from onefold.audit import AuditEntry, actors, reading
from onefold.audit.models import MAX_FIELD_LENGTH
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid, NotFound
from onefold.ids import ID_SUFFIX
from onefold.integrations import connections
from onefold.models import Id, RecordId
from onefold.paging import Page, PageQuery
from onefold.records import aliases, reads, searching
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import KINDS
from onefold.records.models import Address
from onefold.runtime import Tx
from onefold.sources.built_in import BUILT_IN

MAX_RECORDS_SEARCHED = reads.FEW_MATCHES
MAX_ACTORS_SEARCHED = 50

_RECORD_ID = re.compile(f"(?:contact|org)_{ID_SUFFIX}")

Typed = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_FIELD_LENGTH)]


class AuditQuery(PageQuery):
    action: Id | None = None
    subject_id: RecordId | None = None
    q: Typed | None = Field(None, description="What finds a record in its list, or a name that it once had")
    actor: Typed | None = Field(None, description="A key's id, or part of its name")
    field: Typed | None = Field(None, description="A field that was changed, such as `emails` or `custom.tier`")
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


def list_entries(tx: Tx, query: AuditQuery) -> Page[AuditEntry]:
    filters = reading.Filters(
        subject_ids=_subjects(tx, query),
        fields=_spellings(query.field) if query.field else None,
        action=query.action,
        actors=_actors(tx, query.actor) if query.actor else None,
    )
    return with_names(tx, reading.search(tx, filters, query, query.since, query.until))


def get_entry(tx: Tx, id: str) -> AuditEntry:
    return with_names(tx, Page(data=[reading.get_entry(tx, id)])).data[0]


def with_names(tx: Tx, entries: Page[AuditEntry]) -> Page[AuditEntry]:
    names = names_of(tx, list({id for entry in entries.data for id in named_by(entry)}))
    for entry in entries.data:
        found = [names[id] for id in named_by(entry) if id in names]
        entry.subject_name = " and ".join(found) or None
    return entries


def named_by(entry: AuditEntry) -> list[str]:
    """The entry's subject or, for a pair of contacts or organizations that is kept apart, those two."""
    pair: list[str] = entry.details["record_ids"] if entry.action.startswith("not_duplicate.") else []
    return pair if pair and all(map(_RECORD_ID.fullmatch, pair)) else [entry.subject_id]


def names_of(tx: Tx, ids: list[str]) -> dict[str, str]:
    """For those of the stored ids that have a name. An adopted row has the one from its last merge."""

    def starting(prefix: str) -> list[str]:
        return [id for id in ids if id.startswith(f"{prefix}_") and ":" not in id]

    names: dict[str, str] = {}
    for kind in KINDS.values():
        if records := starting(kind.id_prefix):
            names |= BUILT_IN[kind.name].names(tx, records)
    if keys := starting("key"):
        names |= actors.names(tx, keys)
    if imports := starting("import"):
        names |= _filenames(tx, imports)
    for noun in "integration", "installation", "connection", "subscription":
        names |= {id: name for id in starting(noun) if (name := _integrations_name(tx, noun, id))}
    return names | reading.kept_names(tx, [id for id in ids if id not in names])


def _subjects(tx: Tx, query: AuditQuery) -> list[str] | None:
    if not query.q:
        return [query.subject_id] if query.subject_id else None
    ids = {query.q}  # It may be the id of anything.
    if words := searching.words_query(query.q):
        ids.update(reading.subjects_once_named(tx, words, MAX_RECORDS_SEARCHED + 1))
    for kind in KINDS.values():
        ids.update(reads.some_matches(tx, kind, query.q))
    if len(ids - {query.q}) > MAX_RECORDS_SEARCHED:
        raise Invalid("q", f"matches more than {MAX_RECORDS_SEARCHED:,} records. Type more of the name")
    ids.update(tx.value(f"SELECT {aliases.WITH_ALIASES}", stored_ids=list(ids)))
    return list(ids & {query.subject_id} if query.subject_id else ids)


def _spellings(field: str) -> list[str]:
    """So that a field is found by its label too: "Job title", "Parent" or "Email". "City" is part of `address`."""
    name = re.sub(r"[ -]+", "_", field.lower())
    spellings = {field, name, f"{name}_id", f"{name}s", (CUSTOM + field)[:MAX_FIELD_LENGTH]}
    return [*spellings, "address"] if name in Address.model_fields else list(spellings)


def _actors(tx: Tx, text: str) -> list[str]:
    ids = actors.matching(tx, text, MAX_ACTORS_SEARCHED + 1)
    if len(ids) > MAX_ACTORS_SEARCHED:
        raise Invalid("actor", f"matches more than {MAX_ACTORS_SEARCHED} keys. Type more of the name")
    return ids


def _filenames(tx: Tx, ids: list[str]) -> dict[str, str]:
    """An import that was run and then deleted is named in the entry of its start."""
    rows = tx.rows(f"SELECT id, filename FROM onefold.imports WHERE {in_workspace()} AND id = ANY(%(ids)s)", ids=ids)
    names = {row["id"]: row["filename"] for row in rows}
    for id in set(ids) - names.keys():
        if (start := reading.latest(tx, id, "import.started")) and start.details.get("filename"):
            names[id] = start.details["filename"]
    return names


def _integrations_name(tx: Tx, noun: str, id: str) -> str | None:
    """Removing one of these only marks its row."""
    columns = {
        "integration": "name",
        "installation": "integration_id",
        "connection": "name, kind, url, event_bus_arn",
        "subscription": "event_type, connection_id",
    }
    try:
        row = tx.find(f"{noun}s", columns[noun], noun, id)
    except NotFound:
        return None
    match noun:
        case "installation":
            return _integrations_name(tx, "integration", row["integration_id"])
        case "connection":
            return connections.display_name(**row)
        case "subscription":
            return f"{row['event_type']} → {_integrations_name(tx, 'connection', row['connection_id'])}"
    return str(row["name"])
