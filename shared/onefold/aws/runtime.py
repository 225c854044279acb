"""The runtime that a Lambda makes on its first call and keeps while it is warm."""

import json
from functools import cache, partial

from botocore.exceptions import BotoCoreError, ClientError
from psycopg import OperationalError
from psycopg.conninfo import make_conninfo

from onefold.aws.announcer import TopicAnnouncer
from onefold.aws.files import BucketFiles
from onefold.aws.nudges import QueueNudges
from onefold.aws.settings import RECEIVER_CA, StackSettings
from onefold.aws.workflows import StateMachineWorkflows
from onefold.aws_clients import client
from onefold.db import Database
from onefold.logs import log_fault
from onefold.runtime import Runtime
from onefold.settings import Settings
from onefold.vault import Vault


@cache
def lambda_runtime() -> Runtime:
    settings = Settings(receiver_ca=RECEIVER_CA) if RECEIVER_CA.exists() else Settings()
    stack = StackSettings()
    return Runtime(
        settings=settings,
        database=Database(partial(_database_url, stack), settings.statement_timeout_seconds),
        vault=Vault(partial(_secret, stack.vault_secret)),
        nudges=QueueNudges(stack.queues),
        workflows=StateMachineWorkflows(stack.state_machine),
        files=BucketFiles(stack.bucket),
        announcer=TopicAnnouncer(stack.notices_topic),
    )


def _database_url(stack: StackSettings) -> str:
    """The password is fetched for each new connection, which is rare, so a rotation leaves no stale copy behind."""
    try:
        login = json.loads(_secret(stack.database_secret))
    except (BotoCoreError, ClientError) as error:
        log_fault("The database's password could not be fetched", error)
        raise OperationalError from error  # To callers this is a database out of reach, which is worth another try.
    return make_conninfo(
        host=stack.database_host,
        port=stack.database_port,
        dbname=stack.database_name,
        user=login["username"],
        password=login["password"],
        sslmode="verify-full",
        sslrootcert=str(stack.database_ca),
    )


def _secret(arn: str) -> str:
    text: str = client("secretsmanager").get_secret_value(SecretId=arn)["SecretString"]
    return text
