"""Evaluations, and simulations in the manner of the TABI paper's figures 2 to 6."""

from collections.abc import Sequence
from typing import Any

from app.charts.style import ACCENT, MUTED, SERIES, Chart, number, plot, series

Result = dict[str, Any]

ALLOCATIONS = {
    "none": MUTED,
    "random": SERIES[2],
    "teabif": SERIES[1],
    "rpa": SERIES[3],
    "tabi": ACCENT,
    "upper bound": SERIES[5],
}
"""Each with its colour."""


def job_charts(kind: str, result: Result) -> list[Chart]:
    return evaluation_charts(result) if kind == "evaluation" else simulation_charts(result)


def evaluation_charts(result: Result) -> list[Chart]:
    def hit_rates(part: str, title: str) -> Chart:
        rows = [(name, scores[part]["hit_rate"], scores[part]["ci95"]) for name, scores in result["algorithms"].items()]
        return _bars(title, f"Hit rate at {result['size']}", rows, "tabi-live", format="%", tickCount=5)

    return [
        hit_rates("all", f"All {result['joins']:,} joins"),
        hit_rates("buried", f"The {result['buried_joins']:,} buried joins"),
    ]


def simulation_charts(result: Result) -> list[Chart]:
    return [
        _outcome_chart(result),
        _lift_chart(result),
        weights_chart(result["weight_percentiles"]),
        _ranks_chart(result),
    ]


def weights_chart(percentiles: Sequence[float]) -> Chart:
    """Figure 2."""
    rows = [{"weight": weight, "share": step / 100} for step, weight in enumerate(percentiles)]
    x, y = number("weight", "Influence weight"), number("share", "Share of edges up to it", axis={"format": "%"})
    return plot(
        "The distribution of weights", rows, mark="line", encoding={"x": x, "y": y, "order": {"field": "share"}}
    )


def _ranks_chart(result: Result) -> Chart:
    """Figure 3."""
    rows = [{"rank": rank, "share": share} for rank, share in enumerate(result["rank_shares"], 1) if share]
    log = {"scale": {"type": "log"}}
    encoding = {
        "x": number("rank", "Thread's rank, newest first", **log),
        "y": number("share", "Share of replies", **log),
    }
    points: Chart = {"mark": {"type": "point", "filled": True}}
    if result["rank_exponent_source"] == "paper":
        return plot("Too few replies to fit: the exponent is the paper's", rows, **points, encoding=encoding)
    exponent = result["rank_exponent"]
    scale = sum(row["share"] for row in rows) / sum(row["rank"] ** exponent for row in rows)
    ends = [{"rank": row["rank"], "share": scale * row["rank"] ** exponent} for row in (rows[0], rows[-1])]
    line = {"data": {"values": ends}, "mark": {"type": "line", "color": SERIES[1]}}
    return plot(f"Replies by thread rank: exponent {exponent:.2f}", rows, layer=[points, line], encoding=encoding)


def _outcome_chart(result: Result) -> Chart:
    """Figures 4, 5 and 6."""
    if result["experiment"] is None:
        rows = [(name, row["new_participants"], row["ci95"]) for name, row in _figures(result).items()]
        return _bars(f"New participants in {result['threads']} threads", "With 95% intervals", rows, "tabi")
    varied, label = {
        "threads": ("threads", "Threads"),
        "visits": ("visits", "Visit sequence"),
        "slots": ("slot", "Slot of the sidebars"),
    }[result["experiment"]]
    measure = "participants" if varied == "slot" else "new_participants"
    points = [
        {"algorithm": name, varied: setting[varied], measure: row[measure], "error": _half(row["ci95"])}
        for setting in result["settings"]
        for name, row in _figures(setting).items()
    ]
    colours = {name: colour for name, colour in ALLOCATIONS.items() if name in _figures(result)}
    title = measure.replace("_", " ").capitalize()
    encoding = {
        "x": {"field": varied, "type": "ordinal", "sort": None, "title": label, "axis": {"labelAngle": 0}},
        "y": number(measure, title, scale={"zero": varied != "slot"}),
    }
    colour = {**series("algorithm", []), "scale": {"domain": list(colours), "range": list(colours.values())}}
    if varied == "slot":
        dash = {"condition": {"test": {"field": "algorithm", "equal": "upper bound"}, "value": [3, 5]}, "value": [1, 0]}
        return plot(title, points, mark="line", encoding={**encoding, "color": colour, "strokeDash": dash})
    layers = [
        {"mark": "bar", "encoding": {"color": colour}},
        {"mark": {"type": "errorbar", "color": "#556"}, "encoding": {"yError": {"field": "error"}}},
    ]
    encoding["xOffset"] = {"field": "algorithm", "scale": {"domain": list(colours)}}
    return plot(f"{title}, with 95% intervals", points, layer=layers, encoding=encoding)


def _half(interval: list[float] | None) -> float:
    return (interval[1] - interval[0]) / 2 if interval else 0


def _lift_chart(result: Result) -> Chart:
    rows = [(name, row["lift"]["participants"], row["lift"]["ci95"]) for name, row in _figures(result).items()]
    title = f"Added to no sidebar: {result['threads']} threads, slot {result['slot']}"
    title += f", {result['visits']} visits" if result["experiment"] == "visits" else ""
    return _bars(title, "Participants, with paired 95% intervals", rows[1:], "tabi")


def _figures(setting: Result) -> dict[str, Result]:
    return {**setting["algorithms"], **({"upper bound": setting["upper_bound"]} if setting["upper_bound"] else {})}


def _bars(
    title: str, unit: str, rows: Sequence[tuple[str, float | None, list[float] | None]], ours: str, **axis: Any
) -> Chart:
    values = [
        {"algorithm": name, "value": value, **dict(zip(("low", "high"), interval or (), strict=False))}
        for name, value, interval in rows
    ]
    colour = {"condition": {"test": {"field": "algorithm", "equal": ours}, "value": ACCENT}, "value": MUTED}
    return plot(
        title,
        values,
        encoding={"y": {"field": "algorithm", "type": "nominal", "sort": None, "title": None}},
        layer=[
            {"mark": "bar", "encoding": {"x": number("value", unit, axis=axis), "color": colour}},
            {
                "mark": {"type": "rule", "color": "#556"},
                "encoding": {"x": number("low", unit), "x2": {"field": "high"}},
            },
        ],
    )
