"""Recognises the row from which release 0.1 imported someone who has since been erased, however it is read today.

Such a row's key may have changed, and its contact is no longer there to compare it with (see `first_release`). So the
erasure remembers the words that the row gave, each together with the name or phone that the row is found by. A row is
theirs if it has all those words, and no id, email or phone besides. These functions only spell the terms, which
`erased_people` stores and looks up as keyed hashes.
"""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence

from onefold.imports.cells import as_text
from onefold.imports.models import Column
from onefold.imports.rows import checksums, first_release
from onefold.imports.rows.preparing import last_digits
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.indexing import words_in
from onefold.records.models import Record

_IDENTIFYING_FIELDS = ("id", "emails", "phones")


def keys_of(workspace_id: str, fields: Record) -> list[str]:
    """The hashes of the name and phones, by which `mendable_rows` lists a row of release 0.1."""
    return [first_release.hash_of(workspace_id, term) for term in first_release.terms(fields)]


def texts_of(contact: Record) -> dict[int, str]:
    """By checksum, the texts that a row must have had to give these values."""
    texts = first_release.texts_by_checksum(contact)
    if contact["address"]:
        texts[checksums.of_address(contact)] = _address_text(contact)
    if contact["birth_date"]:
        texts[checksums.of_value("birth_date", str(contact["birth_date"]))] = str(contact["birth_date"])
    return texts


def terms_to_remember(key: str, given: Collection[int], texts: Mapping[int, str]) -> list[str]:
    """`given` is the row's checksums."""
    words = {word for checksum in checksums.values_in(given) for word in words_in(texts.get(checksum, ""))}
    return [key_term(key), _count_term(key, len(words)), *(_word_term(key, word) for word in words)]


def key_term(key: str) -> str:
    return f"erased row {key}"


def terms_to_look_up(key: str, parsed: ParsedRow) -> Iterator[str]:
    words = _words_of(parsed)
    yield from (_word_term(key, word) for word in words)
    yield from (_count_term(key, count) for count in range(len(words) + 1))


def is_theirs(key: str, parsed: ParsedRow, columns: Sequence[Column], remembered: Container[str]) -> bool:
    known = {word for word in _words_of(parsed) if _word_term(key, word) in remembered}
    has_all_their_words = any(_count_term(key, count) in remembered for count in range(len(known) + 1))
    identifiers = (
        as_text(item)
        for column, cell in zip(columns, parsed.row.cells, strict=False)
        if cell and column.field in _IDENTIFYING_FIELDS
        for item in (cell if isinstance(cell, list) else [cell])
    )
    return has_all_their_words and all(
        known.issuperset(words_in(each)) or last_digits(each) in known for each in identifiers
    )


def _words_of(parsed: ParsedRow) -> set[str]:
    """Those of the cells, and of the values that are stored in another form than they are typed in."""
    fields = parsed.fields
    cells = [as_text(cell) for cell in parsed.row.cells if cell is not None]
    phones = map(last_digits, fields.get("phones", ()))
    return set(words_in(" ".join([*cells, *phones, str(fields.get("birth_date", "")), _address_text(fields)])))


def _address_text(record: Record) -> str:
    """Without the country, which may be stored as its code."""
    return " ".join(text for part, text in (record.get("address") or {}).items() if text and part != "country")


def _word_term(key: str, word: str) -> str:
    return f"{key_term(key)} has {word}"


def _count_term(key: str, count: int) -> str:
    return f"{key_term(key)} counts {count}"
