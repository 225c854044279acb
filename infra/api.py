"""The HTTP API. It passes every request to one function, which does the routing and checks the key."""

import json

from aws_cdk import Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from infra.nag import suppress
from infra.storage import vended_log_group

# No query string and no header: they hold email addresses, search words and keys.
ACCESS_LOG = {
    "gateway_id": "$context.requestId",
    "time": "$context.requestTime",
    "ip": "$context.identity.sourceIp",
    "method": "$context.httpMethod",
    "path": "$context.path",
    "status": "$context.status",
    "milliseconds": "$context.responseLatency",
    "error": "$context.integrationErrorMessage",
}


class Api(Construct):
    def __init__(self, scope: Construct, function: lambda_.IFunction, requests_per_second: int) -> None:
        super().__init__(scope, "Api")
        self.http = gateway.HttpApi(
            self,
            "Http",
            api_name=Stack.of(self).stack_name,
            default_integration=HttpLambdaIntegration("Function", function),
        )
        self.access_logs = vended_log_group(self, "AccessLogs")

        assert self.http.default_stage
        stage = self.http.default_stage.node.default_child
        assert isinstance(stage, gateway.CfnStage)
        stage.default_route_settings = gateway.CfnStage.RouteSettingsProperty(
            throttling_rate_limit=requests_per_second, throttling_burst_limit=requests_per_second
        )
        stage.access_log_settings = gateway.CfnStage.AccessLogSettingsProperty(
            destination_arn=self.access_logs.log_group_arn, format=json.dumps(ACCESS_LOG)
        )
        suppress(
            self.http, "APIG4", "The function checks each request's key, and takes the workspace and role from it."
        )
