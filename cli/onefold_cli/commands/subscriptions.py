"""`onefold subscriptions`: which events a connection gets, with catch-ups, replays and backfills."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.listings import Id, delete_if_agreed, edit_and_show, group, show_list, show_one, show_table
from onefold_cli.options import JsonOption, StatusOption, YesOption
from onefold_cli.subscribing import FilterOption, read_filter

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
TIME_HELP = "A time such as 2027-03-01T09:00Z, or how long ago: 30m, 2h, 7d."

SinceOption = Annotated[str | None, typer.Option("--since", metavar="TIME", help=TIME_HELP)]
UntilOption = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Likewise. By default, now.")]


commands = group("Pause, resume, catch up, replay and backfill subscriptions.")


@commands.command("create")
def subscribe(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION")],
    type: Annotated[str, typer.Argument(metavar="TYPE")],
    filter: FilterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Subscribe a connection to one event type."""
    body = {"connection_id": connection, "event_type": type, "filter": read_filter(filter)}
    with connect() as api:
        show_one(api.post("/v1/subscriptions", body), as_json)


@commands.command("list")
def list_subscriptions(status: StatusOption = None, as_json: JsonOption = False) -> None:
    """List the subscriptions."""
    fields = ["id", "event_type", "status", "obstacle", "retrying", "consecutive_dead", "missed", "connection_id"]
    show_list("/v1/subscriptions", fields, as_json, status=status)


@commands.command("show")
def show_subscription(id: Id, as_json: JsonOption = False) -> None:
    """Show a subscription, with its filter."""
    with connect() as api:
        show_one(api.get(f"/v1/subscriptions/{id}"), as_json)


@commands.command("filter")
def change_filter(id: Id, filter: Annotated[str, typer.Argument(metavar="JSON")], as_json: JsonOption = False) -> None:
    """Replace a subscription's filter. `null` removes it."""
    changes = {"filter": read_filter(filter)}
    edit_and_show(f"/v1/subscriptions/{id}", lambda _: changes, as_json)


@commands.command("try-filter")
def try_filter(id: Id, filter: Annotated[str, typer.Argument(metavar="JSON")], as_json: JsonOption = False) -> None:
    """Show which of the latest events a filter would send. Nothing is saved or sent."""
    with connect() as api:
        subscription = api.get(f"/v1/subscriptions/{id}")
        trial = {name: subscription[name] for name in ("installation_id", "event_type")}
        tried = api.post("/v1/filter-trials", trial | {"filter": read_filter(filter)})["data"]
    if as_json:
        output.print_json(tried)
    elif tried:
        show_table(tried, ["occurred_at", "record_id", "outcome", "skip_reason"])
    else:
        output.note(f"The filter is valid. There are no recent {trial['event_type']} events to try it on.")


@commands.command("pause")
def pause(id: Id, as_json: JsonOption = False) -> None:
    """Make no more deliveries. Those that are waiting keep waiting."""
    edit_and_show(f"/v1/subscriptions/{id}", lambda _: {"status": "paused"}, as_json)


@commands.command("resume")
def resume(id: Id, as_json: JsonOption = False) -> None:
    """Resume a paused subscription. The changes made meanwhile need a catch-up."""
    edit_and_show(f"/v1/subscriptions/{id}", lambda _: {"status": "active"}, as_json)


@commands.command("catch-up")
def catch_up(id: Id, as_json: JsonOption = False) -> None:
    """Send all that a subscription missed: dead and failed deliveries, and changes made while it was stopped."""
    expired = _send_again(f"/v1/subscriptions/{id}/catch-up", {}, as_json)["expired"]
    if expired and not as_json:
        output.note(f"{output.count(expired, 'change')} could not be sent, being older than the retention.")
        output.note(f"Put the receiver right, as with a snapshot. Then: onefold subscriptions waive {id}")


@commands.command("waive")
def waive(id: Id, yes: YesOption = False, as_json: JsonOption = False) -> None:
    """Take what a subscription missed out of attention, and send nothing."""
    if not yes:
        output.confirm(f"Waive all that {id} missed, without sending it?")
    totals = _repeat(f"/v1/subscriptions/{id}/waive", {}, "Waiving")
    if as_json:
        output.print_json(totals)
    else:
        output.say(f"Waived {output.count(totals['count'], 'change')}.")


@commands.command("replay")
def replay(
    id: Id,
    since: Annotated[str, typer.Option(metavar="TIME", help=TIME_HELP)],
    until: UntilOption = None,
    statuses: Annotated[
        list[str] | None, typer.Option("--status", metavar="STATUS", help="Only these, such as dead.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Send again the deliveries of up to 30 days."""
    _send_again(f"/v1/subscriptions/{id}/replay", _window(since, until) | {"statuses": statuses or None}, as_json)


@commands.command("backfill")
def backfill(
    id: Id,
    since: SinceOption = None,
    until: UntilOption = None,
    snapshot: Annotated[bool, typer.Option("--snapshot", help="Send every current record instead.")] = False,
    include_skipped: Annotated[
        bool, typer.Option("--include-skipped", help="Also offer skipped changes to today's filter.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Deliver the changes that a subscription missed, before it existed or while it was paused."""
    if snapshot == bool(since or until):
        raise CommandError("Say what to send: --since TIME, or --snapshot.")
    body = _window(since, until) | {"snapshot": snapshot, "include_skipped": include_skipped}
    _send_again(f"/v1/subscriptions/{id}/backfill", body, as_json)


@commands.command("remove")
def remove(id: Id, yes: YesOption = False) -> None:
    """Remove a subscription. Its waiting deliveries fail, and their records stay."""
    delete_if_agreed(f"/v1/subscriptions/{id}", f"Remove {id} and fail its waiting deliveries?", yes)
    output.say(f"Removed {id}.")


def _send_again(path: str, body: dict[str, Any], as_json: bool) -> dict[str, int]:
    totals = _repeat(path, body, "Queuing deliveries")
    if as_json:
        output.print_json(totals)
    else:
        skipped = f" The filter passed over {totals['skipped']:,}." if totals["skipped"] else ""
        output.say(f"Queued {output.count(totals['count'], 'delivery', 'deliveries')}.{skipped}")
    return totals


def _repeat(path: str, body: dict[str, Any], doing: str) -> dict[str, int]:
    """A request that runs out of time says where it stopped, and the next goes on from there.

    Returns the last answer, with `count` and `skipped` added up over all of them.
    """
    totals: dict[str, int] = {}
    with connect() as api, output.progress(doing):
        while True:
            answer: dict[str, Any] = api.post(path, body)
            cursor = answer.pop("next_cursor")
            totals = answer | {name: totals[name] + answer[name] for name in ("count", "skipped") if name in totals}
            if not cursor:
                return totals
            body = body | {"cursor": cursor}


def _window(since: str | None, until: str | None) -> dict[str, Any]:
    """Both ends are fixed here, so that a job of several requests keeps to one window."""
    now = datetime.now(UTC)
    return {"since": since and _time(since, now), "until": (until or since) and _time(until or "0s", now)}


def _time(text: str, now: datetime) -> str:
    if ago := re.fullmatch(r"([0-9]{1,5})([smhd])", text):
        return (now - timedelta(**{UNITS[ago[2]]: int(ago[1])})).isoformat()
    try:
        return datetime.fromisoformat(text).astimezone().isoformat()  # With no offset, it is this machine's time.
    except (ValueError, OverflowError):
        raise CommandError(f"{text!r} is not a time. {TIME_HELP}") from None
