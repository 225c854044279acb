"""Puts together a birth date or a phone number whose parts are in several columns."""

import re
from collections.abc import Mapping
from typing import Any

import phonenumbers

from onefold.imports.cells import as_json, as_text, tidy, whole_number
from onefold.records.countries import country_code

_ONE_NUMBER = re.compile(r"[\d+() ./-]+")
# How APIs name the parts of a phone number, once the case and the underscores are gone.
_PHONE_KEYS = {
    "phone_country": ("callingcode", "dialcode", "countrycallingcode", "countrycode", "country"),
    "phone_area_code": ("areacode",),
    "phone_extension": ("extension", "ext"),
}


def cell_text(cells: list[Any], position: int) -> str:
    value = cells[position] if position < len(cells) else None
    return "" if value is None else whole_number(tidy(as_text(value)))


def birth_date_text(year: str, month: str, day: str) -> str:
    """In a spelling that leaves no doubt which is the day. Blank if the day or the month is missing."""
    year, month, day = ("" if not part.strip("0") else part.rstrip(".") for part in (year, month, day))
    if not (month and day):
        return ""
    if not month.isdecimal():
        return f"{day} {month} {year}".strip()
    return f"{year}-{month:0>2}-{day:0>2}" if len(year) == 4 else f"--{month:0>2}-{day:0>2}"


def phone_text(number: str, parts: Mapping[str, str]) -> str:
    """The number with its area code, extension and country's code, where it lacks them."""
    number = whole_number(number)
    if not _ONE_NUMBER.fullmatch(number):
        return number
    area, extension = (re.sub(r"\D", "", parts.get(part, "")) for part in ("phone_area_code", "phone_extension"))
    if not number.startswith(("+", "00")):
        digits = re.sub(r"\D", "", number)
        if area and not (len(digits) > 8 and area.lstrip("0") in digits[: len(area) + 1]):
            number = f"{area} {number}"
        if country := _country(parts.get("phone_country", "")):
            number = _international(number, country)
    return f"{number} ext. {extension}" if extension else number


def with_objects_joined(value: Any) -> Any:
    """Gives each phone such as `{"number": "301234567", "callingCode": "+36"}` its whole number, as `value`."""
    items = as_json(value)
    if isinstance(items, list):
        return [_joined(item) if isinstance(item, dict) else item for item in items]
    return _joined(items) if isinstance(items, dict) else value


def _joined(phone: dict[str, Any]) -> dict[str, Any]:
    given = {key.lower().replace("_", ""): as_text(each) for key, each in phone.items() if each}
    number = next((given[key] for key in ("number", "phonenumber", "phone", "value") if key in given), None)
    if number is None:
        return phone
    parts = {part: next((given[key] for key in keys if key in given), "") for part, keys in _PHONE_KEYS.items()}
    return phone | {"value": phone_text(number, parts)}


def _country(text: str) -> str | None:
    """From `HU`, `Hungary`, `+36`, `0036` or `Hungary (+36)`."""
    if code := re.search(r"[1-9]\d{0,2}", text):
        region = phonenumbers.region_code_for_country_code(int(code[0]))
        return region if region in phonenumbers.SUPPORTED_REGIONS else None
    return country_code(text) if text else None


def _international(number: str, country: str) -> str:
    """The library knows whether the country drops a leading zero, and sees if the number has the code already."""
    try:
        return phonenumbers.format_number(phonenumbers.parse(number, country), phonenumbers.PhoneNumberFormat.E164)
    except phonenumbers.NumberParseException:
        return number
