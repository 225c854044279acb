"""`onefold import` and `onefold export`."""

import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import typer

from onefold.client import Onefold, OnefoldError
from onefold.jsontext import readable_json
from onefold_cli import output
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.options import JsonOption, YesOption

PROBLEMS_SHOWN = 5
IMPORTS_LOOKED_BACK = 10

Import = dict[str, Any]
FileKind = Literal["contact", "organization", "note", "task"]
DateOrder = Literal["day-first", "month-first"]


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help)


def import_records(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, vCard or JSON Lines.")],
    kind: Annotated[FileKind | None, typer.Option("--kind", help="Contacts, unless the columns say otherwise.")] = None,
    source: Annotated[str | None, _option("--source", "NAME", "The system that the file's ids belong to.")] = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="The file is all that the source now holds: replace and clear to match.")
    ] = False,
    mapping: Annotated[
        list[str] | None, _option("--map", "COLUMN=FIELD", "Fill this field, `custom` or `ignore`. May be repeated.")
    ] = None,
    country: Annotated[
        str | None, _option("--country", "CODE", "For phone numbers with no country. By default the workspace's.")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option("--date-order", help="How to read 03/09/1984.")] = None,
    encoding: Annotated[str | None, _option("--encoding", "E", "If the one detected is wrong.")] = None,
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook to read.")] = None,
    header_line: Annotated[
        int | None, _option("--header-line", "N", "The line that names the columns, or 0 if none does.")
    ] = None,
    rejects: Annotated[
        Path | None, _option("--rejects", "FILE", "Where rejected rows go. By default NAME.rejects.csv, here.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Import contacts, organizations, notes or tasks from a CRM's export, as it is."""
    if sync and not source:
        raise CommandError("--sync needs --source NAME, the system that the file is from.")
    options = {"kind": kind, "source": source, "country": country, "date_order": date_order, "encoding": encoding}
    with _open(file) as content, connect() as api:
        chosen = options | {"sheet": sheet, "header_line": header_line, "mapping": _mapping(mapping or [])}
        result = _upload(api, file.name, content, chosen | ({"sync": True} if sync else {}))
        if not (yes or dry_run) and (sync or _may_be_mended(api, result)):
            _preview_and_ask(api, result)
        result = _run(api, result, dry_run)
        try:
            if _rows_done(result):
                _report(api, result, as_json)
            if result["counts"]["rejected"] and (rejects or not dry_run):
                _save_rejects(api, result, rejects, file)
        finally:
            if dry_run:
                api.delete(f"/v1/imports/{result['id']}")
        _raise_unless_done(result)


def import_file(api: Onefold, file: Path, **options: object) -> dict[str, int]:
    """Imports a file, with a progress bar, and returns the counts. The options are the API's, such as `kind`."""
    with _open(file) as content:
        result = _run(api, _upload(api, file.name, content, options), dry_run=False)
    _raise_unless_done(result)
    return dict(result["counts"])


def export_records(
    kind: Annotated[FileKind, typer.Option("--kind", help="What to write.")] = "contact",
    format: Annotated[Literal["csv", "jsonl"], typer.Option("--format", help="The format to write.")] = "csv",
    flat: Annotated[bool, typer.Option("--flat", help="Give each custom field and each source's id a column.")] = False,
    id_map: Annotated[bool, typer.Option("--id-map", help="Write old_id,kept_id for a source's merged ids.")] = False,
    source: Annotated[str | None, _option("--source", "NAME", "Whose ids an id map, notes or tasks have.")] = None,
    excel: Annotated[bool, typer.Option("--excel", help="Mark CSV as UTF-8, as Excel needs for accents.")] = False,
) -> None:
    """Write every contact, organization, note or task to standard output."""
    if id_map and not source:
        raise CommandError("--id-map needs --source NAME, the name that the ids were imported under.")
    asked = {name: value for name, value in {"flat": flat, "id_map": id_map, "source": source}.items() if value}
    has_bar = sys.stderr.isatty() and not sys.stdout.isatty()  # On a terminal, the records show the progress.
    with connect() as api, output.progress("Exporting") if has_bar else nullcontext() as update:
        start = "\ufeff" if excel and format == "csv" else ""
        done, total = 0, None
        for page in api.pages("/v1/export", kind=kind, format=format, total=has_bar, **asked):
            sys.stdout.buffer.write((start + page["content"]).encode())
            start = ""
            done, total = done + page["rows"], total or page["total"]
            if update:
                update(done, total)
        sys.stdout.buffer.flush()


def _open(file: Path) -> BinaryIO:
    """Refuses an empty file before any server is started for it."""
    content: BinaryIO = file.open("rb")
    if not content.seekable():  # A pipe has no size until it has been read.
        with content as pipe:
            content = io.BytesIO(pipe.read())
    if not content.read(1):
        content.close()
        raise CommandError("The file is empty.")
    return content


def _mapping(pairs: list[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise CommandError(f"--map takes COLUMN=FIELD, as in --map 'Surname=last_name', not {wrong[0]!r}.")
    return {column.strip(): field for column, _, field in (pair.rpartition("=") for pair in pairs)}


def _upload(api: Onefold, name: str, content: BinaryIO, options: Import) -> Import:
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    name = name.encode(errors="surrogateescape").decode(errors="replace")
    result: Import = api.post("/v1/imports", {"filename": name, "size": size, "options": options})
    path = f"/v1/imports/{result['id']}"
    with output.progress(f"Uploading {name}") as update:
        for number, part in enumerate(iter(lambda: content.read(result["part_size"]), b""), start=1):
            api.send("PUT", f"{path}/parts/{number}", part, headers={"Content-Type": "application/octet-stream"})
            update(content.tell(), size)
    return result


def _may_be_mended(api: Onefold, upload: Import) -> bool:
    """Whether someone is there to be asked about a file that could be an earlier one, corrected by hand."""
    if upload["options"]["source"] or not sys.stdin.isatty():
        return False
    return any(each["status"] == "succeeded" for each in api.get("/v1/imports", limit=IMPORTS_LOOKED_BACK)["data"])


def _preview_and_ask(api: Onefold, upload: Import) -> None:
    """Returns only if the import is to go ahead. Otherwise the file is not left on the server."""
    try:
        preview = _run(api, upload, dry_run=True)
        if not (upload["options"]["sync"] or preview["seem_to_exist"]["count"]):
            return
        _raise_unless_done(preview)
        _show_problems(api, preview)
        for line in _summary(preview):
            output.note(line)
        output.confirm("Go ahead?")
    except (CommandError, OnefoldError, KeyboardInterrupt):
        with suppress(OnefoldError):
            api.delete(f"/v1/imports/{upload['id']}")
        raise


def _run(api: Onefold, result: Import, dry_run: bool) -> Import:
    path, name = f"/v1/imports/{result['id']}", result["filename"]
    try:
        api.post(f"{path}/{'preview' if dry_run else 'run'}")
        with output.progress(f"{'Checking' if dry_run else 'Importing'} {name}") as update:
            for result in api.watch(path, until=lambda now: now["status"] not in ("previewing", "running")):
                update(float(result["progress"]), 1)
    except KeyboardInterrupt:
        with suppress(OnefoldError):
            api.post(f"{path}/cancel")
        if not dry_run:
            output.note("Stopped. The rows imported so far stay; import the file again for the rest.")
        raise
    return result


def _raise_unless_done(result: Import) -> None:
    if result["status"] not in ("previewed", "succeeded"):
        raise CommandError(result["failure"] or "The import was cancelled.")


def _rows_done(result: Import) -> int:
    return sum(number for name, number in result["counts"].items() if name != "warnings")


def _report(api: Onefold, result: Import, as_json: bool) -> None:
    if result["dry_run"]:
        _show_preview(result, stderr=as_json)
    _show_problems(api, result)
    if as_json:
        for line in _lookalikes(result):
            output.note(line)
        output.print_json(result["counts"] | (result.get("sync") or {}))
        return
    first, *rest = _summary(result)
    for line in f"Dry run, so nothing was changed. {first}" if result["dry_run"] else first, *rest:
        output.say(line)


def _show_problems(api: Onefold, result: Import) -> None:
    layout, counts = result["layout"], result["counts"]
    if names := layout["accented_names"]:
        output.note(f"Read as {layout['encoding']}: {'; '.join(names)}")
        output.note("If these look wrong, name another encoding with --encoding.")
    for column in layout["columns"]:
        if column["guessed"]:
            output.note(f"{column['name']!r} was read as {column['field']}, by its values. --map corrects that.")
    for line in layout["skipped"]:
        output.note((f"Not a row, {line}", "dim"))
    if unlisted := max(0, layout["skipped_count"] - len(layout["skipped"])):
        output.note((f"... and {unlisted:,} more", "dim"))
    for topic, label, total in ("warnings", "Warning", counts["warnings"]), ("rejects", "Rejected", counts["rejected"]):
        shown = api.get(f"/v1/imports/{result['id']}/{topic}", limit=PROBLEMS_SHOWN)["data"] if total else []
        for problem in shown:
            output.note((f"{label}, line {problem['line']}: ", "yellow"), problem["reason"])
        if total > len(shown):
            more = f"... and {total - len(shown):,} more"
            output.note(more if result["dry_run"] else f"{more}: GET /v1/imports/{result['id']}/{topic}")


def _summary(result: Import) -> Iterator[str]:
    layout, counts = result["layout"], result["counts"]
    outcomes = ", ".join(f"{counts[name]:,} {name}" for name in ("created", "updated", "unchanged", "rejected"))
    summary = f"{output.count(_rows_done(result), 'row')} of {layout['kind']}s: {outcomes}"
    yield f"{summary}; {output.count(counts['warnings'], 'warning')}."
    if layout["company_cards"]:
        yield f"Among them, {output.count(layout['company_cards'], 'company card')} went to the organizations."
    if skipped := layout["skipped_count"]:
        yield f"{output.count(skipped, 'other line')} left out, as listed above."
    yield from _lookalikes(result)
    if sync := result.get("sync"):
        yield (
            f"Sync: {output.count(sync['values_cleared'], 'value')} cleared, "
            f"{output.count(sync['ids_removed'], 'id')} removed, "
            f"{output.count(sync['records_gone'], 'record')} tagged gone-from-{result['options']['source']}."
        )


def _lookalikes(result: Import) -> Iterator[str]:
    found = result["seem_to_exist"]
    if count := found["count"]:
        sampled = "sampled " if found["compared"] < result["counts"]["created"] else ""
        examples = "; ".join(f"line {each['line']} as {each['record_id']}" for each in found["examples"][:3])
        yield (
            f"{count:,} of the {output.count(found['compared'], f'{sampled}new row')} "
            f"{'seem' if count > 1 else 'seems'} to exist already: {examples}{' and more' if count > 3 else ''}. "
            + ("Importing would double them." if result["dry_run"] else "Find them with `onefold duplicates`.")
        )


def _show_preview(result: Import, stderr: bool) -> None:
    layout = result["layout"]
    say = output.note if stderr else output.say
    say(("Format: ", "bold"), layout["format"])
    for label, key in ("Encoding", "encoding"), ("Dates", "date_order"), ("Country for phones", "country"):
        if layout[key]:
            say((f"{label}: ", "bold"), layout[key])
    if layout["header_line"] is not None:
        say(("Header: ", "bold"), f"line {layout['header_line']}" if layout["header_line"] else "none")
    say()
    output.table(
        ("Column", "Field"), [(column["name"], column["field"]) for column in layout["columns"]], stderr=stderr
    )
    for sample in result["samples"]:
        say()
        say((f"Line {sample.pop('line')}", "bold"))
        shown = [(k, v if isinstance(v, str) else readable_json(v)) for k, v in sample.items()]
        output.table(("", ""), shown, stderr=stderr, indent=2)
    say()


def _save_rejects(api: Onefold, result: Import, target: Path | None, file: Path) -> None:
    # An existing file of rejects is not overwritten: it may be half corrected, or be the file just imported.
    names = (Path(f"{file.stem}.rejects{f'-{number}' if number > 1 else ''}.csv") for number in count(1))
    target = target or next(name for name in names if not name.exists())
    path = f"/v1/imports/{result['id']}/rejects-file"
    try:
        with target.open("w", encoding="utf-8-sig", newline="") as rejects:
            rejects.writelines(page["content"] for page in api.pages(path))
    except OSError as error:  # The import itself is done, so this is no failure of it.
        output.note(f"The rejected rows could not be saved in {target}: {error.strerror}. They are at {path}.")
    else:
        output.note(f"The rejected rows are in {target}. Correct them there, and import that file.")
