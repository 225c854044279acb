"""The bytes that a merge leaves in the database, before and after its plan has expired."""

import argparse

from harness import Server, serving

from onefold_cli.commands.merge import plan_batch, run_batch

# Events expire by themselves, and a merge makes the records' own tables smaller.
SIZES = """SELECT relname, pg_total_relation_size(oid) FROM pg_class
           WHERE relnamespace = 'onefold'::regnamespace AND relkind = 'r'
             AND relname NOT IN ('events', 'outbox', 'contacts', 'lookups')"""
AGE = """UPDATE onefold.merge_plans SET created_at = created_at - interval '1 year';
         UPDATE onefold.merges SET finished_at = finished_at - interval '1 year'"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=2000)
    pairs = parser.parse_args().pairs
    with serving() as server:
        api = server.workspace()
        made = [api.post("/v1/contacts/batch", {"data": [person(n, 0), person(n, 1)]})["data"] for n in range(pairs)]
        start = sizes(server)
        run_batch(api, plan_batch(api, [{"record_ids": [each["id"] for each in pair]} for pair in made]))
        report("With its plan", start, sizes(server), pairs)
        server.watcher.execute(AGE)
        api.wait("/v1/merge-plans?limit=1", until=lambda page: not page["data"])  # The next minute's sweep.
        report("Once the plan has expired", start, sizes(server), pairs)


def person(number: int, copy: int) -> dict:
    return {
        "first_name": f"Ada{copy}",
        "last_name": f"Lovelace{number}",
        "emails": [f"ada{number}.{copy}@example.com"],
        "phones": [f"+47223{number:05}"],
        "job_title": f"Analyst {copy}",
        "address": {"street": f"Storgata {number}", "city": "Oslo", "country": "NO"},
    }


def sizes(server: Server) -> dict[str, int]:
    """Of each table with its indexes, and with no free space in it."""
    server.settle()
    server.watcher.execute("VACUUM FULL")
    return dict(server.watcher.execute(SIZES).fetchall())


def report(label: str, start: dict[str, int], now: dict[str, int], merges: int) -> None:
    grown = {table: (size - start[table]) / merges for table, size in now.items()}
    largest = (f"{table} {size:,.0f}" for table, size in sorted(grown.items(), key=lambda each: -each[1]) if size > 50)
    print(f"{label}: {sum(grown.values()):,.0f} bytes a merge ({', '.join(largest)})")


if __name__ == "__main__":
    main()
