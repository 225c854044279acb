"""How a cell fills each field of a parsed row. No cell is lost: what fills no field is kept in `custom`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from onefold.imports import cells
from onefold.imports.cells import as_json, as_text
from onefold.imports.columns.known_names import normalized_name
from onefold.imports.models import Column
from onefold.imports.values import consent, dates, lists
from onefold.imports.values.parsed_rows import OWN_ID, Link, ParsedRow
from onefold.records import names
from onefold.records.models import MAX_PHONES

_SET_BY_ONEFOLD = ("version", "created_at", "updated_at")
_NO_COMPANY = {"-", "--", "n/a", "#n/a", "(no value)"}  # Or unrelated people would share an organization called "-".


def keep_in_custom(parsed: ParsedRow, column: Column, value: Any) -> None:
    if not (parsed.from_own_export and column.name in _SET_BY_ONEFOLD):
        parsed.custom[column.name] = value


def keep_unused_birth_part(parsed: ParsedRow, column: Column, value: Any) -> None:
    """Such as a year with no day. Some address books write 0 for a part that they lack."""
    birth_date = parsed.fields.get("birth_date", "")
    is_used = birth_date[:1].isdigit() if column.field == "birth_year" else birth_date
    if not is_used and as_text(value).strip("0"):
        keep_in_custom(parsed, column, value)


def keep_unused_phone_part(parsed: ParsedRow, column: Column, value: Any) -> None:
    """Such as a country with no number, or beside a number that has another country's code."""
    digits = re.sub(r"\D", "", cells.whole_number(as_text(value))).lstrip("0")
    wanted = {"phone_country": f"+{digits}", "phone_extension": f"ext. {digits}"}.get(column.field, digits)
    if not any(wanted in phone for phone in parsed.fields.get("phones", ())):
        keep_in_custom(parsed, column, value)


def read_text(parsed: ParsedRow, column: Column, value: Any) -> None:
    text = _one_line(parsed, value)
    if text and parsed.fields.setdefault(column.field, text) != text:
        keep_in_custom(parsed, column, value)


def _one_line(parsed: ParsedRow, value: Any) -> str:
    text = as_text(value)
    return text if parsed.from_own_export else " ".join(text.split())


def read_job_title(parsed: ParsedRow, column: Column, value: Any) -> None:
    is_honorific = names.is_honorific(as_text(value)) and normalized_name(column.name) == "title"
    (keep_in_custom if is_honorific else read_text)(parsed, column, value)


def read_full_name(parsed: ParsedRow, column: Column, value: Any) -> None:
    name, fields = _one_line(parsed, value), parsed.fields
    person = _without_company(name, parsed, column)
    parts = names.split_name(person, fields.get("first_name", ""), fields.get("last_name", ""))
    fields |= {key: part for key, part in zip(("first_name", "last_name"), parts, strict=True) if part}
    if name not in (" ".join(filter(None, parts)), *parts):
        keep_in_custom(parsed, column, value)


def _without_company(name: str, parsed: ParsedRow, column: Column) -> str:
    """Odoo writes `Acme, Ann Lee`. A single word after the company is more likely a first name: `Ford, Henry`."""
    rest = name.removeprefix(f"{parsed.links[0].name}, ") if parsed.links else name
    has_company = rest != name and " " in rest
    return rest if has_company and normalized_name(column.name) in ("displayname", "completename") else name


def read_list(read: Callable[[Any, bool], Iterator[lists.Item]], parsed: ParsedRow, column: Column, value: Any) -> None:
    for item in read(value, parsed.from_own_export):
        if item.expected:
            parsed.keep_as_typed(column, item.text, item.expected)
            continue
        listed = parsed.fields.setdefault(column.field, [])
        listed.append(item.text)
        if len(listed) > MAX_PHONES or as_text(value)[0] in "[{":
            parsed.needs_validation = True  # The list may be too long, and values inside JSON have not been tidied.
        if item.warning:
            parsed.warnings.append(f"{column.name}: {item.text!r} {item.warning}")


def read_links(parsed: ParsedRow, column: Column, value: Any) -> None:
    items = as_json(value)
    for item in items if isinstance(items, list) else [items]:
        parts = item if isinstance(item, dict) else {"name": item}
        link = Link(*(as_text(parts[key]).strip() or None if parts.get(key) else None for key in Link._fields))
        if link.name or link.id:
            parsed.links.append(link)
        else:
            keep_in_custom(parsed, column, value)


def read_link_name(parsed: ParsedRow, column: Column, value: Any) -> None:
    name = _one_line(parsed, value)
    if not name or any(link.name == name for link in parsed.links):
        return
    if (parsed.links or name.lower() in _NO_COMPANY) and not parsed.from_own_export:
        keep_in_custom(parsed, column, value)
    else:
        parsed.links.append(Link(name))


def read_link_id(parsed: ParsedRow, column: Column, value: Any) -> None:
    id = cells.whole_number(as_text(value))
    if not OWN_ID.fullmatch(id):
        keep_in_custom(parsed, column, value)
    if not (cells.is_damaged_number(id) or cells.is_no_id(id)):
        parsed.links[:1] = [parsed.links[0]._replace(id=id) if parsed.links else Link(id=id)]


def read_consent(parsed: ParsedRow, column: Column, value: Any) -> None:
    text = as_text(cells.value_of(value))[: cells.MAX_KEYWORD_LENGTH]
    answer = None if column.field == "email_status" else consent.yes_or_no(text)
    is_opt_out = column.field == "email_opt_out"
    # The flag cannot hold a date, a status, an opt-in, or which list was left, so such a cell is kept as well.
    if answer is None or not (is_opt_out and column.rank):
        keep_in_custom(parsed, column, value)
    if _means_opted_out(parsed, column, text) if answer is None else answer == is_opt_out:
        parsed.fields["email_opt_out"] = True
        parsed.opt_out_cells += ((column.name, value),) if column.name in parsed.custom else ()


def _means_opted_out(parsed: ParsedRow, column: Column, text: str) -> bool:
    if normalized_name(column.name) == "status" and column.rank and consent.may_be_of_anything(text):
        return False
    if (opted_out := consent.says_opted_out(text)) is not None:
        return opted_out
    if column.field == "email_opt_in":
        return consent.is_refusal(text)
    if column.field != "email_opt_out" or cells.is_placeholder(text) or dates.is_unset(text):
        return False
    if not re.search(r"\d{4}|\d[-/.]\d+[-/.]\d", text):  # A date says when they opted out.
        parsed.warnings.append(f"{column.name}: {text[:80]!r} is neither yes nor no, so it counts as an opt-out.")
    return True


def read_external_ids(parsed: ParsedRow, column: Column, value: Any) -> None:
    items = as_json(value)
    if not (isinstance(items, list) and all(map(_is_external_id, items))):
        keep_in_custom(parsed, column, value)
    elif items:
        parsed.fields["external_ids"] = items


def _is_external_id(item: Any) -> bool:
    return isinstance(item, dict) and item.keys() == {"source", "id"} and all(isinstance(v, str) for v in item.values())


def read_custom_fields(parsed: ParsedRow, column: Column, value: Any) -> None:
    if isinstance(fields := as_json(value), dict):
        parsed.custom.update(fields)
    else:
        keep_in_custom(parsed, column, value)
