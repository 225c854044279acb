"""Writes the Python client's types and operations from the OpenAPI document. `./run client` runs it.

The types are TypedDicts. So they cost nothing when a program runs, and what a newer server adds passes through them.
"""

import json
import keyword
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from onefold.api import openapi
from onefold.api.openapi.json_schema import REFERENCE_PREFIX, Json

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "shared" / "onefold" / "client"
NOTICE = "`./run client` writes this file from the OpenAPI document. Do not edit it."

# A number with a fraction is read as a Decimal, which keeps every digit.
SCALARS = {"string": "str", "integer": "int", "number": "float | Decimal", "boolean": "bool", "null": "None"}

# A type checker narrows a union by `type` only if each case has a literal one. So these stand outside their unions.
OPEN_CASES = ("OtherEvent", "DeliveredOther")

TYPES_HEAD = f'''"""The types of what the API takes and gives.

{NOTICE}
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict, final
'''

OPERATIONS_HEAD = f'''"""A method for each endpoint.

{NOTICE}
"""

# mypy: disable-error-code="no-any-return"

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Literal

from onefold.client.transport import Transport, fill

if TYPE_CHECKING:
    from onefold.client import types

class Operations(Transport):
'''


def files() -> dict[Path, str]:
    document = json.loads(openapi.document())
    schemas = document["components"]["schemas"]
    methods = [
        _method(method.upper(), path, operation, schemas)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    texts = {
        PACKAGE / "types.py": TYPES_HEAD + "\n".join(_definitions(schemas)),
        PACKAGE / "operations.py": OPERATIONS_HEAD + textwrap.indent("\n".join(methods), "    "),
    }
    return {path: _formatted(path, text) for path, text in texts.items()}


def _type(schema: Json, module: str = "") -> str:
    match schema:
        case {"$ref": target}:
            return module + str(target).removeprefix(REFERENCE_PREFIX)
        case {"const": value}:
            return f"Literal[{value!r}]"
        case {"enum": values}:
            return f"Literal{values!r}"
        case {"anyOf": cases} | {"oneOf": cases}:
            types = dict.fromkeys(_type(case, module) for case in cases)
            return " | ".join(type for type in types if type not in OPEN_CASES)
        case {"prefixItems": items}:
            return f"list[{_type({'anyOf': items}, module)}]"
        case {"type": "array"}:
            return f"list[{_type(schema.get('items', {}), module)}]"
        case {"type": "object", "additionalProperties": dict(values)}:
            return f"dict[str, {_type(values, module)}]"
        case {"type": "object"}:
            return "dict[str, Any]"
        case {"type": name}:
            return SCALARS[name]
    return "Any"


def _definitions(schemas: dict[str, Json]) -> Iterator[str]:
    """An alias is evaluated on import, so the aliases follow the classes, and unions follow the other aliases."""
    aliases = [name for name, each in schemas.items() if not _has_fixed_fields(each)]
    yield from (_typed_dict(name, schema) for name, schema in schemas.items() if name not in aliases)
    for name in sorted(aliases, key=lambda name: "anyOf" in schemas[name]):
        yield f"{name}: TypeAlias = {_type(schemas[name])}\n{_docstring(schemas[name])}"


def _has_fixed_fields(schema: Json) -> bool:
    return "properties" in schema and not (schema.get("additionalProperties") or schema.get("unevaluatedProperties"))


def _typed_dict(name: str, schema: Json) -> str:
    properties = schema["properties"]
    types = {
        field: _type(each) if field in schema.get("required", ()) else f"NotRequired[{_type(each)}]"
        for field, each in properties.items()
    }
    if any(keyword.iskeyword(field) for field in types):
        return f"{name} = TypedDict({name!r}, {types!r})\n"
    fields = "".join(f"{field}: {type}\n{_docstring(properties[field])}" for field, type in types.items())
    # Only for a final TypedDict does a test such as `"emails" in result` tell a type checker which case it has.
    return f"@final\nclass {name}(TypedDict):\n" + textwrap.indent(_docstring(schema) + fields or "pass\n", "    ")


def _method(method: str, path: str, operation: Json, schemas: dict[str, Json]) -> str:
    in_path = [each["name"] for each in operation["parameters"] if each["in"] == "path"]
    in_query = {each["name"]: each for each in operation["parameters"] if each["in"] == "query"}
    positional = ["self", *(f"{name}: str" for name in in_path)]
    target = f"fill({re.sub(r'{.*?}', '{}', path)!r}, {', '.join(in_path)})" if in_path else repr(path)
    answer = _json_schema(operation["responses"][min(operation["responses"])])
    returns = _type(answer, "types.") if answer else "None"
    fields = schemas[_type(answer)].get("properties", {}) if answer else {}
    is_paged = method == "GET" and "next_cursor" in fields
    limit = in_query.pop("limit", None) if is_paged else None  # An iterator goes on past it, so it gets another name.
    named = [f"{name}: {_query_type(each)}" for name, each in in_query.items()]
    if is_paged:
        returns = f"Iterator[{_type(fields['data']['items'], 'types.') if 'data' in fields else returns}]"
        arguments = [target, *(f"{name}={name}" for name in in_query), f"limit={'page_size' if limit else None}"]
        named += [f"page_size: int = {limit['schema']['maximum']}"] if limit else []
        call = f"self.{'items' if 'data' in fields else 'pages'}({', '.join(arguments)})"
    else:
        arguments = [repr(method), target]
        if body := operation.get("requestBody"):
            type = _type(schema, "types.") if (schema := _json_schema(body)) else "bytes"
            is_options = method == "POST" and not body["required"] and "201" not in operation["responses"]
            positional.append(f"body: {type} | None = None" if is_options else f"body: {type}")
            arguments.append("body")
        if in_query:
            arguments.append(f"query={{{', '.join(f'{name!r}: {name}' for name in in_query)}}}")
        if method == "POST":
            named.append("idempotency_key: str | None = None")
            arguments.append("idempotency_key=idempotency_key")
        call = f"self.request({', '.join(arguments)})"

    parameters = ", ".join([*positional, *(["*", *named] if named else [])])
    statements = f"{_docstring(operation)}{'return ' if answer else ''}{call}\n"
    return f"def {operation['operationId']}({parameters}) -> {returns}:\n{textwrap.indent(statements, '    ')}"


def _query_type(parameter: Json) -> str:
    type = _type(parameter["schema"], "types.")
    return type if parameter["required"] else f"{type} | None = None"


def _json_schema(message: Json) -> Json:
    return dict(message.get("content", {}).get("application/json", {}).get("schema", {}))


def _docstring(described: Json) -> str:
    text = described.get("description", "").replace("\\", "\\\\").replace('"', '\\"')
    lines = [part for line in text.splitlines() for part in textwrap.wrap(line, 106, break_on_hyphens=False) or [""]]
    return '"""{}\n"""\n'.format("\n".join(lines)) if len(lines) > 1 else "".join(f'"""{line}"""\n' for line in lines)


def _formatted(path: Path, text: str) -> str:
    """Ruff also removes the imports that turned out to be unused."""
    for step in (["format"], ["check", "--fix-only"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", "--stdin-filename", str(path)]
        text = subprocess.run(command, input=text, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return text


if __name__ == "__main__":
    for file, content in files().items():
        file.write_text(content, encoding="utf-8")
