"""Checking one record, saved or not, against the workspace as it is now. It takes a few index lookups and no scan."""

from functools import partial

from onefold.duplicates import exclusions, neighbours, rules, saved_model, subjects
from onefold.duplicates.engine.scan import matches_of
from onefold.duplicates.groups import Match
from onefold.records.kinds import RecordKind
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.built_in import BUILT_IN

MAX_MATCHES = 10


def check(tx: Tx, kind: RecordKind, record: Record) -> list[Match]:
    """The record's likely duplicates, the likeliest first. An unsaved record has no id."""
    source = BUILT_IN[kind.name]
    reader = subjects.Reader(source, rules.of_kind(tx, source.name))
    subject = subjects.subject_of(source.with_ruled(record, reader.rules.fields))
    ids = neighbours.find(tx, source, reader.profile, [subject])[subject.id] - {record.get("parent_id")}
    excluded = exclusions.pairs_among(tx, source, [subject.id, *ids]) if subject.id else set()
    candidates = reader.load(tx, [id for id in ids if (subject.id, id) not in excluded])
    if not candidates:
        return []

    recall = partial(saved_model.load, tx, source, reader.profile)
    found = matches_of(reader.profile, [subject, *candidates], recall)[:MAX_MATCHES]
    names = source.names(tx, [id for id, _, _ in found])
    return [Match(record_id=id, name=names[id], score=score, reasons=why) for id, score, why in found if id in names]
