"""Decides whether a schema may replace another: it may gain optional fields, and change its descriptions.

A looser rule would let through data that a receiver or a filter does not expect. A stricter one would refuse what the
application already publishes, and be untrue of the earlier events that a replay sends.
"""

from collections.abc import Iterator
from typing import Any

from onefold.event_types.schemas import HOLDS_VALUES, only_describes
from onefold.records.values import same

_IN_ANY_ORDER = ("required", "enum", "type")


def breaking_changes(old: Any, new: Any, field: str = "data") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for pair in zip(old, new, strict=True):
            yield from breaking_changes(*pair, field)
    elif isinstance(old, dict) and isinstance(new, dict):
        for word in sorted(old.keys() | new.keys()):
            if not only_describes(word):
                yield from _of_keyword(word, old.get(word), new.get(word), field)
    elif not same(old, new):
        yield f"the schema of {field} would change"


def _of_keyword(word: str, old: Any, new: Any, field: str) -> Iterator[str]:
    if word == "properties" and old is not None:
        for name, schema in old.items():
            if name in (new or {}):
                yield from breaking_changes(schema, new[name], f"{field}.{name}")
            else:
                yield f"{field}.{name} would be removed"
    elif word == "required":
        for name in sorted({*(old or ())} ^ {*(new or ())}):
            yield f"{field}.{name} would {'no longer be' if name in (old or ()) else 'become'} required"
    elif isinstance(old, dict | list) and word not in (*HOLDS_VALUES, *_IN_ANY_ORDER) and type(new) is type(old):
        yield from breaking_changes(old, new, field)
    elif not same(
        *(sorted(each, key=repr) if word in _IN_ANY_ORDER and isinstance(each, list) else each for each in (old, new))
    ):
        yield f"the {word} of {field} would change"
