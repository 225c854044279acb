"""What each function may do, beyond connecting to the database and writing its log."""

from infra.edges import Edges, Grant
from onefold.edges import Topic


def grants_for(edges: Edges) -> dict[str, list[Grant]]:
    return {
        "api": [
            edges.nudge(*edges.queues),
            edges.start_workflows(),
            edges.open_vault(),
            edges.files("s3:PutObject s3:GetObject s3:DeleteObject"),
            edges.assume_receivers_roles(),  # To send a test event.
        ],
        "execute_merge": [edges.nudge(Topic.ROUTE), edges.start_workflows()],  # A long batch starts its next run.
        "fail_merge": [],
        "route": [edges.work_on(Topic.ROUTE), edges.nudge(Topic.DELIVER)],
        "deliver": [edges.work_on(Topic.DELIVER), edges.open_vault(), edges.assume_receivers_roles()],
        "import_records": [
            edges.work_on(Topic.IMPORT),
            edges.nudge(Topic.ROUTE),
            edges.open_vault(),  # To recognise the rows of erased people.
            edges.files("s3:PutObject s3:GetObject s3:DeleteObject"),
        ],
        "scan": [edges.work_on(Topic.SCAN)],
        "watch": [edges.work_on(Topic.WATCH), edges.nudge(Topic.ROUTE)],
        "reconcile": [
            edges.nudge(*edges.queues),
            edges.start_workflows(),
            edges.watch_workflows(),
            edges.announce(),
            edges.files("s3:DeleteObject"),
        ],
        "migrate": [edges.open_vault()],  # To check that the key is the database's.
        "admin": [],
    }
