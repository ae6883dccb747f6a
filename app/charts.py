"""Charts of results, as Vega-Lite specifications, and their files."""

from pathlib import Path
from typing import Any

from app.errors import UserError

Chart = dict[str, Any]

FORMATS = ("png", "svg", "pdf")
STYLE = {
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {"gridOpacity": 0.4, "domain": False, "ticks": False, "labelPadding": 6, "titleFontWeight": "normal"},
    "title": {"anchor": "start", "offset": 12},
    "header": {"labelFontSize": 12},
}
ACCENT, MUTED = "#2f6fde", "#9aa5b5"


def evaluation_chart(result: dict[str, Any]) -> Chart:
    rows = [
        {
            "algorithm": name,
            "joins": label,
            "rate": rates["hit_rate"],
            "low": rates["ci95"][0],
            "high": rates["ci95"][1],
        }
        for name, scores in result["algorithms"].items()
        for label, rates in (("All joins", scores["all"]), ("Buried joins", scores["buried"]))
        if rates["joins"]
    ]
    algorithm = {"field": "algorithm", "type": "nominal", "sort": list(result["algorithms"]), "title": None}
    rate = {"type": "quantitative", "axis": {"format": "%", "tickCount": 5}, "title": "Hit rate"}
    colour = {"condition": {"test": "datum.algorithm == 'tabi-live'", "value": ACCENT}, "value": MUTED}
    return {
        "title": {
            "text": f"How often the thread that a member joined next was in their sidebar of {result['size']}",
            "subtitle": f"{result['joins']:,} joins, {result['buried_joins']:,} of them buried; with 95% intervals",
        },
        "data": {"values": rows},
        "facet": {"column": {"field": "joins", "title": None}},
        "spec": {
            "width": 260,
            "encoding": {"y": algorithm},
            "layer": [
                {"mark": "bar", "encoding": {"x": {"field": "rate", **rate}, "color": colour}},
                {"mark": "rule", "encoding": {"x": {"field": "low", **rate}, "x2": {"field": "high"}}},
            ],
        },
        "config": STYLE,
    }


def check_chart_path(path: Path) -> None:
    """So that a slip is found before the long work, and not after it."""
    if path.suffix[1:].lower() not in FORMATS:
        raise UserError(f"--chart: the name {path.name!r} should end in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise UserError(f"--chart: there is no folder {path.parent}.")


def render(chart: Chart, form: str) -> bytes:
    import vl_convert

    if form == "svg":
        return vl_convert.vegalite_to_svg(chart).encode()
    return vl_convert.vegalite_to_png(chart, scale=2) if form == "png" else vl_convert.vegalite_to_pdf(chart)


def save_chart(chart: Chart, path: Path) -> None:
    path.write_bytes(render(chart, path.suffix[1:].lower()))
