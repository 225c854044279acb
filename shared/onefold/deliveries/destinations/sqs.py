"""Sends deliveries to an SQS queue."""

import hashlib
import json
import re
import time
from collections.abc import Sequence
from typing import Any

from onefold.deliveries.destinations.adapter import Outcome
from onefold.deliveries.destinations.aws import AwsAdapter, failed_entry
from onefold.deliveries.destinations.aws_roles import Access
from onefold.deliveries.destinations.batch_bodies import with_id
from onefold.deliveries.models import Message
from onefold.integrations import addresses


class Sqs(AwsAdapter):
    def __init__(self, url: str, role_arn: str, external_id: str) -> None:
        super().__init__(Access("sqs", ("sqs:SendMessage",), addresses.queue(url, role_arn), role_arn, external_id))
        self._url = url

    def _put(self, client: Any, batch: Sequence[Message]) -> list[Outcome]:
        entries = [self._entry(str(index), message) for index, message in enumerate(batch)]
        answer = client.send_message_batch(QueueUrl=self._url, Entries=entries)
        outcomes = {each["Id"]: Outcome(response=each["MessageId"]) for each in answer.get("Successful", ())}
        outcomes |= {each["Id"]: failed_entry(each["Code"], each.get("Message")) for each in answer.get("Failed", ())}
        return [outcomes[entry["Id"]] for entry in entries]

    def _entry(self, id: str, message: Message) -> dict[str, Any]:
        event = json.loads(message.body)
        entry = {
            "Id": id,
            # SQS refuses these two characters, which JSON can also write as escapes.
            "MessageBody": with_id(message.id, message.body)
            .decode()
            .replace("\ufffe", r"\ufffe")
            .replace("\uffff", r"\uffff"),
            "MessageAttributes": {"type": {"DataType": "String", "StringValue": event["type"]}},
        }
        if self._url.endswith(".fifo"):
            # With the delivery's id alone, SQS would drop a replay that follows within five minutes as a duplicate.
            entry |= {"MessageGroupId": _group_of(event), "MessageDeduplicationId": f"{message.id}-{time.time_ns()}"}
        return entry


def _group_of(event: dict[str, Any]) -> str:
    """SQS takes only short ASCII here, so any other subject or key is replaced by its hash."""
    subject: str = event.get("subject") or event["data"]["id"]
    return subject if re.fullmatch("[!-~]{1,128}", subject) else hashlib.sha256(subject.encode()).hexdigest()
