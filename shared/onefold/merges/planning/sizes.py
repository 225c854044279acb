"""Keeps each plan, and each audit entry of a merge, small enough for a Lambda's reply of 6 MB."""

import json
from collections.abc import Iterable, Iterator
from typing import TypeVar

from onefold.errors import Invalid
from onefold.jsontext import to_json
from onefold.merges.models import Preview
from onefold.records.kinds import blanked
from onefold.records.models import Record
from onefold.sources.base import Blocker

T = TypeVar("T")

MAX_PLAN_BYTES = 4_000_000
MAX_GROWTH_BY_ESCAPING = 3  # The two bytes of "é" become the six of "\u00e9".
CHUNK_BYTES = 250_000
NAME_FIELDS = ("first_name", "last_name", "name")
NAME_LENGTH = 100

TOO_LARGE = "The plan is over the limit of 4 MB. Merge fewer of these records at a time."


def is_too_large(preview: Preview, choices: dict[str, str]) -> bool:
    """Measured as it travels: a Lambda's reply holds the JSON as a string, which is escaped once more."""
    text = to_json([preview, choices])
    return len(text) * MAX_GROWTH_BY_ESCAPING > MAX_PLAN_BYTES and len(json.dumps(text.decode())) > MAX_PLAN_BYTES


def refuse_if_too_large(preview: Preview, choices: dict[str, str]) -> None:
    if is_too_large(preview, choices):
        raise Invalid("absorbed_ids", TOO_LARGE, code="plan_too_large")


def cut_to_fit(kind: str, preview: Preview, choices: dict[str, str]) -> Preview:
    """Cuts a plan that is too large down to its records' names, and blocks it. This is for where a 422 is no option."""
    if not is_too_large(preview, choices):
        return preview

    def named(record: Record) -> Record:
        names = {name: text[:NAME_LENGTH] for name in NAME_FIELDS if isinstance(text := record.get(name), str)}
        return blanked(kind, record) | names

    return Preview(
        participants=list(map(named, preview.participants)),
        result=named(preview.result),
        conflicts=[],
        dropped=[],
        moves=[],
        blockers=[Blocker(code="over_limit", message=TOO_LARGE)],
    )


def in_chunks(items: Iterable[T], at_most: int) -> Iterator[list[T]]:
    """Splits the items into lists that are limited by count and by size. With no items, there is one empty list."""
    chunk: list[T] = []
    size = 0
    for item in items:
        item_size = len(to_json(item))
        if chunk and (len(chunk) == at_most or size + item_size > CHUNK_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(item)
        size += item_size
    yield chunk
