"""Survivorship rules as people type them, in a command or in the console: `job_title=newest`, `custom.Stage=Won,Lost`.

As in CSV, a field with an equals sign or a value with a comma stands in double quotes.
"""

import csv
import re
from collections.abc import Iterable
from typing import Any

from onefold.errors import Invalid

_LINE = re.compile(r'\s*(?:"((?:[^"]|"")+)"\s*|([^=]+))=(.+)', re.DOTALL)


def read(rule_lines: Iterable[str], rank_lines: Iterable[str]) -> dict[str, Any]:
    """The rule of each field, as the API takes it."""
    given: list[tuple[str, Any]] = [_split(line, "rule", "job_title=newest") for line in rule_lines]
    for field, text in (_split(line, "rank", "custom.Stage=Customer,Lead") for line in rank_lines):
        values = next(csv.reader([" ".join(text.split())], skipinitialspace=True), [])
        given.append((field, {"rank": [*filter(None, map(str.strip, values))]}))
    rules: dict[str, Any] = {}
    for field, rule in given:
        if field in rules:
            raise Invalid(field, "has two rules")
        rules[field] = rule
    return rules


def write(rules: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The lines that `read` takes."""
    rule_lines, rank_lines = [], []
    for field, rule in rules.items():
        if isinstance(rule, str):
            rule_lines.append(f"{_quoted(field, '=')}={rule}")
        else:
            values = (_quoted(" ".join(str(value).split()), ",") for value in rule["rank"])
            rank_lines.append(f"{_quoted(field, '=')}={', '.join(values)}")
    return rule_lines, rank_lines


def _split(line: str, what: str, example: str) -> tuple[str, str]:
    if not (match := _LINE.fullmatch(line)):
        raise Invalid(what, f"{line[:80]!r} is not a field, = and a {what}, as in {example}")
    return match[1].replace('""', '"') if match[1] else match[2].strip(), match[3].strip()


def _quoted(text: str, separator: str) -> str:
    is_plain = separator not in text and '"' not in text and text == text.strip()
    return text if is_plain else '"' + text.replace('"', '""') + '"'
