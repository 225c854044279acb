"""The interface of a source of records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar

from onefold import audit
from onefold.errors import found
from onefold.models import Model
from onefold.paging import Page, PageQuery
from onefold.records import aliases, field_times
from onefold.records.attachments import Owner
from onefold.records.kinds import KindName, display_name, public_id, stored_id
from onefold.records.models import Record
from onefold.records.references import ReferencingTable, parameters_of
from onefold.records.store import Change
from onefold.runtime import Tx

T = TypeVar("T")

BlockerCode = Literal[
    "hold",
    "not_duplicate",
    "hierarchy_loop",
    "over_limit",
    "unique_collision",
    "table_inaccessible",
    "application_refused",
    "different_tenants",
    "column_missing",
]


class Blocker(Model):
    code: BlockerCode
    message: str
    record_id: str | None = None
    table: str | None = None
    key: str | None = None


@dataclass
class Result:
    """What a merge makes of some records."""

    records: list[Record]
    """The survivor first."""
    fields: Record = field(default_factory=dict)
    taken_from: dict[str, str] = field(default_factory=dict)
    """For each single value that changes, the id of the record that it comes from."""
    set_at: field_times.Times = field(default_factory=dict)
    """The times that change: a value takes its time with it, so that a merge does not make it look new."""

    @property
    def ids(self) -> list[str]:
        return [record["id"] for record in self.records]

    @property
    def parameters(self) -> dict[str, Any]:
        return parameters_of(self.ids)


class Locked(NamedTuple):
    records: Sequence[Record]
    """The participants that exist, as `load` would give them."""
    came_late: bool = False
    """Whether they were locked only now, so that what the caller has read since `lock` may be out of date."""


class Checkpoint(NamedTuple):
    """A moment before a scan read the records."""

    taken_at: datetime
    horizon: int
    """The id of the oldest transaction whose writes that scan may have missed."""


def written_since(table: str) -> str:
    """SQL that is true for a row written by the transaction %(horizon)s, or by a later one."""
    return f"age({table}.xmin) BETWEEN 0 AND age(%(horizon)s::text::xid8::xid)"


#: Of the records that share one value, at most this many are read.
MOST_SHARING = 200


class Probe(NamedTuple):
    """A record, saved or not, whose likely duplicates are wanted."""

    record: Record
    name_searches: list[str]
    """Text searches that would find its name."""
    name_stems: list[str]


class Source(ABC):
    """Ids here are those that users know, unless a name says `stored`."""

    name: str
    plural: str
    matched_as: KindName
    """Whether its duplicates are found as those of people or of organizations."""
    column: str
    """The column by which holds point at its records."""
    fields: tuple[str, ...]
    """The fields that merge."""
    lists: Mapping[str, Callable[[list[Any]], list[Any]]] = {}
    """The fields that keep every participant's values, each with the function that removes repeats."""
    custom_field: str | None = None
    """The field that merges key by key."""
    opt_outs: Mapping[str, Callable[[Any], bool]] = {}
    """The fields in which an opt-out wins over any other value, each with the function that recognises one."""
    hidden: Collection[str] = ()
    """The fields whose values must reach no reply, page, event, log or error."""
    has_hierarchy = False
    """Whether its merges take the workspace's hierarchy lock, and so run one at a time."""
    has_search_indexes = False
    """Whether it can find the records that share a value. If not, scans keep an index of their own."""
    is_read_through_view = False
    """Whether other tables supply what is matched, so that `changed_since` cannot see every change."""
    has_triggers = False
    """Whether writing its records may run a function of the user's."""
    schema_digest: str | None = None
    """Changes when the user's schema changes in a way that bears on a merge."""

    # Ids

    def stored_id(self, id: str) -> str:
        return stored_id(self.name, id)

    def stored_ids(self, ids: Iterable[str]) -> list[str]:
        return list(map(self.stored_id, ids))

    def own_ids(self, tx: Tx, texts: Iterable[str]) -> dict[str, str]:
        """For each of the texts that names a live record as `SOURCE:ID`, that record's id."""
        return {}

    def explain_unknown(self, id: str) -> str:
        return f"there is no {self.name} {id}"

    def survivors(self, tx: Tx, ids: Iterable[str]) -> dict[str, str]:
        """For each of the ids that was absorbed, the id that it leads to. That record may have been deleted since."""
        pairs = aliases.survivors(tx, self.stored_ids(ids)).items()
        return {public_id(self.name, id): public_id(self.name, survivor) for id, survivor in pairs}

    def aliases_of(self, tx: Tx, id: str) -> list[str]:
        return [public_id(self.name, each) for each in aliases.aliases_of(tx, self.stored_id(id))]

    # Reading

    @abstractmethod
    def get(self, tx: Tx, id: str) -> Record:
        """The record that the id leads to, as the API shows it; or `NotFound`."""

    @abstractmethod
    def load(self, tx: Tx, ids: Iterable[str]) -> dict[str, Record]:
        """The records with exactly these ids, for planning. Only their `visible` part may be shown or stored."""

    @abstractmethod
    def names(self, tx: Tx, ids: list[str]) -> dict[str, str]:
        """A name to show for each of these records that is live."""

    def live_among(self, tx: Tx, ids: list[str]) -> set[str]:
        """The ids that `names` would give a name."""
        return set(self.names(tx, ids))

    def name_of(self, tx: Tx, record: Record) -> str:
        """A name to show for a record, or for a plan's copy of one. With nothing better, it is the id."""
        return display_name(record)

    @abstractmethod
    def count(self, tx: Tx, at_most: int) -> int: ...

    def visible(self, record: Record) -> Record:
        return record

    def flat_names(self, tx: Tx, ids: Iterable[str]) -> list[str]:
        """The columns of a table in which people could read these records."""
        return [field for field in self.fields if field not in self.hidden]

    def flat(self, tx: Tx, records: dict[str, Record]) -> dict[str, Record]:
        """The rows of that table. Takes what `load` gives."""
        return {id: self.visible(record) for id, record in records.items()}

    def history(self, tx: Tx, id: str, query: PageQuery) -> Page[audit.AuditEntry]:
        """What happened to the record, and to every record that it absorbed."""
        id = self.get(tx, id)["id"]
        return audit.entries_about(tx, self.stored_ids([id, *self.aliases_of(tx, id)]), query)

    def owner(self, tx: Tx, id: str, *, lock: bool = False) -> Owner:
        """The record that the id leads to, for `attachments`. With `lock`, no merge can absorb it meanwhile."""
        id = found(self.lock_ids(tx, [id]).get(id), self.name, id) if lock else self.get(tx, id)["id"]
        return Owner(id, self.column, self.stored_id(id))

    # Scans and events

    @abstractmethod
    def pages_to_match(
        self, tx: Tx, rows: int, ruled: Sequence[str] = (), after: str | None = None
    ) -> Iterator[list[Record]]:
        """Every record, with the fields of the kind that it is `matched_as`. Those of two `tenant`s never match.

        Under `ruled`, each has the values of the fields that the matching rules name. They may be hidden ones.
        Records come in the order of their ids, from the first `after` that one.
        """

    @abstractmethod
    def load_to_match(self, tx: Tx, ids: list[str], ruled: Sequence[str] = ()) -> list[Record]:
        """Those of these records that are live, as `pages_to_match` gives them."""

    @abstractmethod
    def cannot_match_on(self, name: str) -> str | None:
        """Why a matching rule cannot name this field, if it cannot."""

    def similar(self, tx: Tx, probes: list[Probe]) -> dict[str, set[str]]:
        """For the id of each probe's record, a few records that share a value with it, if it `has_search_indexes`."""
        return {}

    @abstractmethod
    def changed_since(self, tx: Tx, checkpoint: Checkpoint, limit: int) -> list[str] | None:
        """The ids of the records written since, and perhaps of a few more. None if that cannot be known."""

    def parents_and_children(self, tx: Tx, ids: list[str] | None) -> list[tuple[str, str]]:
        """The pairs, among these records or among all, that are known to be related, and so are not duplicates."""
        return []

    @abstractmethod
    def next_ids(self, tx: Tx, after: str | None, limit: int) -> list[str]:
        """The ids for one step of a snapshot."""

    @abstractmethod
    def snapshot(self, tx: Tx, ids: list[str]) -> list[Record]:
        """Those records as their events show them, each with a version that no earlier event of it exceeds."""

    @abstractmethod
    def event_schema(self, verb: str) -> dict[str, Any]:
        """The JSON Schema of the `data` of its event `created`, `updated`, `deleted` or `merged`."""

    def subscribed(self, tx: Tx) -> None:  # noqa: B027
        """Called once a subscription to one of its events is stored."""

    # Planning

    @abstractmethod
    def references(self, tx: Tx) -> list[ReferencingTable]:
        """The user's tables that point at these records."""

    def remembered(self, name: str, read: Callable[[], T]) -> T:
        """What `read` finds in the catalog, the rules and the checks. If none has changed, it need not run again."""
        return read()

    def holds_one_value(self, name: str) -> bool:
        """Whether a choice or a rule can decide this field."""
        if self.custom_field and name.startswith(field_times.CUSTOM):
            return True
        return name in self.fields and name not in self.lists and name != self.custom_field

    def shows_one_value(self, name: str) -> bool:
        """Whether its values may be ranked. Ranking a hidden field's would confirm a guess at them."""
        return self.holds_one_value(name) and name not in self.hidden

    @abstractmethod
    def value_of(self, record: Record, name: str, ids: list[str]) -> Any:
        """A record's single value, when it merges with the `ids`. With none, it is the value that a rule names."""

    @abstractmethod
    def blank_result(self, records: list[Record], name: str) -> Any:
        """What a field comes to hold if it is blank in all these records."""

    def is_stored_alike(self, one: Record, other: Record, name: str) -> bool:
        """False if two values that count as the same, such as 1.0 and 1.00, or two blanks, are not quite."""
        return True

    def complete(self, result: Result) -> None:  # noqa: B027
        """Sets the fields that depend on others, once each has been decided."""

    @abstractmethod
    def time_of(self, record: Record, name: str, stored: field_times.Stored, *, earliest: bool) -> datetime:
        """When a value was set, for the rules `newest` and `oldest`. If unsure, the `earliest` or the latest time."""

    @abstractmethod
    def dates_of(self, record: Record, stored: field_times.Stored) -> tuple[datetime, datetime]:
        """When the record was created and when it was last modified, for choosing a survivor."""

    def gone_from_their_source(self, tx: Tx, ids: list[str]) -> set[str]:
        """Those of the records that a sync found to be gone from the system that they came from."""
        return set()

    def lost_in_lists(self, result: Result) -> Iterable[tuple[str, str, Any]]:
        """The field, the record's id and the value, for anything that uniting the lists has no room for."""
        return ()

    def contents(self, record: Record) -> Any:
        """What a fingerprint covers of a participant."""
        return record

    @abstractmethod
    def blockers(self, tx: Tx, result: Result) -> Iterable[Blocker]:
        """The reasons why this result cannot be written."""

    # Locking and writing

    @abstractmethod
    def lock_ids(self, tx: Tx, ids: Collection[str]) -> dict[str, str]:
        """For each id, that of the live record which it leads to. No merge absorbs those until the transaction ends."""

    @abstractmethod
    def lock(self, tx: Tx, ids: list[str], planned: Record) -> Callable[[], Locked]:
        """Locks a merge's participants. It returns at once, with a function that waits for them."""

    @abstractmethod
    def prepare_write(self, tx: Tx, result: Result, merge_id: str) -> Callable[[], list[Change]]:
        """Runs before the related rows move, and returns the function to call once they have.

        That removes the absorbed records and writes the survivor. It returns those changes, the survivor's last.
        """

    def confirm(self, tx: Tx, result: Result) -> None:  # noqa: B027
        """The last thing before a merge commits. It may still refuse."""

    @abstractmethod
    def remove_for_erasure(self, tx: Tx, id: str) -> list[Record]:
        """Refuses, or does what an erasure does to the record itself. Returns it as it was, if it was deleted now."""
