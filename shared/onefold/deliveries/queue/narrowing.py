"""What a delivery holds: its event, narrowed to the fields that the installation accepts.

Push, pull and every page get a delivery's body from `read_bodies`. It narrows at each reading, so a narrower consent
applies at once to the deliveries that wait.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

from onefold.deliveries.queue import grants
from onefold.deliveries.queue.grants import Paths
from onefold.events import outbox
from onefold.jsontext import from_json, to_json
from onefold.runtime import Tx

ALWAYS_GRANTED = frozenset({"id", "version", "merge_id", "merged_into", "absorbed_ids", "erased"})

Delivery = tuple[int, int, int | None]
"""A delivery's `subscription_key`, `event_seq` and `grant_seq`."""


def read_bodies(tx: Tx, deliveries: Sequence[Delivery]) -> list[bytes]:
    """Each delivery's body. Those that get the same bytes share them in memory."""
    if not deliveries:
        return []
    histories = grants.histories(tx, {key for key, _, _ in deliveries})
    events = outbox.read(tx, "body, changed_paths", {seq for _, seq, _ in deliveries})

    @lru_cache(None)
    def body_of(seq: int, paths: Paths | None) -> bytes:
        body: str = events[seq]["body"]
        return body.encode() if paths is None else narrow(body, events[seq]["changed_paths"], paths)

    return [
        body_of(seq, histories[key].kept_since(grant_seq) if key in histories else None)
        for key, seq, grant_seq in deliveries
    ]


def changes_only_other_fields(event: dict[str, Any], changed_paths: list[str] | None, paths: Paths) -> bool:
    """Whether this is an update of which the installation would see nothing. It then gets no delivery."""
    changed = event["data"].get("changed_fields")
    return bool(event["type"].endswith(".updated") and changed and not _granted_changes(changed, changed_paths, paths))


def narrow(body: str, changed_paths: list[str] | None, paths: Paths) -> bytes:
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
        return value if grants.ITSELF in paths else None
    return {
        name: item if name in paths else _only(item, grants.inside(paths, name))
        for name, item in value.items()
        if name in paths or grants.inside(paths, name)
    }


def _granted_changes(changed_fields: list[Any], changed_paths: list[str] | None, paths: Paths) -> list[str]:
    """If only part of a field is granted, it counts as changed when that part has, or when that cannot be told."""

    def is_visible(name: str) -> bool:
        changes = [path for path in changed_paths or () if path.startswith(f"{name}.")] or [name]
        return any(grants.covers(paths, path) or reduce(grants.inside, path.split("."), paths) for path in changes)

    return [name for name in changed_fields if isinstance(name, str) and is_visible(name)]
