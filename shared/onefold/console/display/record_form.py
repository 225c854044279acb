"""Turns a record into the inputs of its form, and the submitted form back into the record's fields.

Only what the person changed is sent on, so a value that a form cannot spell exactly is never rewritten by passing
through one.
"""

import re
from itertools import zip_longest
from typing import Any

from onefold.console.display.formats import as_json
from onefold.console.requests import Fields
from onefold.errors import Invalid
from onefold.ids import ID_SUFFIX
from onefold.jsontext import from_users_json
from onefold.records import indexing, links, reads
from onefold.records.kinds import ORGANIZATION, RecordKind, display_name
from onefold.records.models import Address, Record
from onefold.runtime import Tx

LISTS = ("emails", "phones", "domains", "tags")
ADDRESS = tuple(Address.model_fields)

Texts = dict[str, list[str]]
"""The values of each input, by its name. Those of a field are named `field` or `field.part`."""

_ORGANIZATION_ID = re.compile(rf"\b{ORGANIZATION.id_prefix}_{ID_SUFFIX}\b")


def texts_of(tx: Tx, kind: RecordKind, record: Record) -> Texts:
    organizations = reads.load(tx, ORGANIZATION, links.linked_ids(record))
    names = {id: display_name(organization) for id, organization in organizations.items()}
    inputs = (_inputs(field, record[field], names) for field in kind.fields)
    return {name: values for each in inputs for name, values in each.items()}


def changed_fields(tx: Tx, kind: RecordKind, record: Record, form: Fields) -> Record:
    """The fields whose inputs differ from what the record showed, not yet validated."""
    shown = texts_of(tx, kind, record)
    typed = {name: form.all(name) for name in shown}
    # An organization counts as its id, because its name may have changed since the form was drawn.
    links_input = "parent_id" if kind is ORGANIZATION else "organizations.name"
    shown[links_input], typed[links_input] = list(links.linked_ids(record)), _with_ids(form, links_input)
    edited = {
        name.partition(".")[0] for name in shown if _comparable(name, typed[name]) != _comparable(name, shown[name])
    }
    return {field: _value(tx, field, form) for field in kind.fields if field in edited}


def _with_ids(form: Fields, name: str) -> list[str]:
    """Each organization's name that is still as the form showed it is replaced by the id that it stood for."""
    rows = zip_longest(form.all(name), form.all("linked.name"), form.all("linked.id"), fillvalue="")
    return [id if id and _comparable(name, [text]) == _comparable(name, [was]) else text for text, was, id in rows]


def _inputs(field: str, value: Any, names: dict[str, str]) -> Texts:
    match field:
        case "address":
            return {f"address.{part}": [(value or {}).get(part) or ""] for part in ADDRESS}
        case "organizations":
            return {
                "organizations.name": [names.get(link["id"], link["id"]) for link in value],
                "organizations.role": [link["role"] or "" for link in value],
            }
        case "external_ids":
            return {f"external_ids.{part}": [each[part] for each in value] for part in ("source", "id")}
        case "parent_id":
            return {field: [names.get(value, value or "")]}
        case "email_opt_out":
            return {field: ["on"] if value else []}
        case "custom":
            return {field: [as_json(value) if value else ""]}
    return {field: ["\n".join(value) if field in LISTS else value or ""]}


def _value(tx: Tx, field: str, form: Fields) -> Any:
    match field:
        case "address":
            return {part: form[f"address.{part}"] for part in ADDRESS}
        case "organizations":
            rows = zip_longest(_with_ids(form, "organizations.name"), form.all("organizations.role"), fillvalue="")
            return [{"id": _organization(tx, field, text), "role": role} for text, role in rows if text.strip()]
        case "external_ids":
            rows = zip_longest(form.all("external_ids.source"), form.all("external_ids.id"), fillvalue="")
            return [{"source": source, "id": id} for source, id in rows if source.strip() or id.strip()]
        case "parent_id":
            text = "".join(_with_ids(form, field)[:1])
            return _organization(tx, field, text) if text.strip() else None
        case "email_opt_out":
            return field in form
        case "custom":
            return read_json(field, form[field].strip() or "{}")
    if field in LISTS:
        return [line for line in form[field].split("\n") if line.strip()]
    return form[field].strip() or None


def read_json(field: str, text: str) -> Any:
    try:
        return from_users_json(text) if text.strip() else None
    except (ValueError, RecursionError) as error:
        raise Invalid(field, f"is not valid JSON: {error}") from None


def _organization(tx: Tx, field: str, text: str) -> str:
    """The id that is in the text, or else that of the one organization with this name."""
    if id := _ORGANIZATION_ID.search(text):
        return id[0]
    term = indexing.name_term(text)
    ids = reads.ids_by_term(tx, ORGANIZATION, [term]).get(term, [])
    if len(ids) != 1:
        cause = "more than one organization is" if ids else "no organization is"
        raise Invalid(field, f"{cause} named {text[:80]!r}; choose one of the suggestions")
    return ids[0]


def _comparable(name: str, values: list[str]) -> list[str]:
    """Removes what a browser changes by itself: line breaks in a one-line input, and the blank row at the end."""
    breaks = "\n" if name in (*LISTS, "custom", "address.street") else ""
    cleaned = [re.sub(r"\r\n?|\n", breaks, value) for value in values]
    while cleaned and not cleaned[-1]:
        cleaned.pop()
    return cleaned
