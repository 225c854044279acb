"""Finds the source of an adopted table.

The catalog is read each time, as a stamp. Working the table out afresh takes much longer than a merge, so each
connection keeps its sources until their stamps change.
"""

from weakref import WeakKeyDictionary

from onefold.db import Connection
from onefold.db.conditions import in_workspace
from onefold.records.table_locks import refusing_locked_tables
from onefold.runtime import Tx
from onefold.sources.tables import definition
from onefold.sources.tables.adopted import AdoptedTable
from onefold.sources.tables.locks import LIMIT_WAITS

_known: WeakKeyDictionary[Connection, dict[str, tuple[str, AdoptedTable]]] = WeakKeyDictionary()


def find(tx: Tx, kind: str, *, ever: bool = False) -> AdoptedTable | None:
    """It also limits the transaction's waits for locks. With `ever`, a table that has been unadopted is found too."""
    select = f"""SELECT onefold.catalog_stamp(kind, for_merging => false) AS stamp, {LIMIT_WAITS}
                 FROM onefold.adopted_tables
                 WHERE kind = %(kind)s AND {in_workspace()} AND (unadopted_at IS NULL OR {ever})"""
    with refusing_locked_tables():
        return None if "\0" in kind else with_stamp(tx, kind, tx.value(select, kind=kind))


def with_stamp(tx: Tx, kind: str, stamp: str | None) -> AdoptedTable | None:
    if stamp is None:
        return None
    known = _known.setdefault(tx.connection, {})
    if kind not in known or known[kind][0] != stamp:
        known[kind] = stamp, AdoptedTable(definition.read(tx, kind), tx.value("SELECT onefold.fingerprint_secret()"))
    return known[kind][1]


def kinds(tx: Tx) -> list[str]:
    select = f"SELECT kind FROM onefold.adopted_tables WHERE {in_workspace()} AND unadopted_at IS NULL ORDER BY 1"
    return tx.column(select)
