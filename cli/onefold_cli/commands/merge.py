"""`onefold merge`: show a plan or a batch, ask, execute, and wait for the end."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from onefold.client import MergeFailedError, Onefold
from onefold_cli import output, review_sheets
from onefold_cli.client import connect
from onefold_cli.commands.duplicates import SURE, Group, list_groups, scan
from onefold_cli.errors import CommandError
from onefold_cli.kinds import count_records, plural
from onefold_cli.listings import path_segment
from onefold_cli.options import AnyKindOption, JsonOption, YesOption
from onefold_cli.plan_view import show_plan

GROUPS_PER_REQUEST = 200  # At 50 records a group, this is the most that one request may plan.
SHOWN = 3

Batch = dict[str, Any]


def merge(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID ID...]", help="The survivor, then the rest.")] = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="FIELD=ID", help="Keep that record's value.")] = None,
    duplicates: Annotated[bool, typer.Option("--duplicates", help="Scan, and merge the groups found.")] = False,
    kind: AnyKindOption = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help=f"For --duplicates. [default: {SURE}]")] = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="Replan and merge what is left of a batch.")] = None,
    file: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="A reviewed `duplicates --csv`.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="E", help="For --from, if the one detected is wrong.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="For --from, the sheet of a workbook.")] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Merge records exactly as shown, or not at all. A merge cannot be undone."""
    if sum(map(bool, (ids, duplicates, batch, file))) != 1 or (ids and len(ids) < 2):
        raise CommandError("Name two or more records, or pass one of --duplicates, --from and --batch.")
    if (keep and not ids) or (min_score is not None and not duplicates):
        raise CommandError("--keep goes with record ids, and --min-score with --duplicates.")
    if (encoding or sheet) and not file:
        raise CommandError("--encoding and --sheet go with --from.")
    if duplicates and yes and min_score is None:
        raise CommandError(f"--yes needs --min-score, since a merge cannot be undone. {SURE} takes only the sure ones.")

    reviewed = review_sheets.read_sheet(file, kind=kind, encoding=encoding, sheet=sheet) if file else None
    more = {}
    with connect() as api:
        if reviewed:
            draft, left_out = review_sheets.plan_sheet(api, reviewed)
            succeeded, failed = _merge_batch(api, draft, yes, as_json) if draft else _nothing_to_do(as_json)
            more = {"dismissed": draft["totals"]["dismissals"] if draft else 0, "left_out": left_out}
        elif ids:
            succeeded, failed = _merge_records(api, kind, ids, _choices(keep or [], ids), yes, as_json)
        elif batch:
            succeeded, failed = _merge_batch(api, _replan(api, batch, kind), yes, as_json)
        else:
            kind, min_score = "contact" if kind is None else kind, float(SURE) if min_score is None else min_score
            succeeded, failed = _merge_duplicates(api, kind, min_score, yes, as_json)
    if as_json:
        output.print_json({"succeeded": succeeded, "failed": failed} | more)
    if failed:
        raise typer.Exit(1)


def plan_batch(api: Onefold, groups: list[Group], kind: str | None = None) -> Batch:
    """Plans the groups of a scan as one batch. The kind is needed only for an adopted table."""
    requests = [_plan_request(kind, group["record_ids"]) for group in groups]
    batch: Batch = {}
    with output.progress("Planning") as update:
        for start in range(0, len(requests), GROUPS_PER_REQUEST):
            path = f"/v1/merge-batches/{batch['id']}/groups" if batch else "/v1/merge-batches"
            batch = api.post(path, {"groups": requests[start : start + GROUPS_PER_REQUEST]})
            update(batch["totals"]["plans"], len(requests))
    return batch


def run_batch(api: Onefold, batch: Batch) -> Batch:
    """Executes a batch with a progress bar, and returns it as it ended. Ctrl-C cancels what has not begun."""
    path = f"/v1/merge-batches/{batch['id']}"
    total = api.post(f"{path}/execute", {"fingerprint": batch["fingerprint"]})["totals"]["waiting"]
    with output.progress("Merging") as update:
        try:
            for state in api.watch(path, until=_has_ended):
                update(total - state["totals"]["waiting"], total)
        except KeyboardInterrupt:
            api.post(f"{path}/cancel")
            output.note("Cancelled.")
    ended: Batch = api.wait(path, until=_has_ended)
    return ended


def _plan_request(kind: str | None, ids: list[str]) -> dict[str, Any]:
    return {"kind": kind, "survivor_id": ids[0], "absorbed_ids": ids[1:]}


def _choices(keep: list[str], ids: list[str]) -> dict[str, str]:
    """Both a field and an id may hold an equals sign, so the id is looked for among those that were named."""
    choices = {}
    for each in keep:
        if "=" not in each:
            raise CommandError(f"--keep takes FIELD=ID, not {each}.")
        id = max((id for id in ids if each.endswith(f"={id}")), key=len, default=each.rpartition("=")[2])
        choices[each.removesuffix(f"={id}")] = id
    return choices


def _replan(api: Onefold, id: str, kind: str | None) -> Any:
    path = f"/v1/merge-batches/{path_segment(id)}"
    if kind is not None and (found := api.get(path)["kind"]) != kind:
        raise CommandError(f"{id} merges {plural(found)}, and not {plural(kind)}.")
    return api.post(f"{path}/replan")


def _merge_duplicates(api: Onefold, kind: str, min_score: float, yes: bool, as_json: bool) -> tuple[int, int]:
    """Where there are more copies than one merge takes, the survivors are merged in further rounds."""
    succeeded, groups = 0, scan(api, kind, min_score)
    if not groups:
        output.note(f"No group of {plural(kind)} scores {min_score} or more.")
    if gone := sum(group["is_gone"] for group in groups):
        output.note(f"Left out {output.count(gone, 'group')} in which every record is gone from its source.")
        output.note("To merge those too, decide them in a sheet: onefold duplicates --csv")
    groups = [group for group in groups if not group["is_gone"]]
    while groups:
        overflowing = list_groups(api, kind) if any(group["has_more"] for group in groups) else []
        unfinished = {id for group in overflowing if group["has_more"] for id in group["record_ids"]}
        merged, left = _merge_batch(api, plan_batch(api, groups, kind), yes, as_json)
        succeeded += merged
        if left:  # Something was blocked, failed or was cancelled, and the user should see that first.
            return succeeded, left
        found = scan(api, kind, min_score, changes_only=True) if unfinished else []
        groups = [group for group in found if not (group["is_gone"] or unfinished.isdisjoint(group["record_ids"]))]
    return succeeded, 0


def _nothing_to_do(as_json: bool) -> tuple[int, int]:
    (output.note if as_json else output.say)("The sheet has nothing to merge or to keep apart.")
    return 0, 0


def _merge_records(
    api: Onefold, kind: str | None, ids: list[str], choices: dict[str, str], yes: bool, as_json: bool
) -> tuple[int, int]:
    plan = api.post("/v1/merge-plans", _plan_request(kind, ids) | {"choices": choices})
    show_plan(plan, stderr=as_json)
    if plan["blockers"]:
        output.note("Nothing was merged.")
        return 0, 1
    if plan["not_duplicates"] and yes:
        output.note("Nothing was merged: --yes does not overrule that decision. Run this without it, to be asked.")
        return 0, 1
    if not yes:
        output.confirm(f"Merge{' anyway' if plan['not_duplicates'] else ''}? This cannot be undone.")
    started = api.post(f"/v1/merge-plans/{plan['id']}/execute", {"fingerprint": plan["fingerprint"]})
    try:
        with output.progress("Merging"):
            api.wait_for_merge(started["id"])
    except MergeFailedError as error:
        output.note((str(error), "bold red"))
        return 0, 1
    (output.note if as_json else output.say)(("Merged", "bold green"), f" into {ids[0]}.")
    return 1, 0


def _merge_batch(api: Onefold, batch: Batch, yes: bool, as_json: bool) -> tuple[int, int]:
    """Returns how many plans were executed, and how many were not, whether they failed or were blocked."""
    before = batch["totals"]
    _show_batch(api, batch, examples=not yes, stderr=as_json)
    ready, pairs = before["left"] - before["blocked"], before["dismissals_left"]
    apart = output.count(pairs, "pair")
    if ready or pairs:
        if not yes:
            also = f", and keep {apart} apart" if pairs else ""
            output.confirm(f"Execute {output.count(ready, 'merge')}{also}? There is no undo.")
        batch = run_batch(api, batch)
    totals = batch["totals"]
    succeeded, left = totals["succeeded"] - before["succeeded"], totals["left"]
    if removed := totals["removed"] - before["removed"]:
        (output.note if as_json else output.say)(f"Absorbed {count_records(removed, batch['kind'])}.")
    (output.note if as_json else output.say)(f"Merged {output.count(succeeded, 'group')}; {left:,} left.")
    if pairs:
        (output.note if as_json else output.say)(f"Marked {apart} as not duplicates.")
    approved = api.items("/v1/merge-plans", batch_id=batch["id"], status="approved") if totals["failed"] else ()
    for merge_id in islice((plan["merge_id"] for plan in approved if plan["merge_id"]), SHOWN):
        failure = api.get(f"/v1/merges/{merge_id}")["failure"]
        output.note((f"  {failure['code']}: ", "red"), failure["reason"])
    if left:
        output.note(f"To plan what is left again: onefold merge --batch {batch['id']}")
    return succeeded, left


def _show_batch(api: Onefold, batch: Batch, *, examples: bool, stderr: bool) -> None:
    line, totals, count = output.note if stderr else output.say, batch["totals"], output.count

    def first_plans(**query: object) -> Any:
        return api.get("/v1/merge-plans", batch_id=batch["id"], status="draft", limit=SHOWN, **query)["data"]

    for plan in first_plans(blocked="false") if examples else ():
        show_plan(plan, stderr=stderr)
        line()
    line(
        f"{count(totals['plans'], 'plan')} in {batch['id']}: "
        f"{count_records(totals['absorbed'] - totals['removed'], batch['kind'])} absorbed, "
        f"{count(totals['moved_rows'], 'related row')} moved, {count(totals['conflicts'], 'conflict')}, "
        f"{totals['blocked']:,} blocked."
    )
    for plan in first_plans(blocked="true") if totals["blocked"] else ():
        line(("  Blocked: ", "red"), plan["blockers"][0]["message"])


def _has_ended(batch: Batch) -> bool:
    return batch["status"] != "running" and not batch["totals"]["waiting"]
