"""`onefold listen`: see deliveries as an integration gets them."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onefold.client import ApiError, Onefold
from onefold.client.webhooks import SECRET
from onefold.jsontext import readable_json
from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.subscribing import FilterOption, read_filter, set_up

if TYPE_CHECKING:
    from onefold_cli.listener import Listener

NAME = "onefold listen"
PULL_SECONDS = 0.25
MAX_TYPES = 100  # As many as a manifest can declare.


def listen(
    secret: Annotated[
        str | None,
        typer.Option(envvar="ONEFOLD_WEBHOOK_SECRET", help="Only receive, for a connection that has this secret."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The loopback port. By default, a free one.")] = 0,
    events: Annotated[
        list[str] | None, typer.Option("--event", "-e", metavar="TYPE", help="A type to subscribe to. By default, all.")
    ] = None,
    filter: FilterOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Receive, verify and print deliveries until Ctrl-C.

    Without --secret it subscribes itself, and removes that subscription when it ends.
    """
    from onefold_cli.listener import Listener

    if secret and (events or filter):
        raise CommandError("With --secret, the connection's own subscriptions decide: leave out --event and --filter.")
    if secret and not SECRET.fullmatch(secret):
        raise CommandError("The secret must be the whsec_... that the connection was given.")

    show = partial(_show, as_json=as_json)
    show_refusal = partial(output.note, ("Refused a request: ", "bold red"))
    with suppress(KeyboardInterrupt), Listener(port, show, show_refusal) as listener:
        if secret:
            _receive(listener, secret)
        else:
            with connect() as api:
                types = events or [each["type"] for each in api.items("/v1/event-types")]
                if len(types) > MAX_TYPES:
                    raise CommandError(f"It can listen to {MAX_TYPES} types, not {len(types):,}. Choose with --event.")
                _subscribe_and_receive(api, listener, types, read_filter(filter))


def _subscribe_and_receive(api: Onefold, listener: "Listener", types: list[str], filter: Any) -> None:
    """Subscribes as a webhook if the server may reach this machine's loopback, and otherwise as a pull connection."""
    if api.url.startswith(("http://127.0.0.1:", "http://localhost:")):
        try:
            with ExitStack() as undo:
                connection, _ = set_up(api, undo, NAME, types, {"url": listener.url, "max_in_flight": 1}, filter)
                return _receive(listener, connection["secret"])
        except ApiError as error:
            if error.code != "address_refused":
                raise
            output.note(("For signed webhooks, start the server with ONEFOLD_EGRESS_ALLOW=127.0.0.0/8.", "dim"))
    with ExitStack() as undo:
        connection, _ = set_up(api, undo, NAME, types, {"kind": "pull"}, filter)
        return _pull(api, connection["id"], listener.verified)


def _receive(listener: "Listener", secret: str) -> None:
    listener.secret = secret
    with listener.serving():
        output.note(f"Listening at {listener.url} and verifying signatures. Ctrl-C ends it.")
        threading.Event().wait()


def _pull(api: Onefold, connection_id: str, show: Callable[[str, Any], None]) -> None:
    def show_each(deliveries: list[Any]) -> None:
        for delivery in deliveries:
            show(delivery["id"], delivery)

    output.note("Listening through a pull connection. Ctrl-C ends it.")
    api.pull(connection_id, show_each, idle_seconds=PULL_SECONDS)


def _show(id: str, event: Any, as_json: bool) -> None:
    if as_json:
        output.print_json({"id": id, **event}, indent=0)
        return
    subject = f"  {event['subject']}" if "subject" in event else ""
    output.say((event["timestamp"], "dim"), "  ", (event["type"], "bold green"), subject, "  ", (id, "dim"))
    output.say("  ", readable_json(event["data"]))
