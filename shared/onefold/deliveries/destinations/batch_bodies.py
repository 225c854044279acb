"""The bodies that carry their deliveries' ids, since no header does: batches, pulled pages and the messages for AWS."""

import hashlib
import re
from collections.abc import Sequence

from onefold.deliveries.models import Message

BATCH_TYPE = "onefold.batch"
MAX_BATCH_BYTES = 1_000_000
ENTRY_OVERHEAD_BYTES = 100  # More than an id and its punctuation, or a batch's envelope.

_TIMESTAMP = re.compile(rb'"timestamp":("[^"]*")')


def with_id(id: str, body: bytes) -> bytes:
    """The event as {id, type, timestamp, data}."""
    return b'{"id":"%b",%b' % (id.encode(), body[1:])


def as_batch(messages: Sequence[Message]) -> Message:
    """The same deliveries always make the same id and bytes. The timestamp is that of the last one."""
    entries = [with_id(message.id, message.body) for message in messages]
    timestamp = _TIMESTAMP.findall(entries[-1][:1000])[0]
    body = b'{"type":"%b","timestamp":%b,"data":[%b]}' % (BATCH_TYPE.encode(), timestamp, b",".join(entries))
    ids = " ".join(message.id for message in messages)
    id = ids if len(messages) == 1 else f"batch_{hashlib.sha256(ids.encode()).hexdigest()[:32]}"
    return Message(id, body, max(message.attempt for message in messages))
