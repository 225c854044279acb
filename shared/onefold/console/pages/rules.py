"""A kind's matching rules, its survivorship rules, and the schedule of its scans."""

from typing import Any

from onefold import sources
from onefold.console.display import kinds, rule_forms
from onefold.console.pages.duplicates import kinds_of_page
from onefold.console.replies import Redirect, Reply, View
from onefold.console.requests import Request
from onefold.console.routing import CONSOLE, url
from onefold.duplicates import rules, schedules
from onefold.errors import Conflict, Invalid
from onefold.merges.planning import rules as survivorship
from onefold.merges.planning.planner import digest
from onefold.models import parse
from onefold.records.kinds import CONTACT
from onefold.runtime import Tx
from onefold.workspaces.keys import ADMINS, EDITORS, READERS

routes = CONSOLE.section("duplicates")


@routes.get("/duplicate-settings", READERS)
def show_scan_settings(request: Request) -> Reply:
    every, kind = kinds_of_page(request)
    return _page(request.tx, every, kind) if kind.source else Redirect(url("list_groups", kind=kind.name))


@routes.post("/matching-rules", ADMINS)
def set_matching_rules(request: Request) -> View:
    tx, form = request.tx, request.form
    kind = kinds.named(tx, sources.find(tx, form["kind"] or CONTACT.name).name)
    wanted = rule_forms.read_matching(kind, form)
    rules.lock(tx, kind.name)
    if (stored := rules.of_kind(tx, kind.name).model_dump()) == wanted:
        return _saved(tx, kind.name, "The matching rules were already so.")
    _require_as_seen(form["version"], stored)
    try:
        rules.set_rules(tx, parse(rules.MatchingRules, {kind.name: wanted}))
    except Invalid as error:  # The API names the rule by its place in the JSON.
        raise Invalid("rules", error.errors[0]["message"]) from error
    return _saved(tx, kind.name, "The matching rules were saved.")


@routes.post("/survivorship-rules", ADMINS)
def set_survivorship_rules(request: Request) -> View:
    tx, form = request.tx, request.form
    source = sources.find(tx, form["kind"] or CONTACT.name)
    kind = kinds.named(tx, source.name)
    values, survivor = rule_forms.read_values(kind, source, form), rule_forms.read_survivor(kind, form)
    if (stored := _survivorship(tx, kind.name)) != (values, survivor):
        _require_as_seen(form["version"], stored)
        survivorship.set_rules(tx, parse(survivorship.Rules, {kind.name: values, "survivor": {kind.name: survivor}}))
    return _saved(tx, kind.name, "The survivorship rules were saved.")


@routes.post("/duplicate-schedule", EDITORS)
def set_scan_schedule(request: Request) -> View:
    form, kind = request.form, request.form["kind"] or CONTACT.name
    minutes = form.whole_number("minutes") if form["minutes"].strip() else None
    if minutes is not None and not 1 <= minutes <= schedules.MAX_MINUTES:
        raise Invalid("minutes", f"must be from 1 to {schedules.MAX_MINUTES:,}, which is a week")
    wanted = parse(schedules.Schedule, {kind: minutes})
    if (stored := schedules.minutes_of(request.tx, kind)) != minutes:
        _require_as_seen(form["version"], stored, "the schedule")
    schedules.set_schedule(request.tx, wanted)
    return _saved(request.tx, kind, "The schedule was saved.")


def _page(tx: Tx, every: list[kinds.Kind], kind: kinds.Kind, **more: str) -> View:
    matching, saved = rules.of_kind(tx, kind.name), _survivorship(tx, kind.name)
    minutes = schedules.minutes_of(tx, kind.name)
    return View(
        "duplicates/settings.html",
        kinds=every,
        kind=kind,
        rules=rule_forms.fill(tx, kind, sources.find(tx, kind.name), matching, *saved),
        versions={
            "matching": digest(matching.model_dump()),
            "survivorship": digest(saved),
            "schedule": digest(minutes),
        },
        minutes=minutes,
        **more,
    )


def _saved(tx: Tx, kind: str, message: str) -> View:
    """Only the saved form is drawn again. A redirect would lose what has been typed in the other two."""
    return _page(tx, kinds.every(tx), kinds.named(tx, kind), message=message)


def _survivorship(tx: Tx, kind: str) -> tuple[dict[str, Any], list[str]]:
    """The rules for the kind's values, and the criteria for its survivor."""
    saved = survivorship.get_rules(tx).model_dump()
    return saved.get(kind, {}), saved.get("survivor", {}).get(kind, [])


def _require_as_seen(version: str, stored: Any, what: str = "these rules") -> None:
    """Rules have no number, so their version is a digest of them."""
    if version != digest(stored):
        raise Conflict(f"Someone has changed {what} since you opened the page. Reload it to see theirs.")
