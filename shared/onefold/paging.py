"""Lists come a page at a time. A cursor is the sort key of the last row given, so no page costs more than the first."""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Generic, TypeVar

from pydantic import Field

from onefold.db import Queries, Row
from onefold.errors import Invalid
from onefold.ids import ID_SUFFIX
from onefold.jsontext import to_json
from onefold.models import Input, Model

MAX_PAGE_ROWS = 1000
MAX_PAGE_BYTES = 2_500_000  # A page of JSON is escaped again in a Lambda's reply, and must stay under its 6 MB.
MAX_PAGE_CHARACTERS = 700_000  # A page of text is escaped twice: as JSON, and again in the Lambda's reply.

ID_CURSOR = f"[a-z_]+_{ID_SUFFIX}"
NUMBER_CURSOR = r"[0-9]{1,9}"

T = TypeVar("T")


class PageQuery(Input):
    limit: int = Field(100, ge=1, le=MAX_PAGE_ROWS)
    cursor: str | None = Field(None, max_length=200, description="The `next_cursor` of the page before")

    @property
    def oldest_first(self) -> dict[str, Any]:
        """Parameters for `id > %(after)s ORDER BY id LIMIT %(limit)s`. One row more shows that a next page exists."""
        return {"after": self.checked_cursor(ID_CURSOR) or "", "limit": self.limit + 1}

    @property
    def newest_first(self) -> dict[str, Any]:
        """Parameters for `id < %(before)s ORDER BY id DESC LIMIT %(limit)s`."""
        return {"before": self.checked_cursor(ID_CURSOR) or "~", "limit": self.limit + 1}

    def checked_cursor(self, pattern: str) -> str | None:
        """A mangled cursor would give an empty last page, and a client would believe that it had read everything."""
        if self.cursor and not re.fullmatch(pattern, self.cursor):
            raise Invalid("cursor", "is not the `next_cursor` of a page")
        return self.cursor


class Page(Model, Generic[T]):
    data: list[T]
    next_cursor: str | None = None


def page(
    rows: Sequence[Row], query: PageQuery, build: Callable[[Row], T], key: Callable[[Row], Any] = itemgetter("id")
) -> Page[T]:
    """Cuts rows down to the query's limit and to what fits in a reply."""
    items: list[T] = []
    size = 0
    for row in rows[: query.limit]:
        item = build(row)
        size += len(to_json(item))
        if items and size > MAX_PAGE_BYTES:
            break
        items.append(item)
    more = len(items) < len(rows)
    return Page[Any](data=items, next_cursor=str(key(rows[len(items) - 1])) if more else None)


def oldest_first(
    tx: Queries, select: str, query: PageQuery, build: Callable[[Row], T], /, by: str = "id", **parameters: Any
) -> Page[T]:
    """One page of a SELECT that ends in its WHERE clause. In a join, `by` says which table's id gives the order."""
    statement = f"{select} AND {by} > %(after)s ORDER BY {by} LIMIT %(limit)s"
    return page(tx.rows(statement, **parameters, **query.oldest_first), query, build)


def newest_first(
    tx: Queries, select: str, query: PageQuery, build: Callable[[Row], T], /, by: str = "id", **parameters: Any
) -> Page[T]:
    statement = f"{select} AND {by} < %(before)s ORDER BY {by} DESC LIMIT %(limit)s"
    return page(tx.rows(statement, **parameters, **query.newest_first), query, build)


class TextPage(Model):
    """Part of a file. Join the `content` of each page, in order."""

    content: str
    next_cursor: str | None
    rows: int = Field(description="In this page")
    total: int | None = Field(
        default=None, description="The rows in all pages. Only in an export's first, if asked for"
    )


def text_page(header: str, rows: list[Row], limit: int, line: Callable[[Row], str], key: str) -> TextPage:
    """Joins the rows' lines into a page. Pass one row more than the limit, if there is one, to show that more come."""
    lines, size = [], 0
    for row in rows[:limit]:
        lines.append(line(row))
        size += len(lines[-1])
        if size > MAX_PAGE_CHARACTERS:
            break
    next_cursor = str(rows[len(lines) - 1][key]) if len(lines) < len(rows) else None
    return TextPage(content=header + "".join(lines), next_cursor=next_cursor, rows=len(lines))
