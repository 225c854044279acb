"""Which record, if any, a row is about."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from anyascii import anyascii

from onefold.duplicates.matching import differences
from onefold.duplicates.subjects import PROFILES, subject_of
from onefold.imports.columns.known_names import squash
from onefold.imports.models import Layout
from onefold.imports.rows.batch_cache import MAX_HOLDERS, BatchCache, Scratch
from onefold.imports.rows.checksums import of_value
from onefold.imports.values.cells import MAX_KEYWORD_LENGTH
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.imports.values.phones import country_code
from onefold.jsontext import in_shortest_form, to_json
from onefold.records import indexing
from onefold.records.kinds import ORGANIZATION, RecordKind
from onefold.records.models import Record

NAMES = ("first_name", "last_name", "name")
NAMED = "named:"  # Starts the identity of a row that is known by its name and its first email or domain.

_NOT_A_DIGIT = re.compile(r"\D")
_PUNCTUATION = re.compile(r"[\W_]+")


@dataclass(slots=True)
class Clues:
    """What a row can be recognised by."""

    identity: str  # Names the row itself, from one import to the next.
    terms: list[str]  # What its record would be found by.
    by_id: bool
    system: str = ""  # Tells apart the systems that give no ids, by the columns that their files have.
    fuller_identity: str | None = None  # For a row that may have to be told from a namesake's; see namesakes.py.


class Match(NamedTuple):
    record: Record
    absorbed: bool  # The row belonged to a record that this one has absorbed.


def system_of(layout: Layout) -> str:
    return _digest(sorted({squash(column.name) for column in layout.columns if column.field != "custom"}))


def number_repeats(clues: Iterable[Clues], scratch: Scratch) -> None:
    """Rows with nothing to go by are new records even when they are alike, so each is known by which repeat it is."""
    if anonymous := [each for each in clues if each.identity.startswith("row:")]:
        repeats = Counter(scratch.read("repeats ", {each.identity for each in anonymous}))
        for each in anonymous:
            repeats[each.identity] += 1
            each.identity += f" {repeats[each.identity]}"
        scratch.write("repeats ", repeats)


def clues_of(parsed: ParsedRow, source: str, system: str) -> Clues:
    fields = parsed.fields
    if parsed.own:
        return Clues(own_identity(parsed.id), [], by_id=True)
    if parsed.id:
        fields["external_ids"] = [{"source": source, "id": parsed.id}, *fields.get("external_ids", ())]
    if "external_ids" in fields:
        term = indexing.external_id_term(**fields["external_ids"][0])
        return Clues(term, [term, *_name_terms(fields)], by_id=True)
    if terms := list(_address_terms(fields)):
        return Clues(
            f"{NAMED}{terms[0]} {whole_name(fields)}", [*terms, *_name_terms(fields)], by_id=False, system=system
        )
    # A phone's last digits are the same whether or not its country was known.
    phones = [_NOT_A_DIGIT.sub("", phone)[-7:] for phone in fields.get("phones", ())]
    values = fields | {"address": sorted(fields.get("address", {}).items()), "phones": phones}
    custom = sorted(f"{squash(key)}={in_shortest_form(value)}" for key, value in parsed.custom.items())
    return Clues(f"row:{_digest([sorted(values.items()), custom, parsed.links])}", _name_terms(fields), by_id=False)


def own_identity(id: str | None) -> str:
    return f"own:{id}"


def placeholder_identity(name: str) -> str:
    return f"placeholder:{indexing.name_term(name)}"


def match(cache: BatchCache, parsed: ParsedRow, clues: Clues) -> Match | None:
    if parsed.own and parsed.id and (record := cache.record(parsed.id)):
        return Match(record, absorbed=record["id"] != parsed.id)
    holders = cache.holders(clues.identity) if clues.by_id else []
    memory = cache.memory(clues.identity)
    # Someone may have moved the id to another record since.
    if memory and (record := cache.record(memory.record_id)) and (not holders or record in holders):
        return Match(record, absorbed=record["id"] != memory.record_id or memory.absorbed)
    if not clues.by_id:
        return _match_without_id(cache, parsed, clues)
    if holders:
        return Match(holders[0], absorbed=holders[0] in cache.heirs(clues.identity))
    return _match_placeholder(cache, parsed)


def _match_without_id(cache: BatchCache, parsed: ParsedRow, clues: Clues) -> Match | None:
    candidates: dict[str, Match] = {}
    for term in clues.terms:
        holders = cache.holders(term)
        by_name = term.startswith("name:")
        if len(holders) > MAX_HOLDERS or (by_name and candidates):
            continue
        heirs = cache.heirs(term)
        for record in holders:
            conflict = _contradicts(parsed.fields, record) if by_name else names_conflict(parsed.fields, record)
            if not (conflict or differ(cache.kind, as_record(parsed), record)):
                candidates.setdefault(record["id"], Match(record, absorbed=record in heirs))
    return next(iter(candidates.values())) if len(candidates) == 1 else None


def _match_placeholder(cache: BatchCache, parsed: ParsedRow) -> Match | None:
    """An organization that a company column made, and that still has only its name, awaits its own row."""
    name = parsed.fields.get("name")
    memory = cache.memory(placeholder_identity(name)) if name and not parsed.own else None
    record = cache.record(memory.record_id) if memory else None
    if record and not any(record[field] for field in cache.kind.fields if field != "name"):
        return Match(record, absorbed=False)
    return None


def is_stranger(parsed: ParsedRow, record: Record, repeated: set[int]) -> bool:
    """Whether the two share neither name nor email (or domain)."""
    parts = [of_value(part, parsed.fields[part]) for part in NAMES if part in parsed.fields]
    if (len(parts) > 1 or "name" in parsed.fields) and repeated.issuperset(parts):
        return False  # The row has the name that it always had, which a merge or an edit took from the record.
    name = whole_name(parsed.fields)
    if name and name == whole_name(record):
        return False
    return set(_address_terms(parsed.fields)).isdisjoint(_address_terms(record))


def names_conflict(fields: Record, record: Record) -> bool:
    """A missing part conflicts with nothing."""
    if whole_name(fields) == whole_name(record):
        return False
    return any(_folded(fields[part]) != _folded(record[part]) for part in NAMES if fields.get(part) and record[part])


def differ(kind: RecordKind, one: Record, other: Record) -> bool:
    """Whether anything besides their names says that these are two people, or two organizations."""
    if kind is ORGANIZATION and len({_country(one), _country(other)} - {None}) > 1:
        return True  # A scan does not read the country, and in a list of branches it may be all of the address.
    return differences.differ(PROFILES[kind.name], subject_of(one), subject_of(other))


def distinguishing_digest(kind: RecordKind, row: Record) -> str:
    """Rows of one name with the same digest do not `differ`."""
    values = differences.distinguishing_values(PROFILES[kind.name], subject_of(row))
    return _digest([values, _country(row) if kind is ORGANIZATION else None])


def as_record(parsed: ParsedRow) -> Record:
    return parsed.fields | {"custom": parsed.custom}


def _country(record: Record) -> str | None:
    named = (record.get("address") or {}).get("country")
    return country_code(named[:MAX_KEYWORD_LENGTH]) if named else None


def _contradicts(fields: Record, organization: Record) -> bool:
    """Where only the name is shared, the addresses must agree to the letter, and the domains must overlap."""
    address, known = fields.get("address") or {}, organization["address"] or {}
    if any(_folded(text) != _folded(known[part]) for part, text in address.items() if known.get(part)):
        return True
    return bool(fields.get("domains") and organization["domains"]) and set(_address_terms(fields)).isdisjoint(
        _address_terms(organization)
    )


def whole_name(fields: Record) -> str:
    return _folded(fields.get("name") or f"{fields.get('first_name') or ''}{fields.get('last_name') or ''}")


def _address_terms(fields: Record) -> Iterator[str]:
    yield from map(indexing.email_term, fields.get("emails", ()))
    yield from map(indexing.domain_term, fields.get("domains", ()))


def _name_terms(fields: Record) -> list[str]:
    return [indexing.name_term(fields["name"])] if fields.get("name") else []


def _folded(text: str) -> str:
    """Without case, accents, spaces or punctuation. Other scripts stay as they are: 张 and 章 are both "Zhang"."""
    if not text.isascii():
        text = "".join(
            anyascii(letter) if letter < "\u0370" or "\u1e00" <= letter < "\u2070" else letter for letter in text
        )
    return _PUNCTUATION.sub("", text.casefold()) or text


def _digest(value: object) -> str:
    return hashlib.blake2b(to_json(value), digest_size=12).hexdigest()
