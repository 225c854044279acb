"""Carries out a recreation, as ordinary changes that are audited and make events."""

from datetime import datetime
from itertools import islice

from onefold import audit, sources
from onefold.duplicates import exclusions
from onefold.errors import Conflict
from onefold.records import field_times, links, locks, reads, store
from onefold.records.kinds import CONTACT, ORGANIZATION
from onefold.records.models import Record
from onefold.records.writes import RELINKED_AT_ONCE, relink
from onefold.recreation import belongings, planning, splitting, trail
from onefold.recreation.models import Recreation, RecreationApproval
from onefold.recreation.planning import Planned
from onefold.runtime import Tx


def recreate(tx: Tx, approval: RecreationApproval) -> Recreation:
    from onefold.imports import recreation as imports  # It loads the matcher, which other requests need not wait for.

    planned = _plan_under_locks(tx, approval)
    source = sources.find(tx, planned.kind.name)
    new, survivor = _write_records(tx, planned)
    _move_attached(tx, planned, new["id"])
    _move_members(tx, planned.links, survivor["id"], new["id"])
    relink(tx, ORGANIZATION, planned.links.children, {survivor["id"]: new["id"]})
    imports.hand_over(tx, planned.kind, planned.family, planned.trail.survivor_ids, new, survivor)
    _restore_source_dates(tx, planned, new["id"])
    exclusions.remember(tx, source, [(new["id"], other) for other in _known_to_differ(tx, planned)])
    _remember(tx, planned, new, survivor)
    return Recreation(id=new["id"], kind=source.name, absorbed_id=planned.trail.id, survivor_id=survivor["id"])


def _plan_under_locks(tx: Tx, approval: RecreationApproval) -> Planned:
    tx.lock("import")  # Imports, and other recreations, decide by the ids that are about to move.
    kind, id = planning.find_absorbed(tx, approval)
    (locks.lock_hierarchy if kind is ORGANIZATION else locks.lock_hierarchy_shared)(tx)
    locked = locks.lock_ids(tx, kind, [trail.follow(tx, id).survivor_id], "NO KEY UPDATE")
    planned = planning.plan(tx, kind, id)
    if planned.shown.fingerprint != approval.fingerprint or planned.survivor["id"] not in locked:
        raise Conflict("The survivor has changed since that plan was made. Plan it again.", code="stale")
    return planned


def _write_records(tx: Tx, planned: Planned) -> tuple[Record, Record]:
    """Returns the new record and the survivor."""
    creation = store.creation(tx, planned.kind, planned.shown.record)
    fields = planned.survivor_fields | links.redirected(planned.survivor_fields, {planned.trail.id: creation.id})
    store.save(tx, planned.kind, [creation])
    if update := store.update(tx, planned.survivor, planned.kind.validate(fields)):
        # A value that comes back is not new, or the rule `newest` would favour it.
        update.set_at = dict.fromkeys(update.set_at or ())
        store.save(tx, planned.kind, [update])
    return creation.after or {}, (update and update.after) or planned.survivor


def _move_attached(tx: Tx, planned: Planned, new_id: str) -> None:
    for plural, ids in planned.attached.items():
        move = f"UPDATE onefold.{plural} SET {planned.kind.column} = %(new_id)s WHERE id = ANY(%(ids)s) RETURNING id"
        name = plural.removesuffix("s")
        details = ({f"{name}_id": id, "from": planned.survivor["id"]} for id in tx.column(move, new_id=new_id, ids=ids))
        audit.record_all(tx, [(f"{name}.moved", new_id, each) for each in details])


def _move_members(tx: Tx, linked: belongings.Links, survivor_id: str, new_id: str) -> None:
    staying, ids = set(linked.staying), iter(linked.members)
    while some := list(islice(ids, RELINKED_AT_ONCE)):
        if len(locks.lock_ids(tx, CONTACT, some, "NO KEY UPDATE")) < len(some):
            raise Conflict("A member has been merged or deleted just now. Plan it again.", code="stale")
        changes = []
        for id, member in reads.load(tx, CONTACT, some).items():
            kept = [link for link in member["organizations"] if link["id"] != survivor_id or id in staying]
            memberships = links.united([*kept, {"id": new_id, "role": linked.members[id]}])
            changes.append(store.update(tx, member, {"organizations": memberships}))
        store.save(tx, CONTACT, list(filter(None, changes)))


def _restore_source_dates(tx: Tx, planned: Planned, new_id: str) -> None:
    """The survivor took the earliest creation and the latest modification, and either may have been this record's."""
    dates = {
        id: {which: datetime.fromisoformat(time) for which, time in each.items()}
        for merge in reversed(planned.trail.merges)
        for id, each in merge.details.get("source_dates", {}).items()
    }
    if own := dates.get(planned.trail.id):
        survivor_id = planned.survivor["id"]
        today = field_times.source_dates(field_times.load(tx, [survivor_id]).get(survivor_id, {}))
        earlier = field_times.widest(dates.get(other.record["id"], {}) for other in planned.trail.others)
        taken = {which: earlier.get(which) for which in own if today.get(which) == own[which]}
        field_times.save(tx, {new_id: own, survivor_id: taken})


def _known_to_differ(tx: Tx, planned: Planned) -> list[str]:
    """The survivor, and the records that were marked as not duplicates of the absorbed one."""
    others = tx.column(
        """SELECT onefold.resolve(other_record_id) FROM onefold.not_duplicates WHERE record_id = ANY(%(ids)s)
           UNION SELECT onefold.resolve(record_id) FROM onefold.not_duplicates WHERE other_record_id = ANY(%(ids)s)""",
        ids=planned.family,
    )
    return reads.live_ids(tx, planned.kind, [planned.survivor["id"], *others])


def _remember(tx: Tx, planned: Planned, new: Record, survivor: Record) -> None:
    found, source = planned.trail, sources.find(tx, planned.kind.name)
    # These are the fields in which the record brought something that no other had.
    own = found.snapshot.record
    shared = splitting.without(source, own, own, [other.record for other in found.others])
    fields = {name.partition(".")[0] for name, *_ in splitting.differences(own, shared)}
    row = {"id": found.id, "new_id": new["id"], "merged_at": found.merge.created_at, "fields": sorted(fields)}
    tx.insert("recreations", [row | {"survivor_ids": found.survivor_ids, "survivor_version": survivor["version"]}])
    details = {"absorbed_id": found.id, "new_id": new["id"], "survivor_id": survivor["id"]}
    details |= {"absorbed_in": found.merge.id, "fingerprint": planned.shown.fingerprint}
    audit.record_all(tx, [(f"{source.name}.recreated", id, details) for id in (new["id"], found.id)])
