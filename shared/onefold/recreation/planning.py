"""Plans a recreation. Showing it and carrying it out both call `plan`, and no plan is stored."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial

from onefold import sources
from onefold.errors import Conflict, Invalid, NotFound
from onefold.merges.execution import attempts
from onefold.merges.planning.planner import digest
from onefold.records import aliases, links, reads, source_ids
from onefold.records.kinds import KINDS, ORGANIZATION, RecordKind
from onefold.records.models import Record
from onefold.recreation import belongings, splitting, trail
from onefold.recreation.models import FieldChange, RecreationPlan, RecreationRequest
from onefold.recreation.snapshots import Snapshots
from onefold.recreation.trail import Trail
from onefold.runtime import Tx
from onefold.sources.base import Source

OUR_TABLES = ("notes", "tasks", "memberships", "child organizations")


@dataclass
class Planned:
    kind: RecordKind
    trail: Trail
    family: list[str]
    """The absorbed record, and those that it had absorbed."""
    survivor: Record
    survivor_fields: Record
    attached: dict[str, list[str]]
    links: belongings.Links
    shown: RecreationPlan


def find_absorbed(tx: Tx, request: RecreationRequest) -> tuple[RecordKind, str]:
    source = sources.of_records(tx, [request.absorbed_id], request.kind)
    if not (kind := KINDS.get(source.name)):
        raise Invalid("kind", "a row of an adopted table cannot be recreated, since only your application adds rows")
    id = source_ids.first_holder(tx, kind, request.absorbed_id, ever=True) or request.absorbed_id
    if reads.live_ids(tx, kind, [id]):
        raise Conflict(f"{request.absorbed_id} has not been absorbed: it is a live {kind.name}.", code="not_absorbed")
    if not (id.startswith(kind.id_prefix) and source.survivors(tx, [id])):
        raise NotFound(f"absorbed {kind.name}", id)
    return kind, id


def plan(tx: Tx, kind: RecordKind, id: str) -> Planned:
    if new_id := trail.recreated(tx, [id]).get(id):
        raise Conflict(f"{id} has already been recreated, as {new_id}.", code="recreated", recreated_as=new_id)
    source, found = sources.find(tx, kind.name), trail.follow(tx, id)
    if not (survivor := source.load(tx, [found.survivor_id]).get(found.survivor_id)):
        raise Conflict(f"{id} was merged into {found.survivor_id}, which has been deleted.", code="deleted")
    family, _ = trail.family_of(tx, id)
    snapshot, *rest = map(Snapshots(tx, source).own_part, [found.snapshot, *found.others])
    own, *others = _with_todays_links(tx, id, [snapshot, *rest])
    record, survivor_fields = (
        _new_fields(source, own, survivor, others),
        splitting.without(source, survivor, own, others),
    )
    attached, linked = belongings.attached(tx, kind, survivor["id"], family), belongings.Links()
    if kind is ORGANIZATION:
        linked = belongings.linked(tx, found)
        _keep_the_hierarchy(tx, found, record, survivor, survivor_fields, linked.children)
    changes = splitting.differences(survivor, survivor_fields)
    shown = RecreationPlan(
        kind=kind.name,
        absorbed_id=id,
        merge_id=found.merge.id,
        survivor_id=survivor["id"],
        record=kind.validate(record),
        survivor_changes=[FieldChange(field=name, before=before, after=after) for name, before, after in changes],
        moves=belongings.counts(attached, linked),
        cannot_bring_back=list(_losses(tx, found, snapshot, record, survivor, linked)),
        fingerprint="",
    )
    shown.fingerprint = digest([shown, survivor["version"], attached, asdict(linked)])
    return Planned(kind, found, family, survivor, survivor_fields, attached, linked, shown)


def _with_todays_links(tx: Tx, id: str, snapshots: list[Record]) -> list[Record]:
    """Each link leads to a live organization or is dropped. One to the absorbed record stays, for the new one."""
    ids = {linked for snapshot in snapshots for linked in links.linked_ids(snapshot)} - {id}
    leads_to = dict.fromkeys(ids) | aliases.follow(tx, ids, partial(reads.live_ids, tx, ORGANIZATION))
    return [snapshot | links.redirected(snapshot, leads_to) for snapshot in snapshots]


def _new_fields(source: Source, own: Record, survivor: Record, others: list[Record]) -> Record:
    fields = {name: own[name] for name in source.fields}
    # An id that has left the survivor may be another record's by now.
    fields["external_ids"] = splitting.still_held("external_ids", own["external_ids"], survivor)
    for name in source.opt_outs:  # One that came after the merge may be either person's.
        fields[name] = own[name] or (survivor[name] and not any(other[name] for other in others))
    return fields


def _keep_the_hierarchy(
    tx: Tx, found: Trail, record: Record, survivor: Record, survivor_fields: Record, children: list[str]
) -> None:
    """Puts a survivor that was the absorbed organization's child below the new one, and sets no parent that loops."""
    if found.others[0].record["parent_id"] == found.id and survivor["parent_id"] is None:
        survivor_fields["parent_id"] = found.id
    if (parent_id := survivor_fields["parent_id"]) == found.id:
        children = [*children, survivor["id"]]
    elif parent_id and links.is_below(tx, parent_id, [survivor["id"]]):
        survivor_fields["parent_id"] = None
    if record["parent_id"] and links.is_below(tx, record["parent_id"], children):
        record["parent_id"] = None


def _losses(
    tx: Tx, found: Trail, snapshot: Record, record: Record, survivor: Record, linked: belongings.Links
) -> Iterator[str]:
    yield "Its id and its history. The old id stays an alias, and the merge stays as it is."
    if survivor["version"] > max(each.record["version"] for each in found.merge.snapshots.values()) + 1:
        yield "What was changed or added after the merge, which stays with the survivor."
    for each in snapshot["external_ids"]:
        if each not in record["external_ids"]:
            yield f"The id {each['source']}:{each['id']}, which the survivor no longer has."
    if missing := len(links.linked_ids(snapshot)) - len(links.linked_ids(record)):
        yield f"Links to organizations that have been deleted, merged with each other or moved below it: {missing:,}."
    if linked.untold:
        yield f"Its share of {linked.untold:,} members and child organizations, which the merge did not record."
    if survivor.get("email_opt_out") and not any(other.record["email_opt_out"] for other in found.others):
        yield "The survivor's consent to email. An opt-out never clears by itself, so both records have it."
    outcome = attempts.get_merge(tx, found.merge.id).outcome
    for table, moved in outcome.moved.items() if outcome else ():
        if table not in OUR_TABLES:
            dropped = sum(each["table"] == table for each in found.merge.listed(tx, "dropped_rows"))
            yield f"Your rows in {table}. The merge moved {moved:,} to the survivor, and dropped {dropped:,}."
