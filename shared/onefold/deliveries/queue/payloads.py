"""What a delivery holds: its event, narrowed to the fields that the installation accepts.

Push, pull and every page get a delivery's body from `read`. It narrows at each reading, so a narrower consent applies
at once to the deliveries that wait.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any

from psycopg.types.json import Json

from onefold.db.conditions import any_of
from onefold.events import outbox
from onefold.jsontext import from_json, to_json
from onefold.runtime import Tx

ALWAYS_GRANTED = frozenset({"id", "version", "merge_id", "merged_into", "absorbed_ids", "erased"})

Paths = frozenset[str]
"""The granted fields, such as `first_name` and `custom.tier`. Where this is None, all are granted."""


Delivery = tuple[int, int, int | None]
"""A delivery's `subscription_key`, `event_seq` and `grant_seq`."""


@dataclass
class Grants:
    """What an installation has accepted of one event type over time. The lists are in step, oldest first."""

    since_seqs: list[int] = field(default_factory=list)
    paths: list[Paths | None] = field(default_factory=list)
    _kept: dict[int | None, Paths | None] = field(default_factory=dict)

    def in_force_at(self, commit_seq: int | None) -> int | None:
        """The `grant_seq` for a change that committed then. With None, for a delivery that is asked for today."""
        count = len(self.since_seqs) if commit_seq is None else bisect_right(self.since_seqs, commit_seq)
        return self.since_seqs[count - 1] if count else None

    def kept_since(self, grant_seq: int | None) -> Paths | None:
        """What that grant and every later one have in common. So widening adds nothing to an earlier delivery."""
        if grant_seq not in self._kept:
            self._kept[grant_seq] = reduce(in_common, self.paths[bisect_left(self.since_seqs, grant_seq or 0) :], None)
        return self._kept[grant_seq]

    def was_narrowed_since(self, grant_seq: int | None) -> bool:
        at_first = None if grant_seq is None else self.paths[self.since_seqs.index(grant_seq)]
        return bool(missing_from(self.kept_since(grant_seq), at_first))


def grants_of(tx: Tx, subscription_keys: Collection[int]) -> dict[int, Grants]:
    """By key. A subscription whose installation has always accepted every field is left out."""
    rows = tx.rows(
        f"""SELECT key, since_seq, paths -> event_type AS paths FROM onefold.subscriptions s, LATERAL (
                SELECT since_seq, paths FROM onefold.field_grants WHERE installation_id = s.installation_id
                ORDER BY since_seq
            ) g WHERE key = {any_of("keys", "bigint")} ORDER BY since_seq""",
        keys=Json(list(subscription_keys)),
    )
    grants: dict[int, Grants] = defaultdict(Grants)
    for row in rows:
        grants[row["key"]].since_seqs.append(row["since_seq"])
        grants[row["key"]].paths.append(None if row["paths"] is None else Paths(row["paths"]))
    return dict(grants)


def read(tx: Tx, deliveries: Sequence[Delivery]) -> list[bytes]:
    """Each delivery's body. Those that get the same bytes share them in memory."""
    if not deliveries:
        return []
    grants = grants_of(tx, {key for key, _, _ in deliveries})
    events = outbox.read(tx, "body, changed_paths", {seq for _, seq, _ in deliveries})

    @lru_cache(None)
    def body_of(seq: int, paths: Paths | None) -> bytes:
        body: str = events[seq]["body"]
        return body.encode() if paths is None else _narrow(body, events[seq]["changed_paths"], paths)

    return [
        body_of(seq, grants[key].kept_since(grant_seq) if key in grants else None) for key, seq, grant_seq in deliveries
    ]


def changes_only_other_fields(event: dict[str, Any], changed_paths: list[str] | None, paths: Paths) -> bool:
    """Whether this is an update of which the installation would see nothing. It then gets no delivery."""
    changed = event["data"].get("changed_fields")
    return bool(event["type"].endswith(".updated") and changed and not _granted_changes(changed, changed_paths, paths))


def in_common(one: Paths | None, other: Paths | None) -> Paths | None:
    if one is None or other is None:
        return other if one is None else one
    return Paths(path for path in one | other if _covers(one, path) and _covers(other, path))


def missing_from(granted: Paths | None, wanted: Paths | None) -> list[str]:
    """Those of the wanted fields that are not wholly granted. "*" stands for all the fields."""
    if granted is None:
        return []
    return ["*"] if wanted is None else sorted(path for path in wanted if not _covers(granted, path))


def _narrow(body: str, changed_paths: list[str] | None, paths: Paths) -> bytes:
    event = from_json(body)
    data = _only(event["data"], paths | ALWAYS_GRANTED | {"changed_fields"})
    if changed := data.get("changed_fields"):
        data["changed_fields"] = _granted_changes(changed, changed_paths, paths)
    return to_json(event | {"data": data})


def _only(value: Any, paths: Paths) -> Any:
    """The parts of a value that these paths lead to. A step into a list goes into each of its items."""
    if isinstance(value, list):
        return [_only(item, paths) for item in value]
    if not isinstance(value, dict):
        return None
    return {
        name: item if name in paths else _only(item, _inside(paths, name))
        for name, item in value.items()
        if name in paths or _inside(paths, name)
    }


def _granted_changes(changed_fields: list[Any], changed_paths: list[str] | None, paths: Paths) -> list[str]:
    """If only part of a field is granted, it counts as changed when that part has, or when that cannot be told."""

    def is_visible(name: str) -> bool:
        changes = [path for path in changed_paths or () if path.startswith(f"{name}.")] or [name]
        return any(_covers(paths, path) or _inside(paths, path) for path in changes)

    return [name for name in changed_fields if isinstance(name, str) and is_visible(name)]


def _covers(paths: Paths, path: str) -> bool:
    """Whether the path, or an object that it leads into, is among them."""
    return path in paths or any(path[:index] in paths for index, character in enumerate(path) if character == ".")


@lru_cache(maxsize=10_000)
def _inside(paths: Paths, name: str) -> Paths:
    """The paths that lead into this field, from there on."""
    return Paths(path.removeprefix(f"{name}.") for path in paths if path.startswith(f"{name}."))
