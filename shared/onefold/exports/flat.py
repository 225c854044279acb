"""Records as CSV with a column for each custom field and each source's id, which is what other systems can import.

Every page must have the same columns, and finding them takes a look at every record. So a process keeps those of the
latest exports, and the cursor says which they are. A process that does not have them works them out again.
"""

from dataclasses import dataclass, field
from itertools import count
from threading import Lock
from typing import Any

from onefold.errors import Conflict
from onefold.exports import cells, records
from onefold.exports.query import ExportQuery
from onefold.ids import ID_SUFFIX
from onefold.imports.cells import csv_line, is_damaged_number, tidy
from onefold.imports.formats.rejects import LEGEND
from onefold.imports.jobs import id_columns
from onefold.imports.own_files import EXPORT_COLUMNS, FLATTENED, Flat, Legend, read_id, typed_value
from onefold.imports.rows.preparing import digest
from onefold.models import parse
from onefold.paging import TextPage, text_page
from onefold.records import flat
from onefold.records.kinds import KINDS
from onefold.records.models import Record
from onefold.runtime import Tx

# With these, the file stays within an import's limits on its header. What gets no column goes in the legend's.
MAX_SOURCES = 100
MAX_CUSTOM_COLUMNS = 1500
MAX_NAME_LENGTH = 200
MAX_CUSTOM_NAMES_LENGTH = 60_000
EXPORTS_KEPT = 16

_CURSOR = rf"[0-9a-f]{{24}}-[a-z]+_{ID_SUFFIX}"


@dataclass
class Columns:
    legend: Flat
    usual: list[str]
    ids: dict[str, str] = field(default_factory=dict)  # From the source, in folded case, to the column's name.
    merged_ids: dict[str, str] = field(default_factory=dict)
    custom: dict[str, str] = field(default_factory=dict)  # From the key.
    typed: set[str] = field(default_factory=set)

    def header(self) -> list[str]:
        own = [self.legend.own_id, *self.ids.values(), *self.usual[1:], *self.custom.values()]
        return [*own, *self.merged_ids.values(), Legend(flat=self.legend).as_name()]

    def line(self, record: Record) -> str:
        by_source: dict[str, list[str]] = {}
        rest: Record = {}
        for each in record["external_ids"]:
            source = each["source"].casefold()
            if _reads_back(each["id"]) and source in (self.merged_ids if source in by_source else self.ids):
                by_source.setdefault(source, []).append(each["id"])
            else:
                rest.setdefault("external_ids", []).append(each)
        custom = dict.fromkeys(self.custom, "")
        for key, value in record["custom"].items():
            if key in self.typed:
                custom[key] = value if _is_plain(value) and typed_value(value) is value else cells.as_json(value)
            elif key in custom and _is_plain(value):
                custom[key] = value
            else:
                rest.setdefault("custom", {})[key] = value
        id, *usual = records.cells_of(record, self.usual)
        first_ids = (by_source.get(source, [""])[0] for source in self.ids)
        merged_ids = (cells.cell(by_source.get(source, [])[1:]) for source in self.merged_ids)
        return csv_line([id, *first_ids, *usual, *custom.values(), *merged_ids, cells.cell(rest)])


_kept: dict[tuple[str, str], Columns] = {}
_kept_lock = Lock()


def page(tx: Tx, query: ExportQuery) -> TextPage:
    wanted, _, after = (query.checked_cursor(_CURSOR) or "").partition("-")
    columns = _kept.get((tx.workspace_id, wanted)) or _find_columns(tx, query.kind)
    name = digest(columns.header())
    if wanted not in ("", name) or columns.legend.kind != query.kind:
        raise Conflict("A custom field or a source has come or gone since the export began. Export again.")
    rows = records.read(tx, query.model_copy(update={"cursor": after}))
    result = text_page("" if wanted else csv_line(columns.header()), rows, query.limit, columns.line, "id")
    if result.next_cursor:
        result.next_cursor = f"{name}-{result.next_cursor}"
        with _kept_lock:
            _kept[tx.workspace_id, name] = columns
            if len(_kept) > EXPORTS_KEPT:
                del _kept[next(iter(_kept))]
    return result


def _is_plain(value: Any) -> bool:
    """Whether a cell can hold the value as it is. Reading drops spaces at its start, and a BOM after a line break."""
    return isinstance(value, str) and value != "" and not value.startswith(" ") and "\ufeff" not in value


def _reads_back(id: str) -> bool:
    return _is_plain(id) and read_id(id) == id and not is_damaged_number(id)


def _find_columns(tx: Tx, kind: str) -> Columns:
    usual = [name for name in EXPORT_COLUMNS[kind] if name not in FLATTENED]
    columns = Columns(legend := parse(Flat, {"kind": kind}), usual)
    imported_as, sources = id_columns.by_source(tx, kind), flat.sources(tx, KINDS[kind], limit=MAX_SOURCES)
    if any(imported_as.get(source.lower()) == "id" for source in sources):
        legend.own_id = "onefold_id"
    taken = {legend.own_id, *usual[1:]}

    def free_name(*wishes: str) -> str:
        numbered = (f"Column {number}" for number in count(len(taken)))
        names = (_as_read(wish)[:MAX_NAME_LENGTH].strip() for each in (wishes, numbered) for wish in each)
        name = next(each for each in names if each not in taken and _is_fit_for_a_header(each))
        taken.add(name)
        return name

    for source, has_several in sources.items():
        wish = imported_as.get(source.lower(), f"{source} ID")
        columns.ids[source.casefold()] = name = free_name(wish, f"{wish} ({source})")
        legend.ids[name] = source
        if has_several:
            columns.merged_ids[source.casefold()] = name = free_name(f"{name} (merged)")
            legend.merged_ids[name] = source
    length = 0
    for row in flat.custom_keys(tx, KINDS[kind], limit=MAX_CUSTOM_COLUMNS):
        if (length := length + len(key := row["key"])) > MAX_CUSTOM_NAMES_LENGTH:
            break
        columns.custom[key] = name = free_name(key, f"custom.{key}")
        if name != key:
            legend.renamed[name] = key
        if row["is_typed"]:
            columns.typed.add(key)
            legend.typed.append(name)
    return columns


def _as_read(name: str) -> str:
    return " ".join(tidy(name).split())


def _is_fit_for_a_header(name: str) -> bool:
    return bool(name) and _as_read(name) == name and not name.startswith(LEGEND)
