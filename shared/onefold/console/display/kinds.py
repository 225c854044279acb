"""How pages speak of a kind of record: its words, its links, and what its fields mean.

This needs only the kind's name, because plans and history outlive a table that is dropped or no longer adopted.
"""

from abc import ABC, abstractmethod

from psycopg import errors

from onefold import sources
from onefold.audit import reading
from onefold.console.display.formats import count, words
from onefold.console.routing import url
from onefold.errors import Conflict, Invalid
from onefold.records import values
from onefold.records.field_times import CUSTOM
from onefold.records.kinds import KINDS, display_name, kind_of, stored_id
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.built_in import BUILT_IN, OPT_OUT


class Kind(ABC):
    title: str
    plural: str
    is_table: bool
    """A table's columns may have any names, so one called `address` need not be shown as an address."""
    source: Source | None
    """None if its records cannot be read now."""
    problem: str | None = None
    """Why they cannot."""

    def __init__(self, name: str) -> None:
        self.name = name

    def stored_id(self, id: str) -> str:
        return stored_id(self.name, id)

    @abstractmethod
    def count(self, number: int) -> str: ...

    @abstractmethod
    def link(self, id: str) -> str | None: ...

    @abstractmethod
    def name_of(self, record: Record) -> str:
        """Of a record, or of a plan's copy of one."""

    @abstractmethod
    def label(self, field: str) -> str: ...

    @abstractmethod
    def flatten(self, record: Record) -> Record:
        """The record's values, each under the name by which a choice knows it."""

    def is_in_use(self, tx: Tx) -> bool:
        return True

    def is_filled(self, field: str, value: object) -> bool:
        return not values.is_blank(value)

    def can_choose(self, field: str) -> bool:
        return True


class BuiltInKind(Kind):
    is_table = False
    source: Source

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.source = BUILT_IN[name]
        self.plural, self.title = self.source.plural, words(self.source.plural)

    def count(self, number: int) -> str:
        return count(number, self.name)

    def link(self, id: str) -> str:
        return url("show_record", id)

    def name_of(self, record: Record) -> str:
        return name_of(record, self.name)

    def label(self, field: str) -> str:
        return words(field)

    def flatten(self, record: Record) -> Record:
        fields = {field: record[field] for field in self.source.fields if field != "custom"}
        return fields | {CUSTOM + key: value for key, value in record["custom"].items()}

    def is_in_use(self, tx: Tx) -> bool:
        return self.source.count(tx, at_most=1) > 0

    def is_filled(self, field: str, value: object) -> bool:
        return bool(value) if field == OPT_OUT else super().is_filled(field, value)

    def can_choose(self, field: str) -> bool:
        return self.source.holds_one_value(field)


class TableKind(Kind):
    """The names of the kind and of its columns keep the user's own spelling."""

    is_table = True

    def __init__(self, tx: Tx, name: str) -> None:
        super().__init__(name)
        self._tx = tx
        self.title, self.plural = name, f"rows of {name}"
        self._outcome: Source | str | None = None

    @property
    def source(self) -> Source | None:  # type: ignore[override]
        return self._opened if isinstance(self._opened, Source) else None

    @property
    def problem(self) -> str | None:  # type: ignore[override]
        return self._opened if isinstance(self._opened, str) else None

    def count(self, number: int) -> str:
        return f"{count(number, 'row')} of {self.name}"

    def link(self, id: str) -> str | None:
        return url("show_row", kind=self.name, key=id) if self.source else None

    def name_of(self, record: Record) -> str:
        return self._or_key(record["id"], self.source.name_of(self._tx, record) if self.source else None)

    def name_now(self, id: str) -> str:
        """A key that was absorbed does not take its survivor's name, but the one that it had."""
        if self.source and (name := self.source.names(self._tx, [id]).get(id)):
            return self._or_key(id, name)
        kept = reading.kept_names(self._tx, [self.stored_id(id)]).values()
        return next((f"{name} ({self.name} {id})" for name in kept), self._or_key(id, None))

    def label(self, field: str) -> str:
        return field

    def flatten(self, record: Record) -> Record:
        return {field: value for field, value in record.items() if field not in ("id", "version")}

    def _or_key(self, id: str, name: str | None) -> str:
        return name if name and name != id else f"{self.name} {id}"

    @property
    def _opened(self) -> Source | str:
        """In Python 3.11 a `cached_property` would hold up every other thread while this one waits for a lock."""
        if self._outcome is None:
            self._outcome = self._open()
        return self._outcome

    def _open(self) -> Source | str:
        """The source, or why there is none. After this read, no migration can alter the table under the page."""
        try:
            with self._tx.savepoint():
                source = sources.find(self._tx, self.name)
                source.names(self._tx, [])
                return source
        except Invalid:
            return f"No table is adopted as {self.name} any more."
        except Conflict as error:
            return error.detail
        except errors.LockNotAvailable:
            return f"The table of {self.name} is locked, perhaps by a migration. Try again once that has ended."


def name_of(record: Record, kind: str = "") -> str:
    """Of a contact or an organization."""
    name = display_name(record)
    return f"Unnamed {kind or kind_of(name).name}" if name == record.get("id") else name


def named(tx: Tx, name: str) -> Kind:
    return BuiltInKind(name) if name in KINDS else TableKind(tx, name)


def every(tx: Tx) -> list[Kind]:
    return [named(tx, name) for name in sources.kinds(tx)]
