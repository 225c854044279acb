"""The base classes of every model, and `parse`, which validates all data that comes from outside."""

import math
import re
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, FailFast, StringConstraints, ValidationError, model_validator
from pydantic_core import PydanticSerializationError, to_json  # noqa: TID251 (ours would write NaN as null)

from onefold.errors import FieldError, Invalid
from onefold.jsontext import MAX_DECIMAL_PLACES
from onefold.validation_messages import message_for

MAX_INPUT_DEPTH = 32  # This only bounds the recursion below. Custom values and filters have lower limits.
MAX_ERRORS_SHOWN = 20
MAX_OBJECT_FIELDS = 100

Id = Annotated[str, StringConstraints(min_length=1, max_length=80)]
RecordId = Annotated[str, StringConstraints(min_length=1, max_length=500)]  # An adopted table's key may be long.
AnyKindName = Annotated[str, StringConstraints(min_length=1, max_length=63)]
Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class Model(BaseModel):
    """What Onefold gives out. Built from a row, a model ignores the columns that it does not declare."""

    # Schemas are built on first use, which keeps a Lambda's cold start short.
    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)


class Input(Model):
    """What Onefold takes in. An unknown field is refused, since ignoring a misspelt one would lose its value."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Stops each list and dict at its first wrong item, since 5 MB of wrong items make gigabytes of errors."""
        for field in cls.model_fields.values():
            is_union = get_origin(field.annotation) in (Union, UnionType)
            types = get_args(field.annotation) if is_union else [field.annotation]
            if any(get_origin(each) in (list, dict) for each in types):
                field.metadata = [FailFast(), *field.metadata]

    @model_validator(mode="before")
    @classmethod
    def _refuse_too_many_fields(cls, data: Any) -> Any:
        """Each unknown field would otherwise be an error of its own."""
        if isinstance(data, dict) and len(data) > MAX_OBJECT_FIELDS:
            raise ValueError(f"has {len(data):,} fields, most of them unknown")
        return data

    def holds_secrets(self) -> bool:
        """Whether even a plain hash of the request must not be stored, since guesses could be tested against it."""
        return False


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], data: Any) -> M:
    """Validates outside data, or raises `Invalid` naming each wrong field."""
    refuse_unstorable(data)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first, *more = (
            FieldError(field=_dotted(each["loc"]), message=message_for(each))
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
