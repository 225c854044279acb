"""Sets up an integration in one step: its manifest, an installation, a connection and its subscriptions."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from onefold.client import Onefold
from onefold.jsontext import from_users_json
from onefold_cli.errors import CommandError
from onefold_cli.field_options import AcceptedFields

EventsOption = Annotated[
    list[str], typer.Option("--event", "-e", metavar="TYPE", help="An event type. Repeat it for several.")
]
FilterOption = Annotated[
    str | None, typer.Option("--filter", metavar="JSON", help="Deliver only what this is true of.")
]


def read_filter(text: str | None) -> Any:
    try:
        return None if text is None else from_users_json(text)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"The filter is not JSON: {error}.") from None


def consent(integration_id: str, events: Sequence[str], fields: AcceptedFields | None) -> dict[str, Any]:
    """The body of a new installation."""
    return {"integration_id": integration_id, "accepted_events": events, "accepted_fields": fields or {}}


def set_up(
    api: Onefold,
    undo: ExitStack,
    name: str,
    events: Sequence[str],
    destination: dict[str, Any],
    filter: Any,
    fields: AcceptedFields | None = None,
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the connection and its subscriptions. Closing `undo` removes all that was made, also after a refusal."""

    def make(resource: str, body: dict[str, Any]) -> dict[str, Any]:
        made: dict[str, Any] = api.post(f"/v1/{resource}", body)
        undo.callback(api.delete, f"/v1/{resource}/{made['id']}")
        return made

    integration = make("integrations", {"name": name, "events": events})
    installation = make("installations", consent(integration["id"], events, fields))
    connection = make("connections", {"installation_id": installation["id"], "name": name, **destination})
    body = {"connection_id": connection["id"], "filter": filter}
    return connection, [make("subscriptions", body | {"event_type": type}) for type in integration["events"]]
