"""The resources that the functions use: the address of each, and the least permission that each use needs."""

from dataclasses import dataclass
from typing import Any

from aws_cdk import Aws, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

from infra.database import Database
from infra.messaging import NudgeQueue
from infra.nag import suppress
from infra.storage import Storage
from onefold.edges import Topic

Grant = list[iam.PolicyStatement]

RECEIVER_ROLES = ("iam::*:role/onefold-*", "iam::*:role/*/onefold-*")


@dataclass(frozen=True)
class Edges:
    database: Database
    storage: Storage
    queues: dict[Topic, NudgeQueue]
    notices: sns.ITopic
    workflow_name: str  # Known in advance, because the workflow calls a function that starts the workflow.

    @property
    def environment(self) -> dict[str, str]:
        """What `onefold.aws.settings` reads. These are addresses, and none is a secret."""
        return {
            "DATABASE_HOST": self.database.host,
            "DATABASE_PORT": self.database.port,
            "DATABASE_NAME": self.database.name,
            "DATABASE_SECRET": self.database.secret_arn,
            "VAULT_SECRET": self.storage.vault_secret_arn,
            "STATE_MACHINE": self._workflow_arn("stateMachine"),
            "BUCKET": self.storage.uploads.bucket_name,
            "NOTICES_TOPIC": self.notices.topic_arn,
        } | {f"QUEUES__{topic.name}": nudges.queue.queue_url for topic, nudges in self.queues.items()}

    def connect(self) -> Grant:
        return _read_secret(self.database.secret_arn, self.database.secret_key_arn)

    def open_vault(self) -> Grant:
        return _read_secret(self.storage.vault_secret_arn, self.storage.vault_secret_key_arn)

    def nudge(self, *topics: Topic) -> Grant:
        return allow("sqs:SendMessage", *(self.queues[topic].queue.queue_arn for topic in topics))

    def work_on(self, topic: Topic) -> Grant:
        """Takes the topic's nudges, and sends itself the next."""
        actions = "sqs:ReceiveMessage sqs:DeleteMessage sqs:GetQueueAttributes sqs:SendMessage"
        return allow(actions, self.queues[topic].queue.queue_arn)

    def start_workflows(self) -> Grant:
        return allow("states:StartExecution", self._workflow_arn("stateMachine"))

    def watch_workflows(self) -> Grant:
        return allow("states:DescribeExecution", f"{self._workflow_arn('execution')}:*")

    def files(self, actions: str) -> Grant:
        """Listing serves deleting a folder, and is also what makes S3 say that a file is missing."""
        bucket = self.storage.uploads
        return allow(actions, bucket.arn_for_objects("*")) + allow("s3:ListBucket", bucket.bucket_arn)

    def announce(self) -> Grant:
        encrypt = allow("kms:GenerateDataKey kms:Decrypt", self.storage.key.key_arn, where=_through("sns"))
        return allow("sns:Publish", self.notices.topic_arn) + encrypt

    def assume_receivers_roles(self) -> Grant:
        """For SQS and EventBridge destinations, which may be in any account."""
        roles = [f"arn:{Aws.PARTITION}:{pattern}" for pattern in RECEIVER_ROLES]
        return allow("sts:AssumeRole", *roles, where={"Null": {"sts:ExternalId": "false"}})

    def suppress_wildcard_rule(self, scope: Construct) -> None:
        uploads = Stack.of(scope).resolve(self.storage.uploads.bucket_arn)["Fn::GetAtt"][0]
        executions = f"arn:<AWS::Partition>:states:<AWS::Region>:<AWS::AccountId>:execution:{self.workflow_name}:*"
        reasons = {
            f"<{uploads}.Arn>/*": "Files are named by the ids of imports, and the bucket holds nothing else.",
            executions: "Executions are named by the ids of merges.",
        } | {f"arn:<AWS::Partition>:{roles}": "Each receiver names a role of its own." for roles in RECEIVER_ROLES}
        for resource, reason in reasons.items():
            suppress(scope, f"IAM5[Resource::{resource}]", reason)

    def _workflow_arn(self, kind: str) -> str:
        return f"arn:{Aws.PARTITION}:states:{Aws.REGION}:{Aws.ACCOUNT_ID}:{kind}:{self.workflow_name}"


def allow(actions: str, *resources: str, where: dict[str, Any] | None = None) -> Grant:
    return [iam.PolicyStatement(actions=actions.split(), resources=list(resources), conditions=where)]


def _read_secret(arn: str, key_arn: str | None) -> Grant:
    decrypt = allow("kms:Decrypt", key_arn, where=_through("secretsmanager")) if key_arn else []
    return allow("secretsmanager:GetSecretValue", arn) + decrypt


def _through(service: str) -> dict[str, Any]:
    return {"StringEquals": {"kms:ViaService": f"{service}.{Aws.REGION}.amazonaws.com"}}
