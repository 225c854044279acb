"""Sources: each kind of record has one, through which merges, scans and snapshots load, lock, write and remove them.

`base` has the interface. `built_in` has the sources of contacts and organizations, and `tables` those of the user's
adopted tables. Code outside this package never asks which of these it has.
"""

from onefold.errors import Invalid, found
from onefold.records.kinds import kind_of
from onefold.runtime import Tx
from onefold.sources.base import Source
from onefold.sources.built_in import BUILT_IN
from onefold.sources.tables import adopted


def find(tx: Tx, kind: str, *, for_merging: bool = False) -> Source:
    """With `for_merging`, the kind's table gains no column and no foreign key until the transaction ends."""
    if source := BUILT_IN.get(kind) or adopted.find(tx, kind, for_merging=for_merging):
        return source
    raise Invalid("kind", f"there is no kind of record called {kind}; the kinds are {', '.join(kinds(tx))}")


def find_table(tx: Tx, kind: str, *, ever: bool = False) -> adopted.AdoptedTable:
    """For a path that names an adopted table. With `ever`, it may have been unadopted since."""
    return found(adopted.find(tx, kind, ever=ever), "adopted table", kind)


def of_record(tx: Tx, id: str, kind: str | None = None) -> Source:
    """The kind may be left out for a contact or an organization, whose id says what it is."""
    return find(tx, kind or kind_of(id).name)


def kinds(tx: Tx) -> list[str]:
    return [*BUILT_IN, *adopted.kinds(tx)]
