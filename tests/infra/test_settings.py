import re

import pytest
from pydantic.alias_generators import to_camel

from infra.settings import Deployment, SettingsError
from infra.sizes import sizes_for
from tests.support.stacks import ROOT, THEIR_DATABASE


def read(**settings):
    return Deployment.from_context({f"onefold:{name}": value for name, value in settings.items()} | {"other": 1})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vpcId": "vpc-1"}, "onefold:vpcId also needs subnetIds."),
        ({"vpcId": "vpc-1", "subnetIds": "subnet-1"}, "onefold:subnetIds needs subnets in at least two zones."),
        ({"databaseName": "crm"}, "onefold:databaseName also needs databaseHost."),
        ({"postgresVersion": 17}, "onefold:postgresVersion: String should match pattern"),
        ({"databaseHost": "crm"}, "onefold:databaseHost also needs databaseSecretArn and databaseConnections."),
        ({"databaseSecurityGroupId": "sg-1"}, "onefold:databaseSecurityGroupId also needs databaseHost."),
        ({"databaseSecretArn": "crm"}, "onefold:databaseSecretArn: Must be a secret's whole ARN"),
        ({"databaseCa": "nowhere.pem"}, "onefold:databaseCa: Path does not point to a file."),
        ({"receiverCa": __file__}, "onefold:receiverCa: must be a readable file of certificates in PEM."),
        ({"deliverConcurrency": "1"}, "onefold:deliverConcurrency: Input should be greater than or equal to 2."),
        ({"minCapacity": 16}, "onefold:minCapacity is above maxCapacity."),
        ({"egressAllow": "10.0.0.0/33"}, "onefold:egressAllow: value is not a valid IPv4 or IPv6 network."),
        ({"vpc_id": "vpc-1"}, "onefold:vpc_id: No such setting."),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(settings, message):
    with pytest.raises(SettingsError, match=f"^{re.escape(message)}"):
        read(**settings)


def test_the_command_line_and_cdk_json_mean_the_same():
    typed = read(vpcId="vpc-1", subnetIds="subnet-1, subnet-2", protect="false", retentionDays="7", retryWaits="1,2")
    saved = read(vpcId="vpc-1", subnetIds=["subnet-1", "subnet-2"], protect=False, retentionDays=7, retryWaits=[1, 2])
    assert typed == saved
    assert typed.runtime_settings == {"retention_days": "7", "retry_waits": "1,2"}


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"maxCapacity": 1}, "maxCapacity"),
        ({"apiConcurrency": 1000}, "maxCapacity"),
        (THEIR_DATABASE | {"databaseConnections": 100}, "databaseConnections"),
    ],
)
def test_more_concurrency_than_the_database_can_hold_is_refused(settings, remedy):
    with pytest.raises(SettingsError, match=rf"could open \d+ connections.*Raise onefold:{remedy}"):
        sizes_for(read(**settings))


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "deploy.md").read_text()
    assert [name for name in map(to_camel, Deployment.model_fields) if f"`{name}`" not in page] == []
