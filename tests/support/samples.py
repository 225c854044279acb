"""For every endpoint, a request that succeeds. Tests that go through the whole route table start from these.

A new endpoint needs an entry here only if it takes a body, or an id of a new kind.
"""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from urllib.parse import quote, urlencode

from onefold import adoption
from onefold.duplicates import worker as scanning
from onefold.ids import new_id
from onefold.runtime import Deadline
from onefold.workspaces.service import create_workspace
from tests.support import merges
from tests.support.api import Api
from tests.support.subscribers import deliver, run_routing
from tests.support.trees import put

EVENT = "contact.created"
FILE = b"First Name,Email\nIngrid,ingrid@example.org\n"
PERSON = {"first_name": "Ingrid", "last_name": "Halvorsen", "emails": ["ingrid@example.org"]}
FIRM = {"name": "Halvorsen Shipping", "domains": ["halvorsen.example.org"]}
ATTACHED = {"notes": {"text": "Called"}, "tasks": {"title": "Call"}, "holds": {"reason": "Audit"}}


@dataclass
class Request:
    endpoint: object
    path: dict
    query: dict
    body: object

    def with_value(self, place, value):
        """A copy. The place starts with "path", "query" or "body"."""
        part, *steps = place
        return replace(self, **{part: put(getattr(self, part), steps, value)})

    @property
    def target(self):
        path = re.sub(r"<(\w+)>", lambda name: quote(self.path[name[1]], errors="surrogatepass"), self.endpoint.path)
        return f"{path}?{urlencode(self.query, errors='surrogatepass')}"

    def send(self, api):
        return api.request(self.endpoint.method, self.target, self.body)


class Samples:
    """A new workspace. Each thing in it is made when first asked for, and is given by its id."""

    def __init__(self, runtime, receiver, api=None):
        self.runtime = runtime
        self.receiver = receiver
        self.api = api or Api(runtime, create_workspace(runtime, "Samples").key)

    def request(self, endpoint):
        segments = endpoint.path.split("/")
        path = {
            segment.strip("<>"): self._named_by(segments[:index], segments[-1])
            for index, segment in enumerate(segments)
            if segment.startswith("<")
        }
        body = BODIES[endpoint.name](self) if "body" in endpoint.types else None
        if endpoint.name in STEPS_BEFORE:
            path["id"] = STEPS_BEFORE[endpoint.name](Samples(self.runtime, self.receiver, self.api))["id"]
        return Request(endpoint, path, {}, body)

    def id_for(self, parameter):
        """For a query's filter, such as `connection_id`."""
        noun = parameter.removesuffix("_id")
        return getattr(self, "contact" if noun in ("record", "subject") else noun)

    def _named_by(self, before, last):
        collection = before[-1]
        if collection in ATTACHED and "tables" in before:
            return self._make(f"/tables/{self.table}/rows/{self.row}/holds", ATTACHED[collection])
        if collection in ATTACHED:
            kind = before[-3]
            return self._make(f"/{kind}/{getattr(self, THINGS[kind])}/{collection}", ATTACHED[collection])
        return self.pull_connection["id"] if last in ("pull", "cursor") else getattr(self, THINGS[collection])

    def _make(self, path, body=None):
        return self.api.post(path, body)["id"]

    def _first(self, path):
        return self.api.get(path)["data"][0]["id"]

    part = "1"

    @cached_property
    def key(self):
        return self._make("/keys", {"role": "reader"})

    @cached_property
    def event_type(self):
        """It looks like an id, so that tests try another workspace's."""
        return self.api.post("/event-types", BODIES["register_event_type"](self) | {"type": new_id("type")})["type"]

    @cached_property
    def invalid_event(self):
        workspace_id, type = self.api.get("/workspace")["id"], self.event_type
        with self.runtime.transaction(workspace_id) as tx:
            id = tx.value("""SELECT onefold.publish(%(workspace)s, %(type)s, 'a', '{"total": "x"}')""", type=type)
        run_routing(self.runtime)
        return id

    def new_event(self):
        return {"type": self.event_type, "subject": "invoice-1", "data": {"total": 12}, "key": "first"}

    @cached_property
    def audit_entry(self):
        return self._first("/audit")

    @cached_property
    def parent(self):
        return self._make("/organizations", FIRM)

    @cached_property
    def organization(self):
        return self._make("/organizations", FIRM | {"parent_id": self.parent})

    @cached_property
    def contact(self):
        return self._make("/contacts", PERSON | {"organizations": [{"id": self.organization}]})

    @cached_property
    def twins(self):
        return [self._make("/contacts", PERSON) for _ in range(2)]

    @cached_property
    def plan(self):
        return self._make("/merge-plans", self.new_group())

    @cached_property
    def merge(self):
        return merges.execute(self.api, self.api.post("/merge-plans", self.new_group()))["id"]

    @cached_property
    def batch(self):
        return self._make("/merge-batches", {"groups": [self.new_group()]})

    @cached_property
    def scan(self):
        assert self.twins
        id = self._make("/duplicate-scans")
        scanning.work(self.runtime, Deadline(900))
        return id

    @cached_property
    def duplicate_group(self):
        return self.scan and self._first("/duplicates")

    @cached_property
    def not_duplicate(self):
        return self.api.post("/not-duplicates", {"record_ids": [self.contact, self.twins[0]]})["data"][0]["id"]

    @cached_property
    def table(self):
        """The kind, which like the table's keys looks like an id, so that tests try another workspace's."""
        name = new_id("table")
        with self.runtime.transaction(self.api.get("/workspace")["id"]) as tx:
            tx.run(f"CREATE TABLE {name} (id text PRIMARY KEY, last_name text)")
            return adoption.adopt(tx, adoption.Options(table=name, events=True)).kind

    @cached_property
    def row(self):
        table = self.table
        with self.runtime.transaction() as tx:
            return tx.value(f"INSERT INTO {table} VALUES (%(id)s, 'Halvorsen') RETURNING id", id=new_id("row"))

    @cached_property
    def table_gap(self):
        table = Samples(self.runtime, self.receiver, self.api).table
        with self.runtime.transaction() as tx:
            tx.run(f"TRUNCATE {table}")
        return self.api.get("/attention", kind="table_gap")["data"][0]["id"]

    @cached_property
    def upload(self):
        id = self._make("/imports", BODIES["create_import"](self))
        self.api.put(f"/imports/{id}/parts/1", FILE)
        return id

    @cached_property
    def integration(self):
        return self._make("/integrations", BODIES["create_integration"](self))

    @cached_property
    def installation(self):
        return self._make("/installations", BODIES["create_installation"](self))

    @cached_property
    def connection(self):
        return self._make("/connections", BODIES["create_connection"](self))

    @cached_property
    def pull_connection(self):
        """The whole answer, which has the key."""
        return self.api.post("/connections", {"installation_id": self.installation, "kind": "pull"})

    @cached_property
    def subscription(self):
        return self._make("/subscriptions", BODIES["create_subscription"](self))

    @cached_property
    def delivery(self):
        assert self.subscription
        self._make("/contacts", PERSON)
        deliver(self.runtime)
        return self._first("/deliveries")

    def new_group(self):
        survivor, absorbed = (self._make("/contacts", PERSON | {"job_title": title}) for title in ("Mate", "Captain"))
        return merges.group(survivor, absorbed, choices={"job_title": absorbed})

    def approval(self, path):
        return {"fingerprint": self.api.get(path)["fingerprint"]}

    def window(self):
        return {"since": (self.runtime.clock() - timedelta(hours=1)).isoformat()}

    def start_batch(self):
        return self.api.post(f"/merge-batches/{self.batch}/execute", BODIES["execute_merge_batch"](self))


THINGS = {
    "audit": "audit_entry",
    "connections": "connection",
    "contacts": "contact",
    "deliveries": "delivery",
    "duplicate-scans": "scan",
    "duplicates": "duplicate_group",
    "event-types": "event_type",
    "imports": "upload",
    "installations": "installation",
    "integrations": "integration",
    "invalid-events": "invalid_event",
    "keys": "key",
    "merge-batches": "batch",
    "merge-plans": "plan",
    "merges": "merge",
    "not-duplicates": "not_duplicate",
    "organizations": "organization",
    "parts": "part",
    "rows": "row",
    "subscriptions": "subscription",
    "table-gaps": "table_gap",
    "tables": "table",
}


def _record_bodies(kind, fields):
    return {
        **{f"{verb}_{kind}": fields for verb in ("create", "edit", "check")},
        f"create_{kind}s": lambda s: {"data": [fields(s)]},
        f"upsert_{kind}": lambda s: fields(s) | {"source": "Old CRM", "id": new_id("row")[4:]},
        f"upsert_{kind}s": lambda s: {"data": [fields(s) | {"source": "Old CRM", "id": "1"}]},
        **{
            f"{verb}_{kind}_{plural[:-1]}": lambda s, body=body: body
            for verb in ("add", "edit")
            for plural, body in ATTACHED.items()
        },
    }


def _new_choice(s):
    survivor_id = s.api.get(f"/merge-plans/{s.plan}")["survivor_id"]
    return {"survivor_id": survivor_id, "choices": {"job_title": survivor_id}}


def _decisions(s):
    group = s.new_group()
    rows = [(1, group["survivor_id"], "keep"), (2, *group["absorbed_ids"], "merge")]
    rows = [dict(zip(("line", "id", "decision"), row, strict=True)) for row in rows]
    return {
        "batch_id": s._make("/merge-batches", {"groups": [s.new_group()]}),
        "groups": [{"group": "1", "rows": rows}],
    }


def _absorbed(s):
    group = s.new_group()
    merges.execute(s.api, s.api.post("/merge-plans", group))
    return {"absorbed_id": group["absorbed_ids"][0]}


def _recreation(s):
    request = _absorbed(s)
    return request | {"fingerprint": s.api.post("/recreations/plan", request)["fingerprint"]}


BODIES = {
    **_record_bodies("contact", lambda s: PERSON | {"organizations": [{"id": s.organization}]}),
    **_record_bodies("organization", lambda s: FIRM | {"parent_id": s.parent}),
    "add_row_hold": lambda s: ATTACHED["holds"],
    "edit_workspace": lambda s: {"name": "Renamed"},
    "create_key": lambda s: {"role": "integration", "installation_id": s.installation},
    "create_merge_plan": Samples.new_group,
    "approve_merge_plan": lambda s: s.approval(f"/merge-plans/{s.plan}"),
    "execute_merge_plan": lambda s: s.approval(f"/merge-plans/{s.plan}"),
    "refresh_merge_plan": _new_choice,
    "create_merge_batch": lambda s: {"groups": [s.new_group()]},
    "add_to_merge_batch": lambda s: {"groups": [s.new_group()]},
    "execute_merge_batch": lambda s: s.approval(f"/merge-batches/{s.batch}"),
    "set_survivorship_rules": lambda s: {"contact": {"job_title": "newest"}},
    "check_review_sheet": lambda s: b"group,decision,id,checksum\n1,keep,crm:1,\n1,merge,crm:2,\n",
    "plan_review_sheet": _decisions,
    "plan_recreation": _absorbed,
    "recreate_record": _recreation,
    "set_matching_rules": lambda s: {"contact": {"must_agree": ["custom.Tenant"], "identifiers": ["custom.Tax ID"]}},
    "set_scan_schedule": lambda s: {"contact": 15},
    "start_scan": lambda s: {"kind": "contact"},
    "dismiss_duplicate_group": lambda s: {"record_ids": s.twins[:1]},
    "mark_not_duplicates": lambda s: {"record_ids": s.twins},
    "create_import": lambda s: {"filename": "people.csv", "size": len(FILE), "options": {"source": "Old CRM"}},
    "upload_import_part": lambda s: FILE,
    "edit_import": lambda s: {"options": {"source": "Old CRM"}},
    "register_event_type": lambda s: {"type": "invoice.paid", "schema": {"properties": {"total": {"type": "number"}}}},
    "publish_event": Samples.new_event,
    "publish_events": lambda s: {"data": [s.new_event()]},
    "erase_subject": lambda s: {"subject": "invoice-1"},
    "dismiss_invalid_events": lambda s: {"type": s.event_type},
    "create_integration": lambda s: {"name": "Billing", "events": [EVENT]},
    "edit_integration": lambda s: {"name": "Renamed"},
    "create_installation": lambda s: {"integration_id": s.integration, "accepted_events": [EVENT]},
    "edit_installation": lambda s: {"status": "suspended"},
    "create_connection": lambda s: {"installation_id": s.installation, "url": s.receiver.url},
    "edit_connection": lambda s: {"name": "Renamed"},
    "rotate_secret": lambda s: {},
    "move_cursor": lambda s: {"cursor": 0},
    "try_filter": lambda s: {
        "installation_id": s.installation,
        "event_type": EVENT,
        "filter": {"field": "last_name", "op": "eq", "value": "Halvorsen"},
    },
    "create_subscription": lambda s: {
        "connection_id": s.connection,
        "installation_id": s.installation,
        "event_type": EVENT,
        "filter": {"field": "last_name", "op": "eq", "value": "Halvorsen"},
    },
    "edit_subscription": lambda s: {"version": 1, "status": "paused"},
    "replay_deliveries": Samples.window,
    "backfill_deliveries": Samples.window,
    "catch_up": lambda s: {},
    "waive_missed": lambda s: {},
}

# These start something of their own, so that the other samples stay drafts.
STEPS_BEFORE = {
    "cancel_import": lambda s: s.api.post(f"/imports/{s.upload}/run"),
    "cancel_merge_batch": Samples.start_batch,
}
