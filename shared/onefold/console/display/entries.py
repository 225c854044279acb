"""Says in words what an entry of the audit log, or of an installation's history, changed."""

from collections import defaultdict

from onefold.audit import AuditEntry
from onefold.console.display.formats import count
from onefold.event_types.catalog import VERBS

EVERY_FIELD = ["*"]


def sentences(entry: AuditEntry) -> list[str]:
    details = entry.details
    match entry.action:
        case "installation.created":
            limits = details.get("accepted_fields", {})
            return [
                f"Accepted {', '.join(details.get('accepted_events', ())) or 'no event type'}.",
                *(f"Of {name}, only {', '.join(fields) or 'ids'}." for name, fields in limits.items()),
            ]
        case "installation.fields_accepted":
            return _of_fields(
                details["fields"], "Now also gets {fields} of {names}.", "Now gets every field of {names}."
            )
        case "installation.fields_withdrawn":
            return _of_fields(
                details["fields"], "No longer gets {fields} of {names}.", "Now gets only chosen fields of {names}."
            )
        case "invalid_events.dismissed":
            return [f"Dismissed {count(details['count'], 'invalid event')}."]
        case "subject.erased":
            return [f"Erased the data of {count(details['count'], 'event')}. The log does not name their subject."]
        case "key.created" if "installation_id" in details:
            return ["It sees only one installation's connections, subscriptions and deliveries."]
    return []


def _of_fields(by_type: dict[str, list[str]], of_some: str, of_all: str) -> list[str]:
    """Types with the same change share a sentence, and a kind stands for its four types."""
    alike = defaultdict(list)
    for type, fields in by_type.items():
        kind = type.rpartition(".")[0]
        is_whole_kind = all(by_type.get(f"{kind}.{verb}") == fields for verb in VERBS)
        alike[tuple(fields)].append(kind if is_whole_kind else type)
    return [
        (of_all if list(fields) == EVERY_FIELD else of_some).format(
            fields=", ".join(fields), names=", ".join(sorted({*names}))
        )
        for fields, names in alike.items()
    ]
