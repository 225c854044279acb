"""The request that a page's handler is given, with its query and its form."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from onefold.console.routing import with_query
from onefold.errors import Invalid, TooLarge, Unauthenticated
from onefold.models import M, parse, refuse_unstorable
from onefold.paging import PageQuery
from onefold.runtime import Tx
from onefold.workspaces.keys import Caller

PAGE_ROWS = 50
MAX_FIELDS = 20_000


class Fields(dict[str, str]):
    """A query or a form. Of a repeated name the last value counts, and a missing one reads as blank."""

    def __init__(self, encoded: str) -> None:
        try:
            pairs = parse_qsl(encoded, keep_blank_values=True, max_num_fields=MAX_FIELDS)
        except ValueError:
            raise TooLarge(f"The form has more than the limit of {MAX_FIELDS:,} fields.") from None
        self.pairs = [(name, value.replace("\r\n", "\n")) for name, value in pairs]
        for name, value in self.pairs:
            refuse_unstorable({name: value})
        super().__init__(self.pairs)

    def __missing__(self, name: str) -> str:
        return ""

    def all(self, name: str) -> list[str]:
        return [value for each, value in self.pairs if each == name]

    def ticked(self, name: str, otherwise: str) -> list[str]:
        if not self.all(name):
            raise Invalid(name, f"tick at least one, or {otherwise}")
        return self.all(name)

    def lines(self, name: str) -> list[str]:
        return [*filter(None, map(str.strip, self[name].split("\n")))]

    def filled(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self[name] for name in names if self[name].strip()}

    def under(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): value for name, value in self.items() if name.startswith(prefix)}

    def whole_number(self, name: str) -> int:
        return int(self.number(name, int))

    def number(self, name: str, kind: type[float] = float) -> float:
        try:
            return kind(self[name])
        except ValueError:
            raise Invalid(name, f"must be a {'whole ' if kind is int else ''}number") from None

    def parse(self, model: type[M], /, **given: Any) -> M:
        """Builds the model from the fields that were filled in, and from those given here."""
        return parse(model, self.filled(model.model_fields) | given)


@dataclass
class Request:
    tx: Tx
    path: str
    query: Fields
    body: bytes
    session: str
    signed_in: Caller | None

    @property
    def caller(self) -> Caller:
        if self.signed_in is None:
            raise Unauthenticated("Sign in first.")
        return self.signed_in

    @cached_property
    def form(self) -> Fields:
        return Fields(self.body.decode(errors="replace"))

    def page(self, model: type[M], /, **given: Any) -> M:
        """The query for one page of a list."""
        return self.query.parse(model, **{"limit": PAGE_ROWS, **given})

    @property
    def page_query(self) -> PageQuery:
        return self.page(PageQuery)

    def here(self, **changes: Any) -> str:
        """This list's address, with some of its query changed, from the first page unless a cursor is given."""
        return with_query(self.path, {**self.query, "cursor": None, "trail": None, **changes})
