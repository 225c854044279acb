"""Lays out the two charts of a day's deliveries. Positions are percentages, so a chart fits any width."""

import math
from typing import NamedTuple

from onefold.console.display.formats import duration, number
from onefold.deliveries import metrics
from onefold.deliveries.metrics import HourlyCounts

OUTCOMES = {"delivered": "Delivered", "retrying": "Failed, to retry", "dead": "Dead"}
PERCENTILES = {"p95": 0.95, "median": 0.5}
THINNEST_BAR = 1.5  # One dead delivery among a million must still be seen.


class Mark(NamedTuple):
    series: str
    top: float
    height: float = 0


class Column(NamedTuple):
    hour: str
    caption: str
    marks: list[Mark]


class Chart(NamedTuple):
    scale: list[str]
    """The labels of the top, the middle and the bottom."""
    columns: list[Column]


class DayCharts:
    def __init__(self, hours: list[HourlyCounts]) -> None:
        self.total = metrics.total(hours)
        self.outcomes = _outcomes(hours)
        self.latency = _latency(hours)


def _outcomes(hours: list[HourlyCounts]) -> Chart:
    ceiling = _round_up(max(hour.outcomes.total() for hour in hours))

    def column(hour: HourlyCounts) -> Column:
        top, marks = 100.0, []
        for outcome in filter(hour.outcomes.get, OUTCOMES):
            height = max(THINNEST_BAR, 100 * hour.outcomes[outcome] / ceiling)
            marks.append(Mark(outcome, top := top - height, height))
        counts = [f"{number(hour.outcomes[mark.series])} {OUTCOMES[mark.series].lower()}" for mark in marks]
        return Column(f"{hour.start:%H:%M}", "; ".join(counts) or "none", marks)

    return Chart([number(ceiling), number(ceiling / 2), "0"], list(map(column, hours)))


def _latency(hours: list[HourlyCounts]) -> Chart:
    ceiling = _round_up(max(hour.milliseconds(PERCENTILES["p95"]) or 0 for hour in hours))

    def column(hour: HourlyCounts) -> Column:
        times = {name: time for name, share in PERCENTILES.items() if (time := hour.milliseconds(share))}
        caption = "; ".join(f"{name} {duration(time)}" for name, time in times.items()) or "none"
        marks = [Mark(name, 100 - 100 * time / ceiling) for name, time in times.items()]
        return Column(f"{hour.start:%H:%M}", caption, marks)

    return Chart([duration(ceiling), duration(ceiling / 2), "0"], list(map(column, hours)))


def _round_up(value: float) -> float:
    """The next round number whose half is whole."""
    unit = 10.0 ** math.floor(math.log10(max(value, 1)))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= max(value, 2))
