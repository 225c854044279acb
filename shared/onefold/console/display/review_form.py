"""A review's choices, which travel in its address and in its forms: the survivor, and whose value each field keeps."""

from typing import Any

from onefold.console.requests import Fields
from onefold.errors import Invalid
from onefold.merges.models import MAX_ABSORBED, PlanRequest, too_many_records
from onefold.models import parse
from onefold.records.values import unique

CHOICE_PREFIX = "keep."


def plan_request(
    kind: str | None, ids: list[str], fields: Fields, earlier_choices: dict[str, str] | None = None
) -> PlanRequest:
    """A choice is ignored if its record has since left the group."""
    ids = unique(ids)
    if len(ids) < 2:
        raise Invalid("records", "choose two or more to compare")
    if len(ids) > MAX_ABSORBED + 1:
        raise Invalid("records", too_many_records(len(ids)))
    survivor = fields["survivor"] if fields["survivor"] in ids else ids[0]
    choices = {field: id for field, id in ((earlier_choices or {}) | fields.under(CHOICE_PREFIX)).items() if id in ids}
    absorbed = [id for id in ids if id != survivor]
    return parse(PlanRequest, {"kind": kind, "survivor_id": survivor, "absorbed_ids": absorbed, "choices": choices})


def records_seen(fields: Fields) -> list[str]:
    ids = unique(fields.all("id"))
    if len(ids) > MAX_ABSORBED + 1:
        raise Invalid("records", too_many_records(len(ids)))
    return ids


def as_query(fields: Fields, ids: list[str]) -> dict[str, Any]:
    """The query that opens a review of these records with the same choices."""
    chosen = (name for name in fields if name == "survivor" or name.startswith(CHOICE_PREFIX))
    return {"kind": fields["kind"], "id": ids} | {name: fields[name] for name in chosen if fields[name] in ids}
