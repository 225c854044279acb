"""A workspace's survivorship rules, which say whose value wins in each field for which a plan makes no choice."""

from typing import Annotated

from pydantic import ConfigDict, Field

from onefold import audit, sources
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid
from onefold.merges.planning.survivorship import Rule, holds_one_value
from onefold.models import Input
from onefold.runtime import Tx

MAX_RULES = 500
RULES = f"SELECT rules FROM onefold.survivorship_rules WHERE {in_workspace()} AND kind = %(kind)s"


class Rules(Input):
    """For a field such as `job_title` or `custom.tier`, whose value wins. Blanks never do.

    The rules of an adopted table stand under the name of its kind.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Annotated[dict[str, Rule], Field(max_length=MAX_RULES, fail_fast=True)]]

    contact: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)
    organization: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)


def get_rules(tx: Tx) -> Rules:
    return Rules(**{kind: tx.value(RULES, kind=kind) or {} for kind in sources.kinds(tx)})


def set_rules(tx: Tx, rules: Rules) -> Rules:
    """Replaces the rules of each kind that is given."""
    given = rules.model_dump(exclude_unset=True)
    for name, by_field in given.items():
        if name not in sources.kinds(tx):
            raise Invalid(name, "is not a kind of record")
        source = sources.find(tx, name)
        for field in by_field:
            if field in source.opt_outs:
                raise Invalid(f"{name}.{field}", "takes no rule: only a choice in a plan can override an opt-out")
            if not holds_one_value(source, field):
                raise Invalid(f"{name}.{field}", "is not a field that holds one value")
        tx.run(
            """INSERT INTO onefold.survivorship_rules (workspace_id, kind, rules)
               VALUES (%(workspace)s, %(kind)s, %(rules)s)
               ON CONFLICT (workspace_id, kind) DO UPDATE SET rules = excluded.rules""",
            kind=name,
            rules=by_field,
        )
    audit.record_all(tx, [("survivorship_rules.updated", tx.workspace_id, given)])
    return get_rules(tx)
