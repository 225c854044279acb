"""Speed and memory of `onefold import` and `onefold export` against `onefold serve`, beside a bare COPY of the file.

    python bench/imports.py 100000 1000000        rows in each file; every size gets a new database
    python bench/imports.py 100000 --format xlsx  or jsonl, or vcard
    python bench/imports.py --layout outlook      a less convenient file, with no ids

Times are of the whole command. Memory is the highest peak of any one of Onefold's processes, from /proc (so on Linux).
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import openpyxl
import psycopg

from onefold_cli.host.folder import Address, DataFolder

ONEFOLD = Path(sys.executable).with_name("onefold")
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
    options = parser.parse_args()
    if options.format == "vcard" and options.layout != "hubspot":
        parser.error("a vCard has no other layout")
    print(f"{'rows':>9} {'step':<14} {'seconds':>8} {'rows/s':>10} {'peak MB':>8}  Python CPU s  Postgres CPU s")
    for size in options.sizes:
        with tempfile.TemporaryDirectory(prefix="onefold-bench-") as folder:
            measure(Path(folder), size, options.format, LAYOUTS[options.layout], options.only_first)


def measure(folder: Path, size: int, format: str, layout: Layout, only_first: bool) -> None:
    file = folder / f"people.{format}"
    WRITERS[format](file, layout, size)
    with serving(folder / "data") as (server, address):

        def step(name: str, *arguments: object) -> Path:
            printed, notes = folder / "printed", folder / "notes"
            environment = os.environ | {"ONEFOLD_URL": address.url, "ONEFOLD_KEY": address.key}
            with printed.open("wb") as output, notes.open("wb") as errors:
                usage, began = Usage(server), time.perf_counter()
                command = subprocess.Popen(
                    [ONEFOLD, *map(str, arguments)], env=environment, stdout=output, stderr=errors
                )
                while command.poll() is None:
                    usage.look(server)
                    usage.look(command.pid)
                    with suppress(subprocess.TimeoutExpired):
                        command.wait(0.5)
                seconds = time.perf_counter() - began
            assert command.returncode == 0, notes.read_text()
            usage.look(server)
            report(size, name, seconds, usage)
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
        if format == "csv":
            report(size, "bare COPY", bare_copy(address.database_url, file, layout))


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


@contextmanager
def serving(data: Path) -> Iterator[tuple[int, Address]]:
    with subprocess.Popen([ONEFOLD, "serve", "--port", "0", "--data", data], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            server.stdout.readline()
            address = DataFolder(data).address()
            assert address
            time.sleep(2)  # Its workers are still starting.
            yield server.pid, address
        finally:
            server.terminate()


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


class Usage:
    """Watches a process and those below it. Where the machine is busy, CPU time says more than the clock does."""

    def __init__(self, pid: int) -> None:
        self.peak_megabytes = 0
        self._seconds: dict[tuple[int, bool], float] = {}
        self.look(pid)
        self._before = dict(self._seconds)

    def look(self, pid: int) -> None:
        with suppress(OSError, KeyError):  # It has just ended.
            folder = Path(f"/proc/{pid}")
            status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
            is_postgres = "postgres" in status["Name"]
            ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
            self._seconds[pid, is_postgres] = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
            if not is_postgres:
                self.peak_megabytes = max(self.peak_megabytes, int(status["VmHWM"].split()[0]) // 1024)
            for children in folder.glob("task/*/children"):
                for child in children.read_text().split():
                    self.look(int(child))

    def cpu_seconds(self, *, postgres: bool) -> float:
        return sum(now - self._before.get(key, 0) for key, now in self._seconds.items() if key[1] == postgres)


def report(size: int, step: str, seconds: float, usage: Usage | None = None) -> None:
    line = f"{size:>9,} {step:<14} {seconds:>8.2f} {size / seconds:>10,.0f}"
    if usage:
        python, postgres = (usage.cpu_seconds(postgres=each) for each in (False, True))
        line += f" {usage.peak_megabytes:>8} {python:>13.1f} {postgres:>15.1f}"
    print(line, flush=True)


if __name__ == "__main__":
    main()
