"""The background work, as both hosts run it.

Functions are given by name and imported on first use, so that a Lambda loads only the libraries that it needs.
"""

from collections.abc import Callable
from datetime import datetime
from pkgutil import resolve_name

from onefold.edges import Topic
from onefold.logs import log_fault
from onefold.runtime import Deadline, Runtime

Worker = Callable[[Runtime, Deadline], datetime | None]
"""Works until nothing is due or the deadline nears. Returns when it next has work: now, later, or None for never."""

WORKERS = {
    Topic.ROUTE: "onefold.deliveries.routing.router:route",
    Topic.DELIVER: "onefold.deliveries.push.worker:work",
    Topic.IMPORT: "onefold.imports.jobs.worker:work",
    Topic.SCAN: "onefold.duplicates.worker:work",
    Topic.MERGE: "onefold.merges.workflow.local_worker:work",
}

SWEEPS = (
    "onefold.merges.workflow.reconciler:sweep",
    "onefold.deliveries.sweep:sweep",
    "onefold.publishing.invalid_events:sweep",
    "onefold.imports.jobs.worker:sweep",
    "onefold.duplicates.worker:sweep",
    "onefold.sources.tables.upkeep:sweep",
    "onefold.merges.retention:sweep",
    "onefold.imports.retention:sweep",
    "onefold.workspaces.expiring_keys:sweep",
    "onefold.workspaces.notices:sweep",
    "onefold.workspaces.idempotency:sweep",
)


def worker_for(topic: Topic) -> Worker:
    worker: Worker = resolve_name(WORKERS[topic])
    return worker


def reconcile(runtime: Runtime) -> list[str]:
    """Runs every sweep, which a host does each minute. Returns the names of those that failed."""
    failed = [name for name in SWEEPS if not _succeeds(name, runtime)]
    if not failed:
        _succeeds("onefold.metrics:count_round", runtime)
    return failed


def _succeeds(sweep: str, runtime: Runtime) -> bool:
    try:
        resolve_name(sweep)(runtime)
    except Exception as error:
        log_fault("A sweep failed", error, sweep=sweep)
        return False
    return True
