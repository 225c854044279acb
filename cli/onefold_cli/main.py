"""The `onefold` command."""

import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from onefold_cli import output
from onefold_cli.commands import (
    adopt,
    backup,
    check,
    connections,
    deliveries,
    duplicates,
    erase,
    event_types,
    imports,
    installations,
    integrations,
    invalid_events,
    keys,
    listen,
    merge,
    publish,
    publishers,
    recreate,
    rules,
    serve,
    subscriptions,
    upsert,
    workspace,
)
from onefold_cli.demo.command import demo
from onefold_cli.errors import CommandError
from onefold_cli.kinds import CommandWithIds

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "serve": serve.serve,
    "console": serve.console,
    "import": imports.import_records,
    "upsert": upsert.upsert,
    "export": imports.export_records,
    "adopt": adopt.adopt,
    "unadopt": adopt.unadopt,
    "duplicates": duplicates.duplicates,
    "not-duplicates": duplicates.not_duplicates,
    "matching-rules": rules.matching_rules,
    "survivorship-rules": rules.survivorship_rules,
    "scan-schedule": rules.scan_schedule,
    "merge": merge.merge,
    "recreate": recreate.recreate,
    "erase": erase.erase,
    "publish": publish.publish,
    "listen": listen.listen,
    "attention": deliveries.attention,
    "check": check.check,
    "backup": backup.backup,
    "restore": backup.restore,
}
TAKE_RECORD_IDS = ("not-duplicates", "merge", "erase", "publish")
GROUPS = {
    "event-types": event_types.commands,
    "publishers": publishers.commands,
    "invalid-events": invalid_events.commands,
    "integrations": integrations.commands,
    "installations": installations.commands,
    "connections": connections.commands,
    "subscriptions": subscriptions.commands,
    "deliveries": deliveries.commands,
    "keys": keys.commands,
    "workspace": workspace.commands,
}


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"onefold {version('onefold')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    # Python's own traceback shows no local variables, which here hold keys and people's data.
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

    @app.callback()
    def onefold(
        _: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
        ] = False,
    ) -> None:
        """Merges duplicate CRM records exactly as approved, and delivers each change to the integrations granted it.

        New here? Try `onefold demo`.
        """

    for name, command in COMMANDS.items():
        app.command(name, cls=CommandWithIds if name in TAKE_RECORD_IDS else None)(command)
    for name, group in GROUPS.items():
        app.add_typer(group, name=name)
    return app


def main() -> None:
    # Whatever a command has started is stopped as tidily by these as by Ctrl-C.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:  # Under nohup, a hang-up stays ignored.
            signal.signal(ending, signal.default_int_handler)
    try:
        build_app()(prog_name="onefold")
    except CommandError as error:
        output.note(("Error: ", "bold red"), str(error))
        sys.exit(1)
    except OSError as error:
        if not error.filename:
            raise
        output.note(("Error: ", "bold red"), f"{error.filename}: {error.strerror}.")
        sys.exit(1)
