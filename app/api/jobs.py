"""Start, follow and cancel jobs. FastAPI runs these routes on threads."""

import asyncio
from typing import Annotated, Literal, cast

from fastapi import APIRouter, Body, Path, Query, Response
from pydantic import BaseModel, Field

from app.api.access import AsAdmin
from app.api.live import Live
from app.charts.files import MEDIA_TYPES, Form, render
from app.charts.jobs import job_charts
from app.charts.style import Chart
from app.discourse.sync import connected_site
from app.errors import MissingError
from app.fields import Id, Strict, TextId
from app.jobs import simulate
from app.jobs.queue import Job, Kind, Status
from app.sidebar.algorithms import EVALUATED, EVALUATED_JOINS, Algorithm
from app.sidebar.scoring import score_table
from app.simulation.parameters import Simulation
from app.simulation.results import result_table
from app.store.history import forum_key
from app.store.models import reserve_model

router = APIRouter(tags=["Jobs"])

CHARTED = ("simulation", "evaluation")
JobId = Annotated[TextId, Path(alias="id")]


class Started(BaseModel):
    job_id: str


class Evaluation(Strict):
    algorithms: list[Algorithm] = Field(default=list(EVALUATED), min_length=1, max_length=10)
    forum: Id | None = None
    """Replay this forum alone."""
    joins: int = Field(default=EVALUATED_JOINS, ge=1, le=100_000)
    """The most joins to replay, spread evenly."""


class JobFilter(Strict):
    kind: Kind | None = None
    status: Status | None = None
    limit: int = Field(default=50, ge=1, le=500)
    offset: int = Field(default=0, ge=0, le=10**6)


@router.post("/admin/relearn", status_code=202)
def start_relearning(live: AsAdmin) -> Started:
    """Learn from the posts and activate the model. Requests made at about the same time share one job."""
    return Started(job_id=live.jobs.relearn())


@router.post("/admin/sync", status_code=202)
def start_sync(live: AsAdmin) -> Started:
    """Repair what Discourse's webhooks have missed, without waiting for the schedule."""
    with live.database.read() as connection:
        connected_site(connection, live.settings)
    return Started(job_id=live.jobs.sync())


@router.post("/evaluations", status_code=202)
def start_evaluation(
    live: AsAdmin,
    evaluation: Annotated[Evaluation | None, Body(examples=[{"algorithms": ["tabi-live", "latest"]}])] = None,
) -> Started:
    """Replay the last fifth of the posts, to see how often each algorithm had the thread that a member joined next."""
    evaluation = evaluation or Evaluation()
    if evaluation.forum:
        with live.database.read() as connection:
            forum_key(connection, evaluation.forum)
    return Started(job_id=live.jobs.submit("evaluation", evaluation.model_dump()))


@router.post("/simulations", status_code=202)
def start_simulation(
    live: AsAdmin, simulation: Annotated[Simulation | None, Body(examples=[{"threads": 40, "groups": 50}])] = None
) -> Started:
    """Estimate what each way of filling sidebars would add, under the TABI paper's posting model."""
    with live.database.read() as connection:
        simulation = simulate.resolve(connection, simulation or Simulation())
    with live.database.write() as write:
        reserve_model(write, cast(int, simulation.model))
    return Started(job_id=live.jobs.submit("simulation", simulation.model_dump()))


@router.get("/jobs")
def list_jobs(wanted: Annotated[JobFilter, Query()], live: AsAdmin) -> list[Job]:
    """Jobs, newest first."""
    return live.jobs.latest(**wanted.model_dump())


@router.get("/jobs/{id}")
def get_job(job_id: JobId, live: AsAdmin) -> Job:
    """A job's status and progress, and then its result or error."""
    return live.jobs.get(job_id)


@router.delete("/jobs/{id}")
def cancel_job(job_id: JobId, live: AsAdmin) -> Job:
    """Cancel a job. One that has ended stays as it is."""
    return live.jobs.cancel(job_id)


@router.get(
    "/jobs/{id}/result.{format}",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in ["text/csv", *MEDIA_TYPES.values()]}}},
)
async def download_result(
    job_id: JobId, form: Annotated[Literal["csv", Form], Path(alias="format")], live: AsAdmin
) -> Response:
    """A simulation's or an evaluation's result, as a table or a chart."""
    job = await asyncio.to_thread(live.jobs.get, job_id)
    if job["result"] is None or job["kind"] not in CHARTED:
        raise MissingError("Only a simulation or an evaluation that has succeeded has a table and a chart.")
    if form == "csv":
        table = result_table(job["result"]) if job["kind"] == "simulation" else score_table(job["result"])
        return Response(table.write_csv(), media_type="text/csv")
    return await picture(live, job_charts(job["kind"], job["result"]), form)


async def picture(live: Live, charts: list[Chart], form: str) -> Response:
    return Response(await live.annex.run(render, charts, form), media_type=MEDIA_TYPES[form])
