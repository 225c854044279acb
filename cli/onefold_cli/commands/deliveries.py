"""`onefold deliveries` and `onefold attention`: finding and retrying what went wrong."""

from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.listings import Id, group, path_segment, show_list, show_one, show_table
from onefold_cli.options import JsonOption, LimitOption, StatusOption

commands = group("Inspect and retry deliveries.")


@commands.command("list")
def list_deliveries(
    subscription: Annotated[str | None, typer.Option(metavar="ID", help="Only this subscription's.")] = None,
    record: Annotated[str | None, typer.Option(metavar="ID", help="Only of this record, KIND:KEY or subject.")] = None,
    status: StatusOption = None,
    limit: LimitOption = 50,
    as_json: JsonOption = False,
) -> None:
    """List deliveries, newest first."""
    fields = ["id", "event_type", "status", "attempts", "error", "updated_at"]
    if status == "skipped_filter":
        fields = ["id", "event_type", "skip_reason", "updated_at"]
    show_list(
        "/v1/deliveries", fields, as_json, limit=limit, subscription_id=subscription, record_id=record, status=status
    )


@commands.command("show")
def show(id: Id, as_json: JsonOption = False) -> None:
    """Show a delivery, its event and every attempt."""
    with connect() as api:
        delivery, attempts = api.get(f"/v1/deliveries/{id}"), list(api.items(f"/v1/deliveries/{id}/attempts"))
    if as_json:
        output.print_json(delivery | {"history": attempts})
        return
    show_one(delivery)
    if attempts:
        output.say()
        show_table(attempts, ["number", "started_at", "duration_ms", "status", "error", "response"])


@commands.command("retry")
def retry(ids: Annotated[list[str], typer.Argument(metavar="ID...", parser=path_segment)]) -> None:
    """Send deliveries again now, each with a fresh schedule."""
    with connect() as api:
        for id in ids:
            api.post(f"/v1/deliveries/{id}/retry")
            output.say(f"{id} is queued again.")


@commands.command("reroute")
def reroute() -> None:
    """Route again the events that were set aside."""
    with connect() as api:
        output.say(f"Routing {output.count(api.post('/v1/unroutable-events/retry')['count'], 'event')} again.")


def attention(
    dismiss: Annotated[
        str | None, typer.Option(metavar="ID", help="First dismiss this gap in a table's events.")
    ] = None,
    limit: LimitOption = 50,
    as_json: JsonOption = False,
) -> None:
    """List what a person should act on."""
    if dismiss:
        with connect() as api:
            api.delete(f"/v1/table-gaps/{path_segment(dismiss)}")
        output.note(f"Dismissed {dismiss}.")
    for item in show_list("/v1/attention", ["id", "since", "message"], as_json, limit=limit):
        if item["kind"] == "table_gap" and not as_json:
            output.note(f"Once integrations are put right: onefold attention --dismiss {item['id']}")
        if item["kind"] == "missed_changes" and not as_json:
            output.note(f"To send what it missed: onefold subscriptions catch-up {item['id']}")
        if item["kind"] == "invalid_event" and not as_json:
            output.note(f"To see what it held: onefold invalid-events show {item['id']}")
