"""Finds, lists and edits the rows of integrations, installations, connections and subscriptions in one way.

A change locks from the top down: the integration, the installation, then the subscriptions. Connections have no
lock of their own: whoever changes one locks its installation.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.db.queries import assignments
from onefold.errors import Conflict, found
from onefold.ids import new_id
from onefold.paging import Page, PageQuery, oldest_first
from onefold.records.values import same
from onefold.runtime import Tx

Noun = Literal["integration", "installation", "connection", "subscription"]
T = TypeVar("T")

COLUMNS: dict[Noun, str] = {
    "integration": "id, name, events, version, created_at, updated_at",
    "installation": """id, integration_id, status, accepted_events, version, created_at, updated_at,
                       coalesce((SELECT accepted_fields FROM onefold.field_grants WHERE installation_id = id
                                 ORDER BY since_seq DESC LIMIT 1), '{}') AS accepted_fields""",
    "connection": """id, workspace_id, installation_id, name, kind, status, url, event_bus_arn, role_arn, external_id,
                     max_in_flight, rate_limit, sealed_secret, sealed_previous_secrets, previous_secret_expires_at,
                     ordered, batch_size, version, created_at, updated_at,
                     -- Read with the URL in one statement, so that one host's token is never paired with another host.
                     ARRAY(SELECT unnest(names) FROM onefold.connection_headers
                           WHERE connection_id = id) AS header_names,
                     (SELECT sealed FROM onefold.connection_headers WHERE connection_id = id) AS sealed_headers""",
    "subscription": """id, key, workspace_id, installation_id, connection_id, event_type, filter, status, flowing,
                       consecutive_dead, version, created_at, updated_at, removed_at""",
}

# An integration's key finds only its own installation's rows. Any other looks as if it did not exist.
_OF_INSTALLATION: dict[Noun, str] = {
    "integration": "id = (SELECT integration_id FROM onefold.installations WHERE id = %(installation)s)",
    "installation": "id = %(installation)s",
    "connection": "installation_id = %(installation)s",
    "subscription": "installation_id = %(installation)s",
}


def get(tx: Tx, noun: Noun, id: str, lock: Literal["", "FOR SHARE", "FOR NO KEY UPDATE"] = "") -> Row:
    return found(tx.row(f"{_select(tx, noun)} AND id = %(id)s {lock}", id=id), noun, id)


def get_for_change(tx: Tx, noun: Literal["connection", "subscription"], id: str) -> tuple[Row, Row]:
    """The row and its installation, as they are once the installation is locked."""
    installation = get(tx, "installation", get(tx, noun, id)["installation_id"], "FOR NO KEY UPDATE")
    return get(tx, noun, id), installation


def list_page(tx: Tx, noun: Noun, query: PageQuery, build: Callable[[Row], T]) -> Page[T]:
    """Each field of the query, apart from those for paging, filters on the column of that name."""
    wanted = query.model_dump(exclude=set(PageQuery.model_fields), exclude_none=True)
    conditions = "".join(f" AND {column} = %({column})s" for column in wanted)
    return oldest_first(tx, _select(tx, noun) + conditions, query, build, **wanted)


def create(tx: Tx, noun: Noun, **columns: Any) -> Row:
    row = {"id": new_id(noun), "workspace_id": tx.workspace_id, "created_at": tx.now, "updated_at": tx.now, **columns}
    tx.insert(f"{noun}s", [row])
    return get(tx, noun, row["id"])


def update(tx: Tx, noun: Noun, id: str, **columns: Any) -> Row:
    """Makes a new version with these columns changed."""
    columns["updated_at"] = tx.now
    row = tx.row(
        f"""UPDATE onefold.{noun}s SET version = version + 1, {assignments(columns)}
            WHERE id = %(id)s RETURNING {COLUMNS[noun]}""",
        id=id,
        **columns,
    )
    return found(row, noun, id)


def changes(row: Row, edit: dict[str, Any]) -> Row:
    """The part of an edit that differs from the row. Refuses an edit that quotes an old version."""
    if edit.get("version") not in (None, row["version"]):
        detail = f"{row['id']} is at version {row['version']}, not {edit['version']}. Read it again."
        raise Conflict(detail, code="version_conflict")
    return {column: value for column, value in edit.items() if column != "version" and not same(value, row[column])}


def conflict(field: str, message: str, code: str) -> Conflict:
    """A conflict that names the field of the request which caused it."""
    return Conflict(f"{field}: {message}", code=code, errors=[{"field": field, "message": message}])


def _select(tx: Tx, noun: Noun) -> str:
    present = "" if noun == "connection" else " AND removed_at IS NULL"  # A disconnected connection is still shown.
    own = f" AND {_OF_INSTALLATION[noun]}" if tx.installation_id else ""
    return f"SELECT {COLUMNS[noun]} FROM onefold.{noun}s WHERE {in_workspace()}{present}{own}"
