"""Start, read and end experiments."""

import asyncio
from typing import Annotated, Self

from fastapi import APIRouter, Body, Path
from pydantic import Field, model_validator

from app import clock
from app.api.access import AsAdmin
from app.errors import UserError
from app.fields import Name, Strict, TextId
from app.jobs import experiments
from app.jobs.experiments import Listing, Report
from app.sidebar.algorithms import Algorithm
from app.store import experiments as store

router = APIRouter(prefix="/experiments", tags=["Experiments"])

ExperimentId = Annotated[TextId, Path(alias="id")]


class Design(Strict):
    arms: dict[Algorithm, Annotated[float, Field(ge=0.001, lt=1)]] = Field(min_length=2)
    """Each algorithm's share of the members. The control is `none`, or else the first."""
    name: Name | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if abs(sum(self.arms.values()) - 1) > 0.015:  # Thirds may be written as 0.33.
            raise ValueError("arms should have shares that add up to 1")
        return self


class Adoption(Strict):
    arm: Algorithm


@router.post("", status_code=201)
async def start_experiment(
    design: Annotated[Design, Body(examples=[{"arms": {"none": 0.1, "tabi-live": 0.9}}])], live: AsAdmin
) -> Report:
    """Split members among algorithms by a stable hash. One experiment runs at a time."""
    now, total = clock.now(), sum(design.arms.values())
    arms: dict[str, float] = {name: round(share / total, 9) for name, share in design.arms.items()}
    scale = experiments.scale_for(live.replica.state.ledger.activity, now)
    split = await live.write(lambda write: store.start_experiment(write, design.name, arms, scale, now))
    return await get_report(str(split.key), live)


@router.get("")
async def list_experiments(live: AsAdmin) -> list[Listing]:
    """Newest first."""
    return [experiments.listing(record) for record in await live.read(store.list_experiments)]


@router.get("/{id}")
async def get_report(id_: ExperimentId, live: AsAdmin) -> Report:
    """Joins per member in each arm, and a verdict. Look as often as you like: the intervals allow for it."""
    record = await live.read(lambda connection: store.find_experiment(connection, id_))
    if record.findings:
        return experiments.final_report(record)
    await live.impressions.flush()
    observed = await live.read(lambda connection: experiments.observe(connection, record))
    await live.sync()
    subjects = experiments.count_outcomes(observed, live.replica.state.ledger.activity)
    return await asyncio.to_thread(experiments.conclude, observed, subjects)


@router.post("/{id}/stop")
async def stop_experiment(id_: ExperimentId, live: AsAdmin) -> Report:
    """Give everyone the site's default again. The report stays as it is now."""
    findings = (await get_report(id_, live)).findings()
    await live.write(lambda write: store.stop_experiment(write, int(id_), findings))
    return await get_report(id_, live)


@router.post("/{id}/adopt")
async def adopt_arm(
    id_: ExperimentId, adoption: Annotated[Adoption, Body(examples=[{"arm": "tabi-live"}])], live: AsAdmin
) -> Report:
    """Stop the experiment, and make one of its arms the site's default."""
    record = await live.read(lambda connection: store.find_experiment(connection, id_))
    if adoption.arm not in record.arms:
        raise UserError(f"arm: should be one of {', '.join(record.arms)}.")
    await live.write(lambda write: store.adopt_arm(write, record.key, adoption.arm))
    return await stop_experiment(id_, live)
