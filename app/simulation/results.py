"""Turn groups' outcomes into means with paired intervals, and into a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtrit

from app.simulation.groups import Outcome
from app.simulation.parameters import EXPERIMENTS, Simulation
from app.simulation.scenario import Scenario
from app.simulation.visits import visit_chances


def summarise(
    simulation: Simulation,
    scenarios: Sequence[Scenario],
    read_chances: Sequence[float | None],
    outcomes: Sequence[Sequence[Outcome]],
) -> dict[str, Any]:
    """The lists are by setting. The top level repeats the setting that the parameters name, or else the first."""
    settings = simulation.settings()
    results = [
        {**_summarise_setting(setting, scenario, rows), "read_chance": chance}
        for setting, scenario, chance, rows in zip(settings, scenarios, read_chances, outcomes, strict=True)
    ]
    named = settings.index(simulation) if simulation in settings else 0
    main, scenario = results[named], scenarios[named]
    weights, shares = scenario.graph.outgoing.weights, np.linspace(0, 1, 101)
    return {
        **simulation.model_dump(),
        **main,
        "settings": results,
        "members": len(scenario.content) - 1,
        "edges": len(weights),
        "weight_percentiles": np.quantile(weights, shares).tolist() if len(weights) else [],
        "rank_shares": scenario.ranks.shares.tolist(),
        "rank_exponent": scenario.ranks.exponent,
        "rank_exponent_source": "posts" if scenario.ranks.is_fitted else "paper",
    }


def result_table(result: dict[str, Any]) -> pl.DataFrame:
    """A row for each setting and algorithm."""
    rows = []
    for setting in result["settings"]:
        bound = {"upper_bound": setting["upper_bound"]} if setting["upper_bound"] else {}
        for name, figures in {**setting["algorithms"], **bound}.items():
            row = {varied: setting[varied] for varied, _ in EXPERIMENTS.values()}
            row.update(
                visits=str(row["visits"]),
                algorithm=name,
                groups=figures["groups"],
                participants=figures["participants"],
            )
            row.update(_columns("new_participants", figures["new_participants"], figures["ci95"]))
            for part in ("lift", "tabi_lead"):
                difference = figures[part] or {}
                row.update(_columns(part, difference.get("participants"), difference.get("ci95")))
                row[f"{part}_percent"] = difference.get("percent")
            rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def _columns(name: str, value: float | None, interval: list[float] | None) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), (value, *(interval or (None, None))), strict=True))


def _summarise_setting(setting: Simulation, scenario: Scenario, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    frame = pl.DataFrame(outcomes, infer_schema_length=None)
    baseline, existing = _mean(frame["none"]), _mean(frame["existing"])

    def figures(name: str) -> dict[str, Any]:
        # By its lift, which is fair to RPA in its fewer groups.
        mean = baseline + _mean(frame[name] - frame["none"])
        return {
            "groups": min(frame[name].count(), setting.groups),
            "new_participants": mean,
            "participants": existing + mean,
            "ci95": _interval(mean, frame[name]),
            "lift": _difference(frame[name] - frame["none"], baseline),
            "tabi_lead": _difference(frame["tabi"] - frame[name], mean) if "tabi" in frame else None,
        }

    return {
        **{varied: getattr(setting, varied) for varied, _ in EXPERIMENTS.values()},
        "visit_chances": visit_chances(setting, scenario.ranks.exponent).tolist(),
        "algorithms": {name: figures(name) for name in setting.algorithms},
        "upper_bound": figures("upper_bound") if "upper_bound" in frame else None,
    }


def _difference(paired: pl.Series, base: float) -> dict[str, Any]:
    mean = _mean(paired)
    return {"participants": mean, "ci95": _interval(mean, paired), "percent": 100 * mean / base if base else None}


def _mean(values: pl.Series) -> float:
    return float(values.drop_nulls().to_numpy().mean())


def _interval(mean: float, values: pl.Series) -> list[float] | None:
    known = values.drop_nulls().to_numpy()
    if len(known) < 2:
        return None
    half = float(stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known)))
    return [mean - half, mean + half]
