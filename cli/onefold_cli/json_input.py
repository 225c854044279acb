"""JSON that the user gives in an argument or a file. It goes to the server as it was written, so no number changes."""

import io
import json
import sys
from pathlib import Path

from msgspec import Raw

from onefold.jsontext import from_users_json
from onefold_cli.errors import CommandError


def name_of(file: Path) -> str:
    return "Standard input" if str(file) == "-" else file.name


def read_text(file: Path) -> str:
    """`-` is standard input. Every line of the result ends in a plain newline, whatever the file's did."""
    content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    try:
        return io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content)).read()
    except UnicodeDecodeError:
        raise CommandError(f"{name_of(file)} is not UTF-8 text.") from None


def json_object(text: str, what: str) -> Raw:
    """`what` names the text in an error, as in "The data"."""
    try:
        content = text.encode()
        is_object = isinstance(from_users_json(text), dict)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise CommandError(f"{what} is not JSON: {error.msg} ({line}column {error.colno}).") from None
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{what} is not JSON: {error}.") from None
    if not is_object:
        raise CommandError(f"{what} must be a JSON object.")
    return Raw(content)
