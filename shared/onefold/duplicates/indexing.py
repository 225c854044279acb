"""What the key index holds of each record."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from onefold.duplicates.engine.arrays import Ints, distinct, unpack
from onefold.duplicates.engine.sketches import digests
from onefold.duplicates.engine.table import BLANK, Table
from onefold.duplicates.key_index import Entry
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.sources.base import MOST_SHARING, Source


def indexed_fields(source: Source, profile: Profile) -> list[str]:
    """There are none for most workspaces' contacts, whose own indexes serve."""
    if source.has_search_indexes:
        return [field.name for field in profile.identifiers]
    return [field.name for field in profile.fields if field.finds_candidates or field.swapped]


def fingerprints(subjects: Sequence[Subject]) -> dict[str, int]:
    return dict(zip((each.id for each in subjects), digests(list(map(tuple, subjects))).tolist(), strict=True))


def entries(workspace_id: str, source: Source, table: Table, fingerprint_of: dict[str, int]) -> list[Entry]:
    """Keys that the table has counted as common are left out, so that no lookup reads many records.

    The whole name is a key too, for a name whose every word is common.
    """
    fields = indexed_fields(source, table.profile)
    columns = [column for column in table.columns if column.field.name in fields]
    held = [np.empty((2, 0), np.int64)]
    whole_name, has_name = np.zeros(table.size, np.int64), np.zeros(table.size, bool)
    for column in columns:
        if column.field.finds_candidates:
            records, keys, _ = column.holdings()
            digest_of = _short_digests(f"{workspace_id} {column.field.name} {key}" for key in column.key_ids)
            held.append(np.array([records, digest_of[keys]])[:, column.holders[keys] <= MOST_SHARING])
        if column.field.swapped:
            named = column.codes != BLANK
            whole_name += _short_digests(f"{workspace_id} {name}" for name in column.values)[column.codes] * named
            has_name |= named
    held.append(np.array([np.arange(table.size), whole_name])[:, has_name])
    records, keys = np.hstack(held)

    tenant_of, tenants = table.tenants
    records, keys = unpack(distinct(records << 32 | (keys + digests(tenants)[tenant_of[records]]) & 0x7FFFFFFF))
    bounds, listed = np.searchsorted(records, np.arange(table.size + 1)).tolist(), keys.tolist()
    return [Entry(id, listed[bounds[at] : bounds[at + 1]], fingerprint_of.get(id)) for at, id in enumerate(table.ids)]


def _short_digests(texts: Iterable[str]) -> Ints:
    return np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.int64)
