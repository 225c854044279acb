"""A scan of millions of made-up contacts: its time, its memory, and how long another workspace's small scan waits.

The contacts are copied straight into Postgres, since importing them would take longer than the scan.
"""

import argparse
import json
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from duplicate_sets import Maker, Row
from harness import Server, serving
from processes import cpu_seconds, peak_megabytes

from onefold.client import Onefold
from onefold.duplicates.sharded.stages import STAGES

MADE_AT_ONCE = 50_000
#: A contact's id ends in the label of its person.
LABEL_LETTERS = 16
SMALL_SCAN_EVERY_SECONDS = 5
LOOKS_A_SECOND = 5
IDLE_SCANS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=3_000_000, metavar="N")
    options = parser.parse_args()
    with serving() as server:
        measure(server, (as_line(number, row) for number, row in enumerate(made_up(options.people))))


def made_up(records: int) -> Iterator[Row]:
    maker = Maker(1)
    for start in range(0, records, MADE_AT_ONCE):
        yield from maker.labelled(min(MADE_AT_ONCE, records - start), maker.circle, maker.person_again, 0.2, 0.12)


def as_line(number: int, row: Row) -> str:
    """For COPY. The ids are scattered, so that a person's copies fall into different shards."""
    parts = {"street": row["Street"], "city": row["City"], "postal_code": row["Postal Code"]}
    cells = [f"contact_{number * 2654435761 % 2**32:010}{row['entity']:0>{LABEL_LETTERS}}"]
    cells += [row[name] or r"\N" for name in ("First Name", "Last Name")]
    cells += [f'{{"{row[name]}"}}' if row[name] else "{}" for name in ("Email", "Phone")]
    cells += [row[name] or r"\N" for name in ("Job Title", "Birth Date")]
    return "\t".join([*cells, json.dumps({name: text for name, text in parts.items() if text})]) + "\n"


def fill(server: Server, api: Onefold, lines: Iterable[str]) -> None:
    columns = "id, first_name, last_name, emails, phones, job_title, birth_date, address"
    with server.connect() as connection:
        connection.execute(f"CREATE TEMP TABLE made AS SELECT {columns} FROM onefold.contacts LIMIT 0")
        with connection.cursor().copy("COPY made FROM STDIN") as copy:
            for line in lines:
                copy.write(line)
        connection.execute(
            f"""INSERT INTO onefold.contacts ({columns}, workspace_id, version, tags, external_ids, email_opt_out,
                                              custom, search, created_at, updated_at)
                SELECT {columns}, %s, 1, '{{}}', '[]', false, '{{}}', '', now(), now() FROM made ORDER BY id""",
            [api.get("/v1/workspace")["id"]],
        )
    server.settle()


class StageWatch:
    """What each stage takes. It has to look often, since a worker's process is replaced after a large step."""

    def __init__(self, server: Server) -> None:
        self.server, self.looked, self.used = server, time.monotonic(), cpu_seconds(server.processes())
        self.step_seconds: dict[int, Counter[int]] = defaultdict(Counter)
        self.cpu: Counter[int] = Counter()
        self.megabytes: Counter[int] = Counter()

    def look(self) -> None:
        processes = self.server.processes()
        now, used, megabytes = time.monotonic(), cpu_seconds(processes), peak_megabytes(processes)
        for (state,) in self.server.watcher.execute("SELECT state FROM onefold.long_scans"):
            stage = state.get("stage", 0)
            self.step_seconds[stage][state.get("shard", 0)] += now - self.looked
            self.cpu[stage] += used - self.used
            self.megabytes[stage] = max(self.megabytes[stage], megabytes)
        self.looked, self.used = now, used

    def report(self) -> None:
        print(f"  {'stage':24}steps  longest, s  CPU, s  largest process, MB")
        for stage, steps in self.step_seconds.items():
            figures = f"{len(steps):5}{max(steps.values()):12.0f}{self.cpu[stage]:8.0f}{self.megabytes[stage]:21,}"
            print(f"  {STAGES[stage].run.__name__:24}{figures}")


def measure(server: Server, lines: Iterable[str]) -> None:
    large, small = server.workspace(), server.workspace()
    fill(server, large, lines)
    small.post("/v1/contacts/batch", {"data": [{"first_name": "Ada", "last_name": f"Berg{n}"} for n in range(10)]})
    idle = [time_scan(small) for _ in range(1 + IDLE_SCANS)][1:]

    began, used = time.monotonic(), cpu_seconds(server.processes())
    scan, waits, scratch, watch = large.post("/v1/duplicate-scans", {}), [], 0, StageWatch(server)
    while not scan["finished_at"]:
        for _ in range(SMALL_SCAN_EVERY_SECONDS * LOOKS_A_SECOND):
            watch.look()
            time.sleep(1 / LOOKS_A_SECOND)
        waits.append(time_scan(small))
        (size,) = server.watcher.execute("SELECT sum(octet_length(content)) FROM onefold.scan_scratch").fetchone()
        scan, scratch = large.get(f"/v1/duplicate-scans/{scan['id']}"), max(scratch, size or 0)
    if scan["failure"]:
        raise SystemExit(scan["failure"])
    used = cpu_seconds(server.processes()) - used
    print(f"{scan['records']:,} contacts, {scan['groups']:,} groups: {time.monotonic() - began:.0f} s")
    print(f"  CPU of the server and Postgres: {used:.0f} s; scratch table at most {scratch / 2**20:,.0f} MB")
    watch.report()
    print(f"  {accuracy(server, scan['id'])}")
    print(f"  a scan of 10 in another workspace: {statistics.median(idle):.2f} s when idle; meanwhile,", end=" ")
    print(f"median {statistics.median(waits):.2f} s and at most {max(waits):.2f} s of {len(waits)}")


def time_scan(api: Onefold) -> float:
    began = time.perf_counter()
    api.wait(f"/v1/duplicate-scans/{api.post('/v1/duplicate-scans', {})['id']}", until=lambda scan: scan["finished_at"])
    return time.perf_counter() - began


def accuracy(server: Server, scan_id: str) -> str:
    right = proposed = 0
    for (ids,) in server.watcher.execute(
        "SELECT record_ids FROM onefold.duplicate_groups WHERE scan_id = %s", [scan_id]
    ):
        right += sum(size * (size - 1) // 2 for size in Counter(id[-LABEL_LETTERS:] for id in ids).values())
        proposed += len(ids) * (len(ids) - 1) // 2
    (true,) = server.watcher.execute(
        f"""SELECT sum(n * (n - 1) / 2)::int
            FROM (SELECT count(*) AS n FROM onefold.contacts GROUP BY right(id, {LABEL_LETTERS})) people"""
    ).fetchone()
    return f"precision {right / proposed:.4f}  recall {right / true:.4f}  F1 {2 * right / (proposed + true):.4f}"


if __name__ == "__main__":
    main()
