"""The dashboard's charts of the site itself."""

from collections.abc import Mapping, Sequence

import numpy as np

from app import clock
from app.arrays import Floats, Ints
from app.charts.style import ACCENT, Chart, number, plot, series
from app.experiments.analysis import Comparison

SAMPLE = 100_000


def daily_chart(title: str, first_day: int, counts: Mapping[str, Ints]) -> Chart:
    rows = [
        {"day": clock.to_iso(day * clock.DAY), "series": name, "count": count}
        for name, values in counts.items()
        for day, count in enumerate(values.tolist(), first_day)
    ]
    days = {"field": "day", "type": "temporal", "timeUnit": "utcyearmonthdate", "title": None}
    encoding = {
        "x": {**days, "axis": {"format": "%-d %b %Y", "grid": False, "tickCount": 6}},
        "y": number("count", None, axis={"tickMinStep": 1, "tickCount": 5}),
        "color": series("series", list(counts)),
    }
    return plot(title, rows, mark={"type": "line", "interpolate": "monotone"}, encoding=encoding)


def weights_histogram(weights: Floats) -> Chart:
    sample = weights[:: len(weights) // SAMPLE + 1]
    counts, edges = np.histogram(sample, 30, (0, max(float(sample.max()), 0.01)))
    rows = [
        {"from": low, "to": high, "share": count / len(sample)}
        for low, high, count in zip(edges.tolist(), edges[1:].tolist(), counts.tolist(), strict=False)
    ]
    encoding = {
        "x": number("from", "The chance that one member's post draws in another", bin="binned", axis={"format": ".0%"}),
        "x2": {"field": "to"},
        "y": number("share", "Share of edges", axis={"format": "%", "tickCount": 5}),
    }
    return plot("The distribution of weights", rows, mark="bar", encoding=encoding)


def lift_chart(comparisons: Sequence[Comparison]) -> Chart | None:
    rows = [
        {"arm": one.arm, "lift": one.lift, "low": one.lift_ci95[0], "high": one.lift_ci95[1]}
        for one in comparisons
        if one.lift_ci95
    ]
    arm, unit = {"field": "arm", "type": "nominal", "title": None}, "Joins per member, with 95% intervals"
    interval = {"y": arm, "x": number("low", unit, axis={"format": "+.0%", "tickCount": 6}), "x2": {"field": "high"}}
    layers = [
        {"mark": {"type": "rule", "color": "#889", "strokeDash": [4, 4]}, "encoding": {"x": {"datum": 0}}},
        {"mark": {"type": "rule", "color": ACCENT, "size": 3}, "encoding": interval},
        {"mark": {"type": "circle", "size": 160, "opacity": 1}, "encoding": {"y": arm, "x": number("lift", unit)}},
    ]
    return plot(f"Lift over {comparisons[0].control}", rows, layer=layers, height=60 * len(rows)) if rows else None
