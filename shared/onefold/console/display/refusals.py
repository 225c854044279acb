"""Words a refusal for a person. The domains word theirs for the API, with ids and the API's names for fields.

Every refusal in the console passes through `explain`. To improve one, add its field to `_LABELS`, or its code to
`_BY_CODE` if all of its advice is for programs.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import psycopg

from onefold.console.display.formats import words
from onefold.console.display.names import Name, Names
from onefold.errors import FieldError, Refusal
from onefold.ids import ID_SUFFIX
from onefold.runtime import Runtime
from onefold.web.problems import ProblemDocument
from onefold.workspaces.keys import Caller

NameOf = Callable[[str], Name]

ID = rf"\b(?:[a-z]+_{ID_SUFFIX}|dlv_[0-9a-f]{{28}})\b"
_CHANGED = "This has changed since you opened the page. Reload it to see how."
_BY_CODE = {
    "version_conflict": _CHANGED,
    "fingerprint_mismatch": _CHANGED,
    "too_many_rotations": "It was rotated too often in the last 24 hours. Tick “End the old one now”, or wait.",
}

# What the forms call a field, where that is not its name in words.
_LABELS = {
    "absorbed_ids": "Records",
    "record_ids": "Records",
    "survivor_id": "Survivor",
    "events": "Event types",
    "accepted_events": "Event types",
    "accepted_fields": "Fields",
    "installation_id": "Installation",
    "integration_id": "Integration",
    "connection_id": "Connection",
    "subscription_id": "Subscription",
    "max_in_flight": "Requests at once",
    "rate_limit": "Deliveries a second",
    "ordered": "Order",
    "since": "Changes since",
    "statuses": "Those that are",
    "mapping": "Columns",
    "due_on": "Due",
    "q": "Search",
}
# Nobody types these. If one is wrong, the page is old or its address was edited.
_HIDDEN_FIELDS = ("cursor", "version", "fingerprint", "limit", "sent", "seen")
_OUT_OF_DATE = "This page is out of date, or its address is incomplete. Open it again from the menu."

# What an id's prefix stands for, where that is not a word.
_NOUNS = {"org": "organization", "dlv": "delivery", "evt": "event", "ws": "workspace", "dup": "group"}
_PHRASES = {
    r"\bpaused_by_failures\b": "paused by failures",
    r"\bskipped_filter\b": "filtered out",
    r"\btable gap\b": "notice",
    r"`ordered`": "“In order for each subject”",
    r"\bthe manifest of ": "",
    r"\bdoes not declare\b": "does not ask for",
    r"(?<=\w) declares\b": " asks for",
    r"\bTake it out of that manifest\b": "Take it out of that integration's types",
    r"(?<=is not in the expected form), .*": "",
    r" To edit that record, quote its version, \d+\.": "",
    rf"\b([Tt]here is no) (?:such )?([a-z ]+) {ID}": r"\1 such \2",
}


class Line(NamedTuple):
    text: str
    field: str | None = None
    """The API's name for it, by which the page's script marks the input."""


def explain(problem: ProblemDocument, runtime: Runtime, caller: Caller | None) -> list[Line]:
    name_of = cache(partial(_look_up, runtime, caller))
    if problem.code in _BY_CODE:
        return [Line(_BY_CODE[problem.code])]
    if not problem.errors:
        return [Line(_as_sentence(plainly(problem.detail, name_of)))]
    return list(dict.fromkeys(_of_field(error, name_of) for error in problem.errors))


def plainly(message: str, name_of: NameOf) -> str:
    """The message with a name for each id, and without the API's terms."""
    for phrase, plain in _PHRASES.items():
        message = re.sub(phrase, plain, message)
    message = re.sub(r"\b\w+_ids\.(\d+)", lambda found: _position(found[1]), message)
    return re.sub(ID, lambda found: _named(found[0], name_of), message)


def _look_up(runtime: Runtime, caller: Caller | None, id: str) -> Name:
    """The request's own transaction was rolled back. If no name can be read, the refusal is still shown."""
    if caller:
        scope = caller.workspace_id, caller.key_id, "", caller.installation_id
        with suppress(psycopg.Error, Refusal), runtime.transaction(*scope) as tx:
            return Names(tx, caller).of(id)
    return Name(id, id=id)


def _of_field(error: FieldError, name_of: NameOf) -> Line:
    field, message = error["field"], plainly(error["message"], name_of)
    first, *inner = field.split(".")
    if first in _HIDDEN_FIELDS:
        return Line(_OUT_OF_DATE)
    if re.fullmatch(r"line \d+", field):  # Of a file, so the place matters whatever the message.
        return Line(f"{field.capitalize()}: {message}", field)
    if first == "body" or re.match(rf"(the manifest of )?{ID}|[A-Z]", error["message"]):  # It has its own subject.
        return Line(_as_sentence(message), field)
    label = _named(first, name_of) if re.fullmatch(ID, first) else _LABELS.get(first) or words(first)
    place = ", ".join(_position(part) if part.isdecimal() else part for part in _joined(inner))
    return Line(f"{label} ({place}): {message}" if place else f"{label}: {message}", field)


def _joined(parts: list[str]) -> list[str]:
    """Neighbouring names make one dotted name, which may be the user's own. Pydantic's marks, as in `[key]`, go."""
    path = ".".join(part for part in parts if "[" not in part)
    return [*filter(None, re.split(r"(?:^|\.)(\d+)(?:\.|$)", path))]


def _position(index: str) -> str:
    return f"no. {int(index[:9]) + 1}"


def _named(id: str, name_of: NameOf) -> str:
    name, prefix = name_of(id), id.rpartition("_")[0]
    return f"that {_NOUNS.get(prefix, prefix)}" if name.id else f"“{name.text}”"


def _as_sentence(text: str) -> str:
    """A first word that may be a name, such as `invoice.paid`, keeps its spelling."""
    text = re.sub(r"^(that|there|the|a|an|no)\b(?= )", lambda found: found[0].capitalize(), text)
    return text if text.endswith((".", "?", "!")) else f"{text}."
