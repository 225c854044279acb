"""Drives writes, imports, merges, erasures, own events and deliveries through a real server under faults.

Then it audits the result. The seed fixes each writer's dice and the order of the faults.
How they interleave is up to the machine.
"""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import psycopg

from tests.faults import verdict
from tests.faults.client import PatientClient
from tests.faults.faults import Faults
from tests.faults.invoices import Invoices
from tests.faults.mirrors import FilteredMirror, LateMirror, NarrowedMirror, OrderedMirror, PullMirror, WebhookMirror
from tests.faults.workload import Ledger, Workload
from tests.support.subscribers import write_contact

WRITERS = 4
PATIENCE_SECONDS = 150
LOOK_SECONDS = 0.25

OLDEST_UNFINISHED_WORK = """
    SELECT extract(epoch FROM min(since))::float FROM (
        SELECT occurred_at FROM onefold.events WHERE seq = (SELECT min(seq) FROM onefold.outbox)
        UNION ALL SELECT occurred_at FROM onefold.events WHERE seq = (
            SELECT min(event_seq) FROM onefold.deliveries WHERE (status = 'pending' OR next_attempt_at IS NOT NULL)
            AND subscription_key = ANY(ARRAY(
                SELECT key FROM onefold.subscriptions JOIN onefold.lines USING (connection_id) WHERE pushed
            ))
        )
        UNION ALL SELECT created_at FROM onefold.merges WHERE status = 'queued'
        UNION ALL SELECT created_at FROM onefold.merge_batches WHERE status = 'running'
        UNION ALL SELECT created_at FROM onefold.imports WHERE status = 'running'
    ) work (since)
"""


@dataclass
class Outcome:
    problems: list
    operations: int
    ledger: Ledger
    faults: Counter
    struck: Counter
    setbacks: Counter
    recoveries: list
    """For each restart, the seconds until all the work from before it was done, with later faults still striking."""
    unnudged: float | None
    """The seconds until work whose every nudge was lost was done."""


class Harness:
    def __init__(self, site, seed):
        self.site = site
        self.seed = seed
        self.api = PatientClient(site.server.url, site.server.address.key)
        self.workload = Workload(self.api)
        self.invoices = Invoices(site, self.api, self.workload.ledger)
        self.webhooks = {
            "webhook": WebhookMirror(self.api, self._dice("receiver")),
            "ordered": OrderedMirror(self.api, self._dice("ordered"), batch_size=1),
            "batched": OrderedMirror(self.api, self._dice("batched"), batch_size=20),
            "narrowed": NarrowedMirror(self.api, self._dice("narrowed")),
        }
        self.pull = PullMirror(self.api, site.server.url)
        self.filtered = FilteredMirror(self.api, site.server.url)
        self.late = None
        self.faults = Faults(site, self.webhooks.values(), self._dice("faults"))
        self.recoveries = []
        self._stopping = threading.Event()

    def run(self, operations, faults, *, end_unnudged=False):
        """The last fault is one more restart, with work under way and no later write to wake anything."""
        schedule = self.faults.schedule(faults)
        with ExitStack() as receivers:
            for receiver in self.webhooks.values():
                receivers.enter_context(receiver)
            self.workload.erase_one(self._dice("first"))
            middle = len(schedule) // 2
            self._work_under([*schedule[:middle], self._join_late_and_narrow, *schedule[middle:]], operations)
            self.workload.leave_work_behind(self._dice("last"))
            self.faults.restart_server()
            self._settle()
            unnudged = self._work_without_nudges() if end_unnudged else None
            for puller in self.pull, self.late, self.filtered:
                puller.catch_up()
        mirrors = self.webhooks | {"pull": self.pull, "late": self.late, "filtered": self.filtered}
        refused = sum(each.failures for each in self.webhooks.values())
        return Outcome(
            problems=list(verdict.problems(self.site, self.workload.ledger, mirrors)),
            operations=self.workload.done,
            ledger=self.workload.ledger,
            faults=Counter(fault.__name__ for fault in schedule),
            struck=self.faults.struck + Counter({"webhooks refused": refused}),
            setbacks=sum((each.api.setbacks for each in (self, self.pull, self.late, self.filtered)), Counter()),
            recoveries=self.recoveries,
            unnudged=unnudged,
        )

    def _work_under(self, schedule, operations):
        """Spreads the faults evenly over the operations. The writers go on until the last has struck."""
        pay = partial(self.invoices.pay_some, self._dice("invoices"))
        routines = self.pull.catch_up, self.filtered.change_filter, pay, self._look
        with ThreadPoolExecutor(WRITERS + len(routines)) as pool:
            tasks = [pool.submit(self._repeat, self.workload.step, self._dice(number)) for number in range(WRITERS)]
            tasks += [pool.submit(self._repeat, each, pause=LOOK_SECONDS) for each in routines]
            try:
                for number, fault in enumerate(schedule, start=1):
                    if self._reach(operations * number // (len(schedule) + 1)):
                        fault()
                self._reach(operations)
            finally:
                self._stopping.set()
        for task in tasks:
            task.result()

    def _join_late_and_narrow(self):
        """The writers go on meanwhile, and one more change stays uncommitted until the snapshot is taken."""
        with self.site.transaction() as tx:
            write_contact(tx, last_name="Uncommitted during the snapshot")
            self.late = LateMirror(self.api, self.site.server.url)
        self.webhooks["narrowed"].narrow()

    def _repeat(self, action, *arguments, pause=0):
        try:
            while not self._stopping.wait(pause):
                action(*arguments)
        finally:
            self._stopping.set()

    def _reach(self, operations):
        """False if a thread has failed first."""
        while self.workload.done < operations and not self._stopping.wait(0.01):
            pass
        return not self._stopping.is_set()

    def _look(self):
        """Notes which restarts have been recovered from. Returns whether all work is done."""
        restarts = self.faults.restarts[len(self.recoveries) :]
        with suppress(psycopg.OperationalError):
            [(oldest,)] = self.site.rows(OLDEST_UNFINISHED_WORK)
            self.recoveries += [time.time() - at for at in restarts if oldest is None or oldest > at]
            return oldest is None
        return False

    def _settle(self):
        began = time.monotonic()
        while not self._look():
            assert time.monotonic() - began < PATIENCE_SECONDS, "The work has stalled."
            time.sleep(LOOK_SECONDS)
        return time.monotonic() - began

    def _work_without_nudges(self):
        self.site.proxy.at_nudge = lambda message: []
        self.workload.leave_work_behind(self._dice("unnudged"))
        return self._settle()

    def _dice(self, name):
        return Random(f"{self.seed}/{name}")
