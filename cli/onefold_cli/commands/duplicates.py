"""`onefold duplicates`: scan the workspace and show the groups."""

from decimal import ROUND_DOWN, Decimal
from typing import Annotated, Any

import typer

from onefold.client import ApiError, Onefold
from onefold_cli import output, review_sheets
from onefold_cli.client import connect
from onefold_cli.errors import CommandError
from onefold_cli.kinds import BUILT_IN, count_records, kind_option, plural
from onefold_cli.options import AnyKindOption, JsonOption

SURE = Decimal("0.9")  # The client reads numbers as decimals, and the float 0.9 is a little more than this.

Group = dict[str, Any]


def duplicates(
    kind: AnyKindOption = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="Only the members that reach this score.")] = 0,
    changes: Annotated[
        bool, typer.Option("--changes", help="Check only what was written since the last scan.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write a sheet to review, for `merge --from`.")] = False,
    excel: Annotated[bool, typer.Option("--excel", help="Mark CSV as UTF-8, as Excel needs for accents.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the duplicates. This changes no record."""
    if (as_csv and as_json) or (excel and not as_csv):
        raise CommandError("Pass one of --csv and --json. --excel goes with --csv.")
    kind = "contact" if kind is None else kind
    with connect() as api:
        if as_csv:
            run_scan(api, kind, changes)
            review_sheets.write_sheet(api, kind, min_score, excel)
            return
        groups = scan(api, kind, min_score, changes)
        thresholds = api.get("/v1/duplicate-thresholds", kind=kind)["data"] if groups and not as_json else []
    if as_json:
        output.print_json(groups)
        return
    for group in groups:
        show_group(group)
    _sum_up(groups, kind, thresholds)


def not_duplicates(ids: Annotated[list[str], typer.Argument(metavar="ID ID...")], kind: AnyKindOption = None) -> None:
    """Say that no two of these records are duplicates. Later scans remember it."""
    if len(ids) < 2:
        raise CommandError("Name at least two records.")
    with connect() as api:
        api.post("/v1/not-duplicates", {"kind": kind, "record_ids": ids})
    output.say(f"These {len(ids)} records will not be grouped together again.")


def scan(api: Onefold, kind: str, min_score: float = 0, changes_only: bool = False) -> list[Group]:
    """Scans with a progress bar, and returns the groups, the likeliest first. They share no record."""
    run_scan(api, kind, changes_only)
    return list_groups(api, kind, min_score)


def list_groups(api: Onefold, kind: str, min_score: float = 0) -> list[Group]:
    while True:
        try:
            return list(api.items("/v1/duplicates", kind=kind, min_score=min_score))
        except ApiError as error:
            if error.code != "scan_replaced":  # Someone else's scan ended between two pages: read its groups.
                raise


def run_scan(api: Onefold, kind: str, changes_only: bool = False) -> None:
    with output.progress(f"Looking for duplicate {plural(kind)}") as update:
        started = api.post("/v1/duplicate-scans", {"kind": kind, "changes_only": changes_only})
        for state in api.watch(f"/v1/duplicate-scans/{started['id']}", until=lambda state: state["finished_at"]):
            update(float(state["progress"]), 1)
        if state["failure"]:
            raise CommandError(state["failure"])


def show_group(group: Group) -> None:
    # Cut off and not rounded, so that no group looks surer than it is.
    score = str(group["score"].quantize(Decimal("0.01"), ROUND_DOWN))
    output.say((score, "bold green" if group["score"] >= SURE else "bold yellow"), "  ", "; ".join(group["reasons"]))
    for id, name in zip(group["record_ids"], group["names"], strict=True):
        mark = "  (gone from its source)" if group["is_gone"] else "  (keep)" if id == group["survivor_id"] else ""
        output.say("      ", (id, "dim"), "  ", name, (mark, "dim"))
    output.say()


def _sum_up(groups: list[Group], kind: str, thresholds: list[dict[str, Any]]) -> None:
    if not groups:
        output.say(f"Found no duplicate {plural(kind)}.")
        return
    records = count_records(sum(len(group["record_ids"]) for group in groups), kind)
    sure = sum(group["score"] >= SURE for group in groups)
    output.say(f"Found {records} in {output.count(len(groups), 'group')}; {sure:,} scored {SURE} or more.")
    rows = [[str(each["min_score"]), f"{each['groups']:,}", f"{each['removed']:,}"] for each in thresholds]
    output.table(["--min-score", "Merges", "Records removed"], rows, stderr=True, indent=2)
    option, merges = kind_option(kind), next(each["groups"] for each in thresholds if each["min_score"] == SURE)
    if merges > sure:
        output.note("The merges include the surest members of groups that scored less. Their other members stay.")
    if merges:
        output.note(f"To merge: onefold merge --duplicates{option} --min-score {SURE}")
    else:
        output.note(f"None is fit to merge unseen. To review them: onefold duplicates{option} --csv")
    output.note(f"To keep records apart: onefold not-duplicates ID ID{'' if kind in BUILT_IN else option}")
