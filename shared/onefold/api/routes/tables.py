"""Adopted tables, and their rows. No key can adopt a table, or write to one except by a merge."""

from typing import Any

from pydantic import ConfigDict

from onefold import adoption, erasure, history, sources
from onefold.api.routes.records import Aliases
from onefold.api.routing import API
from onefold.audit import AuditEntry
from onefold.models import Model
from onefold.paging import Page, PageQuery
from onefold.records import attachments
from onefold.records.attachments import HOLD, Attached, Hold, HoldFields
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.tables import gaps
from onefold.workspaces.keys import ADMINS, EDITORS, OPERATORS, READERS

ROW = "/tables/<kind>/rows/<key>"

routes = API.section("Tables")


class TableRow(Model):
    """It has each visible column besides."""

    model_config = ConfigDict(extra="allow")

    id: str
    version: int


@routes.get("/tables", READERS)
def list_tables(tx: Tx, query: PageQuery) -> Page[adoption.Adoption]:
    """By the name of their kind."""
    return adoption.list_tables(tx, query)


@routes.get("/tables/<kind>", READERS)
def get_table(tx: Tx, kind: str) -> adoption.Adoption:
    return adoption.describe(tx, kind)


@routes.get(ROW, READERS, returns=TableRow)
def get_row(tx: Tx, kind: str, key: str) -> Record:
    """An absorbed key answers with its survivor, unless a new row has it."""
    return sources.find_table(tx, kind).get(tx, key)


@routes.get(f"{ROW}/history", READERS)
def list_row_history(tx: Tx, kind: str, key: str, query: PageQuery) -> Page[AuditEntry]:
    """What Onefold did to the row, and to every row that it absorbed. Newest first."""
    return history.with_names(tx, sources.find_table(tx, kind).history(tx, key, query))


@routes.get(f"{ROW}/aliases", READERS)
def get_row_aliases(tx: Tx, kind: str, key: str) -> Aliases:
    source = sources.find_table(tx, kind)
    id = source.get(tx, key)["id"]
    return Aliases(id=id, aliases=source.aliases_of(tx, id))


@routes.post(f"{ROW}/holds", EDITORS, status=201, returns=Hold)
def add_row_hold(tx: Tx, kind: str, key: str, body: HoldFields) -> Attached:
    """It keeps Onefold from merging or erasing the row. The application can still change or delete it."""
    return attachments.add(tx, sources.find_table(tx, kind).owner(tx, key, lock=True), HOLD, body)


@routes.get(f"{ROW}/holds", READERS, returns=Page[Hold])
def list_row_holds(tx: Tx, kind: str, key: str, query: PageQuery) -> Page[Any]:
    return attachments.list_for(tx, sources.find_table(tx, kind).holder(tx, key), HOLD, query)


@routes.get(f"{ROW}/holds/<id>", READERS, returns=Hold)
def get_row_hold(tx: Tx, kind: str, key: str, id: str) -> Attached:
    return attachments.get(tx, sources.find_table(tx, kind).holder(tx, key), HOLD, id)


@routes.delete(f"{ROW}/holds/<id>", EDITORS)
def remove_row_hold(tx: Tx, kind: str, key: str, id: str) -> None:
    attachments.remove(tx, sources.find_table(tx, kind).holder(tx, key), HOLD, id)


@routes.post(f"{ROW}/erase", ADMINS)
def erase_row(tx: Tx, kind: str, key: str) -> erasure.Erasure:
    """Removes the row's values, and those of the rows that it absorbed, from all that Onefold keeps.

    Deleting the row itself is the application's job. Once it has, subscribers get `deleted` with `erased`.
    """
    return erasure.erase_row(tx, kind, key)


@routes.delete("/table-gaps/<id>", OPERATORS)
def dismiss_table_gap(tx: Tx, id: str) -> None:
    """Takes a `table_gap` out of attention, once the integrations have been put right."""
    gaps.dismiss(tx, id)
