"""Business hours: a weekly window of wall-clock time in a named zone."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS: tuple[Day, ...] = get_args(Day)

_zones = cache(available_timezones)


class Hours(BaseModel):
    """From `start` up to, but not including, `end`. A window across midnight belongs to the day it opens on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    days: Annotated[tuple[Day, ...], Field(min_length=1)] = DAYS
    start: Annotated[str, Field(alias="from", pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$")] = "00:00"
    end: Annotated[str, Field(alias="to", pattern=r"^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$")] = "24:00"
    zone: str
    field: str | None = None

    @field_validator("start", "end", mode="wrap")
    @classmethod
    def _time_of_day(cls, time: object, check: Callable[[object], str]) -> str:
        try:
            return check(time)
        except ValidationError:  # Its own message would quote the pattern.
            raise ValueError("must be a time of day, such as 09:00 or 17:30") from None

    @field_validator("zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone == "localtime" or zone not in _zones():
            raise ValueError(f"{zone!r} is not a time zone; use a name such as Europe/Oslo")
        return zone

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.start == self.end:
            raise ValueError("from and to are the same time; use 00:00 and 24:00 for a whole day")
        return self

    def cover(self, moment: datetime) -> bool:
        local = moment.astimezone(ZoneInfo(self.zone))
        time, today, yesterday = f"{local:%H:%M}", DAYS[local.weekday()], DAYS[local.weekday() - 1]
        if self.start < self.end:
            return today in self.days and self.start <= time < self.end
        return (today in self.days and time >= self.start) or (yesterday in self.days and time < self.end)
