"""Notices on AWS: an SNS topic."""

from onefold.aws_clients import client

MAX_SUBJECT_LENGTH = 99


class TopicAnnouncer:
    def __init__(self, topic_arn: str) -> None:
        self._arn = topic_arn

    def announce(self, subject: str, message: str) -> None:
        client("sns").publish(TopicArn=self._arn, Subject=subject[:MAX_SUBJECT_LENGTH], Message=message)
