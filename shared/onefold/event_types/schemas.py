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
_OF_ARRAYS = ("items", "prefixItems", *_ALTERNATIVES)
_JSON_TYPES = {str: "string", bool: "boolean", dict: "object", list: "array", type(None): "null"}
_ONLY_DESCRIBE = {"title", "description", "examples", "example", "default", "deprecated", "$comment", "$schema"}
_FOR_REFERENCES = ("$ref", "$defs", "definitions", "$id", "$anchor")


class FieldType(NamedTuple):
    """One thing that a field can hold: a value of this schema, or a list of them."""

    schema: Schema
    is_list: bool = False

    @property
    def names(self) -> list[str]:
        """The JSON types that the schema names. With none, it allows all."""
        named = self.schema.get("type") or dict.fromkeys(_JSON_TYPES.get(type(each), "number") for each in self.values)
        return [named] if isinstance(named, str) else list(named)

    @property
    def values(self) -> list[Any]:
        """The only values that it allows, if the schema lists them."""
        return [self.schema["const"]] if "const" in self.schema else list(self.schema.get("enum", ()))

    @property
    def is_array(self) -> bool:
        return "items" in self.schema or "prefixItems" in self.schema or {*self.names} - {"null"} == {"array"}

    @property
    def items(self) -> list[Any]:
        """The schemas of an array's items. A tuple has several."""
        rest = self.schema.get("items", [])
        return [*self.schema.get("prefixItems", ()), *(rest if isinstance(rest, list) else [rest])] or [{}]

    @property
    def other_fields(self) -> list[Schema]:
        """The schemas of an object's fields that are not among its `properties`."""
        given = [*self.schema.get("patternProperties", {}).values(), self.schema.get("additionalProperties", False)]
        return [{} if each is True else each for each in given if each is not False] or [{}]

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
        if schema.get("nullable") is True:  # JSON Schema ignores it, so each null would later be refused.
            raise Invalid("schema", 'nullable is from OpenAPI 3.0; list "null" as a type, as in ["string", "null"]')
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
        if option.is_array:
            found += [FieldType(each.schema, is_list=True) for item in option.items for each in types_at(item, names)]
            if other_types := sorted({*option.names} - {"array", "null"}):
                rest = {word: value for word, value in option.schema.items() if word not in _OF_ARRAYS}
                found += types_at(rest | {"type": other_types}, names)
        elif not names:
            found.append(option)
        elif names[0] in option.schema.get("properties", ()):
            found += types_at(option.schema["properties"][names[0]], names[1:])
        elif option.takes_any_field:  # Such as custom values and JSON columns, which can have any shape.
            found += [each for other in option.other_fields for each in types_at(other, names[1:])]
    return found


def declared_fields(schema: Schema, names: list[str]) -> list[str] | None:
    """The only fields that an object at this path may have. None if there is no object, or it may have any."""
    objects = _objects_at(schema, names)
    return _named_in(objects) if objects and not any(each.takes_any_field for each in objects) else None


def named_fields(schema: Schema, names: list[str]) -> list[str]:
    """The fields that an object at this path declares, whether or not it takes others."""
    return _named_in(_objects_at(schema, names))


def steps_from(schema: Schema, names: list[str]) -> list[str]:
    """Where a path can go on: to each named field, and to `ANY_NAME` if the schema says what other fields hold."""
    objects = _objects_at(schema, names)
    is_map = any(other for each in objects if each.takes_any_field for other in each.other_fields)
    return _named_in(objects) + [ANY_NAME] * is_map


def paths_in(schema: Schema, names: list[str]) -> Iterator[list[str]]:
    """This path, and each one that the schema describes inside it."""
    yield names
    for step in dict.fromkeys(steps_from(schema, names)):
        yield from paths_in(schema, [*names, step])


def _objects_at(schema: Schema, names: list[str]) -> list[FieldType]:
    return [each for each in types_at(schema, names) if each.may_be({"object"})]


def _named_in(objects: list[FieldType]) -> list[str]:
    return list(dict.fromkeys(name for each in objects for name in each.schema.get("properties", ())))


def _options(schema: Any) -> list[Schema]:
    """The plain schemas that a value may follow. Options that only add a rule, such as `required`, are left out."""
    if not isinstance(schema, dict):
        return [] if schema is False else [{}]
    options = [option for word in ("anyOf", "oneOf") for each in schema.get(word, ()) for option in _options(each)]
    if not options or not schema.keys().isdisjoint(("type", "properties", "items")):
        objects = [each for each in options if "properties" in each]
        options = objects if objects and "properties" not in schema else [schema, *objects]
    for part in map(_options, schema.get("allOf", ())):
        # Pairing two sets of alternatives would multiply them, so those are pooled. That allows more, and never less.
        is_single = min(len(options), len(part)) == 1
        options = [_both(one, other) for one in options for other in part] if is_single else options + part
    return options


def _both(one: Schema, other: Schema) -> Schema:
    """For a value that must follow both. It has the fields of both, and for any other keyword either's rule will do."""
    both = {word: value for word, value in (other | one).items() if word not in _ALTERNATIVES}
    if "properties" in one and "properties" in other:
        first, second = one["properties"], other["properties"]
        shared = {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        both["properties"] = first | second | shared
    if isinstance(one.get("items"), dict) and isinstance(other.get("items"), dict):
        both["items"] = {"allOf": [one["items"], other["items"]]}
    return both
