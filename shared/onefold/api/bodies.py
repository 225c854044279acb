"""Reads a JSON body into its model, and refuses a large, wrong one before it has cost much."""

from contextlib import suppress
from functools import cache
from typing import Any, cast

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

from onefold.api.routes.records import MAX_BATCH_RECORDS
from onefold.errors import Invalid
from onefold.integrations.filters.parser import MAX_FILTER_DEPTH
from onefold.jsontext import from_users_json
from onefold.models import M, parse
from onefold.records import store
from onefold.records.kinds import KINDS
from onefold.records.models import MAX_CUSTOM_DEPTH, MAX_RECORD_BYTES

MANY_VALUES = 30_000
MAX_OBJECT_FIELDS = 100  # Of an object whose fields are ours to name, so not of `custom`.


def read(model: type[M], body: bytes) -> M:
    data = _json(body)
    if len(body) > MAX_RECORD_BYTES:
        _refuse_large_records(model, data)
    return parse(cast(type[M], _failing_fast(model)) if body.count(b",") > MANY_VALUES else model, data)


def _json(body: bytes) -> Any:
    """The standard library's parser lets lone surrogates and NaN through, so that validation can name their field."""
    try:
        return from_users_json(body or b"{}")
    except RecursionError:
        limits = f"a custom value may be {MAX_CUSTOM_DEPTH} deep, and a filter {MAX_FILTER_DEPTH}"
        raise Invalid("body", f"is nested too deep: {limits}") from None
    except ValueError as error:
        raise Invalid("body", f"is not valid JSON: {error}") from None


def _refuse_large_records(model: type[BaseModel], data: Any) -> None:
    """Saving would refuse them too, but only after each of their emails had been checked."""
    for kind in KINDS.values():
        if issubclass(model, kind.input):
            _check_size(kind.name, data)
        elif kind.input in model.__pydantic_generic_metadata__["args"] and isinstance(data, dict):  # A batch.
            records = data.get("data")
            for index, record in enumerate(records[:MAX_BATCH_RECORDS] if isinstance(records, list) else ()):
                _check_size(f"data.{index}", record)


def _check_size(field: str, record: Any) -> None:
    with suppress(UnicodeEncodeError, RecursionError):  # A lone surrogate or deep nesting, which `parse` refuses.
        if problem := store.size_problem(record):
            raise Invalid(field, problem, code="record_too_large")


@cache
def _failing_fast(model: type[BaseModel]) -> type[BaseModel]:
    """Validates as the model does, but leaves each list at its first wrong item.

    Pydantic would gather every error, and 5 MB of wrong values make gigabytes of them.
    """
    model.model_rebuild()
    twin: Any = type(model.__name__, (model,), {})
    schema = _with_early_exits(model.__pydantic_core_schema__)
    twin.__pydantic_validator__ = SchemaValidator(schema, _use_prebuilt=False)  # Or inner models would keep their own.
    return cast(type[BaseModel], twin)


def _with_early_exits(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_early_exits(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy: Any = {name: _with_early_exits(each) for name, each in schema.items()}
    if copy.get("type") in ("list", "dict"):
        return copy | {"fail_fast": True}
    if copy.get("type") == "model-fields":  # Each unknown field is an error too.
        return core_schema.no_info_before_validator_function(_with_few_fields, copy)
    return copy


def _with_few_fields(data: Any) -> Any:
    if isinstance(data, dict) and len(data) > MAX_OBJECT_FIELDS:
        raise ValueError(f"has {len(data):,} fields, most of them unknown")
    return data
