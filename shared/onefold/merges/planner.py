"""The one planner. A preview and the merge itself both call it, so what is shown is what happens."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic_core import to_json

from onefold.merges import survivorship
from onefold.merges.applications import Application, Survey, applications_for
from onefold.merges.applications.checks import REGISTERED_CHECKS
from onefold.merges.group import Group
from onefold.merges.models import Blocker, Move, Preview
from onefold.merges.rules import RULES
from onefold.records import links, references, store
from onefold.records.kinds import Kind
from onefold.records.models import MAX_PHONES, Record
from onefold.runtime import Tx

COLLAPSED_EXAMPLES = 10
RESULT = "result"


@dataclass
class Planned:
    group: Group
    fields: Record
    preview: Preview
    surveys: list[tuple[Application, Survey]]
    basis: dict[str, str]
    """A digest of each participant, of each application's rows, and of the result."""

    @property
    def fingerprint(self) -> str:
        return digest(self.basis)


class Planner:
    """Reads the workspace's rules and the database's applications once, for any number of groups."""

    def __init__(self, tx: Tx, kind: Kind) -> None:
        self.tx = tx
        (standing,) = tx.rows(
            f"SELECT ({RULES}) AS rules, ({references.FIND}) AS tables, ARRAY({REGISTERED_CHECKS}) AS checks",
            kind=kind.name,
        )
        self.rules = standing["rules"] or {}
        self.references = references.from_rows(standing["tables"])
        self.applications = applications_for(tx, kind, self.references, standing["checks"])
        queries = (application.query(kind) or "SELECT WHERE false" for application in self.applications)
        self._query = " UNION ALL ".join(
            f"SELECT {number} AS number, coalesce(json_agg(found), '[]') AS rows FROM ({query}) found"
            for number, query in enumerate(queries)
        )

    def plan(self, group: Group, choices: dict[str, str]) -> Planned:
        related = self.tx.ask(self._query, **group.parameters)
        survivor = survivorship.work_out(group, choices, self.rules)
        found = {row["number"]: row["rows"] for row in related()}
        surveys = [(each, each.survey(self.tx, group, found[n])) for n, each in enumerate(self.applications)]
        preview = Preview(
            participants=group.records,
            result={"id": group.survivor_id, **survivor.fields},
            conflicts=survivor.conflicts,
            dropped=survivor.dropped,
            moves=[_move(application, survey) for application, survey in surveys if survey.moved or survey.dropped],
            blockers=[*(b for _, each in surveys for b in each.blockers), *self._blockers(group, survivor.fields)],
        )
        basis = {record["id"]: digest(record) for record in group.records}
        for application, survey in surveys:
            if survey.identity or survey.dropped:
                basis[application.name] = digest([survey.identity, list(survey.dropped.values())])
        basis[RESULT] = digest([sorted(choices.items()), preview.result])
        return Planned(group, survivor.fields, preview, surveys, basis)

    def preview(self, group: Group, choices: dict[str, str]) -> Planned:
        """The plan for a person, in which an application that would refuse is a blocker too."""
        planned = self.plan(group, choices)
        planned.preview.blockers += (Blocker(code="application_refused", message=why) for why in self.refusals(group))
        return planned

    def refusals(self, group: Group) -> Iterator[str]:
        return filter(None, (application.refusal(self.tx, group) for application in self.applications))

    def _blockers(self, group: Group, fields: Record) -> Iterator[Blocker]:
        if (parent_id := fields.get("parent_id")) and links.is_below(self.tx, parent_id, group.ids):
            message = f"The result would be above itself, through {parent_id}. Choose another record's parent_id."
            yield Blocker(code="hierarchy_loop", message=message, record_id=parent_id)
        if problem := store.size_problem(group.survivor | fields):
            yield Blocker(code="over_limit", message=f"The result {problem}.")
        if len(fields["phones"]) > MAX_PHONES:
            yield Blocker(code="over_limit", message=f"The result has more than the limit of {MAX_PHONES} phones.")


def digest(value: Any) -> str:
    """The same stored rows always give the same text, since `json` columns keep the order of their keys."""
    return hashlib.sha256(to_json(value)).hexdigest()[:32]


def _move(application: Application, survey: Survey) -> Move:
    examples = list(islice(survey.dropped.values(), COLLAPSED_EXAMPLES))
    return Move(table=application.name, moved=survey.moved, collapsed=len(survey.dropped), collapsed_examples=examples)
