"""Speed and memory of `onefold import` and `onefold export` against `onefold serve`, beside a bare COPY of the file.

    ./run bench imports 100000 1000000        rows in each file; every size gets a new database
    ./run bench imports 100000 --format xlsx  or jsonl, or vcard
    ./run bench imports --layout outlook      a less convenient file, with no ids
    ./run bench imports --round-trip          what a weekly cleaning of a CRM does

Times are of the whole command. Memory is the highest peak of any one of Onefold's processes, from /proc (so on Linux).
"""

import argparse
import csv
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from operator import sub
from pathlib import Path
from typing import NamedTuple

import openpyxl
import psycopg
from harness import ONEFOLD, Server, serving
from processes import cpu_seconds, peak_megabytes

from onefold.client import Onefold

FIRST_NAMES = "Zoë Ann Bob José Maria Chen Olu Priya Lars Fatima Seán Yuki Ivan Noor Tom Emma".split()  # noqa: SIM905
PEOPLE_PER_COMPANY = 20

Rows = Iterator[list[str]]


class Layout(NamedTuple):
    header: list[str]
    rows: Callable[[int], Rows]
    separator: str = ","
    encoding: str = "utf-8"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=[100_000])
    parser.add_argument("--format", choices=WRITERS, default="csv")
    parser.add_argument("--layout", choices=LAYOUTS, default="hubspot")
    parser.add_argument("--only-first", action="store_true", help="skip the dry run and the second import")
    parser.add_argument("--round-trip", action="store_true", help="also time a sync, upserts and the other exports")
    options = parser.parse_args()
    if options.round_trip and (options.format, options.layout) != ("csv", "hubspot"):
        parser.error("the round trip takes the default file")
    if options.format == "vcard" and options.layout != "hubspot":
        parser.error("a vCard has no other layout")
    print(f"{'rows':>9} {'step':<14} {'seconds':>8} {'rows/s':>10} {'peak MB':>8}  Python CPU s  Postgres CPU s")
    for size in options.sizes:
        with tempfile.TemporaryDirectory(prefix="onefold-bench-") as folder:
            measure(Path(folder), size, options.format, LAYOUTS[options.layout], options.only_first, options.round_trip)


def measure(folder: Path, size: int, format: str, layout: Layout, only_first: bool, round_trip: bool) -> None:
    file = folder / f"people.{format}"
    WRITERS[format](file, layout, size)
    with serving() as server:
        api = server.workspace()
        environment = os.environ | {"ONEFOLD_URL": api.url, "ONEFOLD_KEY": api.key}
        time.sleep(2)  # Its workers are still starting.

        def step(name: str, *arguments: object) -> Path:
            printed, notes = folder / "printed", folder / "notes"
            with printed.open("wb") as output, notes.open("wb") as errors:
                peak, before, began = 0, cpu_used(server), time.perf_counter()
                command = subprocess.Popen([*ONEFOLD, *arguments], env=environment, stdout=output, stderr=errors)
                while command.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        command.wait(0.5)
                    peak = max(peak, peak_megabytes([command.pid, *server.python_processes()]))
                seconds = time.perf_counter() - began
            assert command.returncode == 0, notes.read_text()
            python, postgres = map(sub, cpu_used(server), before)
            report(size, name, seconds, f"{peak:>8} {python:>13.1f} {postgres:>15.1f}")
            return printed

        def importing(name: str, outcome: str, *options: str) -> None:
            counts = json.loads(step(name, "import", file, "--json", *options).read_text())
            assert (counts[outcome], counts["warnings"]) == (size, 0), counts

        importing("import", "created")
        if not only_first:
            importing("import again", "unchanged")
            has_ids = "Record ID" in layout.header  # Under another source, those are new.
            importing("dry run", "created" if has_ids else "unchanged", "--dry-run", "--source", "another")
        for export_format, header_lines in ("csv", 1), ("jsonl", 0):
            with step(f"export {export_format}", "export", "--format", export_format).open("rb") as lines:
                assert sum(1 for _ in lines) == size + header_lines
        if round_trip:
            measure_round_trip(step, api, file, size)
        if format == "csv":
            report(size, "bare COPY", bare_copy(server.database_url, file, layout))


def measure_round_trip(step: Callable[..., Path], api: Onefold, file: Path, size: int) -> None:
    """A week later, one row in 20 is gone, and one in 10 has a new email and no job title."""
    rows = [row for number, row in enumerate(hubspot_rows(size)) if number % 20 != 1]
    for row in rows[::10]:
        row[3], row[5] = f"new.{row[3]}", ""
    week, notes = file.with_name("week.csv"), file.with_name("notes.csv")
    write_csv(week, Layout(HUBSPOT.split(","), lambda _: iter(rows)), size)
    sync = "import", week, "--sync", "--source", "import", "--json"
    for name, flag in ("sync, dry run", "--dry-run"), ("sync", "--yes"):
        counts = json.loads(step(name, *sync, flag).read_text())
        assert (counts["updated"], counts["records_gone"]) == (len(rows[::10]), size - len(rows)), counts

    began = time.perf_counter()
    for start in range(0, len(rows), 1000):
        ids = [{"source": "import", "id": row[0]} for row in rows[start : start + 1000]]
        merged = [each | {"external_ids": [each | {"id": f"old-{each['id']}"}], "job_title": "Boss"} for each in ids]
        api.post("/v1/contacts/batch-upsert", {"data": merged})
    report(len(rows), "batch-upsert", time.perf_counter() - began)

    assert step("export id map", "export", "--id-map", "--source", "import").read_text().count("\n") == len(rows) + 1
    flat = step("export flat", "export", "--flat").rename(file.with_name("flat.csv"))
    assert json.loads(step("import flat", "import", flat, "--json").read_text())["unchanged"] == size
    write_csv(notes, Layout(["Contact ID", "Note"], lambda n: ([row[0], row[3]] for row in hubspot_rows(n))), size)
    assert json.loads(step("import notes", "import", notes, "--kind", "note", "--json").read_text())["created"] == size
    step("export notes", "export", "--kind", "note")


def hubspot_rows(count: int) -> Rows:
    """Each has an id and a company, and nearly every phone and email differs."""
    choose = random.Random(1)
    for number in range(count):
        first, last = choose.choice(FIRST_NAMES), f"Lee{choose.randrange(100_000)}"
        company = choose.randrange(count // PEOPLE_PER_COMPANY + 1)
        email = f"{last.lower()}.{choose.randrange(10**6)}@firm{company}.example.com"
        phone = f"+47 22 {choose.randrange(10, 100)} {choose.randrange(1000, 10_000)}"
        born = f"19{choose.randrange(50, 100)}-{choose.randrange(1, 13):02}-{choose.randrange(1, 29):02}"
        person = [str(90_000_000 + number), first, last, email, phone, "Buyer"]
        yield [*person, f"Firm {company}", "Oslo", born, "New", "2026-02-03 10:15"]


def outlook_rows(count: int) -> Rows:
    """No ids, national phone numbers, tags, a month's name in every tenth date, a new company in every fourth row."""
    choose = random.Random(1)
    for number in range(count):
        first, last, company = choose.choice(FIRST_NAMES), f"Lee{choose.randrange(100_000)}", number // 4
        email = f"{last}.{number}@firm{company}.co.uk"
        phone = f"020 7{choose.randrange(1000):03} {choose.randrange(10_000):04}"
        day = date(1950, 1, 1) + timedelta(choose.randrange(18_000))
        born = f"{day:%d/%m/%Y}" if number % 10 else f"{day:%d %b %Y}"
        tags = ";".join(choose.sample(["Customer", "VIP", "Supplier", "Newsletter"], choose.randrange(3)))
        yield [first, last, email, phone, "Buyer", f"Firm {company}", "London", "United Kingdom", born, tags]


HUBSPOT = "Record ID,First Name,Last Name,Email,Phone Number,Job Title,Company,City,Birthday,Lead Status,Create Date"
OUTLOOK = (
    "First Name;Last Name;E-mail Address;Business Phone;Job Title;Company;Business City;Business Country/Region;"
    "Birthday;Categories"
)
LAYOUTS = {
    "hubspot": Layout(HUBSPOT.split(","), hubspot_rows),
    "outlook": Layout(OUTLOOK.split(";"), outlook_rows, ";", "windows-1252"),
}


def write_csv(file: Path, layout: Layout, size: int) -> None:
    with file.open("w", encoding=layout.encoding, newline="") as text:
        writer = csv.writer(text, delimiter=layout.separator)
        writer.writerow(layout.header)
        writer.writerows(layout.rows(size))


def write_json_lines(file: Path, layout: Layout, size: int) -> None:
    with file.open("w", encoding="utf-8") as text:
        text.writelines(json.dumps(dict(zip(layout.header, row, strict=True))) + "\n" for row in layout.rows(size))


def write_workbook(file: Path, layout: Layout, size: int) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    sheet.append(layout.header)
    for row in layout.rows(size):
        sheet.append(row)
    workbook.save(file)


def write_vcards(file: Path, layout: Layout, size: int) -> None:
    card = "UID:{0}\nN:{2};{1};;;\nFN:{1} {2}\nEMAIL:{3}\nTEL:{4}\nTITLE:{5}\nORG:{6}\nADR:;;;{7};;;\nBDAY:{8}"
    with file.open("w", encoding="utf-8") as text:
        text.writelines(f"BEGIN:VCARD\nVERSION:3.0\n{card.format(*row)}\nEND:VCARD\n" for row in layout.rows(size))


WRITERS = {"csv": write_csv, "jsonl": write_json_lines, "xlsx": write_workbook, "vcard": write_vcards}


def bare_copy(database_url: str, file: Path, layout: Layout) -> float:
    """Into a table of text with no index: no parsing of cells, matching, audit or events."""
    with psycopg.connect(database_url) as connection, file.open("rb") as content:
        columns = ", ".join(f'"{name}" text' for name in layout.header)
        connection.execute(f"CREATE TABLE bare ({columns})")
        began = time.perf_counter()
        dialect = f"FORMAT csv, HEADER, DELIMITER '{layout.separator}', ENCODING '{layout.encoding}'"
        with connection.cursor().copy(f"COPY bare FROM STDIN ({dialect})") as copy:
            while block := content.read(1 << 20):
                copy.write(block)
        connection.commit()
        return time.perf_counter() - began


def cpu_used(server: Server) -> tuple[float, float]:
    """By Python and by Postgres. Where the machine is busy, these seconds say more than the clock does."""
    python = cpu_seconds(server.python_processes())
    commands = os.times().children_user + os.times().children_system
    return python + commands, cpu_seconds(server.processes()) - python


def report(size: int, step: str, seconds: float, usage: str = "") -> None:
    print(f"{size:>9,} {step:<14} {seconds:>8.2f} {size / seconds:>10,.0f} {usage}", flush=True)


if __name__ == "__main__":
    main()
