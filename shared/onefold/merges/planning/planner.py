"""The one planner. A preview and the merge itself both call it, so what is shown is what happens."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from psycopg import errors

from onefold.db import Row
from onefold.duplicates.survivors import FIELD_RULES
from onefold.errors import Conflict
from onefold.jsontext import to_json
from onefold.merges.group import Group, parameters_with_stored_ids
from onefold.merges.models import Move, Preview
from onefold.merges.planning import sizes, survivorship
from onefold.merges.relations import relations_for
from onefold.merges.relations.base import Relation, Survey
from onefold.merges.relations.objections import REGISTERED_CHECKS, Check
from onefold.records import field_times, table_locks
from onefold.records.references import ReferencingTable
from onefold.runtime import Tx
from onefold.sources.base import Blocker, Source

COLLAPSED_EXAMPLES = 10
DROPPED_ROLES_LISTED = 1000
RESULT = "result"
SCHEMA = "the table's columns or references"
LOST_ROLES = "the roles that are dropped"


@dataclass
class Planned:
    """What merging a group would do: the survivor's fields, and each relation's rows."""

    group: Group
    result: survivorship.Survivor
    preview: Preview
    surveys: list[tuple[Relation, Survey]]
    basis: dict[str, str]
    """What the fingerprint covers: a digest of each participant, of each relation's rows, and of the result.

    It is stored with the plan, so that a stale merge can name what has changed.
    """

    @property
    def fingerprint(self) -> str:
        return digest(self.basis)


class Setup(NamedTuple):
    rules: dict[str, survivorship.Rule]
    checks: list[Check]
    references: list[ReferencingTable]
    relations: list[Relation]
    query: str


class Planner:
    """Reads the workspace's rules and the database's relations once, for any number of groups."""

    def __init__(self, tx: Tx, source: Source, *, for_merging: bool = False) -> None:
        self.tx, self.source = tx, source
        self.rules, self.checks, self.references, self.relations, self._query = source.remembered(
            "planner", lambda: _read_setup(tx, source, for_merging)
        )
        table_locks.lock(tx, [table.oid for table in self.references], for_writing=for_merging)

    @property
    def runs_users_code(self) -> bool:
        """Whether a merge may call a check or a trigger of the user's."""
        return bool(self.checks or self.source.has_triggers or any(table.has_triggers for table in self.references))

    def ask_for_related(self, ids: list[str]) -> Callable[[], list[Row]]:
        """Sends the query for a group's related rows. A merge does so before it has read its participants."""
        return self.tx.rows_later(self._query, **parameters_with_stored_ids(self.source, ids))

    def plan(self, group: Group, choices: dict[str, str], related: Callable[[], list[Row]] | None = None) -> Planned:
        with explaining_changed_tables():
            rows = (related or self.ask_for_related(group.ids))()
            times, *found = (row["rows"] for row in sorted(rows, key=lambda row: row["number"]))
            surveys = [(each, each.survey(self.tx, group, found[n])) for n, each in enumerate(self.relations)]
        source = self.source
        survivor = survivorship.survivor_of(group, choices, self.rules, {row["id"]: row["set_at"] for row in times})
        lost_roles = [value for _, survey in surveys for value in survey.dropped_values]
        listed = next(sizes.in_chunks(lost_roles, DROPPED_ROLES_LISTED))
        preview = Preview(
            participants=list(map(source.visible, group.records)),
            result=source.visible({"id": group.survivor_id, **survivor.fields}),
            conflicts=survivor.conflicts,
            hidden_conflicts=survivor.hidden_conflicts,
            dropped=survivor.dropped + listed,
            more_dropped=len(lost_roles) - len(listed),
            moves=[_move(relation, survey) for relation, survey in surveys if survey.moved or survey.dropped],
            not_duplicates=[decision for _, survey in surveys for decision in survey.not_duplicates],
            blockers=[*(b for _, each in surveys for b in each.blockers), *source.blockers(self.tx, survivor)],
        )
        basis = {source.stored_id(record["id"]): digest(source.contents(record)) for record in group.records}
        for relation, survey in surveys:
            if survey.identity or survey.dropped:
                basis[relation.name] = digest([survey.identity, list(survey.dropped.values())])
        if lost_roles:  # Release 0.1 did not show these, so a plan that it made must be refreshed and seen again.
            basis[LOST_ROLES] = digest(lost_roles)
        if source.schema_digest:
            basis[SCHEMA] = source.schema_digest
        hidden_winners = [(each.field, each.winner_id) for each in preview.hidden_conflicts]
        basis[RESULT] = digest([sorted(choices.items()), preview.result, *hidden_winners])
        return Planned(group, survivor, preview, surveys, basis)

    def preview(self, group: Group, choices: dict[str, str], overruled: Collection[str] | None = None) -> Planned:
        """The plan for a person, in which a check that would refuse is a blocker too.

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
        return filter(None, (check.refusal(self.tx, group) for check in self.checks))


@contextmanager
def explaining_changed_tables() -> Iterator[None]:
    """A table may have changed since the catalog was read, or a policy's column may no longer have an order."""
    try:
        yield
    except (errors.UndefinedTable, errors.UndefinedColumn, errors.UndefinedFunction) as error:
        detail = f"A table that points at these records cannot be read: {error.diag.message_primary}."
        raise Conflict(detail, code="blocked") from error


def _read_setup(tx: Tx, source: Source, for_merging: bool) -> Setup:
    ours = tx.rows_later(f"SELECT ({FIELD_RULES}) AS rules, ARRAY({REGISTERED_CHECKS}) AS checks", kind=source.name)
    referencing = source.references(tx)
    # Even reading a table's keys from the catalog would wait for a migration.
    table_locks.lock(tx, [table.oid for table in referencing], for_writing=for_merging)
    relations = relations_for(tx, source, referencing)
    (found,) = ours()
    checks = [Check(name) for name in found["checks"]]
    return Setup(found["rules"] or {}, checks, referencing, relations, _query_for(source, relations))


def _query_for(source: Source, relations: list[Relation]) -> str:
    """One statement, which gives a numbered row of JSON for the field times and one for each relation's rows."""
    queries = (relation.query(source) or "SELECT WHERE false" for relation in relations)
    return " UNION ALL ".join(
        f"SELECT {number} AS number, coalesce(json_agg(found), '[]') AS rows FROM ({query}) found"
        for number, query in enumerate((field_times.SELECT, *queries))
    )


def digest(value: Any) -> str:
    """The same stored rows always give the same text, since `json` columns keep the order of their keys."""
    return hashlib.sha256(to_json(value)).hexdigest()[:32]


def _move(relation: Relation, survey: Survey) -> Move:
    examples = next(sizes.in_chunks(map(relation.visible_part, survey.dropped.values()), COLLAPSED_EXAMPLES))
    return Move(table=relation.name, moved=survey.moved, collapsed=len(survey.dropped), collapsed_examples=examples)
