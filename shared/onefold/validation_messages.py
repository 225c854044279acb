"""Words pydantic's errors as Onefold's own refusals are worded: each reads on from its field's name."""

import re
from typing import Any

from pydantic_core import ErrorDetails

# By pydantic's type of error. The braces are filled from the error's context.
_MESSAGES = {
    "missing": "is needed",
    "extra_forbidden": "is not a known field",
    "greater_than": "must be over {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be under {lt}",
    "less_than_equal": "must be at most {le}",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "is longer than the limit of {max_length} characters",
    "string_pattern_mismatch": "is not in the expected form, {pattern}",
    "too_short": "needs at least {min_length}",
    "too_long": "has more than the limit of {max_length}",
    "timezone_aware": "needs a time zone, such as Z or +01:00",
    "finite_number": "must be a finite number",
    "int_parsing_size": "is too large",
}
# By the first word of the type, as in `int_type`, `int_parsing` and `int_from_float`.
_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "an object",
    "model": "an object",
    "date": "a date, such as 2031-12-24",
    "datetime": "a date and a time, such as 2031-12-24T18:00Z",
}


def message_for(error: ErrorDetails) -> str:
    type, context = error["type"], error.get("ctx", {})
    if type == "string_too_short" and context["min_length"] == 1:
        return "cannot be blank"
    if type in _MESSAGES:
        return _MESSAGES[type].format_map({name: _readable(value) for name, value in context.items()})
    if expected := _EXPECTED.get(type.partition("_")[0]):
        return f"must be {expected}"
    return re.sub(r"^[A-Z]\w+ should ", "must ", error["msg"].removeprefix("Value error, "))


def _readable(value: Any) -> Any:
    return f"{value:,}".removesuffix(".0") if isinstance(value, int | float) else value
