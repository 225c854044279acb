"""Tells apart rows that have no id and share a name and an email or domain: a father and son, or a chain's branches.

Such a row is remembered under its name and address, which is the same identity for all of them. The first row keeps
that identity. A row that differs from the first one's record gets a fuller identity, which adds the values that
distinguish it, so that each row finds its own record again.
"""

from collections import Counter
from collections.abc import Sequence

from onefold.imports.rows import checksums, matching
from onefold.imports.rows.batch_cache import BatchCache, Wanted
from onefold.imports.rows.matching import Clues
from onefold.imports.rows.preparing import Readable
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.models import Record


def find(cache: BatchCache, rows: Sequence[Readable]) -> None:
    """Looks up the fuller identities of the rows that may need one. In a first import, hardly any does."""
    named = [row for row in rows if row.clues.identity.startswith(matching.NAMED)]
    repeats = Counter(row.clues.identity for row in named)
    wanted = Wanted(set(), set(), set())
    for parsed, clues, _ in named:
        if repeats[clues.identity] > 1 or cache.was_imported(clues.identity) or cache.holder_ids(clues.terms[0]):
            digest = matching.distinguishing_digest(cache.kind, matching.as_record(parsed))
            clues.fuller_identity = f"{clues.identity} {digest}"
            wanted.identities.add(clues.fuller_identity)
    cache.find(wanted)


def identity_of(cache: BatchCache, parsed: ParsedRow, clues: Clues, giving: set[int]) -> str:
    if clues.fuller_identity and (cache.memory(clues.fuller_identity) or _is_anothers(cache, parsed, clues, giving)):
        return clues.fuller_identity
    return clues.identity


def _is_anothers(cache: BatchCache, parsed: ParsedRow, clues: Clues, giving: set[int]) -> bool:
    """Whether the row's plain identity leads to a record that the row may not be about."""
    memory = cache.memory(clues.identity)
    record = memory and cache.record(memory.record_id)
    if not (memory and record):
        return False
    repeated = checksums.repeated(giving, memory.given)
    if len(repeated) == len(giving) and memory.pass_id != cache.pass_id:
        return False  # The row is imported again, and says nothing new.
    row, kind = matching.as_record(parsed), cache.kind
    if matching.differ(kind, row, _before_edits(record, parsed, repeated)):
        return True
    # A row with no address fits every branch, and nothing says that it is about the first.
    return len(repeated) < len(giving) and any(
        matching.whole_name(other) == matching.whole_name(row)
        and matching.differ(kind, other, record)
        and not matching.differ(kind, other, row)
        for other in cache.holders(clues.terms[0])
        if other["id"] != record["id"]
    )


def _before_edits(record: Record, parsed: ParsedRow, repeated: set[int]) -> Record:
    """The record with the values that this row gave it earlier, so that an edit or a merge makes no difference."""
    restored = {name: parsed.fields.get(name) for name in matching.NAMES if matching.whole_name(parsed.fields)}
    for name, value in parsed.fields.items():
        if isinstance(value, list):
            restored[name] = [item for item in value if checksums.of_value(name, item) in repeated] + record[name]
        elif checksums.of_value(name, value) in repeated:
            restored[name] = value
    custom = {key: value for key, value in parsed.custom.items() if checksums.of_value(f".{key}", value) in repeated}
    return record | restored | {"custom": record["custom"] | custom}
