"""An import's bytes in the file store: the upload in parts, and its rows in pieces."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from math import ceil
from typing import Any

from onefold.edges import Files
from onefold.imports.models import PART_BYTES, Import
from onefold.jsontext import to_json

PIECE_BYTES = 4 * 1024**2


def folder(import_id: str) -> str:
    return f"imports/{import_id}"


def part_name(import_id: str, number: int) -> str:
    return f"{folder(import_id)}/parts/{number}"


class Upload(io.RawIOBase):
    """The uploaded parts as one file, with no copy on disk. It can seek, since a workbook is read from its end.

    It reports while it is read, so that a file that yields no rows for a long time still meets the time limit.
    """

    def __init__(self, files: Files, upload: Import, report: Callable[[int], None]) -> None:
        self._part = lru_cache(maxsize=2)(lambda index: files.get(part_name(upload.id, index + 1)))
        self._size = upload.size
        self._report = report
        self.position = self._unreported = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self._size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self._size:
            return 0
        index, start = divmod(self.position, PART_BYTES)
        content = self._part(index)[start : start + len(buffer)]
        buffer[: len(content)] = content
        self.position += len(content)
        self._unreported += len(content)
        if self._unreported > PART_BYTES:
            self._unreported = 0
            self._report(self.position)
        return len(content)


def in_pieces(rows: Iterable[Any]) -> Iterator[tuple[list[Any], bytes]]:
    """Groups of rows, each with its content: one line of JSON a row."""
    group: list[Any] = []
    lines: list[bytes] = []
    size = 0
    for row in rows:
        group.append(row)
        lines.append(to_json(tuple(row)))  # A named tuple takes it twice as long.
        size += len(lines[-1])
        if size >= PIECE_BYTES:
            yield group, b"\n".join(lines)
            group, lines, size = [], [], 0
    if group:
        yield group, b"\n".join(lines)


def batches(files: Files, pieces: str, piece_ends: list[int], done: int, size: int) -> Iterator[list[bytes]]:
    """The stored rows after the first `done`, up to `size` at a time."""
    for number in range(bisect_right(piece_ends, done), len(piece_ends)):
        rows = files.get(f"{pieces}/{number}").split(b"\n")[done - piece_ends[number] :]
        # A short last batch would leave Postgres idle while the long one after it is prepared.
        even = ceil(len(rows) / ceil(len(rows) / size))
        yield from (rows[start : start + even] for start in range(0, len(rows), even))
        done = piece_ends[number]
