"""A workspace's survivorship rules: whose value wins in each field, and which record is suggested as the survivor."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, StrictBool, StrictInt, ValidatorFunctionWrapHandler, WrapValidator

from onefold import audit, sources
from onefold.duplicates.survivors import BY_AGE, CRITERIA, FIELD_RULES
from onefold.errors import Invalid
from onefold.merges.planning.survivorship import NamedRule
from onefold.models import Input, Label
from onefold.runtime import Tx
from onefold.sources.base import Source

MAX_RULES = 500
MAX_RANKED_VALUES = 200
MAX_CRITERIA = 20


class Rank(Input):
    rank: list[Label | StrictBool | StrictInt] = Field(
        min_length=1, max_length=MAX_RANKED_VALUES, description="The field's values, best first"
    )


def _with_one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Otherwise each form that a rule may take would be an error of its own."""
    try:
        return validate(value)
    except ValueError:
        ranking = f'{{"rank": [...]}} with 1 to {MAX_RANKED_VALUES} texts, whole numbers or booleans'
        raise ValueError(f"must be survivor, newest, oldest, longest, or {ranking}") from None


Rule = Annotated[NamedRule | Rank, WrapValidator(_with_one_message)]
Criteria = Annotated[list[str], Field(max_length=MAX_CRITERIA, fail_fast=True)]


class Rules(Input):
    """For a field such as `job_title` or `custom.tier`, whose value wins. Blanks never do.

    The rules of an adopted table stand under the name of its kind.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[dict[str, Rule], Field(max_length=MAX_RULES, fail_fast=True)]]

    contact: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)
    organization: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)
    survivor: dict[str, Criteria] | None = Field(
        None,
        max_length=MAX_RULES,
        exclude_if=lambda criteria: not criteria,
        description="For each kind, what makes a record the suggested survivor, in order: fields, `oldest`, `newest`",
    )


def get_rules(tx: Tx) -> Rules:
    kinds = sources.kinds(tx)
    survivor = {kind: criteria for kind in kinds if (criteria := tx.value(CRITERIA, kind=kind))}
    return Rules(survivor=survivor, **{kind: tx.value(FIELD_RULES, kind=kind) or {} for kind in kinds})


def set_rules(tx: Tx, rules: Rules) -> Rules:
    """Replaces the rules of each kind that is given, and the survivor's criteria of each kind that is given those."""
    given = rules.model_dump(exclude_unset=True)
    for name, by_field in given.items():
        if name != "survivor":
            _set_field_rules(tx, _source(tx, name, name), by_field)
    for name, criteria in (rules.survivor or {}).items():
        _set_criteria(tx, _source(tx, name, f"survivor.{name}"), criteria)
    audit.record_all(tx, [("survivorship_rules.updated", tx.workspace_id, given)])
    return get_rules(tx)


def _source(tx: Tx, kind: str, field: str) -> Source:
    if kind not in sources.kinds(tx):
        raise Invalid(field, "is not a kind of record")
    return sources.find(tx, kind)


def _set_field_rules(tx: Tx, source: Source, by_field: dict[str, Any]) -> None:
    for field, rule in by_field.items():
        place = f"{source.name}.{field}"
        if field in source.opt_outs:
            raise Invalid(place, "takes no rule: only a choice in a plan can override an opt-out")
        if not source.holds_one_value(field):
            raise Invalid(place, "is not a field that holds one value")
        if isinstance(rule, dict) and not source.shows_one_value(field):
            raise Invalid(place, "is hidden, so its values cannot be ranked")
    tx.run(
        """INSERT INTO onefold.survivorship_rules (workspace_id, kind, rules)
           VALUES (%(workspace)s, %(kind)s, %(rules)s)
           ON CONFLICT (workspace_id, kind) DO UPDATE SET rules = excluded.rules""",
        kind=source.name,
        rules=by_field,
    )


def _set_criteria(tx: Tx, source: Source, criteria: list[str]) -> None:
    for position, each in enumerate(criteria):
        if each not in BY_AGE and (each in source.opt_outs or not source.shows_one_value(each)):
            raise Invalid(f"survivor.{source.name}.{position}", "must be oldest, newest, or a field that can be ranked")
    # A criterion finds its ranking by its exact name.
    ranked = {name.casefold(): name for name in tx.value(FIELD_RULES, kind=source.name) or {} if source.custom_field}
    tx.run(
        """INSERT INTO onefold.survivor_rules (workspace_id, kind, criteria)
           VALUES (%(workspace)s, %(kind)s, %(criteria)s)
           ON CONFLICT (workspace_id, kind) DO UPDATE SET criteria = excluded.criteria""",
        kind=source.name,
        criteria=[ranked.get(each.casefold(), each) for each in criteria],
    )
