"""The database: the team's Postgres, or an Aurora Serverless v2 cluster of the stack's own."""

from functools import partial

from aws_cdk import Duration, RemovalPolicy, Token
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_kms as kms
from aws_cdk import aws_rds as rds
from constructs import Construct

from infra.nag import suppress
from infra.network import Network
from infra.settings import Deployment

BACKUP_DAYS = 14
PARAMETERS = {
    "rds.force_ssl": "1",
    "random_page_cost": "1.1",  # As for solid-state storage. At the default of 4, a new table is often read whole.
    # Errors, their details and the statements that caused them quote people's data.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class Database(Construct):
    def __init__(self, scope: Construct, deployment: Deployment, network: Network, key: kms.IKey) -> None:
        super().__init__(scope, "Database")
        self.name = deployment.database_name
        self.cluster: rds.DatabaseCluster | None = None
        if deployment.database_host and deployment.database_secret_arn:
            self.host, self.port = deployment.database_host, str(deployment.database_port)
            self.secret_arn, self.secret_key_arn = deployment.database_secret_arn, deployment.database_secret_key_arn
            if deployment.database_security_group_id:
                theirs = ec2.SecurityGroup.from_security_group_id(self, "Group", deployment.database_security_group_id)
                theirs.add_ingress_rule(network.functions, ec2.Port.tcp(deployment.database_port), "Onefold")
        else:
            self.cluster = self._own_cluster(deployment, network, key)
            assert self.cluster.secret
            self.host = self.cluster.cluster_endpoint.hostname
            self.port = Token.as_string(self.cluster.cluster_endpoint.port)
            self.secret_arn, self.secret_key_arn = self.cluster.secret.secret_arn, None

    def _own_cluster(self, deployment: Deployment, network: Network, key: kms.IKey) -> rds.DatabaseCluster:
        authority = rds.CaCertificate.RDS_CA_RSA2048_G1
        instance = partial(rds.ClusterInstance.serverless_v2, publicly_accessible=False, ca_certificate=authority)
        major = deployment.postgres_version.partition(".")[0]
        version = rds.AuroraPostgresEngineVersion.of(deployment.postgres_version, major)
        cluster = rds.DatabaseCluster(
            self,
            "Cluster",
            engine=rds.DatabaseClusterEngine.aurora_postgres(version=version),
            writer=instance("Writer"),
            readers=[instance("Standby", scale_with_writer=True)] if deployment.highly_available else [],
            serverless_v2_min_capacity=deployment.min_capacity,
            serverless_v2_max_capacity=deployment.max_capacity,
            vpc=network.vpc,
            vpc_subnets=network.database_subnets,
            port=5432,
            default_database_name=self.name,
            parameters=PARAMETERS,
            # A role named as our schema would have it first in its search path, and make the team's tables there.
            credentials=rds.Credentials.from_username("onefold_owner"),
            manage_master_user_password=True,  # RDS keeps the password in Secrets Manager and rotates it weekly.
            storage_encryption_key=key,
            backup=rds.BackupProps(retention=Duration.days(BACKUP_DAYS)),
            deletion_protection=deployment.protect,
            removal_policy=RemovalPolicy.SNAPSHOT,
        )
        cluster.connections.allow_default_port_from(network.functions, "Onefold")
        suppress(cluster, "RDS6", "The functions log in with a password that RDS rotates. Nothing logs in through IAM.")
        if not deployment.protect:
            suppress(cluster, "RDS10", "The operator has lifted the protection, in order to remove the stack.")
        return cluster
