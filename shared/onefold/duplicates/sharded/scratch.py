"""Where a scan's steps leave arrays for later steps. A step's writes commit with its claim, or not at all."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
from psycopg.types.json import Json

from onefold.duplicates.engine.arrays import Ints
from onefold.runtime import Tx

_PIECES = "onefold.scan_scratch WHERE scan_id = %s AND name = %s AND shard = %s"


class Scratch:
    """A piece is a list of arrays. The pieces of one name and shard have the same layout, and are read as one."""

    def __init__(self, tx: Tx, scan_id: str) -> None:
        self.tx, self.scan_id = tx, scan_id

    def put(self, name: str, shard: int, arrays: Iterable[np.ndarray], piece: int = 0) -> None:
        content = io.BytesIO()
        np.savez(content, *map(_narrowed, arrays), allow_pickle=False)
        self.tx.run(
            """INSERT INTO onefold.scan_scratch (scan_id, name, shard, piece, content)
               VALUES (%(id)s, %(name)s, %(shard)s, %(piece)s, %(content)s)""",
            id=self.scan_id,
            name=name,
            shard=shard,
            piece=piece,
            content=content.getbuffer(),
        )

    def get(self, name: str, shard: int = 0) -> list[np.ndarray]:
        """Each array, with its parts from all the pieces in their order."""
        return self._read(f"SELECT content FROM {_PIECES} ORDER BY piece", name, shard)

    def take(self, name: str, shard: int = 0) -> list[np.ndarray]:
        """Like `get`, for the last step that needs them."""
        arrays = self.get(name, shard)
        self.tx.run(
            "DELETE FROM onefold.scan_scratch WHERE scan_id = %(id)s AND name = %(name)s AND shard = %(shard)s",
            id=self.scan_id,
            name=name,
            shard=shard,
        )
        return arrays

    def edit(self, name: str, shard: int, piece: int = 0) -> Iterator[list[np.ndarray]]:
        """Yields the piece if it exists, and stores it as the caller leaves it."""
        if arrays := self._read(f"DELETE FROM {_PIECES} AND piece = %s RETURNING content", name, shard, piece):
            yield arrays
            self.put(name, shard, arrays, piece)

    def _read(self, statement: str, *parameters: object) -> list[np.ndarray]:
        with self.tx.connection.cursor(binary=True) as cursor:
            rows = cursor.stream(statement.encode(), [self.scan_id, *parameters])
            pieces = [list(np.load(io.BytesIO(row["content"])).values()) for row in rows]
        columns = zip(*pieces, strict=True)
        return [np.concatenate(each, dtype=np.int64 if each[0].dtype == np.int32 else None) for each in columns]

    def number(self, first: int, ids: list[str]) -> None:
        self.tx.run(
            """INSERT INTO onefold.scan_numbers (scan_id, number, record_id)
               SELECT %(id)s, %(first)s + n - 1, id
               FROM json_array_elements_text(%(ids)s) WITH ORDINALITY ids (id, n)""",
            id=self.scan_id,
            first=first,
            ids=Json(ids),
        )

    def ids_of(self, numbers: Ints) -> list[str]:
        """Each is looked up by itself, since the statistics know nothing of a new scan."""
        ids: list[str] = self.tx.value(
            """SELECT json_agg((SELECT record_id FROM onefold.scan_numbers
                                WHERE scan_id = %(id)s AND number = wanted::int) ORDER BY n)
               FROM json_array_elements_text(%(numbers)s) WITH ORDINALITY numbers (wanted, n)""",
            id=self.scan_id,
            numbers=Json(numbers.tolist()),
        )
        return ids

    def numbers_of(self, ids: list[str]) -> list[int]:
        """Of those that the scan has read. It is seldom asked, so it has no index."""
        return self.tx.column(
            "SELECT number FROM onefold.scan_numbers WHERE scan_id = %(id)s AND record_id = ANY(%(ids)s)",
            id=self.scan_id,
            ids=ids,
        )


def dealt(shard_of: Ints, shards: int) -> Iterator[tuple[int, Ints]]:
    """Each shard, with the positions of its elements, even if it has none."""
    order = np.argsort(shard_of.astype(np.min_scalar_type(shards)), kind="stable")
    return enumerate(np.split(order, np.cumsum(np.bincount(shard_of, minlength=shards))[:-1]))


def _narrowed(array: np.ndarray) -> np.ndarray:
    fits = array.dtype == np.int64 and array.min(initial=0) >= -(2**31) and array.max(initial=0) < 2**31
    return array.astype(np.int32) if fits else array
