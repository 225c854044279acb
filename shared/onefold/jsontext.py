"""Reads and writes JSON with every number exact. No value passes through a float, which would round it."""

import json
import math
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

MAX_DECIMAL_PLACES = 1000


class Number(Decimal):
    """A JSON number with a fraction or an exponent, which is written again as it was read."""

    text: str


def _number(text: str) -> Number | float:
    """A number that Postgres or a receiver could not read becomes NaN, so that validation can refuse it by field."""
    try:
        number = Number(text)
    except InvalidOperation:
        return math.nan
    number.text = text
    is_readable = math.isfinite(number) and abs(int(number.as_tuple().exponent)) <= MAX_DECIMAL_PLACES
    return number if is_readable else math.nan


def _decimal(text: str) -> Decimal:
    if not isinstance(_number(text), Number):
        raise ValueError("The number is too large or too long.")
    return Decimal(text)


def _encodable(value: Any) -> Any:
    """A model is dumped to Python's types, because pydantic's own JSON would put each Decimal in quotes."""
    return msgspec.Raw(value.text) if isinstance(value, Number) else value.model_dump(by_alias=True)


to_json = msgspec.json.Encoder(decimal_format="number", enc_hook=_encodable).encode
_decode = msgspec.json.Decoder(float_hook=_number).decode
_decode_decimals = msgspec.json.Decoder(float_hook=_decimal).decode


def from_json(text: str | bytes) -> Any:
    try:
        return _decode(text)
    except msgspec.ValidationError:  # msgspec stops at whole numbers of 4,300 characters, and Python at 4,300 digits.
        return from_users_json(text)


def from_users_json(text: str | bytes) -> Any:
    """Unlike `from_json`, lets lone surrogates and NaN through, so that validation can name their field."""
    return json.loads(text, parse_float=_number)


def from_json_with_decimals(text: str | bytes) -> Any:
    """For libraries that take a Decimal but no subclass of it. Raises ValueError for a number that is unreadable."""
    return _decode_decimals(text)


def readable_json(value: Any, indent: int = 0) -> str:
    """With spaces after commas and colons, and on one line unless it is indented."""
    return msgspec.json.format(to_json(value), indent=indent).decode()


def in_shortest_form(value: Any) -> Any:
    """For checksums, in which 1.50 and 1.5 must be alike. A number becomes a float only if that loses no digit."""
    match value:
        case Number() if Decimal(repr(float(value))) == value:
            return float(value)
        case list():
            return [in_shortest_form(item) for item in value]
        case dict():
            return {key: in_shortest_form(item) for key, item in value.items()}
    return value
