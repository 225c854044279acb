"""The fields that an installation has been granted over time, and how two grants compare."""

from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache, reduce

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.event_types.schemas import ANY_NAME
from onefold.runtime import Tx

Paths = frozenset[str]
"""The granted fields, such as `first_name`, `custom.tier` and `prices.*.net`. Where this is None, all are granted."""

ITSELF = ""
"""The last step of a path such as `customer.`. It grants a plain value there, such as an id, but no object's fields."""


class GrantHistory:
    """An installation's grants of one event type. A grant is named by its `grant_seq`, the watermark where it began.

    Before the first, all fields were granted, and a delivery from then has no `grant_seq`.
    """

    def __init__(self, grants: dict[int, Paths | None]) -> None:
        self._grants = grants
        self._kept: dict[int | None, Paths | None] = {}

    def in_force_at(self, commit_seq: int | None) -> int | None:
        """The grant for a change that committed then. With None, for a delivery that is asked for today."""
        return max((seq for seq in self._grants if commit_seq is None or seq <= commit_seq), default=None)

    def kept_since(self, grant_seq: int | None) -> Paths | None:
        """What that grant and every later one have in common. So widening adds nothing to an earlier delivery."""
        if grant_seq not in self._kept:
            since_then = [paths for seq, paths in self._grants.items() if seq >= (grant_seq or 0)]
            self._kept[grant_seq] = reduce(in_common, since_then, None)
        return self._kept[grant_seq]

    def was_narrowed_since(self, grant_seq: int | None) -> bool:
        return bool(missing_from(self.kept_since(grant_seq), None if grant_seq is None else self._grants[grant_seq]))


def histories(tx: Tx, subscription_keys: Collection[int]) -> dict[int, GrantHistory]:
    """By key. A subscription whose installation has always accepted every field is left out."""
    rows = tx.rows(
        f"""SELECT key, since_seq, paths -> event_type AS paths FROM onefold.subscriptions s, LATERAL (
                SELECT since_seq, paths FROM onefold.field_grants WHERE installation_id = s.installation_id OFFSET 0
            ) g WHERE key = {any_of("keys", "bigint")}""",
        keys=Json(list(subscription_keys)),
    )
    grants: dict[int, dict[int, Paths | None]] = defaultdict(dict)
    for row in rows:
        grants[row["key"]][row["since_seq"]] = None if row["paths"] is None else Paths(row["paths"])
    return {key: GrantHistory(each) for key, each in grants.items()}


def in_common(one: Paths | None, other: Paths | None) -> Paths | None:
    if one is None or other is None:
        return other if one is None else one
    return Paths(path for path in one | other if covers(one, path) and covers(other, path))


def missing_from(granted: Paths | None, wanted: Paths | None) -> list[str]:
    """Those of the wanted fields that are not wholly granted. "*" stands for all the fields."""
    if granted is None:
        return []
    return ["*"] if wanted is None else sorted(path for path in wanted if not covers(granted, path))


def covers(paths: Paths, path: str) -> bool:
    """Whether the path, or an object that it leads into, is among them."""
    name, dot, rest = path.partition(".")
    return path in paths or name in paths or (bool(dot) and covers(inside(paths, name), rest))


@lru_cache(maxsize=10_000)
def inside(paths: Paths, name: str) -> Paths:
    """The paths that lead into this field, from there on."""
    starts = f"{name}.", f"{ANY_NAME}."
    return Paths(path.removeprefix(start) for path in paths for start in starts if path.startswith(start))
