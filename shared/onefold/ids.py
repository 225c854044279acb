"""Ids are TypeIDs, such as contact_01k9...: the prefix says what a thing is, and they sort by time of creation."""

from datetime import UTC, datetime, timedelta

from typeid.codecs import base32
from uuid_utils import uuid7

ID_SUFFIX = "[0-9a-z]{26}"
"""The pattern of what follows an id's prefix and underscore."""


def new_id(prefix: str) -> str:
    """What `TypeID(prefix)` gives, without its check of the prefix each time."""
    return f"{prefix}_{base32.encode(uuid7().bytes)}"


def first_id_at(prefix: str, time: datetime, later: timedelta = timedelta()) -> str:
    """The lowest id that can be made in that millisecond, or so much `later`. It bounds a range of ids."""
    milliseconds = max(0, (time - datetime.fromtimestamp(0, UTC) + later) // timedelta(milliseconds=1))
    return f"{prefix}_{base32.encode(milliseconds.to_bytes(6) + bytes(10))}"
