"""The records worth comparing with a few, found without reading the workspace."""

from onefold.duplicates import indexing, key_index
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.channels import MAX_VALUES
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.duplicates.matching.legal_forms import JOINED_FORMS, without_legal_form
from onefold.duplicates.matching.names import clean_name, nicknames_of
from onefold.duplicates.matching.vocabulary import NAME_FILLERS
from onefold.records.indexing import words_in
from onefold.runtime import Tx
from onefold.sources.base import Probe, Source

MAX_NAME_WORDS = 4
#: A word is also searched for by this many first letters, in case the rest is mistyped.
STEM = 4


def find(tx: Tx, source: Source, profile: Profile, subjects: list[Subject]) -> dict[str, set[str]]:
    """For each subject, the ids of other records that share a value with it."""
    similar = source.similar(tx, list(map(_probe, subjects))) if source.has_search_indexes else {}
    indexed = {}
    if fields := indexing.indexed_fields(source, profile):
        table = Table(profile, subjects, fields=fields)
        table.count()
        indexed = key_index.sharing_most(tx, source, indexing.entries(tx.workspace_id, source, table, {}))
    return {each.id: {*similar.get(each.id, ()), *indexed.get(each.id, ())} - {each.id} for each in subjects}


def _probe(subject: Subject) -> Probe:
    words = _name_words(subject)
    lists = {name: getattr(subject, name)[:MAX_VALUES] for name in ("emails", "phones", "domains", "organization_ids")}
    address = {"street": subject.street, "city": subject.city, "postal_code": subject.postal_code}
    record = {"id": subject.id, "address": address, "birth_date": subject.birth_date, **lists}
    return Probe(record, _name_searches(subject, words), [word[:STEM] for word in words])


def _name_words(subject: Subject) -> list[str]:
    name = without_legal_form(subject.name) or f"{clean_name(subject.first_name)} {clean_name(subject.last_name)}"
    words = [word for word in words_in(name) if len(word) > 1]
    return ([word for word in words if word not in NAME_FILLERS] or words)[:MAX_NAME_WORDS]


def _name_searches(subject: Subject, words: list[str]) -> list[str]:
    """Text searches for the whole name, for its most stable word (a person's last, a firm's first) and nicknames."""
    if not words:
        return []
    first, *rest = words
    searches = [" & ".join(words), first if subject.name else words[-1]]
    if subject.name and len(first) > STEM:
        searches.append(f"{first[:STEM]}:*")
    if (
        subject.name and not subject.name.isascii()
    ):  # A form that stands before the name is indexed as one word with it.
        searches.append(" | ".join(words_in(" ".join(form + first for form in JOINED_FORMS))))
    if not subject.name and rest:
        searches.append(f"{first} & {rest[-1][: STEM - 1]}:*")
    if not subject.name and rest and (nicknames := words_in(" ".join(sorted(nicknames_of(first))))):
        searches.append(f"({' | '.join(nicknames)}) & {rest[-1]}")
    return list(dict.fromkeys(searches))
