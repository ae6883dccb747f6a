"""Run a setting's groups: draw the first participants, allocate sidebars, and count who follows."""

from collections.abc import Callable, Iterator
from math import ceil

import numpy as np

from app.simulation.allocations import allocate_random, allocate_tabi, allocate_teabif
from app.simulation.cascade import EXISTING, Statuses, make_schedule, make_worlds
from app.simulation.gains import allocate_rpa, greatest_lift
from app.simulation.parameters import Simulation
from app.simulation.posting import Group, first_participants, new_participants
from app.simulation.pull import pull_by_thread
from app.simulation.scenario import Scenario
from app.simulation.visits import visit_chances

Outcome = dict[str, float]
"""The mean of new participants under each algorithm, with `existing` participants and the `upper_bound`."""

STREAMS = ("first", "runs", "bound", "rpa", "random", "teabif", "tabi")
BOUND_SAMPLES = 2000
"""Over all groups. Each is a pass over every member, so a group of a large forum takes fewer."""
BOUND_MEMBERS = 500_000
LONE_BATCHES = 20
THREADS_AT_A_TIME = 500_000


def run_group(
    scenario: Scenario, setting: Simulation, number: int, pause: Callable[[], None] = lambda: None
) -> Iterator[Outcome]:
    """It depends only on the seed and the group's number. A lone group's runs come in batches, to give an interval.

    `pause` is called between steps, and may raise to stop the work.
    """
    seeds = np.random.default_rng([setting.seed, number]).integers(2**63, size=len(STREAMS))
    keys = dict(zip(STREAMS, seeds.tolist(), strict=True))
    visits, same_slot = visit_chances(setting, scenario.ranks.exponent), setting.reading == "same_slot"
    beginning = make_schedule(visits, 0, 1, setting.slot - 1, same_slot)
    future = make_schedule(visits, setting.boost, setting.slot, setting.slots, same_slot)
    graph, pull, content, size = scenario.graph, scenario.pull, scenario.content, setting.sidebar_size
    worlds = make_worlds(len(content), 1, setting.slots)

    statuses, pending = first_participants(
        worlds, keys["first"], beginning, pull, graph.outgoing, content, scenario.opening, setting.threads
    )
    group = Group(statuses, pending, pull_by_thread(pending))
    allocators: dict[str, Callable[[], Statuses]] = {
        "none": lambda: statuses,
        "random": lambda: allocate_random(statuses, size, np.random.default_rng(keys["random"])),
        "teabif": lambda: allocate_teabif(statuses, scenario.chain, size, np.random.default_rng(keys["teabif"])),
        "tabi": lambda: allocate_tabi(statuses, graph, size, np.random.default_rng(keys["tabi"])),
        "rpa": lambda: allocate_rpa(
            make_worlds(len(content), setting.threads * setting.rpa_samples, setting.slots),
            keys["rpa"],
            future,
            pull,
            group,
            size,
        ),
    }
    names = [name for name in setting.algorithms if name != "rpa" or number < setting.rpa_groups]
    allocations = np.stack([allocators[name]() for name in names])
    totals = np.zeros((setting.runs, len(names)), np.int64)
    for some in np.array_split(np.arange(setting.runs), ceil(setting.runs * setting.threads / THREADS_AT_A_TIME)):
        pause()
        totals[some] = new_participants(worlds, keys["runs"], future, pull, group.past, allocations, some)

    batches = min(LONE_BATCHES, setting.runs) if setting.groups == 1 else 1
    samples = min(ceil(BOUND_SAMPLES / (setting.groups * batches)), ceil(BOUND_MEMBERS / len(content)), 100)
    for batch, runs in enumerate(np.array_split(totals, batches)):
        outcome = dict(zip(names, runs.mean(axis=0).tolist(), strict=True))
        if not same_slot:
            pause()
            sampled = make_worlds(len(content), samples, setting.slots)
            lift = greatest_lift(sampled, keys["bound"] ^ batch, future, pull, group, size)
            outcome["upper_bound"] = outcome["none"] + lift
        yield {**outcome, "existing": int((statuses == EXISTING).sum())}
