"""The first page: what needs a person, how deliveries are going, and the latest merges."""

from onefold import attention
from onefold.console.display import kinds
from onefold.console.display.charts import DayCharts
from onefold.console.pages.merges import with_plans
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.deliveries import metrics
from onefold.deliveries.attention import route_again
from onefold.duplicates import groups, scans
from onefold.imports.jobs import service as imports
from onefold.integrations import installations
from onefold.merges.execution import attempts
from onefold.paging import PageQuery
from onefold.records.kinds import stored_id
from onefold.runtime import Tx
from onefold.workspaces.keys import INTEGRATIONS, OPERATORS, READERS

# Past this many items of one kind the page says "99+", so its cost does not grow with the backlog.
MAX_COUNTED = 99
RECENT_SHOWN = 6

routes = CONSOLE.section("overview")


@routes.get("", READERS | INTEGRATIONS)
def show_overview(request: Request) -> Reply:
    if request.caller.role in INTEGRATIONS:
        return Redirect(url("list_connections"))
    tx, one = request.tx, PageQuery(limit=1)
    every = kinds.every(tx)
    needs = {
        kind: attention.list_attention(tx, attention.AttentionQuery(kind=kind, limit=MAX_COUNTED))
        for kind in attention.SOURCES
    }
    return View(
        "overview.html",
        attention=needs,
        failed_records=[id for item in needs["failed_merge"].data[:1] for id in _stored_ids(tx, item.id)],
        groups={
            kind: groups.list_groups(tx, groups.GroupQuery(kind=kind.name, limit=MAX_COUNTED))
            for kind in every
            if kind.source
        },
        unreadable=[kind for kind in every if kind.problem],
        latest_import=next(iter(imports.list_imports(tx, one).data), None),
        day=DayCharts(metrics.last_day(tx)),
        merges=with_plans(tx, attempts.list_merges(tx, attempts.MergeQuery(limit=RECENT_SHOWN)).data),
        has_records=any(kind.is_in_use(tx) for kind in every),
        has_scanned=bool(scans.list_scans(tx, one).data),
        has_installed=bool(installations.list_installations(tx, installations.InstallationQuery(limit=1)).data),
    )


@routes.post("/unroutable-events/retry", OPERATORS)
def route_events_again(request: Request) -> Redirect:
    route_again(request.tx)
    return Redirect(url("show_overview"), "The events are being routed again.")


def _stored_ids(tx: Tx, merge_id: str) -> list[str]:
    ((_, plan),) = with_plans(tx, [attempts.get_merge(tx, merge_id)])
    return [stored_id(plan.kind, id) for id in (plan.result["id"], *plan.absorbed_ids)]
