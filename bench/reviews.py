"""A review in a spreadsheet, at 1,000 and 100,000 contacts: writing the sheet, merging from it, and recreating."""

import argparse
import csv
import io
import json
import os
import random
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from harness import Server, seconds, serving
from processes import cpu_seconds, family

RULES = {
    "contact": {"custom.Stage": {"rank": ["Customer", "Lead"]}},
    "survivor": {"contact": ["custom.Stage", "oldest"]},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1000, 100_000])
    for size in parser.parse_args().sizes:
        with serving() as server, tempfile.TemporaryDirectory(prefix="onefold-bench-") as scratch:
            review(server, Path(scratch), size)


def review(server: Server, folder: Path, size: int) -> None:
    """A fifth of the contacts are in pairs. One pair in ten is kept apart, and the rest are merged."""
    api, pairs = server.workspace(), size // 10
    api.put("/v1/survivorship-rules", RULES)
    print(f"{size:,} contacts, {pairs:,} pairs")

    def run(label: str, *arguments: object) -> str:
        server.settle()
        printed: list[str] = []
        before = cpu_seconds(family(os.getpid()))
        elapsed = seconds(lambda: printed.append(server.command(api, *arguments)))
        print(f"  {label:24}{elapsed:7.2f} s, {cpu_seconds(family(os.getpid())) - before:7.2f} s of CPU")
        return printed[0]

    run("import", "import", write(folder / "crm.csv", contacts(size, pairs)), "--source", "crm")
    run("duplicates --json", "duplicates", "--json", "--min-score", 0.9)
    header, *rows = csv.reader(io.StringIO(run("duplicates --csv", "duplicates", "--csv", "--min-score", 0.9)))
    for row in rows:
        row[3] = "apart" if int(row[0]) % 10 == 0 else row[3]
    done = json.loads(run("merge --from", "merge", "--from", write(folder / "r.csv", [header, *rows]), "-y", "--json"))
    if done["failed"] or done["left_out"] or done["succeeded"] + done["dismissed"] < pairs:
        sys.exit(f"The run is void: {done}")
    run("recreate", "recreate", f"crm:{next(row[5] for row in rows if row[3] == 'merge')}", "--yes")
    run("merge SOURCE:ID", "merge", f"crm:{pairs + 1}", f"crm:{pairs + 2}", "--yes")


def contacts(size: int, pairs: int) -> list[list[object]]:
    chance = random.Random(1)

    def name() -> str:
        return "".join(chance.choice("bdfgklmnprstv") + chance.choice("aeiou") for _ in range(4)).title()

    people = [(name(), name(), f"{name()}@example.org".lower()) for _ in range(size - pairs)]
    rows: list[list[object]] = [["Record ID", "First Name", "Last Name", "Email", "Stage", "Create Date"]]
    for number, person in enumerate(people + people[:pairs]):
        created = date(2020, 1, 1) + timedelta(days=chance.randrange(2000))
        rows.append([number, *person, chance.choice(["Lead", "Customer"]), created])
    return rows


def write(path: Path, rows: list[list[object]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


if __name__ == "__main__":
    main()
