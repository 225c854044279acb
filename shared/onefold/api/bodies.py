"""Reads a JSON body into its model, and refuses oversized records before time is spent on validating them."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel

from onefold.api.routes.records import MAX_BATCH_RECORDS
from onefold.errors import Invalid
from onefold.integrations.filters.parser import MAX_FILTER_DEPTH
from onefold.jsontext import from_users_json
from onefold.models import M, parse
from onefold.records import store
from onefold.records.kinds import KINDS
from onefold.records.models import MAX_CUSTOM_DEPTH, MAX_RECORD_BYTES


def read(model: type[M], body: bytes) -> M:
    data = _json(body)
    if len(body) > MAX_RECORD_BYTES:
        _refuse_large_records(model, data)
    return parse(model, data)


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
