"""Migrates the database at deploy, before any function gets the new code."""

import hashlib

from aws_cdk import CustomResource, Duration
from constructs import Construct

from infra.database import Database
from infra.functions import Functions
from onefold.db.migrate import MIGRATIONS


class Schema(Construct):
    def __init__(self, scope: Construct, database: Database, functions: Functions, vault_secret_arn: str) -> None:
        super().__init__(scope, "Schema")
        scripts = [path.read_bytes() for path in sorted(MIGRATIONS.glob("*.sql"))]
        migrated = CustomResource(
            self,
            "Default",
            resource_type="Custom::OnefoldSchema",
            service_token=functions.live["migrate"].function_arn,
            service_timeout=Duration.minutes(16),
            # CloudFormation calls the function again whenever one of these changes.
            properties={
                "Migrations": len(scripts),
                "Digest": hashlib.sha256(b"".join(scripts)).hexdigest(),
                "Database": f"{database.host}:{database.port}/{database.name}",
                "Vault": vault_secret_arn,
            },
        )
        migrated.node.add_dependency(database)
        for name, alias in functions.live.items():
            if name != "migrate":
                alias.node.add_dependency(migrated)
