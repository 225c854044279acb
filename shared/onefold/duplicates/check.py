"""Checking one record, saved or not, against the workspace as it is now. It takes a few index lookups and no scan."""

from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates import exclusions, saved_model, subjects
from onefold.duplicates.groups import Match
from onefold.duplicates.matching.channels import MAX_VALUES
from onefold.duplicates.matching.fields import Subject
from onefold.duplicates.matching.names import clean_name, nicknames_of
from onefold.duplicates.matching.single_record import Cleaned, RecordComparer
from onefold.duplicates.matching.vocabulary import LEGAL_FORMS, NAME_FILLERS
from onefold.records import indexing, reads
from onefold.records.kinds import CONTACT, RecordKind, display_name
from onefold.records.models import Record
from onefold.runtime import Tx
from onefold.sources.built_in import BUILT_IN

#: Each lookup reads at most READ records, and passes on the COMPARED most similar of them.
READ, COMPARED = 200, 12
MAX_NAME_WORDS = 4
#: A word is also searched for by this many first letters, in case the rest is mistyped.
STEM = 4


def check(tx: Tx, kind: RecordKind, record: Record) -> list[Match]:
    """The record's likely duplicates, the likeliest first. An unsaved record has no id."""
    source = BUILT_IN[kind.name]
    profile, subject = subjects.PROFILES[kind.name], subjects.subject_of(record)
    ids = _candidate_ids(tx, kind, record, subject) - {subject.id, record.get("parent_id")}
    excluded = exclusions.pairs_among(tx, source, [subject.id, *ids]) if subject.id else set()
    ids = {id for id in ids if (subject.id, id) not in excluded}

    one = Cleaned(profile, subject)
    candidates = [Cleaned(profile, subjects.subject_of(each)) for each in source.load_to_match(tx, list(ids))]
    model, frequencies = saved_model.load(tx, source, one.keys.union(*(each.keys for each in candidates)))
    found = RecordComparer(profile, model, frequencies, [one, *candidates]).matches(one, candidates)

    records = reads.load(tx, kind, [id for id, _, _ in found])
    return [
        Match(record_id=id, name=display_name(records[id]), score=score, reasons=reasons)
        for id, score, reasons in found
        if id in records
    ]


def _candidate_ids(tx: Tx, kind: RecordKind, record: Record, subject: Subject) -> set[str]:
    """The records that share a value with this one. Where many do, those with a like name or city are preferred."""
    names = _name_words(subject)
    phones = indexing.search_text({"phones": subject.phones[:MAX_VALUES]}).split()
    searches = [*_name_searches(subject, names), *([" | ".join(phones)] if phones else [])]
    terms = [
        *map(indexing.email_term, subject.emails[:MAX_VALUES]),
        *map(indexing.domain_term, subject.domains[:MAX_VALUES]),
    ]
    parameters = {
        "any_word": " | ".join([*(f"{word[:STEM]}:*" for word in names), *phones]) or None,
        "address": record.get("address"),
        "birth_date": record.get("birth_date"),
        "keys": [indexing.lookup_key(tx.workspace_id, kind, term) for term in terms],
        "searches": searches,
        "organization_ids": list(subject.organization_ids[:MAX_VALUES]),
    }
    return set(tx.column(" UNION ".join(_lookups(kind)), **parameters))


def _lookups(kind: RecordKind) -> list[str]:
    """One query for each way to find candidates. `without_index` keeps stale statistics from reading the workspace."""
    same_street = "onefold.street_start(address) = onefold.street_start(%(address)s::json)"

    def best(condition: str, for_each: str = "(SELECT) once") -> str:
        return f"""SELECT id FROM {for_each}, LATERAL (
            SELECT id FROM (
                SELECT id, search, address FROM onefold.{kind.plural} WHERE {condition} LIMIT {READ}
            ) sharing
            ORDER BY coalesce((search @@ %(any_word)s::tsquery)::int, 0)
                + coalesce((lower(address ->> 'city') = lower(%(address)s::json ->> 'city'))::int, 0) DESC
            LIMIT {COMPARED}
        ) closest"""

    lookups = [
        best(f"search @@ q AND {without_index(in_workspace())}", "unnest(%(searches)s::tsquery[]) q"),
        best(f"id IN (SELECT record_id FROM onefold.lookups WHERE key = k LIMIT {READ})", "unnest(%(keys)s::uuid[]) k"),
        best(f"address IS NOT NULL AND {same_street} AND {in_workspace()}"),
    ]
    if kind is CONTACT:
        members = f"SELECT contact_id FROM onefold.memberships WHERE organization_id = onefold.resolve(o) LIMIT {READ}"
        lookups += [
            best(f"birth_date = %(birth_date)s AND {in_workspace()}"),
            best(f"id IN ({members}) AND {without_index(in_workspace())}", "unnest(%(organization_ids)s::text[]) o"),
        ]
    return lookups


def _name_words(subject: Subject) -> list[str]:
    name = subject.name or f"{clean_name(subject.first_name)} {clean_name(subject.last_name)}"
    words = [word for word in indexing.words_in(name) if len(word) > 1]
    return ([word for word in words if word not in LEGAL_FORMS | NAME_FILLERS] or words)[:MAX_NAME_WORDS]


def _name_searches(subject: Subject, words: list[str]) -> list[str]:
    """Text searches for the whole name, for its most stable word (a person's last, a firm's first) and nicknames."""
    if not words:
        return []
    first, *rest = words
    searches = [" & ".join(words), first if subject.name else words[-1]]
    if subject.name and len(first) > STEM:
        searches.append(f"{first[:STEM]}:*")
    if not subject.name and rest and (nicknames := indexing.words_in(" ".join(sorted(nicknames_of(first))))):
        searches.append(f"({' | '.join(nicknames)}) & {rest[-1]}")
    return list(dict.fromkeys(searches))
