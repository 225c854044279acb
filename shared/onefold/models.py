"""The base of every model, and the one way in which outside data becomes one."""

import math
import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic_core import PydanticSerializationError, to_json  # noqa: TID251 (ours would write NaN as null)

from onefold.errors import FieldError, Invalid
from onefold.jsontext import MAX_DECIMAL_PLACES

MAX_INPUT_DEPTH = 32  # Only a stop for the walk: custom values and filters each check their own limit.
MAX_ERRORS_SHOWN = 20

Id = Annotated[str, StringConstraints(min_length=1, max_length=80)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Model(BaseModel):
    """What Onefold gives out. Columns that a model does not declare are left behind."""

    # Schemas are built on first use, which keeps a Lambda's cold start short.
    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)


class Input(Model):
    """What Onefold takes in. An unknown field is refused, since ignoring a misspelt one would lose its value."""

    model_config = ConfigDict(extra="forbid")


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], data: Any) -> M:
    """Validates outside data, or raises `Invalid` naming each wrong field."""
    refuse_unstorable(data)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first, *more = (
            FieldError(field=_dotted(each["loc"]), message=each["msg"].removeprefix("Value error, "))
            for each in error.errors(include_url=False, include_input=False)[:MAX_ERRORS_SHOWN]
        )
        raise Invalid(first["field"], first["message"], *more) from None


_SUSPECT_JSON = re.compile(rb"\\u0000|NaN|Infinity")
_UNSTORABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")


def refuse_unstorable(data: Any) -> None:
    """Refuses what Postgres or JSON cannot hold: NUL, lone surrogates, NaN and infinities."""
    try:
        if not _SUSPECT_JSON.search(to_json(data)):
            return  # Nearly all input ends here, without being walked in Python.
    except PydanticSerializationError:
        pass
    _find_unstorable(data, ())


def _find_unstorable(value: Any, path: tuple[str | int, ...]) -> None:
    if len(path) > MAX_INPUT_DEPTH:
        raise Invalid(_dotted(path[:1]), "is nested far beyond the limit of 8 deep")
    if isinstance(value, str) and _UNSTORABLE_CHARACTER.search(value):
        raise Invalid(_dotted(path), "holds a NUL character or a lone surrogate")
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(_dotted(path), f"is not a finite number under 1e308, of at most {MAX_DECIMAL_PLACES:,} decimals")
    if isinstance(value, dict):
        for key, item in value.items():
            _find_unstorable(key, path)
            _find_unstorable(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _find_unstorable(item, (*path, index))


def _dotted(path: tuple[str | int, ...]) -> str:
    return ".".join(map(str, path)) or "body"
