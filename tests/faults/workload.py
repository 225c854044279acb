"""Concurrent writers that share their records, and the ledger of what the API acknowledged to them.

Every write leaves a mark of its own (a tag, a note or an email). Merges keep all of these, so at the end each mark must
be found once, on the record that its own now leads to.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from onefold.client import ApiError
from onefold.merges.batches.parallelism import PLANS_WORTH_A_THREAD

RECENT = 60  # Writers keep to the newest records, so that they often collide.
BATCH_GROUPS = 8
GROUPS_FOR_THREADS = 3 * PLANS_WORTH_A_THREAD  # A batch of this size merges side by side.


@dataclass
class Ledger:
    tags: dict = field(default_factory=dict)  # The id of the record that got each.
    notes: dict = field(default_factory=dict)
    deleted: set = field(default_factory=set)
    erased: dict = field(default_factory=dict)  # When each erasure was acknowledged. They are also in `deleted`.
    merges: dict = field(default_factory=dict)  # The records of each, survivor first.
    batches: set = field(default_factory=set)
    imports: dict = field(default_factory=dict)  # The emails in each.
    published: set = field(default_factory=set)  # The marks of the application's own events.
    rolled_back: set = field(default_factory=set)


class Workload:
    def __init__(self, api):
        self.api = api
        self.ledger = Ledger()
        self.done = 0
        self._marks = count()
        self._lock = threading.Lock()
        self._files = threading.Lock()  # An erasure discards any file that is on its way to being imported.
        self._known = {"contacts": {}, "organizations": {}}  # Each record as last seen, which may be out of date.

    def step(self, random):
        """One operation. Losing a race is no fault: a refused write is simply not in the ledger."""
        mix = {self.create: 380, self.edit: 340, self.note: 150, self.delete: 40, self.merge: 84}
        mix |= {self.merge_batch: 3, self.import_file: 3, self.erase: 10}
        (operation,) = random.choices(list(mix), list(mix.values()))
        kind = "organizations" if random.random() < 0.15 else "contacts"
        if len(self._known[kind]) < 2 * BATCH_GROUPS:
            operation = self.create
        with suppress(_Refused):
            operation(random, kind)
        with self._lock:
            self.done += 1

    def erase_one(self, random):
        """Makes a contact and erases it. Before any import is under way, this cannot be refused."""
        self.create(random, "contacts")
        self.erase(random, "contacts")

    def leave_work_behind(self, random):
        """Starts some of each kind of background work, and waits for none."""
        for operation in self.import_file, self.merge_batch, self.merge, self.create:
            with suppress(_Refused):
                operation(random, "contacts")

    def create(self, random, kind):
        mark = self._mark()
        fields = {"name" if kind == "organizations" else "last_name": mark, "tags": [mark]}
        if kind == "contacts" and random.random() < 0.3:
            fields["organizations"] = [{"id": each["id"]} for each in self._pick(random, "organizations", 1)]
        record = self._remember(kind, self._call("POST", f"/{kind}", fields))
        self.ledger.tags[mark] = record["id"]

    def edit(self, random, kind):
        for seen in self._pick(random, kind, 1):
            mark, path = self._mark(), f"/{kind}/{seen['id']}"
            try:
                record = self._call("PATCH", path, {"version": seen["version"], "tags": [*seen["tags"], mark]})
                self.ledger.tags[mark] = record["id"]
            except _Refused:
                self._forget(kind, seen["id"])
                record = self._call("GET", path)
            self._remember(kind, record)

    def note(self, random, kind):
        for record in self._pick(random, kind, 1):
            mark = self._mark()
            self._call("POST", f"/{kind}/{record['id']}/notes", {"text": mark})
            self.ledger.notes[mark] = record["id"]

    def delete(self, random, kind):
        for record in self._pick(random, kind, 1):
            self._forget(kind, record["id"])
            try:
                self.api.call("DELETE", f"/{kind}/{record['id']}")
            except ApiError as refusal:
                if refusal.code == "merged":
                    return
                if refusal.status != 404:  # Which is the answer to a repeat, when the first try had committed.
                    raise
            self.ledger.deleted.add(record["id"])

    def erase(self, random, _):
        """Refused while an import is under way."""
        for record in self._pick(random, "contacts", 1):
            with self._files:
                self._call("POST", f"/contacts/{record['id']}/erase")
            self.ledger.erased[record["id"]] = time.time()
            self.ledger.deleted.add(record["id"])
            self._forget("contacts", record["id"])

    def merge(self, random, kind):
        ids = [record["id"] for record in self._pick(random, kind, random.choice((2, 2, 3)))]
        plan = self._call("POST", "/merge-plans", {"survivor_id": ids[0], "absorbed_ids": ids[1:]})
        merge = self._call("POST", f"/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
        self.ledger.merges[merge["id"]] = ids
        if random.random() < 0.8:  # The others stay, to be written to through their aliases.
            self._forget(kind, *ids[1:])

    def merge_batch(self, random, kind):
        """Of new records, since one absorbed record would have the whole request refused."""
        size = random.choice((BATCH_GROUPS, BATCH_GROUPS, GROUPS_FOR_THREADS))
        marks = [self._mark() for _ in range(2 * size)]
        records = self._call("POST", f"/{kind}/batch", {"data": [{"tags": [mark]} for mark in marks]})["data"]
        ids = [record["id"] for record in records]
        self.ledger.tags.update(zip(marks, ids, strict=True))
        groups = [{"survivor_id": one, "absorbed_ids": [other]} for one, other in zip(ids[::2], ids[1::2], strict=True)]
        batch = self._call("POST", "/merge-batches", {"groups": groups})
        self._call("POST", f"/merge-batches/{batch['id']}/execute", {"fingerprint": batch["fingerprint"]})
        self.ledger.batches.add(batch["id"])
        for record in records[::2]:
            self._remember(kind, record)

    def import_file(self, random, _):
        """Now and then, more rows than one transaction takes."""
        mark, rows = self._mark(), 4500 if random.random() < 0.01 else random.randint(1, 100)
        emails = [f"{mark}.{row}@example.com" for row in range(rows)]
        lines = (f"{mark},{email},Firm {random.randrange(20)}\n" for email in emails)
        content = f"Last Name,Email,Company\n{''.join(lines)}".encode()
        with self._files:
            id = self.api.call("POST", "/imports", {"filename": "people.csv", "size": len(content)})["id"]
            self.api.call("PUT", f"/imports/{id}/parts/1", content)
            self.api.call("POST", f"/imports/{id}/run")
        self.ledger.imports[id] = emails

    def _call(self, method, path, body=None):
        try:
            return self.api.call(method, path, body)
        except ApiError as refusal:
            if refusal.status in (404, 409, 422):
                raise _Refused from refusal
            raise

    def _mark(self):
        return f"m{next(self._marks)}"

    def _pick(self, random, kind, number):
        with self._lock:
            known = list(self._known[kind].values())
        return random.sample(known, min(number, len(known)))

    def _remember(self, kind, record):
        with self._lock:
            known = self._known[kind]
            known[record["id"]] = record
            if len(known) > RECENT:
                del known[next(iter(known))]
        return record

    def _forget(self, kind, *ids):
        with self._lock:
            for id in ids:
                self._known[kind].pop(id, None)


class _Refused(Exception):
    pass
