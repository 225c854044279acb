"""A workspace's matching rules: the fields in which duplicates must agree, and those that identify a record."""

from typing import Annotated

from pydantic import ConfigDict, Field, StringConstraints

from onefold import audit, sources
from onefold.db.conditions import in_workspace
from onefold.duplicates import checkpoints, key_index, saved_groups, scans
from onefold.errors import Invalid
from onefold.models import Input
from onefold.runtime import Tx
from onefold.sources.base import Source

MAX_FIELDS = 10

FieldName = Annotated[str, StringConstraints(min_length=1, max_length=300)]


class KindRules(Input):
    must_agree: list[FieldName] = Field(
        default_factory=list, max_length=MAX_FIELDS, description="Records that differ in one are never grouped"
    )
    identifiers: list[FieldName] = Field(
        default_factory=list, max_length=MAX_FIELDS, description="Likewise, and to share one is strong evidence"
    )

    @property
    def fields(self) -> list[str]:
        return self.must_agree + self.identifiers


class MatchingRules(Input):
    """Fields are named as in `custom.Tax ID` or `address.country`. An adopted table's stand under its kind."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, KindRules]

    contact: KindRules = Field(default_factory=KindRules)
    organization: KindRules = Field(default_factory=KindRules)


def get_rules(tx: Tx) -> MatchingRules:
    return MatchingRules(**{kind: of_kind(tx, kind) for kind in sources.kinds(tx)})


def of_kind(tx: Tx, kind: str) -> KindRules:
    select = f"SELECT must_agree, identifiers FROM onefold.matching_rules WHERE {in_workspace()} AND kind = %(kind)s"
    return KindRules(**tx.row(select, kind=kind) or {})


def set_rules(tx: Tx, rules: MatchingRules) -> MatchingRules:
    """Replaces the rules of each kind that is given. Its groups may break them, so they go, and a scan begins."""
    given: dict[str, KindRules] = {kind: each for kind, each in sorted(rules) if kind in rules.model_fields_set}
    for kind, wanted in given.items():
        if kind not in sources.kinds(tx):
            raise Invalid(kind, "is not a kind of record")
        source = sources.find(tx, kind)
        _require_usable(source, wanted)
        lock(tx, kind)
        if wanted.model_dump() != of_kind(tx, kind).model_dump():
            _replace(tx, source, wanted)
    details = {kind: each.model_dump() for kind, each in given.items()}
    audit.record_all(tx, [("matching_rules.updated", tx.workspace_id, details)])
    return get_rules(tx)


def lock(tx: Tx, kind: str) -> None:
    """Taken to change the rules, and by a scan before it stores its groups, so that no group outlives its rules."""
    tx.lock(f"matching_rules/{kind}")


def _require_usable(source: Source, rules: KindRules) -> None:
    seen = set()
    for rule, names in rules:
        for index, name in enumerate(names):
            if problem := source.cannot_match_on(name) or ("is named twice" if name in seen else None):
                raise Invalid(f"{source.name}.{rule}.{index}", f"{name} {problem}")
            seen.add(name)


def _replace(tx: Tx, source: Source, rules: KindRules) -> None:
    tx.run(
        """INSERT INTO onefold.matching_rules (workspace_id, kind, must_agree, identifiers)
           VALUES (%(workspace)s, %(kind)s, %(must_agree)s, %(identifiers)s)
           ON CONFLICT (workspace_id, kind)
           DO UPDATE SET must_agree = excluded.must_agree, identifiers = excluded.identifiers""",
        kind=source.name,
        **rules.model_dump(),
    )
    was_scanned = checkpoints.listing_id(tx, source)
    saved_groups.delete(tx, source)
    key_index.delete_all(tx, source)
    checkpoints.forget(tx, source)
    if was_scanned:
        scans.request_scan(tx, source.name)
