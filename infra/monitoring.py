"""The alarms. Each alarm has an entry of the same name in docs/runbook.md."""

from collections.abc import Iterable
from dataclasses import dataclass

from aws_cdk import Aws, Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from aws_cdk.aws_cloudwatch_actions import SnsAction
from constructs import Construct

from infra.api import Api
from infra.edges import Edges
from infra.functions import Functions
from infra.merges import MergeWorkflow
from infra.messaging import topic
from onefold.aws.metrics import NAMESPACE
from onefold.merges.workflow.tasks import WORKFLOW_LIMIT
from onefold.metrics import Metric

MINUTE = Duration.minutes(1)
LATE_SECONDS = 300
LOOK_BACK = 20  # Minutes. Lambda dates an error by the start of its invocation, which may have run for 15.


@dataclass(frozen=True)
class Watched:
    api: Api
    functions: Functions
    merges: MergeWorkflow
    edges: Edges


class Monitoring(Construct):
    def __init__(self, scope: Construct, watched: Watched, email: str | None) -> None:
        super().__init__(scope, "Monitoring")
        self.topic = topic(self, "Alarms", watched.edges.storage.key, email)
        _admit_cloudwatch(self.topic, watched.edges.storage.key)
        self.alarms: list[cloudwatch.Alarm] = []
        self._watch_errors(watched)
        self._watch_progress()
        self._watch_watcher(watched.functions.live["watch"])
        if cluster := watched.edges.database.cluster:
            load = cluster.metric_acu_utilization(period=MINUTE)
            self._alarm("DatabaseFull", "The database is near its greatest capacity.", load, at=90, minutes=15)

    def own_metric(self, metric: Metric, statistic: str = "Maximum") -> cloudwatch.Metric:
        dimensions = {"service": Stack.of(self).stack_name}
        return cloudwatch.Metric(
            namespace=NAMESPACE, metric_name=metric, dimensions_map=dimensions, statistic=statistic, period=MINUTE
        )

    def _watch_errors(self, watched: Watched) -> None:
        machine = watched.merges.machine
        queues = [each.dead_letters for each in watched.edges.queues.values()]
        dead_letters = _total("dead", (queue.metric_approximate_number_of_messages_visible() for queue in queues))
        others = (function for name, function in watched.functions.live.items() if name != "watch")
        crashes = _total("errors", (function.metric_errors() for function in others))
        failed = _total("failed", [machine.metric_failed(), machine.metric_timed_out(), machine.metric_aborted()])
        # Most faults are caught and logged, and so never count as a function's errors.
        faults = watched.functions.logs.add_metric_filter(
            "Faults",
            filter_pattern=logs.FilterPattern.string_value("$.level", "=", "ERROR"),
            metric_namespace=NAMESPACE,
            metric_name=f"{Stack.of(self).stack_name}Faults",
        ).metric(statistic="Sum", period=MINUTE)
        server_errors = watched.api.http.metric_server_error(statistic="Sum", period=MINUTE)

        self._alarm("DeadLetters", "A worker failed on the same nudge five times.", dead_letters)
        self._alarm("FailedWorkflows", "A merge workflow failed, timed out or was stopped.", failed)
        self._alarm("FunctionErrors", "A function crashed, or ran out of time or memory.", crashes, within=LOOK_BACK)
        self._alarm("Faults", "Onefold logged an unexpected error.", faults)
        self._alarm("ApiErrors", "The API keeps answering with server errors.", server_errors, minutes=3)

    def _watch_watcher(self, function: lambda_.IFunction) -> None:
        """One minute is no fault: the reconciler may have looked between two runs, and it restarts a broken chain."""
        trouble = _total("watcher", [self.own_metric(Metric.MISSING_WATCHER), function.metric_errors()])
        self._alarm("MissingWatcher", "Events from SQL wait for the reconciler.", trouble, minutes=3, within=LOOK_BACK)

    def _watch_progress(self) -> None:
        for name, metric, seconds, meaning in [
            ("EventsWaiting", Metric.OLDEST_EVENT, LATE_SECONDS, "Events are not being routed."),
            ("DeliveriesWaiting", Metric.OLDEST_DELIVERY, LATE_SECONDS, "Due deliveries have no worker."),
            ("MergesWaiting", Metric.OLDEST_MERGE, WORKFLOW_LIMIT.total_seconds(), "A merge outlived its workflow."),
        ]:
            self._alarm(name, meaning, self.own_metric(metric), at=seconds, minutes=3)

        rounds = self.own_metric(Metric.ROUNDS, "Sum")
        self._alarm("SilentReconciler", "The reconciler has not finished a round.", rounds, minutes=5, below=True)

    def _alarm(
        self,
        name: str,
        meaning: str,
        metric: cloudwatch.IMetric,
        *,
        at: float = 1,
        minutes: int = 1,
        within: int | None = None,
        below: bool = False,
    ) -> None:
        """Goes off when the metric has reached `at` for that many minutes, or has been `below` it or missing.

        The minutes are the latest ones, or any that are `within` a longer time.
        """
        compare, missing = cloudwatch.ComparisonOperator, cloudwatch.TreatMissingData
        alarm = cloudwatch.Alarm(
            self,
            name,
            alarm_name=f"{Stack.of(self).stack_name}-{name}",
            alarm_description=f"{meaning} See {name} in docs/runbook.md.",
            metric=metric,
            threshold=at,
            datapoints_to_alarm=minutes,
            evaluation_periods=within or minutes,
            comparison_operator=compare.LESS_THAN_THRESHOLD if below else compare.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
            treat_missing_data=missing.BREACHING if below else missing.NOT_BREACHING,
        )
        alarm.add_alarm_action(SnsAction(self.topic))
        alarm.add_ok_action(SnsAction(self.topic))
        self.alarms.append(alarm)


def _total(label: str, metrics: Iterable[cloudwatch.Metric]) -> cloudwatch.MathExpression:
    """An alarm may add up ten metrics at most."""
    terms = {f"{label}{number}": metric for number, metric in enumerate(metrics)}
    return cloudwatch.MathExpression(
        expression=f"SUM([{', '.join(terms)}])", using_metrics=terms, label=label, period=MINUTE
    )


def _admit_cloudwatch(topic: sns.Topic, key: kms.IKey) -> None:
    """Lets CloudWatch publish to the topic and use its key. Without both, an alarm would notify no one."""
    alarms = iam.ServicePrincipal("cloudwatch.amazonaws.com")
    ours = alarms.with_conditions({"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}})
    topic.add_to_resource_policy(
        iam.PolicyStatement(principals=[ours], actions=["sns:Publish"], resources=[topic.topic_arn])
    )
    key.grant(alarms, "kms:Decrypt", "kms:GenerateDataKey*")
