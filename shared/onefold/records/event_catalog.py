"""The event catalog: each type of event, and the fields that its `data` holds."""

from functools import cache
from typing import Any

from pydantic import Field, create_model

from onefold.models import Model
from onefold.records.kinds import KINDS, RecordKind


class _EventData(Model):
    erased: bool | None = Field(None, description="Present once the contact was erased. Its fields are then blank")


class _Change(_EventData):
    changed_fields: list[str]
    merge_id: str | None = Field(None, description="Present when a merge made the change")


class _Merge(_EventData):
    changed_fields: list[str]
    absorbed_ids: list[str]
    merge_id: str


class Deletion(_EventData):
    """It holds no personal fields."""

    id: str
    version: int
    merged_into: str | None = Field(None, description="Present when the record was absorbed: the survivor's id")
    merge_id: str | None = Field(None, description="Present when the record was absorbed")


def _event_types(kind: RecordKind) -> dict[str, type[Model]]:
    title = kind.output.__name__
    return {
        f"{kind.name}.created": create_model(f"{title}Created", __base__=(_EventData, kind.output)),
        f"{kind.name}.updated": create_model(f"{title}Updated", __base__=(_Change, kind.output)),
        f"{kind.name}.deleted": Deletion,
        f"{kind.name}.merged": create_model(f"{title}Merged", __base__=(_Merge, kind.output)),
    }


@cache
def schema_of(type: str) -> dict[str, Any]:
    schema = CATALOG[type].model_json_schema()
    schema.pop("additionalProperties", None)  # A receiver that validates must not break when a field is added.
    return schema


CATALOG = {type: model for kind in KINDS.values() for type, model in _event_types(kind).items()}
