"""`onefold connections`: where deliveries go."""

from typing import Annotated, Any, Literal

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.header_options import HeaderOption, read_headers
from onefold_cli.listings import Id, delete_if_agreed, group, show_list, show_one
from onefold_cli.options import JsonOption, YesOption

ConnectionKindOption = Annotated[
    Literal["webhook", "pull", "sqs", "eventbridge"], typer.Option("--kind", help="How the deliveries reach it.")
]
UrlOption = Annotated[str | None, typer.Option("--url", metavar="URL", help="The webhook's URL, or the SQS queue's.")]
BusOption = Annotated[str | None, typer.Option("--event-bus", metavar="ARN", help="The EventBridge bus.")]
RoleOption = Annotated[str | None, typer.Option("--role", metavar="ARN", help="The role to send to AWS with.")]
CapOption = Annotated[int | None, typer.Option("--max-in-flight", help="The most requests open at once; 16 at first.")]
RateOption = Annotated[float | None, typer.Option("--rate-limit", help="The most deliveries a second; 0 for no limit.")]
OrderedOption = Annotated[
    bool | None,
    typer.Option("--ordered/--unordered", help="Whether to keep each subject's deliveries in order."),
]
BatchOption = Annotated[
    int | None, typer.Option("--batch-size", help="The most deliveries in one request to a webhook; 1 at first.")
]

commands = group("Say where deliveries go.")


@commands.command("create")
def create_connection(
    installation: Annotated[str, typer.Argument(metavar="INSTALLATION")],
    kind: ConnectionKindOption = "webhook",
    url: UrlOption = None,
    bus: BusOption = None,
    role: RoleOption = None,
    cap: CapOption = None,
    rate: RateOption = None,
    ordered: OrderedOption = None,
    batch_size: BatchOption = None,
    headers: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Connect an installation to a destination, and print its secret or key."""
    settings = settings_of(url, bus, role, headers, ordered, batch_size, cap, rate)
    with connect() as api:
        body = {"installation_id": installation, "kind": kind, **settings}
        show_connection(api.post("/v1/connections", body), as_json)


@commands.command("list")
def list_connections(as_json: JsonOption = False) -> None:
    """List the connections."""
    show_list("/v1/connections", ["id", "name", "kind", "status", "url"], as_json)


@commands.command("edit")
def edit_connection(
    id: Id,
    url: UrlOption = None,
    bus: BusOption = None,
    role: RoleOption = None,
    cap: CapOption = None,
    rate: RateOption = None,
    ordered: OrderedOption = None,
    batch_size: BatchOption = None,
    headers: HeaderOption = None,
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Remove the webhook's headers.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Change a connection's address, headers, order or limits. It keeps its backlog.

    --header replaces all the stored headers. A URL with another scheme, host or port drops them.
    """
    if headers and no_headers:
        raise CommandError("Give --header or --no-headers, not both.")
    changes = settings_of(url, bus, role, headers, ordered, batch_size, cap, rate)
    if no_headers:
        changes["headers"] = {}
    with connect() as api:
        before = api.get(f"/v1/connections/{id}")
        after = api.patch(f"/v1/connections/{id}", changes)
    show_one(after, as_json)
    if before["header_names"] and not after["header_names"] and not no_headers:
        output.note("The headers were dropped, as they were for the old host. Set them again with --header.")


@commands.command("show")
def show(id: Id, as_json: JsonOption = False) -> None:
    """Show a connection, and why it is backing off if it is."""
    with connect() as api:
        show_one(api.get(f"/v1/connections/{id}"), as_json)


@commands.command("retry")
def retry(id: Id, as_json: JsonOption = False) -> None:
    """End a connection's backoff, and send what waits now."""
    with connect() as api:
        show_one(api.post(f"/v1/connections/{id}/retry"), as_json)


@commands.command("test")
def send_test_event(id: Id, as_json: JsonOption = False) -> None:
    """Send a test event and show the answer. Exits 1 unless it is acknowledged."""
    with connect() as api:
        result = api.post(f"/v1/connections/{id}/test")
    show_one(result, as_json)
    if not result["delivered"]:
        raise typer.Exit(1)


@commands.command("rotate")
def rotate(
    id: Id,
    revoke: Annotated[bool, typer.Option("--revoke-previous", help="End the old one now, if it has leaked.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a new secret or pull key. A webhook's old secret also signs for 24 hours."""
    with connect() as api:
        show_connection(api.post(f"/v1/connections/{id}/rotate-secret", {"revoke_previous": revoke}), as_json)


@commands.command("disconnect")
def disconnect(id: Id, yes: YesOption = False) -> None:
    """End a connection for good. Its waiting deliveries fail."""
    delete_if_agreed(f"/v1/connections/{id}", f"Disconnect {id} and fail its waiting deliveries?", yes)
    output.say(f"Disconnected {id}.")


def settings_of(
    url: str | None,
    bus: str | None,
    role: str | None,
    headers: list[str] | None,
    ordered: bool | None,
    batch_size: int | None,
    cap: int | None = None,
    rate: float | None = None,
) -> dict[str, Any]:
    address = {"url": url, "event_bus_arn": bus, "role_arn": role}
    options = address | {"ordered": ordered, "batch_size": batch_size, "max_in_flight": cap}
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if headers:
        given["headers"] = read_headers(headers)
    return given if rate is None else given | {"rate_limit": rate or None}


def show_connection(connection: dict[str, Any], as_json: bool) -> None:
    show_one(connection, as_json)
    if credential := next((name for name in ("secret", "key") if connection[name]), None):
        output.note((f"The {credential} is shown only this once.", "dim"))
