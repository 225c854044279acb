"""Fixtures that put moto in the place of AWS."""

import boto3
import pytest
from botocore.client import BaseClient
from moto import mock_aws

from onefold import aws_clients
from onefold.deliveries.destinations import aws_sessions
from tests.deliveries.destinations.support import failing


@pytest.fixture
def sqs(calls):
    with mock_aws():
        aws_clients.client.cache_clear()
        aws_sessions._sessions.clear()
        yield boto3.client("sqs", region_name="eu-north-1")
    aws_clients.client.cache_clear()


@pytest.fixture
def calls(monkeypatch, sql):
    """Records each call to AWS. A function in `calls.edits` is given that operation's answer to change.

    moto lets anyone assume any role, so `calls.trusts` stands for the trust policy. At first it admits the external id
    of each connection, and no other.
    """

    class Calls(list):
        def to(self, operation):
            return [parameters for name, parameters in self if name == operation]

    calls, make_call = Calls(), BaseClient._make_api_call
    calls.edits = {}
    calls.trusts = lambda id: bool(sql("SELECT 1 FROM onefold.connections WHERE external_id = %s", id))

    def recorded(client, operation, parameters):
        calls.append((operation, parameters))
        answer = make_call(client, operation, parameters)
        if operation == "AssumeRole" and not calls.trusts(parameters.get("ExternalId")):
            failing("AccessDenied", operation)(answer)
        calls.edits.pop(operation, lambda _: None)(answer)
        return answer

    monkeypatch.setattr(BaseClient, "_make_api_call", recorded)
    return calls
