"""What an export can be asked for."""

from typing import Literal, Self

from pydantic import Field, model_validator

from onefold.errors import Invalid
from onefold.imports.options import FileKind
from onefold.models import Label
from onefold.paging import MAX_PAGE_ROWS, PageQuery
from onefold.records.kinds import KINDS


class ExportQuery(PageQuery):
    kind: FileKind = "contact"
    format: Literal["csv", "jsonl"] = "csv"
    flat: bool = Field(False, description="Give each custom field and each source's id a column")
    id_map: bool = Field(False, description="List `old_id,kept_id` for the merged ids of `source`")
    source: Label | None = Field(None, description="Whose ids an id map lists, or notes and tasks name their record by")
    limit: int = Field(MAX_PAGE_ROWS, ge=1, le=MAX_PAGE_ROWS)
    total: bool = Field(False, description="Count all the records for the first page, which takes longer")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.flat + self.id_map + (self.kind not in KINDS) > 1:
            raise Invalid("flat" if self.flat else "id_map", "goes alone, for contacts or organizations")
        if self.flat and self.format != "csv":
            raise Invalid("format", "must be csv for a flat export")
        if self.id_map and not self.source:
            raise Invalid("source", "is needed for an id map: the name that the ids were imported under")
        if self.source and self.kind in KINDS and not self.id_map:
            raise Invalid("source", "is only for an id map, notes or tasks")
        return self
