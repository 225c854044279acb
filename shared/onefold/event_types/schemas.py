"""Reads what a JSON Schema says about the fields of its data."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from onefold.errors import Invalid

Schema = dict[str, Any]

MAX_SCHEMA_PARTS = 5000
MAX_SCHEMA_DEPTH = 40

ANY_NAME = "*"  # In a path, it stands for each key of a map.

HOLDS_VALUES = ("const", "enum", "default", "examples")  # Under these keywords, an object is data and not a schema.
HOLDS_NAMES = ("properties", "patternProperties", "dependentSchemas")  # Under these, the keys are names of fields.

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_ONLY_DESCRIBE = {"title", "description", "examples", "example", "default", "deprecated", "$comment", "$schema"}
_FOR_REFERENCES = ("$ref", "$defs", "definitions", "$id", "$anchor")


class FieldType(NamedTuple):
    """One thing that a field can hold: a value of this schema, or a list of them."""

    schema: Schema
    is_list: bool = False

    @property
    def names(self) -> list[str]:
        """The JSON types that the schema names. With none, it allows all."""
        named = self.schema.get("type", [])
        return [named] if isinstance(named, str) else list(named)

    def may_be(self, names: set[str]) -> bool:
        return not self.names or not names.isdisjoint(self.names)

    @property
    def takes_any_field(self) -> bool:
        """An object that declares its fields takes no others, unless it says so."""
        allows_more = self.schema.get("additionalProperties", False) is not False or "patternProperties" in self.schema
        return self.may_be({"object"}) and ("properties" not in self.schema or allows_more)


def only_describes(word: str) -> bool:
    """Whether this keyword is no rule for the data. OpenAPI's tools add their own notes as `x-...`."""
    return word in _ONLY_DESCRIBE or word.startswith("x-")


def without_references(root: Schema) -> Schema:
    """A copy in which each `$ref` is replaced by what it points at. The other functions here take only such a copy."""
    parts = count(1)

    def copy(schema: Any, depth: int) -> Any:
        if isinstance(schema, list):
            return [copy(each, depth + 1) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if depth > MAX_SCHEMA_DEPTH:
            raise Invalid("schema", f"refers to itself, or is nested deeper than the limit of {MAX_SCHEMA_DEPTH}")
        if next(parts) > MAX_SCHEMA_PARTS:
            raise Invalid("schema", f"has more than the limit of {MAX_SCHEMA_PARTS:,} parts")
        result: Schema = {}
        for word, value in schema.items():
            if word in HOLDS_NAMES and isinstance(value, dict):
                result[word] = {name: copy(each, depth + 1) for name, each in value.items()}
            elif word not in _FOR_REFERENCES:
                result[word] = value if word in HOLDS_VALUES else copy(value, depth + 1)
        return _joined(copy(_target(root, schema["$ref"]), depth + 1), result) if "$ref" in schema else result

    return dict(copy(root, 1))


def _joined(target: Schema, beside: Schema) -> Schema:
    """A rule beside a `$ref` adds to those of its target, so it must not replace one."""
    if all(only_describes(word) or target[word] == beside[word] for word in target.keys() & beside.keys()):
        return target | beside
    return {"allOf": [target, beside]}


def _target(root: Schema, reference: Any) -> Schema:
    match str(reference).split("/"):
        case ["#", "$defs" | "definitions" as section, name] if isinstance(root.get(section), dict):
            if isinstance(target := root[section].get(name), dict):
                return target
    raise Invalid("schema", f"the $ref {reference!r:.80} is not to one of the schema's own $defs")


def types_at(schema: Any, names: list[str]) -> list[FieldType]:
    """What a path can lead to. A step into a list of objects leads to a list."""
    found = []
    for option in map(FieldType, _options(schema)):
        if "items" in option.schema or {*option.names} - {"null"} == {"array"}:
            found += [FieldType(each.schema, is_list=True) for each in types_at(option.schema.get("items", {}), names)]
        elif not names:
            found.append(option)
        elif names[0] in option.schema.get("properties", ()):
            found += types_at(option.schema["properties"][names[0]], names[1:])
        elif option.takes_any_field:  # Such as custom values and JSON columns, which can have any shape.
            found.append(FieldType({}))
    return found


def declared_fields(schema: Schema, names: list[str]) -> list[str] | None:
    """The only fields that an object at this path may have. None if there is no object, or it may have any."""
    objects = [each for each in types_at(schema, names) if each.may_be({"object"})]
    if not objects or any(each.takes_any_field for each in objects):
        return None
    return list(dict.fromkeys(name for each in objects for name in each.schema["properties"]))


def objects_in(schema: Schema, names: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """The path and the declared fields of the object at this path, and then of each such object inside it."""
    if (fields := declared_fields(schema, names)) is not None:
        yield names, fields
        for field in fields:
            yield from objects_in(schema, [*names, field])


def _options(schema: Any) -> list[Schema]:
    """The plain schemas that a value may follow. Options that only add a rule, such as `required`, are left out."""
    if not isinstance(schema, dict):
        return [] if schema is False else [{}]
    alternatives = [option for word in _ALTERNATIVES for each in schema.get(word, ()) for option in _options(each)]
    if alternatives and schema.keys().isdisjoint(("type", "properties", "items")):
        return alternatives
    objects = [each for each in alternatives if "properties" in each]
    return objects if objects and "properties" not in schema else [schema, *objects]
