"""Adopting a table, and merging its rows."""

import re

from onefold import adoption
from onefold.models import parse
from tests.support.merges import execute


def adopt(api, table, **options):
    """For the first workspace. Takes the command's options, with `matched_as` for --as."""
    if "matched_as" in options:
        options["as"] = options.pop("matched_as")
    with api.runtime.transaction() as tx:
        return adoption.adopt(tx, parse(adoption.Options, {"table": table, **options}))


def wait_long_for_migrations(sql):
    """For a test whose migration must end while Onefold waits, however slow the machine is."""
    (found,) = sql("SELECT pg_get_functiondef('onefold.lock_tables'::regproc) AS definition")
    sql(re.sub(r"'\d+ms'", "'1min'", found["definition"]))


def plan_rows(api, survivor, *absorbed, kind="customer", choices=None, expect=201):
    chosen = {field: str(key) for field, key in (choices or {}).items()}
    body = {"kind": kind, "survivor_id": str(survivor), "absorbed_ids": list(map(str, absorbed)), "choices": chosen}
    return api.post("/merge-plans", body, expect=expect)


def merge_rows(api, *keys, **options):
    """Merges with success, and returns the plan."""
    made = plan_rows(api, *keys, **options)
    finished = execute(api, made)
    assert finished["status"] == "succeeded", finished["failure"]
    return made


def subscribe(api, type="customer.updated"):
    integration = api.post("/integrations", {"name": "Mirror", "events": [type]})
    installation = api.post("/installations", {"integration_id": integration["id"], "accepted_events": [type]})
    connection = api.post("/connections", {"installation_id": installation["id"], "kind": "pull"})
    return api.post("/subscriptions", {"connection_id": connection["id"], "event_type": type})
