"""The forms for matching rules and survivorship rules: a row for each rule, with its field chosen from a list."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from onefold.console.display.formats import text
from onefold.console.display.kinds import Kind
from onefold.console.requests import Fields
from onefold.duplicates import groups
from onefold.duplicates.rules import MAX_FIELDS, KindRules
from onefold.duplicates.survivors import BY_AGE
from onefold.errors import Invalid
from onefold.merges.planning.rules import MAX_CRITERIA, MAX_RANKED_VALUES
from onefold.records.field_times import CUSTOM
from onefold.records.models import Address
from onefold.records.values import unique
from onefold.runtime import Tx
from onefold.sources.base import Source

#: Each option's value is a field's name behind this mark, so that no column's name can be mistaken for `TYPED`.
LISTED, TYPED = ":", "typed"
RECORDS_SAMPLED = 100
GROUPS_SAMPLED = 10
MAX_CUSTOM_LISTED = 100


class Rule(NamedTuple):
    field: str
    rule: str = ""
    values: str = ""
    """A ranking's, one on a line."""


class RuleForm(NamedTuple):
    rules: list[Rule]
    options: list[tuple[str, str]]
    """The value and the label of each field that a rule may name."""


class Forms(NamedTuple):
    matching: RuleForm
    values: RuleForm
    survivor: RuleForm


def fill(tx: Tx, kind: Kind, source: Source, matching: KindRules, values: dict[str, Any], survivor: list[str]) -> Forms:
    fields = [*source.fields, *_some_custom_fields(tx, source)]
    address_parts = [] if kind.is_table else [f"address.{part}" for part in Address.model_fields]
    single = [field for field in fields if source.holds_one_value(field) and field not in source.opt_outs]

    def form(rules: list[Rule], offered: Iterable[str], **labels: str) -> RuleForm:
        names = unique([*offered, *(each.field for each in rules)])
        return RuleForm(rules, [(LISTED + name, labels.get(name) or kind.label(name)) for name in names])

    return Forms(
        matching=form(
            [Rule(field, rule) for rule, names in matching for field in names],
            (field for field in (*fields, *address_parts) if not source.cannot_match_on(field)),
        ),
        values=form([_value_rule(field, rule) for field, rule in values.items()], single),
        survivor=form(
            [Rule(criterion) for criterion in survivor],
            [*BY_AGE, *filter(source.shows_one_value, single)],
            oldest="The oldest record",
            newest="The record that changed last",
        ),
    )


def read_matching(kind: Kind, form: Fields) -> dict[str, list[str]]:
    rules = list(_rows(kind, form, "matching"))
    fields = {name: [each.field for each in rules if each.rule == name] for name in KindRules.model_fields}
    if max(map(len, fields.values())) > MAX_FIELDS:
        raise Invalid("rules", f"At most {MAX_FIELDS} fields can be identifiers, and {MAX_FIELDS} more must agree.")
    return fields


def read_values(kind: Kind, source: Source, form: Fields) -> dict[str, Any]:
    rules: dict[str, Any] = {}
    for field, rule, lines in _rows(kind, form, "values"):
        ranked = [*filter(None, map(str.strip, lines.split("\n")))]
        if rule == "rank" and not source.shows_one_value(field):
            raise Invalid("rules", f"The values of {kind.label(field)} are hidden, so they cannot be ranked.")
        if rule == "rank" and not (0 < len(ranked) <= MAX_RANKED_VALUES and max(map(len, ranked)) <= 200):
            limits = f"from 1 to {MAX_RANKED_VALUES} values, of up to 200 characters each"
            raise Invalid("rules", f"The ranking of {kind.label(field)} needs {limits}.")
        rules[field] = {"rank": ranked} if rule == "rank" else rule
    return rules


def read_survivor(kind: Kind, form: Fields) -> list[str]:
    criteria = [each.field for each in _rows(kind, form, "survivor")]
    if len(criteria) > MAX_CRITERIA:
        raise Invalid("rules", f"At most {MAX_CRITERIA} rules can choose the survivor.")
    return criteria


def _rows(kind: Kind, form: Fields, name: str) -> Iterator[Rule]:
    """The rows in which a field was chosen. Their inputs are named as in `matching.0.field`."""
    seen = set()
    for row in (each.removesuffix("field") for each in form if each.startswith(f"{name}.") and each.endswith(".field")):
        field = form[f"{row}field"].removeprefix(LISTED)
        if form[f"{row}field"] == TYPED:
            if not (typed := form[f"{row}typed"].strip()):
                raise Invalid("rules", "Type the name of the other field, or choose one from the list.")
            field = typed if kind.is_table else CUSTOM + typed.removeprefix(CUSTOM)
        if field in seen:
            raise Invalid("rules", f"There are two rules for {kind.label(field)}. Remove one.")
        if field:
            seen.add(field)
            yield Rule(field, form[f"{row}rule"], form[f"{row}values"])


def _value_rule(field: str, rule: Any) -> Rule:
    if isinstance(rule, str):
        return Rule(field, rule)
    return Rule(field, "rank", "\n".join(" ".join(text(value).split()) for value in rule["rank"]))


def _some_custom_fields(tx: Tx, source: Source) -> list[str]:
    """Those of the first records and of the likeliest duplicates. Reading every record would take too long."""
    if not source.custom_field:
        return []
    ids = [record["id"] for record in next(source.pages_to_match(tx, RECORDS_SAMPLED), [])]
    likeliest = groups.list_groups(tx, groups.GroupQuery(kind=source.name, limit=GROUPS_SAMPLED)).data
    ids += (id for group in likeliest for id in group.record_ids)
    keys = {key for record in source.load(tx, ids).values() for key in record[source.custom_field]}
    return [CUSTOM + key for key in sorted(keys, key=str.casefold)[:MAX_CUSTOM_LISTED]]
