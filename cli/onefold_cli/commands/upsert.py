"""`onefold upsert`."""

from typing import Annotated

import typer
from msgspec import Raw
from msgspec.json import decode

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.json_input import json_object
from onefold_cli.options import JsonOption, KindOption


def upsert(
    source_id: Annotated[str, typer.Argument(metavar="SOURCE:ID", help="The source's name ends at the first colon.")],
    fields: Annotated[str, typer.Argument(metavar="JSON", help='Such as {"job_title": "Buyer"}.')],
    kind: KindOption = "contact",
    as_json: JsonOption = False,
) -> None:
    """Make or edit the one record that has a source's id. For many, import a file with --source."""
    source, _, id = source_id.partition(":")
    if not (source and id):
        raise CommandError(f"Name the record as SOURCE:ID, such as hubspot:101, and not {source_id!r}.")
    given = decode(json_object(fields, "The second argument"), type=dict[str, Raw])
    if given.keys() & {"source", "id"}:
        raise CommandError("Leave source and id out of the JSON, since SOURCE:ID gives them.")
    with connect() as api:
        record = api.post(f"/v1/{kind}s/upsert", {"source": source, "id": id, **given})
    if as_json:
        output.print_json(record)
    else:
        output.say(f"Saved {source_id} as {record['id']}, version {record['version']}.")
