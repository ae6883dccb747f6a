"""Ask what a sidebar would add, under the posting model and a stored influence graph."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import partial
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection, exists, select

from app import clock, limits
from app.arrays import Records
from app.errors import CancelledError, UserError
from app.influence.em import Options, learn_edges
from app.influence.graph import EVERY_FORUM, VIRTUAL_USER, Edges
from app.influence.history import History, Posts
from app.progress import Progress, silent
from app.sidebar.state import id_order
from app.simulation.groups import Outcome, run_group
from app.simulation.parameters import Simulation
from app.simulation.results import summarise
from app.simulation.scenario import Scenario, build_scenario
from app.simulation.visits import PAPERS_EXPONENT, RankFit, fit_ranks, visit_chances
from app.store.database import Database
from app.store.forums import list_forums
from app.store.history import forum_key, read_history, read_members
from app.store.models import find_model, read_edges
from app.store.tables import DEFAULT_FORUM, edges, forums

PARTS = 20
"""Of each setting, to share among workers."""
LEAST_WORK = 200_000
"""Simulated threads in a part."""
LEAST_READ_CHANCE = 0.02


class Part(NamedTuple):
    setting: int
    start: int
    stop: int


class Loaded(NamedTuple):
    """By setting."""

    scenarios: list[Scenario]
    read_chances: list[float | None]


def resolve(connection: Connection, simulation: Simulation) -> Simulation:
    """Name the model and the forum, so that every worker takes the same, and refuse what is too large."""
    model = find_model(connection, simulation.model)
    forum = simulation.forum or model["forum"] or _busiest_forum(connection, model["version"])
    forum_key(connection, forum)
    if model["forum"] not in (None, forum):
        raise UserError(f"forum: model {model['version']} was learned from {model['forum']!r} alone.")
    _check_size(simulation, model["members"])
    calibrate = simulation.calibrate and model["source"] == "learned"
    simulation = simulation.model_copy(update={"model": model["version"], "forum": forum, "calibrate": calibrate})
    for setting in simulation.settings():
        if setting.visits != "fitted":  # Which needs the posts.
            _read_chance(setting, PAPERS_EXPONENT)
    return simulation


def read_inputs(database: Database, simulation: Simulation) -> dict[str, Records]:
    """All that a simulation takes from the store, as named arrays."""
    with database.read() as connection:
        model, forum = find_model(connection, simulation.model), forum_key(connection, str(simulation.forum))
        until = _micros(model["until"] or model["created_at"]) + clock.SECOND
        history = read_history(connection, forum=model["forum"], until=until)
        stored = None if simulation.calibrate else read_edges(connection, model["version"])
        people = read_members(connection).filter("is_person").sort(id_order(pl.col("id")), "id")["key"].to_numpy()
    since = _micros(model["since"]) / clock.SECOND if model["since"] else -np.inf
    posts = history.posts.take(history.thread_forum[history.posts.thread] == forum)
    ranks = fit_ranks(History(posts, history.thread_forum, history.is_person), posts.at >= since)
    inputs = {"forum": forum, "people": people, **ranks._asdict(), **posts.take(posts.at >= since)._asdict()}
    chances = [_read_chance(setting, ranks.exponent) for setting in simulation.settings()]
    for first in set(map(chances.index, chances)):  # Settings with the same visits share a graph.
        graph = stored or learn_edges(history, since, Options(read_chance=chances[first] or 1))
        inputs |= {f"{name} {first}": column for name, column in graph._asdict().items()}
    return {name: np.asarray(value) for name, value in inputs.items()}


def prepare(simulation: Simulation, inputs: dict[str, Records]) -> Loaded:
    posts = Posts(*(inputs[name] for name in Posts._fields))
    ranks = RankFit(inputs["shares"], float(inputs["exponent"]), bool(inputs["is_fitted"]))
    chances, scenarios = [_read_chance(setting, ranks.exponent) for setting in simulation.settings()], {}
    for first in set(map(chances.index, chances)):
        graph = Edges(*(inputs[f"{name} {first}"] for name in Edges._fields))
        scenarios[chances[first]] = build_scenario(graph, int(inputs["forum"]), posts, inputs["people"], ranks)
    return Loaded([scenarios[chance] for chance in chances], chances)


def split(simulation: Simulation) -> list[Part]:
    size = max(ceil(simulation.groups / PARTS), LEAST_WORK // (simulation.runs * simulation.threads), 1)
    slow = min(simulation.rpa_groups, simulation.groups) if "rpa" in simulation.algorithms else 0
    starts = [*range(0, slow, ceil(slow / PARTS) or 1), *range(slow, simulation.groups, size), simulation.groups]
    return [Part(setting, *span) for setting in range(len(simulation.settings())) for span in pairwise(starts)]


def run_part(loaded: Loaded, simulation: Simulation, part: Part, progress: Progress = silent) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for number in range(part.start, part.stop):
        report = partial(progress, "Simulating", (number - part.start) / (part.stop - part.start))
        outcomes += run_group(loaded.scenarios[part.setting], simulation.settings()[part.setting], number, report)
    return outcomes


def conclude(loaded: Loaded, simulation: Simulation, outcomes: Sequence[list[Outcome]]) -> dict[str, Any]:
    """`outcomes` are by part."""
    by_setting: list[list[Outcome]] = [[] for _ in simulation.settings()]
    for part, found in zip(split(simulation), outcomes, strict=True):
        by_setting[part.setting] += found
    return summarise(simulation, loaded.scenarios, loaded.read_chances, by_setting)


def simulate(database: Database, simulation: Simulation, progress: Progress = silent) -> dict[str, Any]:
    """In this process, on all its cores."""
    progress("Reading the model", 0)
    with database.read() as connection:
        simulation = resolve(connection, simulation)
    loaded, parts, outcomes = prepare(simulation, read_inputs(database, simulation)), split(simulation), []
    progress("Reading the model", 1)
    ended = threading.Event()

    def go_on(stage: str, done: float) -> None:
        if ended.is_set():
            raise CancelledError

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            for found in pool.map(lambda part: run_part(loaded, simulation, part, go_on), parts):
                outcomes.append(found)
                progress("Simulating", len(outcomes) / len(parts))
        finally:
            ended.set()  # Or Ctrl-C would wait for the parts that have begun.
    return conclude(loaded, simulation, outcomes)


def _read_chance(setting: Simulation, exponent: float) -> float | None:
    """That a member ever visits a thread, if the weights are to allow for it."""
    chance = float(1 - np.prod(1 - visit_chances(setting, exponent)))
    if setting.calibrate and chance < LEAST_READ_CHANCE:
        raise UserError(
            "visits: too rare to explain the posts that the forum has. Raise them, or set calibrate to false."
        )
    return chance if setting.calibrate else None


def _busiest_forum(connection: Connection, version: int) -> str:
    """Of those in which the model lets a thread begin."""
    starts = exists().where(
        edges.c.model == version, edges.c.source == VIRTUAL_USER, edges.c.forum.in_([forums.c.key, EVERY_FORUM])
    )
    threads = {forum["id"]: forum["threads"] for forum in list_forums(connection)}
    listed = connection.execute(select(*forums.c["id", "key"]).order_by(forums.c.key)).all()
    for id_, key in sorted(listed, key=lambda forum: -threads.get(forum.id, 0)):
        if connection.scalar(select(forums.c.key).where(forums.c.key == key, starts)):
            return str(id_)
    return DEFAULT_FORUM


def _check_size(simulation: Simulation, members: int) -> None:
    threads = [setting.threads for setting in simulation.settings()]
    samples = simulation.rpa_samples if "rpa" in simulation.algorithms else 0
    remedy = f"The model has {members:,} members; `learn --forum` or `--since` makes a smaller one."
    if members * max(threads) * max(samples, 25) > limits.SIMULATED_CELLS:
        raise UserError(
            f"threads × rpa_samples (at least 25) × members should be at most {limits.SIMULATED_CELLS:,}. {remedy}"
        )
    passes = 20 * simulation.groups + samples * min(simulation.groups, simulation.rpa_groups)
    if members * sum(threads) * passes > limits.SIMULATED_SIDEBARS:
        raise UserError(
            f"(20 × groups + rpa_samples × rpa_groups) × threads × members should be at most "
            f"{limits.SIMULATED_SIDEBARS:,}. {remedy}"
        )


def _micros(moment: str) -> int:
    return clock.to_micros(datetime.fromisoformat(moment))
