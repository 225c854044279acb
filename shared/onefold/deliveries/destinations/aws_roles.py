"""Assumes the IAM role that a receiver named, and refuses a role that other workspaces could use too."""

import json
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from onefold.integrations.addresses import AwsResource
from onefold.integrations.connections import new_external_id

SESSION_SECONDS = 900  # The shortest that AWS gives.

# What STS answers when the receiver's account is the cause. Any other error is about Onefold's own access to AWS.
_REFUSALS = ("AccessDenied", "RegionDisabledException")


class Refused(Exception):
    """The role cannot be used until its owner changes it. The message says how."""


class Access(NamedTuple):
    """What a connection needs to do, and the role in which it does so."""

    service: str
    actions: tuple[str, ...]
    resource: AwsResource
    role_arn: str
    external_id: str


def checked_credentials(sts: Any, access: Access) -> dict[str, str]:
    """Credentials for just these actions on one resource, whatever else the role may do. Raises Refused.

    A role that also admits a made-up external id would admit every other workspace's, so it is not used.
    Leaving the id out would prove less: Onefold's own IAM policy denies such a call, whatever the role trusts.
    """
    credentials = _assume(sts, access, access.external_id)
    try:
        _assume(sts, access, new_external_id())
    except Refused:
        return credentials
    raise Refused("The role's trust policy must require this connection's external id, and it admits others too")


def _assume(sts: Any, access: Access, external_id: str) -> dict[str, str]:
    statements = [
        {"Effect": "Allow", "Action": access.actions, "Resource": access.resource.arn},
        {"Effect": "Allow", "Action": ["kms:GenerateDataKey", "kms:Decrypt"], "Resource": "*"},  # If it is encrypted.
    ]
    try:
        credentials: dict[str, str] = sts.assume_role(
            RoleArn=access.role_arn,
            RoleSessionName="onefold",
            ExternalId=external_id,
            DurationSeconds=SESSION_SECONDS,
            Policy=json.dumps({"Version": "2012-10-17", "Statement": statements}),
        )["Credentials"]
        return credentials
    except ClientError as error:
        if (code := error.response["Error"].get("Code")) in _REFUSALS:  # Its message would name Onefold's own role.
            raise Refused(f"{code}: check the role's trust policy and external id") from None
        raise
