"""Compile the kernels ahead of time, by doing each kind of work once on a small generated forum."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.demo.site import build_site
from app.jobs.evaluate import evaluate
from app.jobs.simulate import simulate
from app.progress import Progress
from app.sidebar.algorithms import EVALUATED
from app.sidebar.warming import warm_up
from app.simulation.parameters import Simulation
from app.store.database import Database
from app.store.replica import Replica
from app.tisa.campaign import plan_campaign
from app.tisa.influencer import Influencer
from app.tisa.quotes import quote
from app.tisa.requests import CampaignRequest, PolicyRequest
from app.tisa.settling import settle

POLICIES: tuple[dict[str, object], ...] = (
    {},
    {"concept": "posted"},
    {"preset": "paper"},
    {"preset": "paper", "solver": "learning", "sweeps": 1},
)


def compile_kernels(progress: Progress) -> None:
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as second:
        url, pricing = f"sqlite:///{Path(folder, 'site.db')}", second.submit(_price)
        with Database(url) as database:
            build_site(database, progress)
            simulating = second.submit(_simulate, url)
            warm_up(Replica.load(database).state, np.random.default_rng())
            evaluate(database, EVALUATED, joins=20, progress=progress)
        pricing.result()
        simulating.result()


def _simulate(url: str) -> None:
    sizes = {"groups": 1, "runs": 2, "rpa_samples": 2, "algorithms": ["random", "rpa", "teabif", "tabi"]}
    with Database(url) as database:
        for reading in ("next_slot", "same_slot"):
            simulate(database, Simulation.model_validate({**sizes, "reading": reading}))


def _price() -> None:
    member = Influencer(user="anyone", audience=1000, audience_source="site", posts_per_day=1)
    plan_campaign(CampaignRequest(budget=100), [member], "USD")
    for options in POLICIES:
        request = PolicyRequest.model_validate({"audience": 1000, **options})
        quote(request, settle(request, None), None, "USD")
