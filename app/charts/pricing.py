"""The TiSA paper's figures 2 to 8, and a plan's forecast."""

from collections.abc import Mapping
from typing import Any

from app.charts.style import SERIES, Chart, number, plot, series

POLICIES = {"tisa": "TiSA", "single_shot": "Single-shot", "static": "Static"}
# Dashed too, since the policies often agree and their lines then lie on each other.
BY_POLICY = {
    "color": series("policy", list(POLICIES.values())),
    "strokeDash": series("policy", list(POLICIES.values())),
}
STEPS = {"type": "line", "interpolate": "step-after", "point": True}


def history_charts(figures: Mapping[str, list[dict[str, Any]]]) -> list[Chart]:
    members = number("share", "Share of members", axis={"format": "%"})
    residual = number("residual", "Residual, in standard deviations")
    bell = {
        "mark": {"type": "line", "color": SERIES[1]},
        "encoding": {"x": residual, "y": number("gaussian", "Share of days")},
    }
    bars = {"mark": "bar", "encoding": {"x": residual, "y": number("share", "Share of days")}}
    error, rho = number("nrmse", "Error over mean followers"), number("rho", "Pearson's ρ", scale={"domain": [-1, 1]})
    scatter = {"x": number("ads", "Ads in the day"), "y": number("change", "Change in followers")}
    return [
        plot(
            "How well a line fits followers, with no ads",
            figures["figure_2"],
            mark=STEPS,
            encoding={"x": error, "y": members},
        ),
        plot("Its residuals beside a Gaussian", figures["figure_3"], layer=[bars, bell]),
        plot(
            "Followers gained, by ads posted",
            figures["figure_4"],
            mark={"type": "point", "opacity": 0.4},
            encoding=scatter,
        ),
        plot(
            "Correlation of ads with followers gained",
            figures["figure_5"],
            mark=STEPS,
            encoding={"x": rho, "y": members},
        ),
    ]


def policy_charts(figures: Mapping[str, list[dict[str, Any]]]) -> list[Chart]:
    periods, threshold = number("periods", "Periods"), number("threshold", "Ads' midpoint, as a share of posts")
    return [
        _lines("The influencer's discounted payoffs", figures["figure_6"], periods),
        _lines("The advertiser's discounted payoffs", figures["figure_7"], periods),
        _lines("The advertiser's value, by threshold", figures["figure_8"], threshold),
    ]


def forecast_chart(plan: Mapping[str, Any], measure: str, title: str) -> Chart:
    rows = [
        {"policy": name, "period": period, "value": value}
        for name, totals in {"tisa": plan, **plan["baselines"]}.items()
        for period, value in enumerate(totals["forecast"][measure])
    ]
    x = number("period", f"{plan['period'].capitalize()}s from now", axis={"tickMinStep": 1})
    return _lines(title, rows, x, zero=measure != "audience")


def _lines(title: str, rows: list[dict[str, Any]], x: Chart, zero: bool = True) -> Chart:
    rows = [{**row, "policy": POLICIES[row["policy"]]} for row in rows]
    return plot(
        title, rows, mark="line", encoding={"x": x, "y": number("value", None, scale={"zero": zero}), **BY_POLICY}
    )
