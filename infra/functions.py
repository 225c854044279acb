"""The functions: one layer, one log group, and for each its own role, its size and an alias to call it by."""

from itertools import chain

from aws_cdk import Aws, Duration, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from infra.edges import Edges, Grant, allow
from infra.grants import grants_for
from infra.layer import PYTHON, RDS_CA, ROOT, build_layer
from infra.nag import suppress
from infra.network import Network
from infra.settings import Deployment
from infra.sizes import WORKERS, Size
from infra.storage import log_group

RUNTIME = lambda_.Runtime(f"python{PYTHON}", lambda_.RuntimeFamily.PYTHON)
ARCHITECTURES = {"arm64": lambda_.Architecture.ARM_64, "x86_64": lambda_.Architecture.X86_64}
JOIN_VPC = (
    "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaces ec2:DescribeSubnets "
    "ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses"
)


class Functions(Construct):
    """Everything calls a function by its alias in `live`, which moves to new code and its layer in one step."""

    def __init__(
        self, scope: Construct, deployment: Deployment, sizes: dict[str, Size], network: Network, edges: Edges
    ) -> None:
        super().__init__(scope, "Functions")
        self._deployment, self._network, self._edges = deployment, network, edges
        self.logs = log_group(self, "Logs")  # A single group, so that one search finds a correlation id everywhere.
        self._code = lambda_.Code.from_asset(str(ROOT / "functions"), exclude=["__pycache__"])
        layer_folder = build_layer(deployment.architecture, deployment.database_ca or RDS_CA, deployment.receiver_ca)
        self._layer = lambda_.LayerVersion(
            self,
            "Layer",
            code=lambda_.Code.from_asset(str(layer_folder), asset_hash=layer_folder.name),
            compatible_runtimes=[RUNTIME],
            compatible_architectures=[ARCHITECTURES[deployment.architecture]],
        )
        grants = grants_for(edges)
        self.live = {name: self._function(name, size, grants[name]) for name, size in sizes.items()}
        edges.suppress_wildcard_rule(self)
        suppress(
            self, "IAM5[Resource::*]", "Lambda makes network interfaces with the role, which denies them to the code."
        )

    def _function(self, name: str, size: Size, grants: list[Grant]) -> lambda_.Alias:
        scope = Construct(self, title(name))
        is_worker = name in WORKERS.values()
        function = lambda_.Function(
            scope,
            "Default",
            description=f"Onefold: {name}",
            runtime=RUNTIME,
            architecture=ARCHITECTURES[self._deployment.architecture],
            code=self._code,
            handler=f"{name}.handler",
            layers=[self._layer],
            role=self._role(scope, grants),
            environment=self._environment(size),
            timeout=Duration.seconds(size.seconds),
            memory_size=size.megabytes,
            # A worker is capped by its queue, which takes none of the account's concurrency and throttles nothing.
            reserved_concurrent_executions=(
                size.concurrency if self._deployment.reserve_concurrency and not is_worker else None
            ),
            # A worker with more to do nudges itself, which Lambda would take for a runaway loop after 16 turns.
            recursive_loop=lambda_.RecursiveLoop.ALLOW if is_worker else None,
            vpc=self._network.vpc,
            vpc_subnets=self._network.function_subnets,
            security_groups=[self._network.functions],
            log_group=self.logs,
        )
        return lambda_.Alias(scope, "Live", alias_name="live", version=function.current_version)

    def _environment(self, size: Size) -> dict[str, str]:
        settings = self._edges.environment | self._deployment.runtime_settings
        settings["statement_timeout_seconds"] = str(size.statement_seconds)
        return {f"ONEFOLD_{name.upper()}": value for name, value in settings.items()} | {
            "POWERTOOLS_SERVICE_NAME": Stack.of(self).stack_name,
        }

    def _role(self, scope: Construct, grants: list[Grant]) -> iam.IRole:
        write_log = allow("logs:CreateLogStream logs:PutLogEvents", self.logs.log_group_arn)
        # Lambda needs these actions to join the VPC. The condition denies them to calls from the function's own code.
        not_from_code = iam.PolicyStatement(
            effect=iam.Effect.DENY,
            actions=JOIN_VPC.split(),
            resources=["*"],
            conditions={"ArnLike": {"lambda:SourceFunctionArn": f"arn:{Aws.PARTITION}:lambda:*:*:function:*"}},
        )
        statements = [*chain(write_log, allow(JOIN_VPC, "*"), self._edges.connect(), *grants), not_from_code]
        return iam.Role(
            scope,
            "Role",
            assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"),
            inline_policies={"Onefold": iam.PolicyDocument(statements=statements)},
        )


def title(name: str) -> str:
    return name.title().replace("_", "")
