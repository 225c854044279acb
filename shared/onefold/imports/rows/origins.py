"""Where a record's values came from, as far as the checksums of its imported rows tell.

A value that no row gave was entered in Onefold.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from onefold.imports.rows import checksums
from onefold.imports.rows.batch_cache import BatchCache
from onefold.imports.rows.preparing import onefold_id_key
from onefold.records import indexing
from onefold.records.models import Record


@dataclass
class Origins:
    """Seen from one of the record's rows. Each set holds the checksums of values, without their columns."""

    leads: bool  # The row has the first of the source's ids on the record. In a merge, that is the survivor's.
    own: set[int] = field(default_factory=set)  # What the row gave before.
    gone: set[int] = field(default_factory=set)  # What the source gave under ids that it no longer has.
    siblings: set[int] = field(default_factory=set)  # What it gives under the record's other ids.
    others: set[int] = field(default_factory=set)  # What other sources and files have given.
    gone_keys: list[str] = field(default_factory=list)
    is_back: bool = False  # The row's id was gone, and another row has stood in for it.

    def gave(self, checksum: int) -> bool:
        return checksum in self.own or checksum in self.gone

    def is_held_elsewhere(self, checksum: int) -> bool:
        return checksum in self.siblings or checksum in self.others

    def gave_alone(self, checksum: int) -> bool:
        return self.gave(checksum) and not self.is_held_elsewhere(checksum)


def look_up(cache: BatchCache) -> None:
    """Call this once the cache has loaded its records."""
    cache.look_up_rows_of_records({key for record in cache.loaded() for key in _known_keys(record)})


def of(cache: BatchCache, record: Record, key: str, source: str) -> Origins:
    keys_in_source = [indexing.external_id_term(**each) for each in ids_in(record, source)]
    origins = Origins(leads=not keys_in_source or keys_in_source[0] == key)
    id_keys, gone_mark = _known_keys(record), checksums.gone_from(source)
    for other_key, past in cache.rows_of(record).items():
        given = checksums.values_in(past.checksums)
        if other_key == key:
            origins.own, origins.is_back = given - checksums.gone_marks(source), checksums.SETTLED in given
        elif checksums.SETTLED in given:
            continue
        elif other_key in keys_in_source or (gone_mark in given and not origins.leads):
            origins.siblings |= given
        elif gone_mark in given:
            origins.gone |= given - {gone_mark}
            origins.gone_keys.append(other_key)
        elif other_key in id_keys[1:] or not _is_from_own_export(record, other_key, given):
            origins.others |= given
    return origins


def ids_in(record: Record, source: str) -> list[Record]:
    return [each for each in record["external_ids"] if each["source"].casefold() == source.casefold()]


def _known_keys(record: Record) -> list[str]:
    return [onefold_id_key(record["id"]), *(indexing.external_id_term(**each) for each in record["external_ids"])]


def _is_from_own_export(record: Record, key: str, given: Collection[int]) -> bool:
    """Such a row only repeats what Onefold held. From another workspace, it is known by having brought the ids."""
    brought_ids = (checksums.of_value("external_ids", each) in given for each in record["external_ids"])
    return key == onefold_id_key(record["id"]) or any(brought_ids)
