"""What a sync's row does to its record: what the source gave before and no longer gives is replaced or cleared.

A value stays if it was entered in Onefold, if another row holds it too, or if the file has no column for it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from typing import Any

from onefold.imports.columns.known_names import ADDRESS_FIELDS
from onefold.imports.formats.tables import JSON_LINES, VCARD
from onefold.imports.models import Layout
from onefold.imports.rows import checksums
from onefold.imports.rows.checksums import of_custom, of_value
from onefold.imports.rows.combining import completed_phones, custom_keys
from onefold.imports.rows.origins import Origins
from onefold.imports.values.parsed_rows import ParsedRow
from onefold.records.models import Record
from onefold.records.values import adds_the_year, is_blank, same

SINGLE_VALUES = ("first_name", "last_name", "name", "job_title", "birth_date")
LISTS = ("emails", "phones", "domains", "tags")
LINK = "link"

# What a column fills, where that is not the field that it is named after.
_FILLS = {
    "full_name": ("first_name", "last_name"),
    "birth_day": ("birth_date",),
    **dict.fromkeys(("organization", "organization_id", "organizations", "parent", "parent_id"), (LINK,)),
}


def lacks_cells(layout: Layout, cells: list[Any]) -> bool:
    """Only delimited text writes out its blanks. A workbook, which has no encoding, does not."""
    return len(cells) < len(layout.columns) and bool(layout.encoding) and layout.format not in (JSON_LINES, VCARD)


class Coverage:
    """What a file speaks about. An export with fewer columns says nothing of the rest, and so clears none of it."""

    def __init__(self, layout: Layout, cells: int) -> None:
        """A row with fewer `cells` than the header says nothing of the fields whose columns it does not reach."""
        unreached = {column.field for column in layout.columns[cells:]} - {"custom"} | {"ignore"}
        columns = [column for column in layout.columns[:cells] if column.field not in unreached]
        self._everything = layout.format in (JSON_LINES, VCARD)  # These leave out what is blank.
        self._fields = {name for column in columns for name in _FILLS.get(column.field, (column.field,))}
        self._custom = {column.name.casefold() for column in columns} | {f"{name}_as_typed" for name in self._fields}
        self._columns = checksums.columns_of([*self._fields, *(f".{key}" for key in self._custom)])
        if not self._fields.isdisjoint(ADDRESS_FIELDS):
            self._columns |= checksums.columns_of(["address"])

    def has(self, name: str) -> bool:
        return self._everything or name in self._fields

    def has_custom(self, key: str) -> bool:
        return self.has("custom_fields") or key.casefold() in self._custom

    def left_out(self, earlier: Collection[int]) -> set[int]:
        """The checksums that came from columns which this file lacks."""
        return set() if self._everything else checksums.outside(earlier, self._columns)


@dataclass
class Replacement:
    """Call `work_out`, and then read the other attributes."""

    record: Record
    parsed: ParsedRow
    repeated: Collection[int]  # The values that the row had last time too.
    origins: Origins
    coverage: Coverage
    absorbed: bool

    def __post_init__(self) -> None:
        self.changes: Record = {}
        self.cleared: list[str] = []  # The name of the field, for each value that goes with none in its place.
        self.left_with_gone_ids: list[str] = []
        self.overruled: list[str] = []  # Where the source has a new value, and the record keeps another.
        self.still_given: set[int] = set()  # The source's values that stay, although this row lacks them.
        # The source has kept the id of an absorbed record and dropped the survivor's, so its choices count.
        self._takes_over = self.absorbed and bool(self.origins.gone)

    def work_out(self) -> None:
        record, fields = self.record, self.parsed.fields
        for name in filter(record.__contains__, SINGLE_VALUES):
            if not adds_the_year(name, fields.get(name), record[name]):
                self._set(name, self._single_value(name, record[name], fields.get(name), self.coverage.has(name)))
        for name in filter(record.__contains__, LISTS):
            self._set(name, self._list(name))
        self._set("address", self._address())
        self._set("custom", self._custom())
        if new_ids := self._new_items("external_ids"):
            self.changes["external_ids"] = record["external_ids"] + new_ids
        if "email_opt_out" in fields and checksums.OPTED_OUT not in self.repeated:
            self._set("email_opt_out", True)

    def _set(self, name: str, value: Any) -> None:
        if not same(value, self.record[name]):
            self.changes[name] = value

    def _single_value(self, name: str, old: Any, new: Any, is_covered: bool) -> Any:
        """The value that the field ends with. A custom field's name starts with a dot."""
        if is_blank(old):
            return new if new is not None and self._is_news(_checksum(name, new)) else old
        checksum = _checksum(name, old)
        if is_blank(new):
            if is_covered and self._clears(name, checksum):
                return None
        elif checksum == _checksum(name, new):
            return old
        elif self._is_news(_checksum(name, new)):
            if self._may_replace(checksum):
                return new
            if checksum not in self.origins.siblings:
                self.overruled.append(_shown(name))
        if self.origins.gave(checksum):
            self.still_given.add(checksum)  # Such as a merge's choice, which lasts until the source changes the field.
        return old

    def _is_news(self, checksum: int) -> bool:
        return self._takes_over or checksum not in self.repeated

    def _may_replace(self, checksum: int) -> bool:
        origins = self.origins
        if self.absorbed or not origins.leads:
            return origins.gave_alone(checksum)
        # A record that got its id some other way has no earlier row, and takes the values as in a plain import.
        return origins.gave(checksum) or checksum in origins.siblings or not origins.own

    def _clears(self, name: str, checksum: int) -> bool:
        if not self.origins.gave_alone(checksum):
            return False
        if f"{name}_as_typed" in self.parsed.custom:  # The cell is not blank. A spreadsheet may have mangled it.
            self.still_given.add(checksum)
            return False
        self.cleared.append(_shown(name))
        if checksum not in self.origins.own:
            self.left_with_gone_ids.append(_shown(name))
        return True

    def _new_items(self, name: str) -> list[Any]:
        return [item for item in self.parsed.fields.get(name, ()) if of_value(name, item) not in self.repeated]

    def _list(self, name: str) -> list[str]:
        """What the row lists is put in the row's order, so that a new main email comes first."""
        old, given, added = self.record[name], self.parsed.fields.get(name, []), self._new_items(name)
        if name == "phones":
            old = completed_phones(old, added)
        place = {item: position for position, item in reversed(list(enumerate(given)))}
        known = set(old)
        waiting = [item for item in dict.fromkeys(added) if item not in known][::-1]
        items = []
        for item in old:
            checksum = of_value(name, item)
            if item not in place and self.origins.gave(checksum):
                if not self.coverage.has(name):
                    self.still_given.add(checksum)
                elif waiting and checksum in self.origins.own and self.origins.gave_alone(checksum):
                    item = waiting.pop()
                elif self._clears(name, checksum):
                    continue
            items.append(item)
        items += reversed(waiting)
        if not (added and self.origins.leads):
            return items
        if self.origins.is_back:
            return sorted(items, key=lambda item: place.get(item, len(given)))
        in_order = iter(sorted(filter(place.__contains__, items), key=place.__getitem__))
        return [next(in_order) if item in place else item for item in items]

    def _custom(self) -> Record:
        old = self.record["custom"]
        given = dict(zip(custom_keys(old, self.parsed.custom), self.parsed.custom.values(), strict=True))
        custom = {}
        for key in old | given:
            value = self._single_value(f".{key}", old.get(key), given.get(key), self.coverage.has_custom(key))
            if value is not None or (key in old and old[key] is None):
                custom[key] = value
        return custom

    def _address(self) -> Record | None:
        """Goes part by part, against the address that the source gave before."""
        old = {part: text for part, text in (self.record["address"] or {}).items() if text}
        new = self.parsed.fields.get("address", {})
        before = self._address_before(old, new)
        if new and not self._is_news(of_value("address", new)):
            has_lost_parts = new.items() < before.items() and self.origins.gave_alone(of_value("address", before))
            address = self._changed_parts(old, before, new) if has_lost_parts else old
        elif not old:
            address = new
        elif before and (self._may_replace if new else self.origins.gave_alone)(of_value("address", before)):
            address = self._changed_parts(old, before, new)
        else:
            takes_all = self.origins.leads and not (self.absorbed or self.origins.own)
            # The blanks of one address are not filled from another place's.
            agrees = all(old.get(part, text) == text for part, text in new.items())
            address = old | new if takes_all or agrees else old
            if not (takes_all or agrees or of_value("address", old) in self.origins.siblings):
                self.overruled.append("address")
        if before and address == old and self.origins.gave(checksum := of_value("address", before)):
            self.still_given.add(checksum)
        elif left_out := {part: text for part, text in before.items() if not self.coverage.has(part)}:
            self.still_given.add(of_value("address", left_out | new))
        return dict.fromkeys(ADDRESS_FIELDS) | address if address else None

    def _address_before(self, old: Record, new: Record) -> Record:
        """Only a checksum of the whole is stored. Each part is tried as in the record, as in the row, and blank.

        So it is found unless one and the same part was both edited here and changed in the source.
        """
        origins = self.origins
        known = origins.own | origins.gone | origins.siblings
        for texts in product(*(dict.fromkeys((old.get(part), new.get(part), None)) for part in ADDRESS_FIELDS)):
            address = {part: text for part, text in zip(ADDRESS_FIELDS, texts, strict=True) if text}
            if address and of_value("address", address) in known:
                return address
        return {}

    def _changed_parts(self, old: Record, before: Record, new: Record) -> Record:
        address = dict(old)
        for part in filter(self.coverage.has, ADDRESS_FIELDS):
            if new.get(part) in (before.get(part), old.get(part)):
                continue
            if part in old and old[part] != before.get(part):
                self.overruled += [f"address.{part}"] if part in new else []
            elif part in new:
                address[part] = new[part]
            else:
                del address[part]
                self.cleared.append(f"address.{part}")
        return address


def _checksum(name: str, value: Any) -> int:
    return of_custom(name[1:], value) if name.startswith(".") else of_value(name, value)


def _shown(name: str) -> str:
    return f"custom{name}" if name.startswith(".") else name
