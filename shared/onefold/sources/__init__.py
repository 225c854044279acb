"""Sources: each kind of record has one, through which merges, scans and snapshots load, lock, write and remove them.

`base` has the interface. `built_in` has the sources of contacts and organizations, and `tables` those of the user's
adopted tables. Code outside this package never asks which of these it has.
"""

from collections.abc import Sequence

from onefold.errors import Conflict, Invalid, found
from onefold.records.kinds import kind_of
from onefold.records.source_ids import is_source_id
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.built_in import BUILT_IN
from onefold.sources.tables import adopted, finding


def find(tx: Tx, kind: str) -> Source:
    if source := BUILT_IN.get(kind) or finding.find(tx, kind):
        return source
    raise Invalid("kind", f"there is no kind of record called {kind}; the kinds are {', '.join(kinds(tx))}")


def stamp_for_merging(kind: str) -> str:
    """SQL for what `find_for_merging` needs, so that a merge can ask for it in the statement that tells it the kind.

    Afterwards an adopted table gains no column and no foreign key, until the transaction ends.
    """
    return f"CASE WHEN {kind} NOT IN {tuple(BUILT_IN)} THEN onefold.catalog_stamp({kind}, for_merging => true) END"


def find_for_merging(tx: Tx, kind: str, stamp: str | None) -> Source | None:
    """None for a table that is no longer adopted."""
    return BUILT_IN.get(kind) or finding.with_stamp(tx, kind, stamp)


def find_table(tx: Tx, kind: str, *, ever: bool = False) -> adopted.AdoptedTable:
    """For a path that names an adopted table. With `ever`, it may have been unadopted since."""
    return found(finding.find(tx, kind, ever=ever), "adopted table", kind)


def of_record(tx: Tx, id: str, kind: str | None = None) -> Source:
    """The kind may be left out for a contact or an organization, whose id says what it is."""
    return find(tx, kind or kind_of(id).name)


def of_records(tx: Tx, ids: Sequence[str], kind: str | None = None) -> Source:
    """Like `of_record`, for ids that may be `SOURCE:ID`. Many systems number both their people and their companies."""
    own = [id for id in ids if not is_source_id(id)]
    if kind or own:
        return of_record(tx, next(iter(own), ""), kind)
    known = {source: _count_known(tx, source, ids) for source in BUILT_IN.values()}
    if ids and min(known.values()) == len(set(ids)):
        detail = f"Both a contact and an organization have the id {ids[0]}. Say which with `kind`, or --kind."
        raise Conflict(detail, code="ambiguous_id")
    return max(known, key=known.__getitem__)


def _count_known(tx: Tx, source: Source, ids: Sequence[str]) -> int:
    def is_known(id: str) -> bool:
        try:
            return bool(source.own_ids(tx, [id]))
        except Conflict:  # Several have it, which matters only if this is the kind that was meant.
            return True

    return sum(map(is_known, set(ids)))


def kinds(tx: Tx) -> list[str]:
    return [*BUILT_IN, *finding.kinds(tx)]
