"""The whole of Onefold, composed from its parts."""

from aws_cdk import App, CfnOutput, Stack, Validations
from cdk_nag import AwsSolutionsChecks

from infra.api import Api
from infra.dashboard import Dashboard
from infra.database import Database
from infra.edges import Edges
from infra.functions import Functions, title
from infra.merges import MergeWorkflow
from infra.messaging import NudgeQueue, topic
from infra.monitoring import Monitoring, Watched
from infra.network import Network
from infra.schedule import EachMinute
from infra.schema import Schema
from infra.settings import Deployment
from infra.sizes import WORKERS, sizes_for
from infra.storage import Storage


class Onefold(Stack):
    def __init__(self, app: App) -> None:
        deployment = Deployment.from_context(app.node.get_all_context())
        sizes = sizes_for(deployment)
        super().__init__(
            app,
            deployment.stack_name,
            description="Onefold: merges duplicate CRM records, and delivers every change",
            termination_protection=deployment.protect,
        )
        # Without this, an upgrade that changed only the layer would leave every alias on the old code.
        self.node.set_context("@aws-cdk/aws-lambda:recognizeLayerVersion", True)

        storage = Storage(self, deployment)
        network = Network(self, deployment)
        database = Database(self, deployment, network, storage.key)
        queues = {each: NudgeQueue(self, title(each), sizes[worker]) for each, worker in WORKERS.items()}
        notices = topic(self, "Notices", storage.key, deployment.email)
        edges = Edges(database, storage, queues, notices, workflow_name=f"{self.stack_name}-merges")

        functions = Functions(self, deployment, sizes, network, edges)
        live = functions.live
        Schema(self, database, functions, storage.vault_secret_arn)
        api = Api(self, live["api"], deployment.requests_per_second)
        merges = MergeWorkflow(self, edges.workflow_name, live["execute_merge"], live["fail_merge"])
        EachMinute(self, live["reconcile"])
        for each, worker in WORKERS.items():
            queues[each].wake(live[worker])

        watched = Watched(api, functions, merges, edges)
        monitoring = Monitoring(self, watched, deployment.email)
        dashboard = Dashboard(self, watched, monitoring)

        outputs = {
            "Url": api.http.api_endpoint,
            "AdminFunction": live["admin"].function_arn,
            "AlarmsTopic": monitoring.topic.topic_arn,
            "NoticesTopic": notices.topic_arn,
            "DashboardName": dashboard.page.dashboard_name,
            "LogGroup": functions.logs.log_group_name,
            "DatabaseHost": database.host,
            "DatabaseSecret": database.secret_arn,
            "VaultSecret": storage.vault_secret_arn,
            "FunctionsSecurityGroup": network.functions.security_group_id,
        }
        for name, value in outputs.items():
            CfnOutput(self, name, value=value)
        Validations.of(app).add_plugins(AwsSolutionsChecks(app))
