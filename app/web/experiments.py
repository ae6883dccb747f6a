"""The pages of experiments."""

from typing import get_args

from fastapi import Request, Response

from app.api import experiments
from app.api.queries import read_pairs
from app.charts.site import lift_chart
from app.errors import UserError
from app.sidebar.algorithms import Algorithm
from app.web.pages import form_pairs, page, page_router, read_form, redirect
from app.web.signing_in import SignedInAdmin

ARMS = ("none", *(name for name in get_args(Algorithm) if name != "none"))

router = page_router("/admin/experiments")


@router.get("")
async def show_experiments(request: Request, live: SignedInAdmin) -> Response:
    return page(request, "experiments", experiments=await experiments.list_experiments(live), arms=ARMS)


@router.post("")
async def start_experiment(request: Request, live: SignedInAdmin) -> Response:
    fields = dict(await form_pairs(request))
    percents = {arm: int(text) for arm in ARMS if (text := fields.get(arm, "")[:4]).isdecimal() and int(text)}
    if sum(percents.values()) != 100 or len(percents) < 2:
        raise UserError("Give two or more arms whole shares that add up to 100%.")
    arms = {arm: percent / 100 for arm, percent in percents.items()}
    design = read_pairs(experiments.Design, [("arms", arms), ("name", fields.get("name", "").strip() or None)])
    return redirect(request, f"/admin/experiments/{(await experiments.start_experiment(design, live)).id}")


@router.get("/{id}")
async def show_experiment(request: Request, id_: experiments.ExperimentId, live: SignedInAdmin) -> Response:
    report = await experiments.get_report(id_, live)
    return page(request, "experiment", report=report, chart=lift_chart(report.comparisons))


@router.post("/{id}/stop")
async def stop_experiment(request: Request, id_: experiments.ExperimentId, live: SignedInAdmin) -> Response:
    return redirect(request, f"/admin/experiments/{(await experiments.stop_experiment(id_, live)).id}")


@router.post("/{id}/adopt")
async def adopt_arm(request: Request, id_: experiments.ExperimentId, live: SignedInAdmin) -> Response:
    report = await experiments.adopt_arm(id_, await read_form(request, experiments.Adoption), live)
    return redirect(request, f"/admin/experiments/{report.id}")
