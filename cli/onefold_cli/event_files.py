"""Publishes a JSON Lines file of events, for `publish --from`."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw

from onefold.client import ApiError, Onefold, OnefoldError
from onefold_cli import output
from onefold_cli.errors import CommandError
from onefold_cli.json_input import json_object, name_of, read_text

EVENTS_PER_REQUEST = 1000
BYTES_PER_REQUEST = 1_500_000  # Escaping can triple it on the way to a Lambda, which takes 6 MB.

Events = dict[int, Raw]
"""By the number of each one's line."""


def read_events(file: Path) -> Events:
    """Reads it all first, so that a file that was cut short publishes nothing."""
    lines = enumerate(read_text(file).split("\n"), start=1)
    try:
        return {number: json_object(line, f"Line {number}") for number, line in lines if line.strip()}
    except CommandError as error:
        advice = "Each line must hold one whole event. Nothing was published."
        raise CommandError(f"{name_of(file)}: {error} {advice}") from None


def publish_events(api: Onefold, events: Events) -> None:
    """Each request is published whole or not at all. If one fails, the error says how far the file got."""
    done = 0
    with output.progress("Publishing") as update:
        for lines in _in_requests(events):
            earlier = f"Every event before line {lines[0]} was published" if done else "Nothing was published before it"
            unknown = f"The request for lines {lines[0]} to {lines[-1]} may or may not have been published. {earlier}."
            try:
                api.post("/v1/events/batch", {"data": [events[line] for line in lines]})
            except (OnefoldError, KeyboardInterrupt) as error:
                if not isinstance(error, ApiError) or error.status >= 500:
                    raise CommandError(f"{error} {unknown}".strip()) from None
                outcome = f"{earlier}, and no other." if done else "Nothing was published."
                raise CommandError(f"{_refusal(error, lines).rstrip('.')}. {outcome}") from None
            done += len(lines)
            update(done, len(events))


def _in_requests(events: Events) -> Iterator[list[int]]:
    lines: list[int] = []
    size = 0
    for line, event in events.items():
        if lines and (len(lines) == EVENTS_PER_REQUEST or size + len(event) > BYTES_PER_REQUEST):
            yield lines
            lines, size = [], 0
        lines.append(line)
        size += len(event)
    if lines:
        yield lines


def _refusal(error: ApiError, lines: list[int]) -> str:
    """The API names an event by its position in the request, and the user knows it by its line."""
    for each in error.problem.get("errors") or ():
        if found := re.fullmatch(r"data\.([0-9]+)\.?(.*)", each["field"], re.DOTALL):
            return ": ".join(filter(None, [f"Line {lines[int(found[1])]}", found[2], each["message"]]))
    return f"Line {lines[0]}: {error}" if error.status == 413 else str(error)
