"""A subscription's filter. Its own parser reads it, and not a model, so that an error can name the condition."""

from onefold.api.openapi.json_schema import TEXT, Json, any_of, list_of, object_of, reference
from onefold.integrations.filters.conditions import OPERATORS
from onefold.integrations.filters.parser import MAX_FILTER_TEXT, MAX_FILTER_VALUES


def schemas(hours_name: str) -> dict[str, Json]:
    parts = list_of(reference("Filter")) | {"minItems": 1}
    scalars = [TEXT | {"maxLength": MAX_FILTER_TEXT}, {"type": "number"}, {"type": "boolean"}]
    values = list_of({"anyOf": scalars}) | {"minItems": 1, "maxItems": MAX_FILTER_VALUES}
    value = {"anyOf": [*scalars, values, {"type": "null"}], "description": "A list for `in`. `exists` needs none"}
    field = TEXT | {"description": "A path into the event's `data`, such as `address.country`"}
    conditions = {
        "FieldFilter": object_of({"field": field, "op": TEXT | {"enum": [*OPERATORS, "exists"]}}, {"value": value}),
        "ChangedFilter": object_of({"changed": TEXT | {"description": "A field in the event's `changed_fields`"}}),
        "DuringFilter": object_of({"during": reference(hours_name)}),
        "AllFilter": object_of({"all": parts}),
        "AnyFilter": object_of({"any": parts}),
        "NotFilter": object_of({"not": reference("Filter")}),
    }
    closed = {name: schema | {"additionalProperties": False} for name, schema in conditions.items()}
    return closed | {"Filter": any_of(conditions) | {"description": "Only an event for which it is true is delivered"}}


def fields() -> dict[str, Json]:
    filter = {"anyOf": [reference("Filter"), {"type": "null"}]}
    models = ("NewSubscription", "SubscriptionEdit", "Subscription", "FilterTrial")
    return {f"{name}.filter": filter for name in models}
