"""One page for whoever is on call: the alarms, then the path that a change takes, then the latest faults."""

from aws_cdk import Aws, Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from infra.monitoring import Monitoring, Watched
from onefold.metrics import Metric

FULL_WIDTH = 24
GRAPH_WIDTH = FULL_WIDTH // 3


class Dashboard(Construct):
    def __init__(self, scope: Construct, watched: Watched, monitoring: Monitoring) -> None:
        super().__init__(scope, "Dashboard")
        http, machine, functions = watched.api.http, watched.merges.machine, watched.functions.live.items()
        waiting = (Metric.OLDEST_EVENT, Metric.OLDEST_DELIVERY, Metric.OLDEST_MERGE)
        graphs: dict[str, list[cloudwatch.IMetric]] = {
            "Requests": [
                http.metric_count(statistic="Sum"),
                http.metric_client_error(statistic="Sum"),
                http.metric_server_error(statistic="Sum"),
            ],
            "Request time": [http.metric_latency(statistic=each, label=each) for each in ("p50", "p99")],
            "Workflows": [machine.metric_succeeded(), machine.metric_failed(), machine.metric_timed_out()],
            "Oldest waiting work": [monitoring.own_metric(metric) for metric in waiting],
            "Nudges": [
                each.queue.metric_number_of_messages_sent(label=topic) for topic, each in watched.edges.queues.items()
            ],
            "Invocations": [function.metric_invocations(label=name) for name, function in functions],
            "Longest invocation": [
                function.metric_duration(label=name, statistic="Maximum") for name, function in functions
            ],
            "Errors": [function.metric_errors(label=name) for name, function in functions],
            "Throttles": [function.metric_throttles(label=name) for name, function in functions],
        }
        if cluster := watched.edges.database.cluster:
            graphs["Database capacity"] = [cluster.metric_serverless_database_capacity()]
            graphs["Database connections"] = [cluster.metric_database_connections(statistic="Maximum")]
            graphs["Database processor"] = [cluster.metric_cpu_utilization()]

        faults = cloudwatch.LogQueryWidget(
            title="Latest faults",
            log_group_names=[watched.functions.logs.log_group_name],
            query_lines=[
                'filter level = "ERROR"',
                "fields @timestamp, function, message, error, code, correlation_id",
                "sort @timestamp desc",
                "limit 50",
            ],
            width=FULL_WIDTH,
        )
        self.page = cloudwatch.Dashboard(
            self,
            "Default",
            dashboard_name=f"{Stack.of(self).stack_name}-{Aws.REGION}",  # The name is shared by all regions.
            default_interval=Duration.hours(3),
            widgets=[
                [cloudwatch.AlarmStatusWidget(alarms=monitoring.alarms, width=FULL_WIDTH)],
                [cloudwatch.GraphWidget(title=title, left=each, width=GRAPH_WIDTH) for title, each in graphs.items()],
                [faults],
            ],
        )
