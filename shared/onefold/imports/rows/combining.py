"""What a row does to a record that exists. Blanks never erase, lists unite, and an opt-out never clears."""

from collections.abc import Collection

from onefold.imports.rows.checksums import of_custom, of_value
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.models import MAX_PHONES, Record
from onefold.records.values import adds_the_year, is_blank, unique_phones


def combine(record: Record, parsed: ParsedRow, repeated: Collection[int], *, keep: Collection[str]) -> Record:
    """The fields to validate and set. It skips `repeated` values, and only fills blanks in the fields to `keep`."""
    changes: Record = {}
    for name, value in parsed.fields.items():
        if isinstance(value, list):
            if added := [item for item in value if of_value(name, item) not in repeated]:
                known = completed_phones(record[name], added) if name == "phones" else record[name]
                changes[name] = known + added
        elif name == "address":
            if of_value(name, value) not in repeated:
                changes[name] = _address(record[name] or {}, value, only_blanks=name in keep)
        elif adds_the_year(name, value, record[name]):
            continue
        elif of_value(name, value) not in repeated and not (name in keep and record[name]):
            changes[name] = value
    if custom := _custom(record["custom"], parsed.custom, repeated, only_blanks="custom" in keep):
        changes["custom"] = record["custom"] | custom
    return changes


def completed_phones(known: list[str], added: list[str]) -> list[str]:
    """A number that was kept as typed, because its country was unknown, is replaced by its international form."""
    forms = [phone for phone in added[:MAX_PHONES] if phone.startswith("+")]
    return [
        old if old.startswith("+") else next((new for new in forms if len(unique_phones([new, old])) == 1), old)
        for old in known
    ]


def _address(known: Record, given: Record, *, only_blanks: bool) -> Record:
    """The blanks of one address are not filled from another place's."""
    if only_blanks and any(known.get(part) not in (None, text) for part, text in given.items()):
        return known
    return known | given


def custom_keys(known: Record, values: Record) -> list[str]:
    """The record's key for each of the row's custom values. A header in other letter case is the same column."""
    spelled = {key.casefold(): key for key in known}
    return [
        key if key in known or spelled.get(key.casefold()) in values else spelled.get(key.casefold(), key)
        for key in values
    ]


def _custom(known: Record, values: Record, repeated: Collection[int], *, only_blanks: bool) -> Record:
    changes = {}
    for name, (key, value) in zip(custom_keys(known, values), values.items(), strict=True):
        is_new = of_custom(key, value) not in repeated
        if is_new and (name not in known or not (is_blank(value) or (only_blanks and not is_blank(known[name])))):
            changes[name] = value
    return changes
