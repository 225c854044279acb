"""Finds the columns that the user's own mapping speaks of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from onefold.imports.columns.known_names import normalized_name

# From the strictest. So `Phone` is not also `Phone #`, and `first_name` still finds `First Name`.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, lambda name: name.strip().casefold(), normalized_name)


def distinct_names(header: Sequence[str]) -> list[str]:
    """Names that lose nothing to a blank or repeated header."""
    seen: Counter[str] = Counter()
    names = []
    for number, given in enumerate(header, start=1):
        name = given or f"Column {number}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def chosen_fields(names: Sequence[str], mapping: Mapping[str, str]) -> dict[int, str]:
    """By position. A name in the mapping stands for the columns that are spelt most like it."""
    chosen: dict[int, str] = {}
    unmatched = dict(mapping)
    for spelling in _SPELLINGS:
        if not unmatched:
            break
        positions = defaultdict(list)
        for position, name in enumerate(names):
            if position not in chosen:
                positions[spelling(name)].append(position)
        for name in [name for name in unmatched if spelling(name) in positions]:
            chosen |= dict.fromkeys(positions[spelling(name)], unmatched.pop(name))
    return chosen
