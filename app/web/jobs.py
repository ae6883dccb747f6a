"""The pages that start jobs, follow them and chart their results."""

import asyncio
from typing import Annotated, Literal, get_args

from fastapi import Path, Request, Response

from app.api import admin, jobs
from app.charts.files import Form
from app.charts.jobs import job_charts
from app.discourse.link import site_url
from app.errors import UserError
from app.sidebar.algorithms import EVALUATED, Algorithm
from app.simulation.parameters import Allocation, Simulation
from app.store.forums import list_forums
from app.store.workers import count_live_workers
from app.web.pages import form_pairs, page, page_router, read_form, redirect
from app.web.signing_in import SignedInAdmin

router = page_router("/admin/jobs")


@router.get("")
async def show_jobs(request: Request, live: SignedInAdmin) -> Response:
    return page(
        request,
        "jobs",
        jobs=await asyncio.to_thread(live.jobs.overview),
        models=await admin.list_models(live),
        forums=await live.read(list_forums),
        workers=await live.read(count_live_workers),
        discourse=await live.read(lambda connection: site_url(connection, live.settings)),
        algorithm=live.replica.algorithm,
        choices={"default": get_args(Algorithm), "evaluation": EVALUATED, "simulation": get_args(Allocation)[1:]},
        defaults={"evaluation": jobs.Evaluation(), "simulation": Simulation()},
    )


@router.post("/algorithm")
async def set_algorithm(request: Request, live: SignedInAdmin) -> Response:
    await admin.put_default_algorithm(await read_form(request, admin.DefaultAlgorithm), live)
    return redirect(request, "/admin/jobs")


@router.post("/models/{version}")
async def activate_model(request: Request, version: admin.Version, live: SignedInAdmin) -> Response:
    await admin.activate_model(version, live)
    return redirect(request, "/admin/jobs")


@router.post("/{kind}")
async def start_job(
    request: Request, kind: Literal["relearn", "sync", "evaluation", "simulation"], live: SignedInAdmin
) -> Response:
    if kind in jobs.CHARTED and "algorithms" not in dict(await form_pairs(request)):
        raise UserError("Tick at least one algorithm.")
    if kind == "evaluation":
        started = await asyncio.to_thread(jobs.start_evaluation, live, await read_form(request, jobs.Evaluation))
    elif kind == "simulation":
        started = await asyncio.to_thread(jobs.start_simulation, live, await read_form(request, Simulation))
    else:
        started = await asyncio.to_thread(jobs.start_relearning if kind == "relearn" else jobs.start_sync, live)
    return redirect(request, f"/admin/jobs/{started.job_id}")


@router.get("/{id}")
async def show_job(request: Request, job_id: jobs.JobId, live: SignedInAdmin) -> Response:
    job, workers = await asyncio.to_thread(jobs.get_job, job_id, live), await live.read(count_live_workers)
    charts = job_charts(job["kind"], job["result"]) if job["result"] and job["kind"] in jobs.CHARTED else []
    return page(request, "job", job=job, charts=charts, workers=workers)


@router.post("/{id}/cancel")
async def cancel_job(request: Request, job_id: jobs.JobId, live: SignedInAdmin) -> Response:
    job = await asyncio.to_thread(jobs.cancel_job, job_id, live)
    return redirect(request, f"/admin/jobs/{job['job_id']}")


@router.get("/{id}/result.{format}")
async def download_result(
    job_id: jobs.JobId, form: Annotated[Literal["csv", Form], Path(alias="format")], live: SignedInAdmin
) -> Response:
    return await jobs.download_result(job_id, form, live)
