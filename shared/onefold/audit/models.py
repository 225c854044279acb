"""An entry of the audit log, as it is written and as it is read."""

from datetime import datetime
from typing import Any, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from onefold.models import Model

MAX_FIELD_LENGTH = 200  # Of a custom key, this much is indexed and searched for.


class ValueChange(TypedDict):
    field: str
    before: Any
    after: Any


class NewEntry(NamedTuple):
    action: str
    subject_id: str
    details: dict[str, Any]
    changes: list[ValueChange] | None = None
    kept_name: str | None = None
    """The subject's name, if a search of live records would not find it by that."""
    kept_words: str | None = None
    """The words by which that name is found."""


class AuditEntry(Model):
    id: str
    action: str
    subject_id: str
    subject_name: str | None = Field(None, description="Also of something that was removed, unless it was erased")
    actor: str = Field(description="The id of a key, or `system`")
    actor_name: str | None = Field(None, description="The key's name, also once it is revoked")
    details: dict[str, Any]
    changes: list[ValueChange] | None = Field(None, description="An edit's old and new values. Erasure removes them")
    created_at: datetime
