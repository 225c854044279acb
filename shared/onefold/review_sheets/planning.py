"""Turns a review sheet's decisions into a draft merge batch. Nothing happens until that batch is approved."""

from collections.abc import Iterator
from itertools import combinations, product

from onefold import sources
from onefold.duplicates.exclusions import Pair
from onefold.errors import Invalid
from onefold.merges.batches import batches, dismissals
from onefold.merges.models import PlanRequest
from onefold.merges.planning import plans
from onefold.records.models import Record
from onefold.review_sheets import checksums
from onefold.review_sheets.mistakes import Mistakes, check_groups
from onefold.review_sheets.models import Decisions, LeftOut, PlannedSheet, SheetGroup, SheetRow
from onefold.runtime import Tx
from onefold.sources.base import Source


def plan(tx: Tx, decisions: Decisions) -> PlannedSheet:
    rows = [row for group in decisions.groups for row in group.rows]
    if len(rows) > batches.MAX_RECORDS_PER_REQUEST:
        limit = batches.MAX_RECORDS_PER_REQUEST
        raise Invalid("groups", f"has more than {limit:,} rows; add the rest in another request, with `batch_id`")
    plans.begin_planning(tx)
    source, batch_id = _source(tx, decisions), decisions.batch_id
    records = _load(tx, source, rows)
    check_groups(decisions.groups)

    survivors = source.survivors(tx, {row.id for row in rows} - records.keys())
    current, left_out = [], []
    for group in decisions.groups:
        changes = ((row, _change(source, row, records, survivors)) for row in group.rows)
        if changed := next(((row.line, f"{row.id} {what}.") for row, what in changes if what), None):
            left_out.append(LeftOut(group=group.group, line=changed[0], reason=changed[1]))
        else:
            current.append(group)

    merges = [request for group in current for request in _merge(group)]
    pairs = [pair for group in current for pair in _pairs_apart(group)]
    if merges or pairs:
        batch_id = batch_id or batches.create_empty(tx, source)
        batches.plan_groups(tx, source, batch_id, merges, records)
        dismissals.add(tx, batch_id, pairs)
    return PlannedSheet(batch_id=batch_id, left_out=left_out)


def _source(tx: Tx, decisions: Decisions) -> Source:
    if not decisions.batch_id:
        return sources.of_records(tx, [row.id for row in decisions.groups[0].rows], decisions.kind)
    source = batches.lock_draft(tx, decisions.batch_id)
    if decisions.kind not in (None, source.name):
        raise Invalid("kind", f"a batch holds one kind, and this one's is {source.name}")
    return source


def _load(tx: Tx, source: Source, rows: list[SheetRow]) -> dict[str, Record]:
    """Gives each row that says `SOURCE:ID` its record's own id, and refuses ids that were never on a sheet."""
    own_ids = source.own_ids(tx, (row.id for row in rows))
    records = source.load(tx, (own_ids.get(row.id, row.id) for row in rows))
    mistakes = Mistakes()
    for row in rows:
        typed, row.id = row.id, own_ids.get(row.id, row.id)
        if row.checksum and not checksums.fits_id(row.checksum, source.stored_id(row.id)):
            mistakes.add(row.line, f"{typed} is not the {source.name} that was written on this row.")
        elif not row.checksum and row.id not in records:
            mistakes.add(row.line, f"There is no {source.name} {typed}.")
    mistakes.raise_if_any()
    return records


def _change(source: Source, row: SheetRow, records: dict[str, Record], survivors: dict[str, str]) -> str | None:
    """What has happened to the row's record since the sheet was written."""
    if row.id not in records:
        return f"has been merged into {survivors[row.id]}" if row.id in survivors else "has been deleted"
    return "has changed" if row.checksum and not checksums.fits_record(row.checksum, source, records[row.id]) else None


def _merge(group: SheetGroup) -> Iterator[PlanRequest]:
    absorbed = [row.id for row in group.rows if row.decision == "merge"]
    for row in group.rows:
        if absorbed and row.decision == "keep":
            yield PlanRequest(survivor_id=row.id, absorbed_ids=absorbed)


def _pairs_apart(group: SheetGroup) -> list[Pair]:
    """A record is kept apart from those that stay together, which says nothing of the others that are `apart`.

    If none stay together, it is kept apart from each other one that has a decision or, if no other has one, from all.
    """
    if together := [row.id for row in group.rows if row.decision in ("keep", "merge")]:
        return list(product((row.id for row in group.rows if row.decision == "apart"), together))
    decided = [row for row in group.rows if row.decision]
    pairs = combinations(decided if len(decided) > 1 else group.rows, 2)
    return [(one.id, other.id) for one, other in pairs if "apart" in (one.decision, other.decision)]
