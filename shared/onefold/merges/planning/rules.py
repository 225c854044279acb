"""A workspace's survivorship rules, which say whose value wins in each field for which a plan makes no choice."""

from pydantic import Field

from onefold import audit
from onefold.db.conditions import in_workspace
from onefold.errors import Invalid
from onefold.merges.planning.survivorship import OPT_OUT, Rule, holds_one_value
from onefold.models import Input
from onefold.records.kinds import KINDS
from onefold.runtime import Tx

MAX_RULES = 500
RULES = f"SELECT rules FROM onefold.survivorship_rules WHERE {in_workspace()} AND kind = %(kind)s"


class Rules(Input):
    """For a field such as `job_title` or `custom.tier`, whose value wins. Blanks never do."""

    contact: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)
    organization: dict[str, Rule] = Field(default_factory=dict, max_length=MAX_RULES)


def get_rules(tx: Tx) -> Rules:
    return Rules(**{kind: tx.value(RULES, kind=kind) or {} for kind in KINDS})


def set_rules(tx: Tx, rules: Rules) -> Rules:
    """Replaces the rules of each kind that is given."""
    given = rules.model_dump(exclude_unset=True)
    for name, by_field in given.items():
        for field in by_field:
            if field == OPT_OUT:
                raise Invalid(f"{name}.{field}", "takes no rule: only a choice in a plan can override an opt-out")
            if not holds_one_value(KINDS[name], field):
                raise Invalid(f"{name}.{field}", "is not a field that holds one value")
        tx.run(
            """INSERT INTO onefold.survivorship_rules (workspace_id, kind, rules)
               VALUES (%(workspace)s, %(kind)s, %(rules)s)
               ON CONFLICT (workspace_id, kind) DO UPDATE SET rules = excluded.rules""",
            kind=name,
            rules=by_field,
        )
    audit.record(tx, "survivorship_rules.updated", tx.workspace_id, **given)
    return get_rules(tx)
