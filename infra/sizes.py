"""Each function's time, memory and concurrency, and the check that the database can hold them all."""

from dataclasses import dataclass

from infra.settings import PREFIX, Deployment, SettingsError
from onefold.edges import Topic
from onefold.jobs import WORKERS_PER_TOPIC
from onefold.merges.batches.parallelism import EXTRA_CONNECTIONS
from onefold.merges.workflow.tasks import TASK_LIMIT

WORKERS = {
    Topic.ROUTE: "route",
    Topic.DELIVER: "deliver",
    Topic.IMPORT: "import_records",
    Topic.SCAN: "scan",
    Topic.WATCH: "watch",
}

CONNECTIONS_PER_ACU = 189  # Aurora sets max_connections from the greatest capacity, at no less than this rate,
MOST_CONNECTIONS = 2000  # up to this many when the least capacity is 0.5.


@dataclass(frozen=True)
class Size:
    seconds: int
    statement_seconds: int  # Less than `seconds`: a statement that outlived its function would keep its locks.
    megabytes: int
    concurrency: int
    connections: int = 1


def sizes_for(deployment: Deployment) -> dict[str, Size]:
    """By handler module. At 1,769 MB a function has one whole core."""
    # The function times out before the workflow's task does, so the failure task never meets a running merge.
    merge_seconds = int(TASK_LIMIT.total_seconds()) - 10
    sizes = {
        "api": Size(29, 25, 1769, deployment.api_concurrency, connections=2),
        "execute_merge": Size(merge_seconds, 300, 1769, deployment.merge_concurrency),
        "fail_merge": Size(60, 30, 512, 2),
        "route": Size(60, 30, 1024, 2),
        "deliver": Size(120, 30, 1024, deployment.deliver_concurrency),
        "import_records": Size(900, 300, 2048, WORKERS_PER_TOPIC, connections=2),
        "scan": Size(900, 600, 3008, WORKERS_PER_TOPIC, connections=2),
        "watch": Size(300, 4, 256, 2, connections=2),  # The second instance is the one that takes over.
        "reconcile": Size(120, 30, 512, 2),
        "migrate": Size(900, 840, 512, 1),
        "admin": Size(900, 840, 1024, 1),
    }
    _check_connections(sizes, deployment)
    return sizes


def _check_connections(sizes: dict[str, Size], deployment: Deployment) -> None:
    """Twice the sum, because for a while after a deploy the old code's idle instances keep their connections.

    The threads of batches count once. The database itself limits them, and no idle instance keeps their connections.
    """
    needed = 2 * sum(size.concurrency * size.connections for size in sizes.values()) + EXTRA_CONNECTIONS
    # A quarter of our own cluster is left to the team's applications and to Aurora itself.
    ours = int(min(deployment.max_capacity * CONNECTIONS_PER_ACU, MOST_CONNECTIONS) * 0.75)
    allowed = deployment.database_connections or ours
    if needed > allowed:
        setting = "databaseConnections" if deployment.database_connections else "maxCapacity"
        raise SettingsError(
            f"The functions could open {needed} connections, and the database has {allowed} for them. "
            f"Raise {PREFIX}{setting}, or lower apiConcurrency, mergeConcurrency or deliverConcurrency."
        )
