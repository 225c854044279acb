"""Merging, as a client and the workflow would do it."""

from contextlib import contextmanager

from onefold.merges.execution.pipeline import pipelined
from onefold.merges.workflow import tasks
from onefold.runtime import Deadline


def id_of(record):
    return record if isinstance(record, str) else record["id"]


def group(survivor, *absorbed, choices=None):
    """Takes records or ids. An adopted table's row must have the attribute `kind`."""
    kind = {"kind": survivor.kind} if hasattr(survivor, "kind") else {}
    chosen = {field: id_of(record) for field, record in (choices or {}).items()}
    return kind | {"survivor_id": id_of(survivor), "absorbed_ids": list(map(id_of, absorbed)), "choices": chosen}


def plan(api, survivor, *absorbed, choices=None, expect=201):
    return api.post("/merge-plans", group(survivor, *absorbed, choices=choices), expect=expect)


def approve(api, plan, expect=200):
    return api.post(f"/merge-plans/{plan['id']}/approve", {"fingerprint": plan["fingerprint"]}, expect=expect)


def submit(api, plan, expect=202):
    return api.post(f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]}, expect=expect)


def run_task(runtime, name, seconds=900):
    return tasks.execute(runtime, name, Deadline(seconds))


def execute(api, plan):
    """Submits the plan, runs its workflow, and returns the finished merge."""
    id = submit(api, plan)["id"]
    run_task(api.runtime, id)
    return api.get(f"/merges/{id}")


def merge(api, survivor, *absorbed, choices=None):
    """Merges with success, and returns the survivor."""
    finished = execute(api, plan(api, survivor, *absorbed, choices=choices))
    assert finished["status"] == "succeeded", finished["failure"]
    return read(api, survivor)


def path_of(record):
    if hasattr(record, "kind"):
        return f"/tables/{record.kind}/rows/{record['id']}"
    return f"/{'organizations' if id_of(record).startswith('org_') else 'contacts'}/{id_of(record)}"


def read(api, record):
    return api.get(path_of(record))


def steps(merge):
    return [step["status"] for step in merge["job"]["steps"]]


def member(api, *links):
    """A new contact, with an (organization, role) for each link."""
    return api.contact(organizations=[{"id": organization["id"], "role": role} for organization, role in links])


def tables_holding(sql, text):
    """Which of Onefold's tables have the text anywhere in a row."""
    tables = (row["tablename"] for row in sql("SELECT tablename FROM pg_tables WHERE schemaname = 'onefold'"))
    return {each for each in tables if sql(f"SELECT 1 FROM onefold.{each} t WHERE strpos(t::text, %s) > 0", text)}


@contextmanager
def pipelined_transaction(runtime):
    """One transaction of the sort that a merge runs in."""
    with pipelined(runtime) as tx:
        tx.run("BEGIN")
        yield tx
        tx.run("COMMIT")
