"""A record as one row for people to read, with a column for each source's id, each part of the address and each key."""

from collections import defaultdict
from collections.abc import Iterable

from psycopg.types.json import Json

from onefold.db.conditions import any_of, in_workspace, without_index
from onefold.records import links, values
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import RecordKind
from onefold.records.models import Address, Record
from onefold.runtime import Tx

_COLUMNS = {"address": tuple(Address.model_fields), "parent_id": ("parent",), "external_ids": (), "custom": ()}


def names(tx: Tx, kind: RecordKind, ids: Iterable[str]) -> list[str]:
    """The columns that these records need: their sources' ids, their fields, and their custom keys, commonest first."""
    found = tx.rows(
        f"""SELECT name, is_source FROM onefold.{kind.plural} r, LATERAL (
                SELECT each ->> 'source', true, 0 FROM json_array_elements(r.external_ids) AS each
                UNION ALL SELECT key, false, place FROM json_object_keys(r.custom) WITH ORDINALITY AS keys (key, place)
            ) AS used (name, is_source, place)
            WHERE r.id = {any_of("ids")} AND {without_index(in_workspace("r"))}
            GROUP BY name, is_source ORDER BY count(*) DESC, max(place), name""",
        ids=Json(list(ids)),
    )
    return [
        *values.unique(_id_column(row["name"]) for row in found if row["is_source"]),
        *(name for field in kind.fields for name in _COLUMNS.get(field, [field])),
        *(CUSTOM + row["name"] for row in found if not row["is_source"]),
    ]


def rows(tx: Tx, records: dict[str, Record]) -> dict[str, Record]:
    """For each record, its values by column. A link is shown as its organization's name."""
    linked = list({id for record in records.values() for id in links.linked_ids(record)})
    select = f"SELECT id, coalesce(name, id) AS name FROM onefold.organizations WHERE id = {any_of('ids')}"
    organizations = {row["id"]: row["name"] for row in tx.rows(select, ids=Json(linked))}
    return {id: _row(record, organizations) for id, record in records.items()}


def _row(record: Record, organizations: dict[str, str]) -> Record:
    ids = defaultdict(list)
    for each in record["external_ids"]:
        ids[_id_column(each["source"])].append(each["id"])
    linked = [organizations.get(id, id) for id in links.linked_ids(record)]
    custom = {CUSTOM + key: value for key, value in record["custom"].items()}
    return record | (record["address"] or {}) | ids | custom | {"organizations": linked, "parent": linked}


def _id_column(source: str) -> str:
    return f"{source.casefold()} id"
