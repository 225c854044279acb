"""Checks the data of the application's own events against their schemas."""

from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING, NoReturn

from onefold.db.conditions import in_workspace
from onefold.errors import FieldError, Invalid
from onefold.jsontext import from_json_with_decimals
from onefold.runtime import Tx

if TYPE_CHECKING:
    from jsonschema_rs import Validator

MAX_MESSAGE = 300

_JSON_TYPES = "string, number, integer, boolean, object, array and null"


def validators(tx: Tx, types: Collection[str]) -> dict[str, "Validator"]:
    """By type, for those of these types that the workspace has registered."""
    select = f"SELECT type, schema::text FROM onefold.event_types WHERE {in_workspace()} AND type = ANY(%(types)s)"
    return {row["type"]: validator_of(row["schema"]) for row in tx.rows(select, types=list(types))}


@lru_cache(maxsize=1000)
def validator_of(schema: str) -> "Validator":
    """Its patterns run in linear time, so no schema can hold up routing. Its messages quote none of the data."""
    import jsonschema_rs  # It is large, and only workspaces with events of their own need it.

    try:
        return jsonschema_rs.validator_for(
            from_json_with_decimals(schema),
            pattern_options=jsonschema_rs.RegexOptions(),
            validate_formats=False,  # Otherwise the schema's draft would decide.
            mask="the value",
            retriever=_fetch_nothing,
        )
    except jsonschema_rs.ValidationError as error:
        field = ".".join(["schema", *map(str, error.instance_path)])
        if '"regex"' in error.message:
            raise Invalid(
                field, "is not a pattern that Onefold can run: it takes no lookaround or backreference"
            ) from None
        is_unknown_type = field.endswith(".type") and "'anyOf'" in error.message
        why = f"a type is one of {_JSON_TYPES}" if is_unknown_type else error.message[:MAX_MESSAGE]
        raise Invalid(field, f"is not valid JSON Schema: {why}") from None


def first_problem(validator: "Validator", event: str | bytes) -> FieldError | None:
    """`event` is the JSON of an object that has `data`."""
    try:
        data = from_json_with_decimals(event)["data"]
    except ValueError:
        return FieldError(field="data", message="holds a number that is too large or too long for a receiver to read")
    if validator.is_valid(data):
        return None
    error = next(validator.iter_errors(data))
    return FieldError(field=".".join(["data", *map(str, error.instance_path)]), message=error.message[:MAX_MESSAGE])


def _fetch_nothing(_: str) -> NoReturn:
    raise ValueError("A schema cannot refer to another document.")
