"""What a step of a sharded scan has to work with."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from onefold.duplicates import saved_model
from onefold.duplicates.engine.arrays import Ints
from onefold.duplicates.engine.table import Column
from onefold.duplicates.matching.fields import Field, Subject
from onefold.duplicates.sharded.scratch import Scratch
from onefold.duplicates.subjects import PAGE_ROWS, Reader
from onefold.runtime import Tx

#: A step works on about this many records, or pairs.
SHARD_RECORDS = 200_000


@dataclass
class State:
    """Is stored between steps."""

    #: The matching rules that the scan began with.
    rules: dict[str, list[str]]
    shard_records: int
    #: Keys are dealt into this many shards by their digests, as records are by their numbers.
    key_shards: int
    stage: int = 0
    #: The next step of the stage, and how many it has.
    shard: int = 0
    shards: int = 1
    last_id: str | None = None
    records: int = 0
    groups: int = 0
    #: The fields in which some record has a value.
    fields: list[str] = field(default_factory=list)
    #: For each count of the keys that has begun, how many have a value in each field.
    populations: list[dict[str, int]] = field(default_factory=list)
    #: How many shards the pairs make at present.
    pair_shards: int = 0
    model: dict[str, Any] = field(default_factory=dict)

    @property
    def record_shards(self) -> int:
        return -(-self.records // self.shard_records)


class Step:
    def __init__(self, tx: Tx, scan_id: str, reader: Reader, state: State) -> None:
        self.tx, self.scan_id, self.reader, self.state = tx, scan_id, reader, state
        self.shard, self.profile, self.scratch = state.shard, reader.profile, Scratch(tx, scan_id)

    @property
    def fields(self) -> list[Field]:
        return [each for each in self.profile.fields if each.name in self.state.fields or each.only_tells_apart]

    def digests_of(self, column: Column) -> Ints:
        """Of all that it counts. A digest stands for a key in every shard."""
        return np.fromiter(map(partial(saved_model.hash_of, self.scan_id, column.field.name), column.counted), np.int64)

    def load(self, numbers: Ints) -> list[Subject]:
        """The records as they are now. One that is gone is blank, and so matches none."""
        subjects, blank = [], ((),) * len(self.reader.rules.fields)
        for start in range(0, len(numbers), PAGE_ROWS):
            ids = self.scratch.ids_of(numbers[start : start + PAGE_ROWS])
            live = {each.id: each for each in self.reader.load(self.tx, ids)}
            subjects += [live.get(id) or Subject(id, ruled=blank) for id in ids]
        return subjects
