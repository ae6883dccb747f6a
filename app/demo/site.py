"""Fill an empty database with a generated forum and its history, ready to serve."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from app import clock
from app.demo import history
from app.demo.generate import generate_forum
from app.ingest.checks import check_posts
from app.ingest.loading import import_posts
from app.ingest.table import Table
from app.jobs import experiments, simulate
from app.jobs.learn import learn
from app.jobs.queue import Jobs
from app.progress import Progress
from app.roles import Role
from app.sidebar.algorithms import EVALUATED
from app.simulation.parameters import Simulation
from app.store.database import Database
from app.store.experiments import adopt_arm, find_experiment, start_experiment, stop_experiment
from app.store.forums import declare_forum
from app.store.keys import create_key
from app.store.replica import Replica
from app.store.site import GENERATED, set_fact

POSTS, DAYS = 40_000, 240
# About two days of this forum's joins.
EXPERIMENT_SCALE = 150


class DemoSite(NamedTuple):
    admin_key: str
    member: str
    thread: str
    influencer: str


def build_site(database: Database, progress: Progress) -> DemoSite:
    rng, start = np.random.default_rng(0), clock.now() - history.EXPERIMENT_DAYS * clock.DAY
    with database.write() as write:
        set_fact(write, GENERATED, True)
        split = start_experiment(write, "Sidebar against no sidebar", history.ARMS, EXPERIMENT_SCALE, start)
    posts = history.plant_lift(generate_forum(POSTS, end=clock.now(), days=DAYS).posts, split, start, rng)
    table = Table(posts.with_columns(row=pl.int_range(pl.len())))
    check_posts(table)
    import_posts(database, table, public=True, progress=progress)
    learn(database, progress=progress)
    with database.write() as write:
        history.add_visits(write, posts, start, rng)
        influencer = history.enrol_influencers(write, posts, rng)
        declare_forum(write, "woodwork", public=False, groups=["workshop"])
        key = create_key(write, Role.ADMIN, "demo")
    _end_experiment(database, split.key)
    _queue_jobs(database)
    return DemoSite(key, posts["user_id"].mode()[0], posts["thread_id"][-1], influencer)


def _end_experiment(database: Database, key: int) -> None:
    activity = Replica.load(database).state.ledger.activity
    with database.write() as write:
        observed = experiments.observe(write.connection, find_experiment(write.connection, str(key)))
        report = experiments.conclude(observed, experiments.count_outcomes(observed, activity))
        stop_experiment(write, key, report.findings())
        adopt_arm(write, key, "tabi-live")


def _queue_jobs(database: Database) -> None:
    with database.read() as connection:
        simulation = simulate.resolve(connection, Simulation(groups=40, runs=200))
    with closing(Jobs(database)) as jobs:
        jobs.submit("evaluation", {"algorithms": EVALUATED, "joins": 1000})
        jobs.submit("simulation", simulation.model_dump())
