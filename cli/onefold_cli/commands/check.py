"""`onefold check`."""

from dataclasses import asdict

import typer

from onefold_cli import output
from onefold_cli.host.local import open_runtime
from onefold_cli.options import DataOption, JsonOption


def check(data: DataOption = None, as_json: JsonOption = False) -> None:
    """Audit the database's invariants. Exits 1 if any is broken."""
    from onefold import checks

    with open_runtime(data) as runtime, output.progress("Checking"):
        findings = checks.run(runtime)
    if as_json:
        output.print_json([asdict(finding) for finding in findings])
    elif not findings:
        output.say("Every invariant holds.")
    else:
        for finding in findings:
            output.say(("Broken: ", "bold red"), f"{finding.name} ({finding.count:,}): {', '.join(finding.examples)}")
    if findings:
        raise typer.Exit(1)
