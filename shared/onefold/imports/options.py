"""What a person can say about a file. Everything is optional: a usual export needs none of it."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from onefold.errors import Invalid
from onefold.models import Input, Label, Model
from onefold.records.kinds import KindName

DateOrder = Literal["day-first", "month-first"]

AttachmentKind = Literal["note", "task"]
FileKind = Literal[KindName, AttachmentKind]

DEFAULT_SOURCE = "import"
MAX_COLUMNS = 2_000


class Options(Input):
    kind: FileKind | None = Field(default=None, description="Contacts, unless the columns can only be organizations'")
    source: Label | None = Field(default=None, description="The system that the file's ids belong to")
    sync: bool = Field(default=False, description="The file is all that the source now holds. Needs `source`")
    encoding: Label | None = Field(default=None, description="Overrides the encoding that was detected")
    sheet: Label | None = Field(default=None, description="The sheet to read, where a workbook has several tables")
    header_line: int | None = Field(
        default=None, ge=0, le=10**9, description="The line or sheet's row that names the columns, or 0 if none does"
    )
    date_order: DateOrder | None = Field(default=None, description="How to read a date such as 03/09/1984")
    country: Label | None = Field(default=None, description="For national phone numbers in rows that name no country")
    mapping: dict[str, Label] = Field(
        default={}, max_length=MAX_COLUMNS, description="Column name to field, `custom` or `ignore`"
    )

    @model_validator(mode="after")
    def _a_sync_has_a_source(self) -> Self:
        if self.sync and not self.source:
            raise Invalid("source", "is needed for a sync: the name of the system that the file is from")
        return self

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "ascii")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding; try one such as utf-8, cp1250 or shift_jis") from None
        return encoding

    @field_validator("country")
    @classmethod
    def _is_a_country(cls, country: str | None) -> str | None:
        from onefold.records.countries import country_code

        code = country and country_code(country)
        if country and not code:
            raise ValueError(f"{country!r} is not a country; give its name or its two-letter code")
        return code


class Unreadable(Exception):
    """The file cannot be imported as it is. The message is one line that names the cause and the way out."""

    layout: Model | None = None  # If the file could be read, its columns are shown to whoever must now choose options.
