"""The SQS queues that wake workers, and the encrypted SNS topics that people subscribe to."""

from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_sns_subscriptions import EmailSubscription
from constructs import Construct

from infra.sizes import Size

RECEIVES = 5


class NudgeQueue(Construct):
    def __init__(self, scope: Construct, name: str, worker: Size) -> None:
        super().__init__(scope, f"{name}Nudges")
        self._concurrency = worker.concurrency
        self.dead_letters = self._queue("DeadLetters", retention_period=Duration.days(14))
        self.queue = self._queue(
            "Queue",
            visibility_timeout=Duration.seconds(6 * worker.seconds),
            dead_letter_queue=sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=RECEIVES),
        )

    def wake(self, worker: lambda_.IFunction) -> None:
        """A batch of over ten would need a window to gather it, and every delivery would wait that out."""
        worker.add_event_source_mapping(
            "Nudges",
            event_source_arn=self.queue.queue_arn,
            batch_size=10,
            max_concurrency=self._concurrency,
            report_batch_item_failures=True,
        )

    def _queue(self, id: str, **options: Any) -> sqs.Queue:
        return sqs.Queue(self, id, encryption=sqs.QueueEncryption.SQS_MANAGED, enforce_ssl=True, **options)


def topic(scope: Construct, id: str, key: kms.IKey, email: str | None) -> sns.Topic:
    topic = sns.Topic(scope, id, master_key=key, enforce_ssl=True)
    if email:
        topic.add_subscription(EmailSubscription(email))
    return topic
