"""Finding duplicates: scans, the groups that they propose, the check of one record, and "not a duplicate"."""

from typing import Any

from onefold.api.routing import API
from onefold.duplicates import exclusions, groups, rules, scans, schedules, thresholds
from onefold.duplicates.groups import Match
from onefold.merges.batches import gone_groups
from onefold.models import Input
from onefold.paging import Page, PageQuery
from onefold.records import links, reads, source_ids
from onefold.records.kinds import KINDS, ORGANIZATION, RecordKind
from onefold.records.models import Record
from onefold.records.not_duplicates import NotDuplicate
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

routes = API.section("Duplicates")


@routes.post("/duplicate-scans", EDITORS, status=202)
def start_scan(tx: Tx, body: scans.ScanRequest) -> scans.Scan:
    """Its groups replace those of the last scan of that kind, or those of the changed records. A scan never merges."""
    return scans.request_scan(tx, body.kind, changes_only=body.changes_only)


@routes.get("/duplicate-scans", READERS)
def list_scans(tx: Tx, query: PageQuery) -> Page[scans.Scan]:
    """Newest first."""
    return scans.list_scans(tx, query)


@routes.get("/duplicate-scans/<id>", READERS)
def get_scan(tx: Tx, id: str) -> scans.Scan:
    return scans.get_scan(tx, id)


@routes.get("/duplicate-schedule", READERS)
def get_scan_schedule(tx: Tx) -> schedules.Schedule:
    return schedules.get_schedule(tx)


@routes.put("/duplicate-schedule", EDITORS)
def set_scan_schedule(tx: Tx, body: schedules.Schedule) -> schedules.Schedule:
    """A kind that is left out keeps its interval."""
    return schedules.set_schedule(tx, body)


@routes.get("/matching-rules", READERS)
def get_matching_rules(tx: Tx) -> rules.MatchingRules:
    return rules.get_rules(tx)


@routes.put("/matching-rules", ADMINS)
def set_matching_rules(tx: Tx, body: rules.MatchingRules) -> rules.MatchingRules:
    """A kind that is left out keeps its rules. One whose rules change loses its groups, and is scanned again."""
    return rules.set_rules(tx, body)


@routes.get("/duplicate-thresholds", READERS)
def list_thresholds(tx: Tx, query: thresholds.ThresholdQuery) -> Page[thresholds.Threshold]:
    """How many records merging would remove, at each of several values of `min_score`."""
    return Page[Any](data=thresholds.list_thresholds(tx, query.kind))


@routes.get("/duplicates", READERS)
def list_duplicate_groups(tx: Tx, query: groups.GroupQuery) -> Page[gone_groups.ListedGroup]:
    """What the scans found, the likeliest first, less what has been merged, deleted or dismissed since."""
    return gone_groups.list_groups(tx, query)


@routes.get("/duplicates/<id>", READERS)
def get_duplicate_group(tx: Tx, id: str) -> gone_groups.ListedGroup:
    return gone_groups.get_group(tx, id)


@routes.post("/duplicates/<id>/dismiss", EDITORS)
def dismiss_duplicate_group(tx: Tx, id: str, body: groups.Dismissal) -> Page[NotDuplicate]:
    """Says that the group, or some of its members, are not duplicates. This outlasts later scans and merges."""
    return Page[Any](data=groups.dismiss(tx, id, body))


@routes.post("/not-duplicates", EDITORS, status=201)
def mark_not_duplicates(tx: Tx, body: exclusions.DistinctRecords) -> Page[NotDuplicate]:
    """For records that need not be in a group. Each pair is remembered, and makes its earlier plans stale."""
    return Page[Any](data=exclusions.mark_distinct(tx, body.record_ids, body.kind))


@routes.get("/not-duplicates", READERS)
def list_not_duplicates(tx: Tx, query: exclusions.NotDuplicateQuery) -> Page[exclusions.ListedPair]:
    """Newest first."""
    return exclusions.list_pairs(tx, query)


@routes.delete("/not-duplicates/<id>", EDITORS)
def forget_not_duplicate(tx: Tx, id: str) -> None:
    """The next full scan may group the two again."""
    exclusions.forget(tx, id)


def declare_checks(kind: RecordKind) -> None:
    def matches(tx: Tx, record: Record) -> Page[Match]:
        from onefold.duplicates.check import check  # Other requests need not wait for the matcher to load.

        return Page[Any](data=check(tx, kind, record))

    @routes.post(f"/{kind.plural}/check", READERS, name=f"check_{kind.name}", body=kind.input)
    def check_unsaved(tx: Tx, body: Input) -> Page[Match]:
        """The likely duplicates of a record that is not saved, and that this does not save."""
        record = body.model_dump()
        own_ids = source_ids.holders(tx, ORGANIZATION, links.linked_ids(record))
        return matches(tx, record | links.redirected(record, own_ids))

    @routes.get(f"/{kind.plural}/<id>/duplicates", READERS, name=f"list_{kind.name}_duplicates")
    def check_saved(tx: Tx, id: str) -> Page[Match]:
        """The likely duplicates of this record, found now and with no scan."""
        return matches(tx, reads.get(tx, kind, id))


for each in KINDS.values():
    declare_checks(each)
