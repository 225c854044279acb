"""Onefold's metrics as Prometheus reads them. Each is described in docs/monitoring.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import psycopg
from prometheus_client import Metric as Family
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from pydantic.alias_generators import to_snake

from onefold import counters, health, metrics
from onefold.counters import Counter
from onefold.metrics import Metric
from onefold.runtime import Runtime

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_MEANINGS: dict[Metric | Counter, str] = {
    Metric.ROUNDS: "Rounds of the reconciler, on any server, in which no sweep failed.",
    Metric.OLDEST_EVENT: "How long the oldest event has waited for routing.",
    Metric.OLDEST_DELIVERY: "How long a connection with due deliveries has had no worker.",
    Metric.OLDEST_MERGE: "How long ago the oldest unfinished merge was submitted.",
    Counter.FAULTS: "Unexpected errors that this server has logged.",
    Counter.API_ERRORS: "Requests that this server has answered with a 5xx.",
}


def exposition(runtime: Runtime) -> str:
    return generate_latest(_Scrape(runtime)).decode()


@dataclass
class _Scrape(Collector):
    runtime: Runtime

    def collect(self) -> Iterator[Family]:
        """Without the database its metrics are left out, since a zero would say that nothing waits."""
        try:
            from_database = _probe(self.runtime)
        except psycopg.OperationalError:
            from_database = []
        yield GaugeMetricFamily("onefold_database_up", "1 if this server can write to it.", int(bool(from_database)))
        yield from from_database
        for counter in Counter:
            yield CounterMetricFamily(*_described(counter), counters.read(counter))


def _read_database(runtime: Runtime) -> list[Family]:
    health.write_a_row(runtime)
    count, last = metrics.rounds(runtime)
    last_round = "onefold_reconciler_last_round_timestamp_seconds", "When the last of those rounds ended, or 0."
    return [
        CounterMetricFamily(*_described(Metric.ROUNDS), count),
        GaugeMetricFamily(*last_round, last.timestamp() if last else 0),
        *(GaugeMetricFamily(*_described(each), seconds) for each, seconds in metrics.oldest_waiting(runtime).items()),
    ]


def _described(metric: Metric | Counter) -> tuple[str, str]:
    return f"onefold_{to_snake(metric)}", _MEANINGS[metric]


_probe = health.Probe(_read_database)
