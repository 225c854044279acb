"""A record as one row, with a column for each source's id, each part of the address and each custom key.

A review sheet shows such rows as they are. A flat export finds its columns here too, and spells them to import again.
"""

from collections import defaultdict
from collections.abc import Iterable

from psycopg.types.json import Json

from onefold.db.conditions import any_of, in_workspace, without_index
from onefold.records import links
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import RecordKind
from onefold.records.models import Address, Record
from onefold.runtime import Tx

_COLUMNS = {"address": tuple(Address.model_fields), "parent_id": ("parent",), "external_ids": (), "custom": ()}


def names(tx: Tx, kind: RecordKind, ids: Iterable[str]) -> list[str]:
    """The columns that these records need: their sources' ids, their fields, and their custom keys, commonest first."""
    ids = list(ids)
    keys = sorted(custom_keys(tx, kind, ids), key=lambda each: -each["records"])
    return [
        *map(_id_column, sources(tx, kind, ids)),
        *(name for field in kind.fields for name in _COLUMNS.get(field, [field])),
        *(CUSTOM + each["key"] for each in keys),
    ]


def rows(tx: Tx, records: dict[str, Record]) -> dict[str, Record]:
    """For each record, its values by column. A link is shown as its organization's name."""
    organizations = organization_names(tx, records.values())
    return {id: _row(record, organizations) for id, record in records.items()}


def sources(tx: Tx, kind: RecordKind, ids: list[str] | None = None, limit: int | None = None) -> dict[str, bool]:
    """Each source of these records, or of all, and whether some record has several of its ids.

    Most records have the same list of sources, so each list is taken apart only once.
    """
    found = tx.rows(
        f"""SELECT source, bool_or(has_several) AS has_several FROM (
                SELECT jsonb_path_query_array(external_ids::jsonb, '$[*].source') AS list, min(id) AS id
                FROM onefold.{kind.plural} WHERE {_among(ids)} GROUP BY list
            ) lists, LATERAL (
                SELECT min(name) AS source, count(*) > 1 AS has_several
                FROM jsonb_array_elements_text(list) name GROUP BY lower(name)
            ) ids GROUP BY source ORDER BY min(id), source LIMIT %(limit)s""",
        ids=Json(ids),
        limit=limit,
    )
    spellings: dict[str, str] = {}
    has_several: dict[str, bool] = {}
    for row in found:
        source = spellings.setdefault(row["source"].casefold(), row["source"])
        has_several[source] = has_several.get(source, False) or row["has_several"]
    return has_several


def custom_keys(tx: Tx, kind: RecordKind, ids: list[str] | None = None, limit: int | None = None) -> list[Record]:
    """In the order in which the records first have them. A key is typed if a cell cannot hold some value as it is."""
    return tx.rows(
        f"""SELECT key, count(*) AS records, bool_or(value::text ~ '^([^"]|""|" )|\\uFEFF') AS is_typed
            FROM onefold.{kind.plural}, json_each(custom) WITH ORDINALITY AS field (key, value, position)
            WHERE {_among(ids)} GROUP BY key ORDER BY min(id), min(position), key LIMIT %(limit)s""",
        ids=Json(ids),
        limit=limit,
    )


def organization_names(tx: Tx, records: Iterable[Record]) -> dict[str, str | None]:
    """Of the organizations that these records link to, by id."""
    ids = list({id for record in records for id in links.linked_ids(record)})
    select = f"SELECT id, name FROM onefold.organizations WHERE id = {any_of('ids')}"
    return {row["id"]: row["name"] for row in tx.rows(select, ids=Json(ids))} if ids else {}


def _among(ids: list[str] | None) -> str:
    return in_workspace() if ids is None else f"id = {any_of('ids')} AND {without_index(in_workspace())}"


def _row(record: Record, organizations: dict[str, str | None]) -> Record:
    ids = defaultdict(list)
    for each in record["external_ids"]:
        ids[_id_column(each["source"])].append(each["id"])
    linked = [organizations.get(id) or id for id in links.linked_ids(record)]
    custom = {CUSTOM + key: value for key, value in record["custom"].items()}
    return record | (record["address"] or {}) | ids | custom | {"organizations": linked, "parent": linked}


def _id_column(source: str) -> str:
    return f"{source.casefold()} id"
