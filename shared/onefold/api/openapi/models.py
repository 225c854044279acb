"""The schemas of pydantic models, in the form that generators of clients need."""

import json
import re
from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from onefold.api.openapi.json_schema import REFERENCE_PREFIX, Json, walk


class ModelSchemas:
    """A model that is both taken in and given out has two schemas, such as `AddressInput` and `Address`."""

    def __init__(self, inputs: Iterable[Any], outputs: Iterable[Any]) -> None:
        self.by_name: dict[str, Json] = {}
        self.output_names = self._add(outputs, "serialization")
        self.input_names = self._add(inputs, "validation")

    def remove_defaults(self, name: str, *, describe: bool) -> None:
        """Removes the defaults from a body's schema and all that it refers to, or moves them into the descriptions.

        A generated client would send each default, or require the field. In an edit that overwrites what is stored.
        """
        for part in walk(self.by_name[name]):
            if (default := part.pop("default", None)) is not None and describe:
                part["description"] = f"{part.get('description', '')} (default: `{json.dumps(default)}`)".strip()
            if "$ref" in part:
                self.remove_defaults(part["$ref"].removeprefix(REFERENCE_PREFIX), describe=describe)

    def _add(self, models: Iterable[Any], mode: JsonSchemaMode) -> dict[Any, str]:
        references, document = models_json_schema([(model, mode) for model in models], ref_template="{model}")
        names = {key: _plain_name(key) for key in document["$defs"]}
        names = {key: f"{name}Input" if name in self.by_name else name for key, name in names.items()}
        for key, schema in document["$defs"].items():
            for part in walk(schema):
                part.pop("title", None)  # Generators make class names of titles, and leave out those that clash.
                if "$ref" in part:
                    part["$ref"] = REFERENCE_PREFIX + names[part["$ref"]]
                if mode == "serialization":
                    _as_output(part)
            _fit_other_fields_to_named(schema)
            assert names[key] not in self.by_name, f"Two schemas are named {names[key]}."
            self.by_name[names[key]] = schema
        return {model: names[reference["$ref"]] for (model, _), reference in references.items()}


def _plain_name(key: str) -> str:
    """`Page_Contact_` becomes `ContactPage`. Where two classes share a name, their modules' names go before it."""
    key = re.sub(r"onefold__(?:[a-z_]+__)?([a-z_]+)__", lambda module: module[1].title().replace("_", ""), key)
    return re.sub(r"^([^_]+)_(.+)_$", r"\2\1", key)


def _fit_other_fields_to_named(schema: Json) -> None:
    """TypeScript holds an object's named fields to the type of its other fields too, so that type must admit them."""
    others = schema.get("additionalProperties")
    if isinstance(others, dict):
        cases = list(others.get("anyOf", [others]))
        for field in schema.get("properties", {}).values():
            plain = {keyword: value for keyword, value in field.items() if keyword not in ("description", "default")}
            cases += [case for case in plain.get("anyOf", [plain]) if case not in cases]
        schema["additionalProperties"] = {"anyOf": cases} if len(cases) > 1 else others


def _as_output(schema: Json) -> None:
    """A later release may add fields, and a field that is left out of a reply has no value to assume."""
    schema.pop("default", None)
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
