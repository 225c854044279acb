"""The forms that a record takes in plans and previews. Inside Onefold each is a plain dict."""

from onefold.api.openapi.json_schema import TEXT, Json, any_of, list_of, object_of, reference
from onefold.records.kinds import KINDS

NAMES = {kind.output.__name__: kind for kind in KINDS.values()}

ADOPTED_ROW = object_of({"id": TEXT}) | {
    "description": "A row of an adopted table. It has each visible column besides",
    # `additionalProperties` would mean the same, but in TypeScript it makes a contact's fields `unknown` in a union.
    "unevaluatedProperties": True,
}


def schemas(known: dict[str, Json]) -> dict[str, Json]:
    made = {
        "AdoptedRow": ADOPTED_ROW,
        "PartialAddress": object_of({}, known["Address"]["properties"]),
    }
    every_field: Json = {}
    for name, kind in NAMES.items():
        fields = {field: known[name]["properties"][field] for field in kind.fields}
        made[f"Planned{name}"] = object_of({"id": TEXT} | fields)
        made[f"Recreated{name}"] = object_of(fields)
        every_field |= fields
    of_row = {"id": TEXT | {"description": "The source's id"}, "organization": TEXT}
    made["SampleRow"] = object_of({"line": {"type": "integer"}}, of_row | with_partial_address(every_field))
    made["SampleRow"]["description"] = "The fields that a row fills. A note's or a task's row has its own instead"
    return made


def fields() -> dict[str, Json]:
    def of_each_kind(prefix: str, *others: str) -> Json:
        return any_of([*(prefix + name for name in NAMES), *others])

    return {
        "Plan.participants": list_of(of_each_kind("", "AdoptedRow")),
        "Plan.result": of_each_kind("Planned", "AdoptedRow"),
        "RecreationPlan.record": of_each_kind("Recreated"),
        "Import.samples": list_of(reference("SampleRow")),
    }


def with_partial_address(fields: Json) -> Json:
    if "address" not in fields:
        return fields
    return fields | {"address": {"anyOf": [reference("PartialAddress"), {"type": "null"}]}}
