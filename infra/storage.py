"""What is kept outside the database: the keys, the uploads and the logs."""

from aws_cdk import Aws, Duration, Fn, RemovalPolicy
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from infra.nag import suppress
from infra.settings import Deployment
from onefold.imports.jobs.service import KEPT_FOR

KEEP = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE  # Outlives the stack, unless its very first deploy is rolled back.


class Storage(Construct):
    def __init__(self, scope: Construct, deployment: Deployment) -> None:
        super().__init__(scope, "Storage")
        self.key = kms.Key(
            self,
            "Key",
            description="Onefold's database, vault key and topics",
            enable_key_rotation=True,
            removal_policy=KEEP,
        )

        self.vault_secret_arn = deployment.vault_secret_arn or self._own_vault_secret().secret_arn
        self.vault_secret_key_arn = deployment.vault_secret_key_arn if deployment.vault_secret_arn else self.key.key_arn

        self.uploads = s3.Bucket(
            self,
            "Uploads",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            # Onefold deletes its files itself. This catches any that a crash left behind.
            lifecycle_rules=[s3.LifecycleRule(expiration=Duration.days(KEPT_FOR.days + 1))],
            removal_policy=KEEP,
        )
        suppress(self.uploads, "S1", "Only the functions reach these short-lived files, and each import is audited.")

    def _own_vault_secret(self) -> secretsmanager.Secret:
        """Never edit `generate_secret_string`: CloudFormation would make a new key, and no stored secret would open."""
        secret = secretsmanager.Secret(
            self,
            "VaultKey",
            description="Encrypts the signing secrets in Onefold's database. A backup is of no use without it.",
            encryption_key=self.key,
            generate_secret_string=secretsmanager.SecretStringGenerator(password_length=64, exclude_punctuation=True),
            removal_policy=KEEP,
        )
        suppress(secret, "SMG4", "It is an encryption key: a new value could not read what the old one sealed.")
        return secret


def log_group(scope: Construct, id: str, name: str | None = None) -> logs.LogGroup:
    """A log group that is kept even when the first deploy is rolled back, since it may hold the only explanation."""
    return logs.LogGroup(
        scope, id, log_group_name=name, retention=logs.RetentionDays.THREE_MONTHS, removal_policy=RemovalPolicy.RETAIN
    )


def vended_log_group(scope: Construct, id: str) -> logs.LogGroup:
    """For a log that an AWS service delivers.

    Under any other prefix, each such group lengthens one policy of the account's, and a deploy fails once that is full.
    The stack's id keeps the name apart from the groups that a removed stack has left.
    """
    stack_id = Fn.select(2, Fn.split("/", Aws.STACK_ID))
    return log_group(scope, id, f"/aws/vendedlogs/{Aws.STACK_NAME}/{scope.node.id}/{stack_id}")
