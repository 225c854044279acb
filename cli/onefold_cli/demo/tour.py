"""The tour of a file: it is imported, and its duplicates are merged."""

from pathlib import Path

from onefold.client import Onefold
from onefold_cli import output
from onefold_cli.commands.imports import import_file
from onefold_cli.demo import steps
from onefold_cli.demo.receiver import Receiver
from onefold_cli.output import count


def give_tour(api: Onefold, receiver: Receiver, file: Path, kind: str | None = None) -> None:
    kind = _import(api, file, kind)
    steps.subscribe(api, receiver, kind)
    if not (groups := steps.find_duplicates(api, kind)):
        output.say("That leaves nothing to merge. Run `onefold demo` with no file to see the rest.")
        return
    example = steps.merge(api, kind, groups, lambda: _ids(api, kind))
    steps.receive(receiver, groups)
    steps.follow_alias(api, f"/v1/{kind}s", example)
    steps.conclude()


def _import(api: Onefold, file: Path, kind: str | None) -> str:
    counts = import_file(api, file, kind=kind)
    kind = "contact" if api.get("/v1/contacts", limit=1)["data"] else "organization"
    stored = len(_ids(api, kind))
    rows = {outcome: counts[outcome] for outcome in ("created", "updated", "unchanged", "rejected")}
    repeats = rows["updated"] + rows["unchanged"]
    parts = [f"{count(sum(rows.values()), 'row')} of {file.name} made {count(stored, kind)}"]
    parts += [f"{repeats:,} matched an earlier row"] if repeats else []
    parts += [f"{rows['rejected']:,} rejected"] if rows["rejected"] else []
    steps.report("Import", f"{'; '.join(parts)}.")
    steps.expect(f"{kind}s after the import", stored, rows["created"])
    return kind


def _ids(api: Onefold, kind: str) -> set[str]:
    return {record["id"] for record in api.items(f"/v1/{kind}s")}
