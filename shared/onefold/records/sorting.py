"""The orders in which records can be listed. Each has an index, and its cursor holds the last record's place in it."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import datetime
from typing import Literal, NamedTuple

from onefold.db import Row
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid
from onefold.paging import ID_CURSOR, PageQuery
from onefold.records.kinds import RecordKind

Sort = Literal["created", "-created", "name", "-name", "updated", "-updated"]

# The indexes have these same expressions. So many characters of a name fit in a cursor.
_NAMES = {
    "contact": "r.first_name || ' ' || r.last_name, r.first_name, r.last_name, r.emails[1]",
    "organization": "r.name, r.domains[1]",
}
_NAME_KEY = 'left(onefold.folded(coalesce({}, r.id)), 30) COLLATE "C"'


class Order(NamedTuple):
    """Pieces of SQL, in which the table is `r`."""

    key: str | None
    """What comes before the id in the order, if anything does."""
    after_cursor: str
    order_by: str
    parameters: Row


def order(kind: RecordKind, sort: Sort, query: PageQuery) -> Order:
    by = sort.removeprefix("-")
    key = {"created": None, "name": _NAME_KEY.format(_NAMES[kind.name]), "updated": "r.updated_at"}[by]
    columns = [key, "r.id"] if key else ["r.id"]
    direction, beyond = ("ASC", ">") if sort == by else ("DESC", "<")
    order_by = ", ".join(f"{column} {direction}" for column in columns)
    cursor = query.checked_cursor(rf"{ID_CURSOR}\.[A-Za-z0-9_-]*" if key else ID_CURSOR)
    if not cursor:
        return Order(key, "true", order_by, {})
    id, _, value = cursor.partition(".")
    place = "%(after_key)s, %(after)s" if key else "%(after)s"
    parameters = {"after": id, "after_key": _read_key(by, value)}
    return Order(key, f"({', '.join(columns)}) {beyond} ({place})", order_by, parameters)


def in_workspace_by(sort: Sort) -> str:
    """The tenant check, spelled as in that order's index."""
    return in_workspace("r") if sort.endswith("created") else "r.workspace_id || '' = %(workspace)s"


def cursor_at(id: str, key: str | datetime | None) -> str:
    if key is None:
        return id
    text = key if isinstance(key, str) else key.isoformat()
    return f"{id}.{urlsafe_b64encode(text.encode()).decode().rstrip('=')}"


def _read_key(by: str, value: str) -> str | datetime:
    try:
        text = urlsafe_b64decode(value + "==").decode().replace("\0", "")
        return datetime.fromisoformat(text) if by == "updated" else text
    except ValueError:
        raise Invalid("cursor", "is not the `next_cursor` of a page") from None
