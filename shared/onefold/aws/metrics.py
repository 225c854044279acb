"""Sends Onefold's metrics to CloudWatch. They are written to the log, so sending one needs no call and no grant."""

from collections.abc import Mapping

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from onefold.metrics import Metric

NAMESPACE = "Onefold"


def emit(values: Mapping[Metric, float]) -> None:
    """The one dimension is `service`: the stack's name, which Powertools reads from the environment."""
    metrics = EphemeralMetrics(namespace=NAMESPACE)
    for metric, value in values.items():
        metrics.add_metric(metric, MetricUnit.Seconds if metric.endswith("Seconds") else MetricUnit.Count, value)
    metrics.flush_metrics()
