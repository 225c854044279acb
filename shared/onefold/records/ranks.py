"""A ranking of a field's values, best first, such as ["Customer", "Lead"]."""

from collections.abc import Iterable
from typing import Any

from onefold.jsontext import readable_json
from onefold.records import values


class Ranking:
    """Letter case and spacing do not count, and the number 1 is the text "1", since an import reads cells as text."""

    def __init__(self, best_first: Iterable[Any]) -> None:
        self._places = {identity: place for place, identity in enumerate(values.unique(map(_identity, best_first)))}

    def place_of(self, value: Any) -> int:
        """Lower is better. A value that is not listed comes after those that are, and a blank comes last."""
        last = len(self._places)
        return last + 1 if values.is_blank(value) else self._places.get(_identity(value), last)


def _identity(value: Any) -> str:
    return values.name_identity(value if isinstance(value, str) else readable_json(value))
