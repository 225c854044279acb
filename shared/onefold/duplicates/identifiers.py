"""Finding records by the fields that the matching rules call identifiers. No index has those, so scans keep one."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from onefold.db.conditions import in_workspace, without_index
from onefold.duplicates.matching.fields import Profile, Subject
from onefold.runtime import Tx
from onefold.sources.base import Source

#: A value with more holders is a placeholder, or belongs to more copies than a group can take.
MOST_HOLDERS = 50


def add(tx: Tx, source: Source, hashes: Iterable[tuple[str, int]]) -> None:
    shared = {"workspace_id": tx.workspace_id, "kind": source.name}
    rows = ({"record_id": id, "hash": hash, **shared} for id, hash in hashes)
    tx.insert("scanned_identifiers", rows)


def delete(tx: Tx, source: Source, ids: list[str] | None = None) -> None:
    records = "true" if ids is None else "record_id = ANY(%(ids)s)"
    tx.run(
        f"DELETE FROM onefold.scanned_identifiers WHERE {in_workspace()} AND kind = %(kind)s AND {records}",
        kind=source.name,
        ids=ids,
    )


def holders(tx: Tx, source: Source, profile: Profile, subjects: Iterable[Subject]) -> dict[str, set[str]]:
    """For each subject, the records that had one of its identifiers when they were last scanned."""
    wanted = list(hashes_of(tx, profile, subjects))
    found: dict[str, set[str]] = defaultdict(set)
    if wanted:
        ours = without_index(f"{in_workspace()} AND kind = %(kind)s")
        rows = tx.rows(
            f"""SELECT id, record_id FROM unnest(%(ids)s::text[], %(hashes)s::int[]) AS wanted (id, hash), LATERAL (
                    SELECT record_id FROM onefold.scanned_identifiers WHERE hash = wanted.hash AND {ours}
                    LIMIT {MOST_HOLDERS}
                ) holding""",
            kind=source.name,
            ids=[id for id, _ in wanted],
            hashes=[hash for _, hash in wanted],
        )
        for row in rows:
            found[row["id"]].add(row["record_id"])
    return found


def hashes_of(tx: Tx, profile: Profile, subjects: Iterable[Subject]) -> Iterator[tuple[str, int]]:
    """(record id, hash) for each identifier. A short hash will do, since candidates are compared in full."""
    for subject in subjects if profile.identifiers else ():
        texts = [f"{tx.workspace_id} {each.name} {key}" for each in profile.identifiers for key in each.value(subject)]
        yield from ((subject.id, hash) for hash in {zlib.crc32(text.encode()) >> 1 for text in texts})
