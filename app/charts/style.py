"""What the charts share."""

from collections.abc import Sequence
from typing import Any

Chart = dict[str, Any]

ACCENT, MUTED = "#3b74e0", "#9aa5b5"
SERIES = [ACCENT, "#e08a3b", "#2fa58b", "#a26bd6", MUTED, "#d65d7a"]
STYLE = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridOpacity": 0.4, "domain": False, "ticks": False, "labelPadding": 6, "titleFontWeight": "normal"},
    "title": {"anchor": "start", "offset": 12},
    "legend": {"orient": "bottom", "title": None, "columns": 3},
    "range": {"category": SERIES},
    "mark": {"color": ACCENT, "tooltip": True},
}


def number(field: str, title: str | None, **options: Any) -> Chart:
    return {"field": field, "type": "quantitative", "title": title, **options}


def series(field: str, order: Sequence[str]) -> Chart:
    return {"field": field, "type": "nominal", "scale": {"domain": list(order)}, "title": None}


def plot(title: str, rows: Sequence[dict[str, Any]], **spec: Any) -> Chart:
    return {"title": title, "data": {"values": list(rows)}, "width": 400, "height": 220, **spec}


def sheet(charts: Sequence[Chart]) -> Chart:
    """Several charts, for one file."""
    return {"concat": list(charts), "columns": 2, "resolve": {"scale": {"color": "independent"}}, "config": STYLE}
