"""Accuracy and speed of the duplicate finder, as a user meets it: `onefold import`, then `onefold duplicates`.

    ./run bench duplicates FILE.csv ...             labelled by a column, or by FILE.truth.csv (id, entity)
    ./run bench duplicates --people 50000           a made-up set; also --families and --organizations
    ./run bench duplicates FILE.csv --splink PYTHON  beside Splink, which that interpreter has installed

Precision, recall and F1 are over all pairs inside the proposed groups. "Removed" is the share of the true
duplicates that merging at a score would remove. The labels are never shown to Onefold.
As for Splink, the time of a scan leaves out the imports of Python modules.
"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import duplicate_sets
from harness import Server, scratch_folder, serving
from processes import cpu_seconds, peak_megabytes

from onefold.client import Onefold
from onefold_cli.commands.duplicates import SURE

CHECKS, CHANGES = 300, 100
BANDS = ("0.5", "0.6", "0.7", "0.8", "0.9", "0.99", "2")

Rows = list[dict[str, str]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--label", default="entity", help="the column of true entities, if there is no truth file")
    parser.add_argument(
        "--kind", choices=["contact", "organization"], help="by default, contact if a column is of names"
    )
    parser.add_argument("--people", type=int, metavar="N")
    parser.add_argument("--families", type=int, metavar="N", help="people with many twins and namesakes")
    parser.add_argument("--organizations", type=int, metavar="N")
    parser.add_argument("--repeated", type=float, default=0.2, help="in made-up sets, the chance of one more copy")
    parser.add_argument("--splink", metavar="PYTHON")
    options = parser.parse_args()
    if not (options.files or options.people or options.families or options.organizations):
        parser.error("name a labelled file, or --people N")

    with scratch_folder() as scratch, serving() as server:
        for name, rows in labelled_sets(options):
            file = scratch / "records.csv"
            entity_of = write_unlabelled(rows, file)
            kind = options.kind or guess_kind(rows[0])
            print(f"{name}: {len(rows):,} {kind}s, {pairs(entity_of.values()):,} true pairs", flush=True)
            del rows
            measure_onefold(server, file, kind, entity_of)
            if options.splink:
                measure_splink(options.splink, file, entity_of)


def labelled_sets(options: argparse.Namespace) -> Iterator[tuple[str, Rows]]:
    for file in options.files:
        rows, truth = read(file), file.with_suffix(".truth.csv")
        if truth.exists():
            labels = read(truth)
            id_column, entity_column = list(labels[0])[:2]
            entity_of = {row[id_column]: row[entity_column] for row in labels}
            yield file.name, [{"entity": entity_of[row.pop(id_column)]} | row for row in rows]
        elif options.label in rows[0]:
            yield file.name, [{"entity": row.pop(options.label)} | row for row in rows]
        else:
            sys.exit(f"{file} has no column {options.label!r}, and there is no {truth}. Name the column with --label.")
    if options.people:
        yield "made-up people", duplicate_sets.people(options.people, repeated=options.repeated)
    if options.families:
        yield "made-up families", duplicate_sets.families(options.families, repeated=options.repeated)
    if options.organizations:
        yield "made-up organizations", duplicate_sets.organizations(options.organizations, repeated=options.repeated)


def read(file: Path) -> Rows:
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def guess_kind(columns: Iterable[str]) -> str:
    personal = ("first", "given", "last", "surname", "full")
    return "contact" if any(column.lower().startswith(personal) for column in columns) else "organization"


def write_unlabelled(rows: Rows, file: Path) -> dict[str, str]:
    """Writes the rows with ids of their own and no labels. Returns each id's entity."""
    columns = [column for column in rows[0] if column.lower() not in ("id", "entity")]
    with file.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(["ID", *columns])
        writer.writerows([number, *(row[column] for column in columns)] for number, row in enumerate(rows, 1))
    return {str(number): row["entity"] for number, row in enumerate(rows, 1)}


def onefold(environment: dict[str, str], *arguments: str):
    command = [sys.executable, "-m", "onefold_cli", *arguments, "--json"]
    with tempfile.TemporaryDirectory() as elsewhere:  # An import writes its rejects into the working folder.
        done = subprocess.run(command, env=os.environ | environment, cwd=elsewhere, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def measure_onefold(server: Server, file: Path, kind: str, entity_of: dict[str, str]) -> None:
    api = server.workspace()
    settings = {"ONEFOLD_URL": api.url, "ONEFOLD_KEY": api.key}
    onefold(settings, "import", str(file), "--kind", kind, "--source", "bench")
    server.settle()
    server.command(server.workspace(), "duplicates")  # A worker imports NumPy for its first scan, even of nothing.

    began, cpu, memory = time.perf_counter(), cpu_seconds(server.processes()), 0
    started = api.post("/v1/duplicate-scans", {"kind": kind})
    for _ in api.watch(f"/v1/duplicate-scans/{started['id']}", until=lambda scan: scan["finished_at"]):
        memory = max(memory, peak_megabytes(server.python_processes()))
    scanned, cpu = time.perf_counter(), cpu_seconds(server.processes()) - cpu
    groups = onefold(settings, "duplicates", "--kind", kind)
    commanded = time.perf_counter()

    entity_by_record, samples = {}, []
    for record in api.items(f"/v1/{kind}s"):
        entity_by_record[record["id"]] = entity_of[record["external_ids"][0]["id"]]
        if random.random() < CHECKS / len(entity_of):
            samples.append({key: record[key] for key in record.keys() - {"id", "version", "created_at", "updated_at"}})
    found = [[entity_by_record[id] for id in group["record_ids"]] for group in groups]
    print(f"  Onefold     {accuracy(found, entity_of)}  {scanned - began:.2f} s, CPU {cpu:.2f} s")
    sure = api.items("/v1/duplicates", kind=kind, min_score=SURE)
    print_merges([[entity_by_record[id] for id in group["record_ids"]] for group in sure], entity_of)
    print_bands([(group["score"], len(set(entities)) == 1) for entities, group in zip(found, groups, strict=True)])
    print(f"    `onefold duplicates` from start to exit: {commanded - scanned:.2f} s; largest process {memory:,} MB")
    median, p95, p99 = check_times(api, kind, samples)
    print(f"    checking one record over HTTP: median {median:.1f} ms, p95 {p95:.1f} ms, p99 {p99:.1f} ms", flush=True)
    time_changes(api, kind, samples[:CHANGES])


def print_merges(groups: list[list[str]], entity_of: dict[str, str]) -> None:
    right = sum(len(set(entities)) == 1 for entities in groups)
    removed = sum(len(entities) - len(set(entities)) for entities in groups)
    share = removed / max(len(entity_of) - len(set(entity_of.values())), 1)
    print(f"    merging at {SURE}: removed {share:.1%}; {right:,} merges right of {len(groups):,}")


def print_bands(groups: list[tuple[Decimal, bool]]) -> None:
    """Takes each whole group's score, and whether it is right."""
    bands = []
    for low, high in pairwise(map(Decimal, BANDS)):
        band = [is_right for score, is_right in groups if low <= score < high]
        bands.append(f"from {low}: {sum(band):,} of {len(band):,}")
    print(f"    groups that are right, {'; '.join(bands)}")


def time_changes(api: Onefold, kind: str, records: list[dict]) -> None:
    api.post(f"/v1/{kind}s/batch", {"data": [record | {"external_ids": []} for record in records]})
    began = time.perf_counter()
    started = api.post("/v1/duplicate-scans", {"kind": kind, "changes_only": True})
    scan = api.wait(f"/v1/duplicate-scans/{started['id']}", until=lambda scan: scan["finished_at"])
    print(f"    a scan of {scan['records']:,} changes: {time.perf_counter() - began:.2f} s", flush=True)


def check_times(api: Onefold, kind: str, records: list[dict]) -> tuple[float, float, float]:
    times = []
    for record in records[:1] + records:
        began = time.perf_counter()
        api.post(f"/v1/{kind}s/check", record)
        times.append((time.perf_counter() - began) * 1000)
    cuts = statistics.quantiles(times[1:], n=100, method="inclusive")  # The first call loads the matcher.
    return cuts[49], cuts[94], cuts[98]


def measure_splink(python: str, file: Path, entity_of: dict[str, str]) -> None:
    script = Path(__file__).with_name("duplicates_splink.py")
    result = json.loads(subprocess.run([python, script, file], stdout=subprocess.PIPE, check=True).stdout)
    for threshold, groups in result["groups"].items():
        found = [[entity_of[id] for id in group] for group in groups]
        times = f"{result['seconds']:.2f} s, CPU {result['cpu']:.2f} s"
        print(f"  Splink {threshold}  {accuracy(found, entity_of)}  {times}", flush=True)


def accuracy(groups: list[list[str]], entity_of: dict[str, str]) -> str:
    """Takes the true entities of each group's members."""
    right = sum(map(pairs, groups))
    proposed = sum(len(group) * (len(group) - 1) // 2 for group in groups)
    true = pairs(entity_of.values())
    precision, recall = right / proposed if proposed else 1, right / true if true else 1
    f1 = 2 * right / (proposed + true) if proposed + true else 1
    largest = max(map(len, groups), default=0)
    return f"precision {precision:.4f}  recall {recall:.4f}  F1 {f1:.4f}  largest group {largest}"


def pairs(entities: Iterable[str]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(entities).values())


if __name__ == "__main__":
    main()
