"""The one planner. A preview and the merge itself both call it, so what is shown is what happens."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from psycopg import errors

from onefold.errors import Conflict
from onefold.jsontext import to_json
from onefold.merges.group import Group
from onefold.merges.models import Blocker, Move, Preview
from onefold.merges.planning import sizes, survivorship
from onefold.merges.planning.rules import RULES
from onefold.merges.relations import relations_for
from onefold.merges.relations.base import Relation, Survey
from onefold.merges.relations.objections import REGISTERED_CHECKS
from onefold.records import field_times, links, references, store
from onefold.records.kinds import RecordKind
from onefold.records.models import MAX_PHONES, Record
from onefold.runtime import Tx

COLLAPSED_EXAMPLES = 10
DROPPED_ROLES_LISTED = 1000
RESULT = "result"
LOST_ROLES = "the roles that are dropped"


@dataclass
class Planned:
    """What merging a group would do: the survivor's `fields` and their times, and each relation's rows."""

    group: Group
    fields: Record
    set_at: field_times.Times
    preview: Preview
    surveys: list[tuple[Relation, Survey]]
    basis: dict[str, str]
    """What the fingerprint covers: a digest of each participant, of each relation's rows, and of the result.

    It is stored with the plan, so that a stale merge can name what has changed.
    """

    @property
    def fingerprint(self) -> str:
        return digest(self.basis)


class Planner:
    """Reads the workspace's rules and the database's relations once, for any number of groups."""

    def __init__(self, tx: Tx, kind: RecordKind) -> None:
        self.tx = tx
        (setup,) = tx.rows(
            f"SELECT ({RULES}) AS rules, ({references.FIND}) AS tables, ARRAY({REGISTERED_CHECKS}) AS checks",
            kind=kind.name,
        )
        self.rules = setup["rules"] or {}
        self.references = references.from_rows(setup["tables"])
        self.check_names = setup["checks"]
        self.relations = relations_for(tx, kind, self.references, self.check_names)
        queries = (relation.query(kind) or "SELECT WHERE false" for relation in self.relations)
        # One statement returns a numbered row for the field times and one for each relation, with its rows as JSON.
        self._query = " UNION ALL ".join(
            f"SELECT {number} AS number, coalesce(json_agg(found), '[]') AS rows FROM ({query}) found"
            for number, query in enumerate((field_times.SELECT, *queries))
        )

    def plan(self, group: Group, choices: dict[str, str]) -> Planned:
        try:
            related = self.tx.rows(self._query, **group.parameters)
            times, *found = (row["rows"] for row in sorted(related, key=lambda row: row["number"]))
            surveys = [(each, each.survey(self.tx, group, found[n])) for n, each in enumerate(self.relations)]
        except (errors.UndefinedTable, errors.UndefinedColumn, errors.UndefinedFunction) as error:
            # A table has changed since the catalog was read, or a policy's column can no longer be sorted.
            detail = f"A table that points at these records cannot be read: {error.diag.message_primary}."
            raise Conflict(detail, code="blocked") from error
        survivor = survivorship.survivor_of(group, choices, self.rules, {row["id"]: row["set_at"] for row in times})
        lost_roles = [value for _, survey in surveys for value in survey.dropped_values]
        listed = next(sizes.in_chunks(lost_roles, DROPPED_ROLES_LISTED))
        preview = Preview(
            participants=group.records,
            result={"id": group.survivor_id, **survivor.fields},
            conflicts=survivor.conflicts,
            dropped=survivor.dropped + listed,
            more_dropped=len(lost_roles) - len(listed),
            moves=[_move(relation, survey) for relation, survey in surveys if survey.moved or survey.dropped],
            not_duplicates=[decision for _, survey in surveys for decision in survey.not_duplicates],
            blockers=[*(b for _, each in surveys for b in each.blockers), *self._blockers(group, survivor.fields)],
        )
        basis = {record["id"]: digest(record) for record in group.records}
        for relation, survey in surveys:
            if survey.identity or survey.dropped:
                basis[relation.name] = digest([survey.identity, list(survey.dropped.values())])
        if lost_roles:  # Release 0.1 did not show these, so a plan that it made must be refreshed and seen again.
            basis[LOST_ROLES] = digest(lost_roles)
        basis[RESULT] = digest([sorted(choices.items()), preview.result])
        return Planned(group, survivor.fields, survivor.set_at, preview, surveys, basis)

    def preview(self, group: Group, choices: dict[str, str], overruled: Collection[str] | None = None) -> Planned:
        """The plan for a person, in which a relation that would refuse is a blocker too.

        A new plan that is made by hand only shows a "not a duplicate" decision. For a batch or a refresh, where nobody
        may be looking, `overruled` has the ids of the decisions that a person has seen, and any other is a blocker.
        """
        planned = self.plan(group, choices)
        unseen = (each for each in planned.preview.not_duplicates if overruled is not None and each.id not in overruled)
        if decision := next(unseen, None):
            pair = " and ".join(decision.record_ids)
            message = f"{pair} are marked as not duplicates. Only a new plan, made by hand, can merge them."
            planned.preview.blockers.append(Blocker(code="not_duplicate", message=message))
        planned.preview.blockers += (Blocker(code="application_refused", message=why) for why in self.refusals(group))
        return planned

    def refusals(self, group: Group) -> Iterator[str]:
        return filter(None, (relation.refusal(self.tx, group) for relation in self.relations))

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


def _move(relation: Relation, survey: Survey) -> Move:
    examples = next(sizes.in_chunks(map(relation.visible_part, survey.dropped.values()), COLLAPSED_EXAMPLES))
    return Move(table=relation.name, moved=survey.moved, collapsed=len(survey.dropped), collapsed_examples=examples)
