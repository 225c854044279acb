"""Consent by field, as commands take it. Nothing here lets an installation receive more unless the user agrees."""

import csv
from collections.abc import Sequence
from typing import Annotated

import typer

from onefold.client import Onefold
from onefold_cli import output
from onefold_cli.errors import CommandError

FORM = "KIND|TYPE=FIELD,..."
HELP = "The only fields of this kind or type that it receives, as in contact=first_name,custom.tier."

FieldsOption = Annotated[list[str] | None, typer.Option("--fields", metavar=FORM, help=f"{HELP} Repeat for several.")]

AcceptedFields = dict[str, list[str]]


def read_fields(given: Sequence[str] | None) -> AcceptedFields:
    """`contact=` accepts no field but the ids and the version. A name that is given twice gets both lists."""
    accepted: AcceptedFields = {}
    for each in given or ():
        name, equals, fields = each.partition("=")
        if not (name and equals):
            raise CommandError(f"Fields are given as in contact=first_name,last_name, not as {each}.")
        accepted.setdefault(name, []).extend(split_names(fields, "A list of fields"))
    return accepted


def split_names(text: str, what: str) -> list[str]:
    """As in a CSV file, a name that holds a comma goes in double quotes."""
    try:
        return [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    except csv.Error:
        raise CommandError(f"{what} takes names with commas between them. Put an odd one in double quotes.") from None


def added_fields(old: AcceptedFields, new: AcceptedFields) -> list[str]:
    """In words, what the new lists have and the old ones lack. A name with no list has every field."""
    added = [f"every field of {name}" for name in old if name not in new]
    return added + [f"{field} of {name}" for name in old for field in new.get(name, ()) if field not in old[name]]


def unlimited_types(api: Onefold, types: Sequence[str], accepted: AcceptedFields) -> list[str]:
    """In words, those of the types that no list covers although there are lists, which may be an oversight."""
    if not accepted:
        return []
    kinds = {each["type"]: each["kind"] for each in api.items("/v1/event-types")}
    return [
        f"every field of {type}"
        for type in types
        if type not in accepted and kinds.get(type) not in accepted and type != f"{kinds.get(type)}.deleted"
    ]


def confirm_widening(receiver: str, more: Sequence[str], yes: bool) -> None:
    if more and not yes:
        output.confirm(f"Let {receiver} also receive {', '.join(more)}?")
